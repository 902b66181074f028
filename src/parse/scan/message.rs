//! Messages, and where one ends when nothing in its format says so.

use super::lines::{LONG_MESSAGE, Lines, MAX_GAP, RawLine};
use super::margin::{after_time, is_syslog};
use crate::parse::text::leading_number;

/// A message takes no further line once it is this long.
const MAX_BYTES: usize = 4 << 20;

/// This many log records in a row mean that the log has resumed...
const LOG_RUN: usize = 3;

/// ...unless the trace goes on within this many lines.
const LOG_PATIENCE: usize = 50;

/// What a line under a message's first is.
pub(crate) enum Step<'a> {
    /// More of the message, with this text.
    Text(&'a str),
    /// The trace's next part, so everything above is message.
    Close,
    /// No part of the trace, and the message may have ended earlier.
    Stop,
}

/// Joins lines into a message: each loses its trailing whitespace, and the whole is trimmed.
pub(crate) fn join<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let mut message = String::new();
    for line in lines {
        if message.is_empty() {
            message.push_str(line.trim());
        } else {
            message.push('\n');
            message.push_str(line.trim_end());
        }
    }
    message.truncate(message.trim_end().len());
    message
}

/// Reads the message that starts with `first` and goes on at `lines`.
pub(crate) fn read<'a>(
    first: &'a str,
    lines: &mut Lines<'a>,
    step: impl FnMut(&Lines<'a>, &'a str) -> Step<'a>,
) -> String {
    join([first].into_iter().chain(later_lines(lines, step)))
}

/// Reads the lines of a message after its first.
///
/// Unless `step` closes the message, it ends where another trace starts or the log resumes.
pub(crate) fn later_lines<'a>(
    lines: &mut Lines<'a>,
    mut step: impl FnMut(&Lines<'a>, &'a str) -> Step<'a>,
) -> Vec<&'a str> {
    let floor = lines.raw.start;
    let (mut texts, mut raws) = (Vec::new(), Vec::new());
    let (mut limit, mut run, mut resumed) = (MAX_GAP, 0, None);
    let mut is_too_long = false;
    while let Some(line) = lines.peek() {
        let text = match step(lines, line) {
            Step::Close => return texts,
            Step::Stop => break,
            Step::Text(text) => text,
        };
        is_too_long = texts.len() >= limit || lines.raw.start - floor >= MAX_BYTES;
        if is_too_long {
            break;
        }
        texts.push(text);
        raws.push(lines.raw);
        run = if is_log_record(line) { run + 1 } else { 0 };
        let has_resumed =
            run == LOG_RUN || (run == 1 && lines.raw.window.logged.get() && is_timed(line));
        if has_resumed && resumed.is_none() {
            resumed = Some(raws[raws.len() - run].start);
            limit = texts.len() + LOG_PATIENCE;
        }
        lines.advance();
    }
    if texts.is_empty() {
        return texts;
    }
    let next_trace =
        (raws.iter().chain([&lines.raw])).find_map(|raw| RawLine { floor, ..*raw }.trace_start());
    if let Some(end) = next_trace.into_iter().chain(resumed).min() {
        texts.truncate(raws.partition_point(|raw| raw.start < end));
        lines.seek(end);
    } else if is_too_long {
        lines.left_out(LONG_MESSAGE);
    }
    texts
}

/// Whether a line starts with a time of day.
pub(crate) fn is_timed(line: &str) -> bool {
    after_time(line.strip_prefix('[').unwrap_or(line)).is_some()
}

/// Whether a line starts as the records of a log do: with a time, a level or a client's address.
pub(crate) fn is_log_record(line: &str) -> bool {
    const LEVELS: [&str; 7] = ["INFO", "DEBUG", "WARN", "ERROR", "TRACE", "CRITICAL", "FATAL"];
    const KEYS: [&str; 4] = ["{\"", "time=", "ts=", "level="];
    let text = line.strip_prefix('[').unwrap_or(line);
    let is_address =
        (0..3).try_fold(text, |rest, _| leading_number(rest)?.1.strip_prefix('.')).is_some();
    LEVELS.iter().any(|level| text.starts_with(level))
        || is_timed(line)
        || KEYS.iter().any(|key| line.starts_with(key))
        || is_address
        || is_syslog(line)
}
