//! Panics, as the standard library prints them, or a hook that prints the panic and a `Backtrace`.

use super::{blaming, frames};
use crate::parse::scan::lines::{Lines, RawLine, find};
use crate::parse::scan::margin::Margin;
use crate::parse::scan::message::{self, Step};
use crate::parse::text::{self, is_blank};
use crate::{Frame, Trace};

pub(super) const PANICKED: &str = "panicked at ";
/// The type of every panic.
pub(super) const PANIC: &str = "panic";
const THREAD: &str = "thread '";
const BACKTRACE: &str = "stack backtrace:";

pub(super) fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let lines = raw.lines_from(THREAD).or_else(|| raw.lines_from(PANICKED))?;
    let line = lines.peek()?;
    header(line)?;
    // What stands before the header is a margin only if the next line has it too.
    let margins = [lines.margin, Margin::known(raw.text).0, Margin::NONE];
    let mut candidates = margins.into_iter().map(|margin| raw.lines_with(margin, line));
    Some(candidates.find(|lines| lines.following().peek().is_some()).unwrap_or(lines))
}

/// The place of a panic, and its message if that is on the same line, as it was before Rust 1.73.
fn header(line: &str) -> Option<(Frame, &str)> {
    let rest = match line.trim_ascii_end().strip_prefix(THREAD) {
        Some(thread) => &thread[find(thread, PANICKED)? + PANICKED.len()..],
        // A hook that prints its `PanicHookInfo` names no thread.
        None => line.trim_ascii_end().strip_prefix(PANICKED).filter(|rest| rest.ends_with(':'))?,
    };
    let (message, place) = match rest.strip_suffix(':') {
        Some(place) => ("", place),
        None => rest.strip_prefix('\'')?.rsplit_once("', ")?,
    };
    Some((text::place(place).filter(|frame| frame.column.is_some())?, message))
}

pub(super) fn read(lines: &mut Lines<'_>) -> Option<Trace> {
    let (place, mut first) = lines.take(header)?;
    let mut is_closed_below = None;
    let mut step = |lines: &Lines<'_>, line| match line {
        _ if is_closing(line) => Step::Close,
        _ if is_past_panic(lines, line) => Step::Stop,
        // Unwrapping an anyhow error puts that error's backtrace in the message, above the panic's.
        _ if frames::start(lines).is_some()
            && !*is_closed_below.get_or_insert_with(|| has_closing_below(lines)) =>
        {
            Step::Close
        }
        _ => Step::Text(line),
    };
    if first.is_empty() {
        match lines.peek().map(|line| step(lines, line)) {
            Some(Step::Text(line)) => first = line,
            Some(_) => {}
            None => lines.expect_more(),
        }
        lines.skip(|_| !first.is_empty());
    }
    let mut trace = Trace::new(PANIC, message::read(first, lines, step), Vec::new());
    if lines.skip(|line| line.trim_ascii_end() == BACKTRACE) {
        trace.frames = frames::read(lines);
    } else if !lines.skip(is_closing)
        && let Some((words, entries)) = frames::start(lines)
    {
        trace.message = message::join(trace.message.lines().chain([words]));
        *lines = entries;
        trace.frames = frames::read(lines);
    }
    Some(blaming(trace, Some(place)))
}

/// Whether this is what the standard library prints under a panic's message.
fn is_closing(line: &str) -> bool {
    line.trim_ascii_end() == BACKTRACE || line.starts_with("note: run with `RUST_BACKTRACE=")
}

fn has_closing_below(lines: &Lines<'_>) -> bool {
    let end = lines.below().find(|(at, line)| is_closing(line) || is_past_panic(at, line));
    end.is_some_and(|(_, line)| is_closing(line))
}

/// Whether another panic starts here, or `cargo test` has gone on with its report.
fn is_past_panic(lines: &Lines<'_>, line: &str) -> bool {
    (find(line, PANICKED).is_some() && locate(lines.raw).is_some())
        || (line.starts_with("---- ") && line.ends_with(" stdout ----"))
        || (line == "failures:" && lines.above().take(2).all(|(_, above)| is_blank(above)))
}
