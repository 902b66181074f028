//! color-eyre's error reports and panics, and color-backtrace's panics, which look the same.

use super::blaming;
use super::frames::{self, RULE, is_rule};
use super::report::{self, LOCATION};
use crate::parse::formats::tree;
use crate::parse::scan::lines::{Lines, RawLine, find};
use crate::parse::scan::{Builtin, Family, message};
use crate::parse::text;
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "color-eyre",
    family: Family::Rust,
    anchors: &[PANICKED, LOCATION, RULE],
    locate,
    read: |lines, found| found.extend(read(lines)),
};

pub(super) const PANICKED: &str = "panicked (crashed).";
const MESSAGE: &str = "Message:";
const FIRST_ITEM: &str = "   0:";

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let text = raw.text.trim_ascii_end();
    if text.ends_with(PANICKED) {
        let below = raw.below()?;
        let margin = below.lines_from(MESSAGE)?.margin;
        return Some(raw.lines_with(margin, PANICKED));
    }
    let lead = text
        .strip_suffix(LOCATION)
        .map(str::len)
        .or_else(|| find(text, "  ━").filter(|_| is_rule(text)))?;
    let mut above = raw
        .lines(lead)
        .above()
        .take_while(|(_, line)| !line.starts_with(LOCATION) && !is_rule(line));
    let (first, _) = above.find(|(_, line)| line.starts_with(FIRST_ITEM))?;
    // Plain eyre numbers the causes under a heading, as anyhow does.
    match first.above().next() {
        Some((_, "Caused by:")) => None,
        Some((header, line)) if line.trim_ascii_end().ends_with("Error:") => Some(header),
        _ => Some(first),
    }
}

fn read(lines: &mut Lines<'_>) -> Option<Trace> {
    let (messages, location) =
        if lines.skip(|line| line == PANICKED) { panic(lines)? } else { error(lines) };
    let mut messages = messages.into_iter();
    let mut trace = tree::untyped(messages.next()?);
    if seek_backtrace(lines) {
        trace.frames = frames::read(lines);
    }
    Some(tree::caused_by(blaming(trace, location), messages)).filter(tree::has_frames)
}

fn panic(lines: &mut Lines<'_>) -> Option<(Vec<String>, Option<Frame>)> {
    let first = lines.take(|line| line.strip_prefix(MESSAGE))?;
    let location = |line: &str| text::place(line.strip_prefix(LOCATION)?.trim_ascii());
    let message = message::read(first, lines, |_, line| match line {
        _ if location(line).is_some() => message::Step::Close,
        _ if line.ends_with(PANICKED) => message::Step::Stop,
        _ => message::Step::Text(line),
    });
    Some((vec![message], lines.take(location)))
}

fn error(lines: &mut Lines<'_>) -> (Vec<String>, Option<Frame>) {
    lines.skip(|line| !line.starts_with(FIRST_ITEM));
    (report::causes(lines), report::location(lines))
}

/// Moves past the backtrace's heading, if this report has one among its sections.
fn seek_backtrace(lines: &mut Lines<'_>) -> bool {
    let floor = lines.raw.start;
    let is_last = |at: &Lines<'_>, line: &str| {
        line.starts_with("Backtrace omitted.")
            || line.starts_with(LOCATION)
            || RawLine { floor, ..at.raw }.trace_start().is_some()
    };
    let found = lines.below().find(|(at, line)| is_rule(line) || is_last(at, line));
    let heading = found.filter(|(_, line)| is_rule(line));
    if let Some((at, _)) = heading {
        *lines = at.following();
    }
    heading.is_some()
}
