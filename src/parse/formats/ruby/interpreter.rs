//! What Ruby prints for an uncaught exception, and `full_message` for any.
//!
//! ```text
//! shop.rb:4:in 'price': no price (Shop::StockError)
//!         from shop.rb:9:in '<main>'
//! shop.rb:3:in 'read': empty cart (KeyError)
//!         from shop.rb:4:in 'price'
//! ```
//!
//! Nothing labels a cause: it is the exception that follows directly.

use super::backtrace::{IN, entry, is_class, leading_entry, message_from};
use crate::parse::formats::tree::{self, Relation};
use crate::parse::scan::lines::{Lines, RawLine, UNKNOWN_LINE, find};
use crate::parse::scan::margin::Margin;
use crate::parse::scan::message::{self, Step, is_log_record};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{final_parentheses, indent, numbered_item};
use crate::trace::MAX_NESTING;
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin =
    Builtin { name: "ruby", family: Family::Ruby, anchors: &IN, locate, read };

/// The first line of the bottom-up order, which Ruby 2.5 to 2.7 use on a terminal.
const REVERSED: &str = "Traceback (most recent call last):";

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let text = Margin::known(raw.text).1.trim_ascii_start();
    if numbered_item(text).is_some_and(|(_, rest)| rest.starts_with("from ")) {
        let (above, _) = raw.lines_with_indent(raw.text.len() - text.len()).above().next()?;
        return above.raw.lines_from(REVERSED).map(Lines::trimmed);
    }
    if header(text).is_none() {
        let is_error = leading_entry(text)
            .is_some_and(|(_, rest)| rest.starts_with(": ") && !rest.starts_with(": warning"));
        let lines = raw.lines(raw.text.len() - text.len());
        if is_error && lines.following().peek().is_some_and(is_among_frames) {
            lines.left_out("the line with its class and message was not understood");
        }
        return None;
    }
    // A prefix of no known kind would pass for a part of the path, but the next line has it too.
    let lead = raw.below().and_then(|below| Some(&below.text[..find(below.text, "\tfrom ")?]));
    let lead =
        lead.filter(|lead| raw.text.starts_with(lead) && !raw.text[lead.len()..].starts_with(' '));
    Some(raw.lines(lead.map_or(0, str::len).max(raw.text.len() - text.len())).trimmed())
}

/// The innermost frame, the class and the message's first line.
fn header(line: &str) -> Option<(Frame, &str, &str)> {
    let (frame, rest) = leading_entry(line.trim_ascii_end()).filter(|_| indent(line) == 0)?;
    let (kind, first) = match rest.strip_prefix(": ")? {
        "unhandled exception" => ("RuntimeError", ""),
        text => final_parentheses(text).map_or((text, ""), |(first, kind)| (kind, first)),
    };
    is_class(kind).then_some((frame, kind, first))
}

/// What follows the `from` of a frame's line, which has a number too in the bottom-up order.
fn after_from(line: &str) -> Option<&str> {
    let text = numbered_item(line).map_or(line.trim_ascii_start(), |(_, text)| text);
    text.strip_prefix("from ").filter(|_| indent(line) > 0)
}

/// Whether a line is a frame's, or ` ... 12 levels...` in place of some.
fn is_among_frames(line: &str) -> bool {
    after_from(line).and_then(entry).is_some() || (indent(line) > 0 && line.ends_with(" levels..."))
}

fn read(lines: &mut Lines<'_>, found: &mut Vec<Trace>) {
    let is_reversed = lines.skip(|line| line == REVERSED);
    let mut errors: Vec<Trace> = Vec::new();
    loop {
        let mut ahead = *lines;
        let Some(error) = exception(&mut ahead, is_reversed) else { break };
        // A thread prints its exception as it dies, and the main thread prints it again on `join`.
        if errors.first() == Some(&error) {
            break;
        }
        errors.push(error);
        *lines = ahead;
    }
    if is_reversed {
        errors.reverse();
    }
    let mut errors = errors.into_iter();
    if let Some(last) = errors.next() {
        found.push(tree::chain(last, errors.map(|cause| (Relation::Cause, cause)), MAX_NESTING));
    }
}

fn exception(lines: &mut Lines<'_>, is_reversed: bool) -> Option<Trace> {
    let mut frames = if is_reversed { callers(lines) } else { Vec::new() };
    let (innermost, kind, first) = lines.take(header)?;
    let mut saw_log = false;
    let later = message::later_lines(lines, |_, line| {
        saw_log |= is_log_record(line);
        match header(line) {
            Some(_) if saw_log => Step::Stop,
            Some(_) => Step::Close,
            None if is_among_frames(line) || line.starts_with("\tfrom ") => Step::Close,
            None => Step::Text(line),
        }
    });
    if !is_reversed {
        frames = callers(lines);
        frames.reverse();
    }
    frames.push(innermost);
    Some(Trace::new(kind, message_from([first].into_iter().chain(later).collect()), frames))
}

fn callers(lines: &mut Lines<'_>) -> Vec<Frame> {
    let mut frames = Vec::new();
    while let Some(line) = lines.peek().filter(|it| after_from(it).is_some() || is_among_frames(it))
    {
        match after_from(line).map(entry) {
            Some(None) => lines.left_out(UNKNOWN_LINE),
            frame => frames.extend(frame.flatten()),
        }
        lines.advance();
    }
    frames
}
