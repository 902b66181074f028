//! A `Backtrace` inside an error's `Debug` text, which is what `main` prints for an error of
//! snafu's or thiserror's.
//!
//! ```text
//! Error: Io { backtrace: Backtrace [{ fn: "app::load", file: "./src/main.rs", line: 4 }] }
//! ```

use super::header::{self, after_error};
use super::symbol::function;
use crate::parse::formats::tree;
use crate::parse::scan::lines::{LONG_MESSAGE, Lines, MAX_GAP, RawLine, UNKNOWN_LINE, find};
use crate::parse::scan::margin::Margin;
use crate::parse::scan::message;
use crate::parse::text::{indent, leading_number};
use crate::trace::MAX_NESTING;
use crate::{Frame, Trace};

pub(super) const OPENING: &str = "Backtrace [";
const BRACKETS: [char; 3] = ['{', '(', '['];
const ENTRY: &str = "{ fn: ";

pub(super) fn locate<'a>(raw: RawLine<'a>) -> Option<Lines<'a>> {
    let after = &raw.text[find(raw.text, OPENING)? + OPENING.len()..];
    let (margin, line) = Margin::known(raw.text);
    let unindented =
        |at: RawLine<'a>, line: &str| at.lines(at.text.len() - line.trim_ascii_start().len());
    if after.starts_with(ENTRY) {
        return raw.lines_from("Error: ").or(Some(unindented(raw, line)));
    }
    // `{:#?}` gives each entry a line, and indents all but the value's first and last lines.
    let lines = raw.lines_with(margin, line);
    lines.following().peek().filter(|next| next.trim_ascii_start().starts_with(ENTRY))?;
    let mut first = (raw, line);
    for (at, line) in lines.above().take_while(|(_, line)| !line.ends_with(OPENING)) {
        if indent(first.1) == 0 || after_error(first.1.trim_ascii_start()).is_some() {
            break;
        }
        if indent(line) < indent(first.1) && line.ends_with(BRACKETS) {
            first = (at.raw, line);
        }
    }
    Some(unindented(first.0, first.1))
}

pub(super) fn read(lines: &mut Lines<'_>) -> Option<Trace> {
    let mut ahead = *lines;
    let first = ahead.peek()?;
    let kind = header::take_type(&mut ahead);
    let mut texts = vec![ahead.take(Some)?];
    if first.ends_with(BRACKETS) {
        let mut gap = 0;
        while let Some(line) = ahead.take(|line| (indent(line) > 0).then_some(line)) {
            texts.push(line);
            gap = if find(line, ENTRY).is_some() { 0 } else { gap + 1 };
            if gap > MAX_GAP {
                ahead.left_out(LONG_MESSAGE);
                return None;
            }
        }
        texts.extend(
            ahead.take(|line| line.trim_ascii_start().starts_with(['}', ')', ']']).then_some(line)),
        );
    }
    let text = message::join(texts);
    let (mut rest, mut message, mut stacks) = (text.as_str(), String::new(), Vec::new());
    while let Some((before, after)) = rest.split_once(OPENING) {
        rest = after;
        let mut frames = Vec::from_iter(std::iter::from_fn(|| entry(&mut rest)));
        frames.reverse();
        message.extend([before, OPENING]);
        if !frames.is_empty() {
            message.push_str("..");
            rest = rest.trim_start_matches([',', ' ', '\n']);
            stacks.push(frames);
            if !rest.is_empty() && !rest.starts_with(']') && !lines.is_partial() {
                lines.left_out(UNKNOWN_LINE);
            }
        }
    }
    // An error that wraps another may have a backtrace at each level.
    let mut stacks = stacks.into_iter();
    let trace = Trace { kind, frames: stacks.next()?, ..tree::untyped(message + rest) };
    let others = stacks.map(|frames| (tree::Relation::Cause, Trace { frames, ..Trace::default() }));
    *lines = ahead;
    Some(tree::chain(trace, others, MAX_NESTING))
}

/// Takes `{ fn: "name", file: "path", line: 4 }` off the start of `text`.
fn entry(text: &mut &str) -> Option<Frame> {
    let rest = text.trim_start_matches([',', ' ', '\n']).strip_prefix(ENTRY)?;
    let (name, mut rest) = match rest.strip_prefix('"') {
        // A name can hold quotes, as in `extern "C" fn()`.
        Some(rest) => {
            let quotes = rest.match_indices('"').map(|(at, _)| (&rest[..at], &rest[at + 1..]));
            quotes.take(16).find(|(_, after)| after.starts_with(", ") || after.starts_with(" }"))?
        }
        None => ("", rest.strip_prefix("<unknown>")?),
    };
    let mut frame = Frame { function: function(name), ..Frame::default() };
    if let Some((file, after)) = rest.strip_prefix(", file: \"").and_then(|it| it.split_once('"')) {
        (frame.file, rest) = (Some(file.to_owned()), after);
    }
    if let Some((line, after)) = rest.strip_prefix(", line: ").and_then(leading_number) {
        (frame.line, rest) = (Some(line), after);
    }
    *text = rest.strip_prefix(" }")?;
    Some(frame)
}
