//! color-eyre's error reports and panics.

use super::panic;
use crate::parse::formats::tree;
use crate::parse::scan::lines::{Lines, RawLine, find};
use crate::parse::scan::message;
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{self, leading_number, numbered_item};
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "color-eyre",
    family: Family::Rust,
    anchors: &[PANICKED, LOCATION, BACKTRACE],
    locate,
    read: |lines, found| found.extend(read(lines)),
};

const PANICKED: &str = "panicked (crashed).";
const MESSAGE: &str = "Message:";
const LOCATION: &str = "Location:";
const BACKTRACE: &str = " BACKTRACE ━";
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
        .or_else(|| find(text, "  ━").filter(|_| is_backtrace(text)))?;
    let mut above = raw
        .lines(lead)
        .above()
        .take_while(|(_, line)| !line.starts_with(LOCATION) && !is_backtrace(line));
    let (first, _) = above.find(|(_, line)| line.starts_with(FIRST_ITEM))?;
    // Plain eyre numbers the causes under a heading, as anyhow does.
    match first.above().next() {
        Some((_, "Caused by:")) => None,
        Some((header, line)) if line.trim_ascii_end().ends_with("Error:") => Some(header),
        _ => Some(first),
    }
}

fn is_backtrace(line: &str) -> bool {
    line.ends_with('━') && line.contains(BACKTRACE)
}

fn read(lines: &mut Lines<'_>) -> Option<Trace> {
    let (messages, location) =
        if lines.skip(|line| line == PANICKED) { panic(lines)? } else { report(lines) };
    let mut messages = messages.into_iter();
    let mut trace = tree::untyped(messages.next()?);
    trace.frames = match seek_backtrace(lines) {
        true => backtrace(lines),
        false => location.into_iter().collect(),
    };
    Some(tree::caused_by(trace, messages)).filter(tree::has_frames)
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

fn report(lines: &mut Lines<'_>) -> (Vec<String>, Option<Frame>) {
    lines.skip(|line| !line.starts_with(FIRST_ITEM));
    let messages = panic::causes(lines);
    let mut ahead = lines.past_blanks();
    if !ahead.skip(|line| line.trim_ascii_end() == LOCATION) {
        return (messages, None);
    }
    let location = ahead.take(|line| text::place(line.trim_ascii()));
    *lines = ahead;
    (messages, location)
}

/// Moves past the backtrace's heading, if this report has one among its sections.
fn seek_backtrace(lines: &mut Lines<'_>) -> bool {
    let floor = lines.raw.start;
    let is_last = |at: &Lines<'_>, line: &str| {
        line.starts_with("Backtrace omitted.")
            || line.starts_with(LOCATION)
            || RawLine { floor, ..at.raw }.trace_start().is_some()
    };
    let found = lines.below().find(|(at, line)| is_backtrace(line) || is_last(at, line));
    let heading = found.filter(|(_, line)| is_backtrace(line));
    if let Some((at, _)) = heading {
        *lines = at.following();
    }
    heading.is_some()
}

fn backtrace(lines: &mut Lines<'_>) -> Vec<Frame> {
    let mut frames: Vec<Frame> = Vec::new();
    while let Some(line) = lines.peek().filter(|_| !lines.is_partial()) {
        let text = line.trim_ascii();
        if let Some((_, symbol)) = numbered_item(text) {
            let name =
                symbol.strip_suffix("<unknown>").unwrap_or_else(|| panic::without_hash(symbol));
            frames.push(text::frame(
                None,
                None,
                Some(name).filter(|name| !matches!(*name, "" | "<unknown>")),
            ));
        } else if let (Some(place), Some(frame)) = (text.strip_prefix("at "), frames.last_mut()) {
            if let Some((file, number)) = place.rsplit_once(':') {
                frame.file = (file != "<unknown source file>").then(|| file.to_owned());
                frame.line = number.parse().ok();
            }
        } else if let (Some((_, snippet)), Some(frame)) = (leading_number(text), frames.last_mut())
        {
            match snippet.strip_prefix(" >") {
                Some(source) => frame.source = text::source(source),
                None if snippet.starts_with(" │") => {}
                None => break,
            }
        } else if !text.starts_with('⋮') {
            break;
        }
        lines.advance();
    }
    frames.reverse();
    frames
}
