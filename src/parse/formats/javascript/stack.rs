//! The lines of a V8 error's `stack`: its `Type: message` header, and its frames.

use crate::parse::scan::message;
use crate::parse::text::{
    self, final_parentheses, indent, is_blank, trailing_number, type_and_message,
};
use crate::{Frame, Trace};

/// The error that `lines` state. Its type is unknown if the first of them is no header.
pub(super) fn error_from<'a>(
    lines: impl IntoIterator<Item = &'a str>,
    frames: Vec<Frame>,
) -> Trace {
    let text = message::join(lines);
    let first = text.lines().next().unwrap_or("");
    match sure_header(first) {
        Some((kind, start)) => {
            Trace::new(kind, [start, &text[first.len()..]].concat().trim(), frames)
        }
        None => Trace { message: text, frames, ..Trace::default() },
    }
}

/// Where the first word that ends in `Error` or `Exception`, and heads a message, starts.
pub(super) fn header_start(line: &str) -> Option<usize> {
    let end = memchr::memchr_iter(b'E', line.as_bytes()).find(|&at| {
        let rest =
            line[at..].strip_prefix("Error").or_else(|| line[at..].strip_prefix("Exception"));
        rest.is_some_and(|rest| after_type(after_code(rest)).is_some() || rest == "] {")
    })?;
    let in_word = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '$');
    Some(line[..end].trim_end_matches(in_word).len())
}

/// Skips ` [CODE]`.
fn after_code(text: &str) -> &str {
    let code = text.strip_prefix(" [").and_then(|code| {
        let end = code.bytes().position(|byte| matches!(byte, b']' | b'['))?;
        code[end..].strip_prefix(']')
    });
    code.unwrap_or(text)
}

/// The start of the message, if `text` can follow a type.
fn after_type(text: &str) -> Option<&str> {
    let alone = is_blank(text.strip_prefix(':').unwrap_or(text));
    text.strip_prefix(": ").or(alone.then_some(""))
}

/// Splits `Type [CODE]: message`.
pub(super) fn header(line: &str) -> Option<(&str, &str)> {
    let word = line.bytes().position(|byte| matches!(byte, b' ' | b':')).unwrap_or(line.len());
    type_and_message(&line[..word])?;
    let rest = after_code(&line[word..]);
    Some((&line[..line.len() - rest.len()], after_type(rest)?))
}

/// Splits a line that is known to be a header, and so may have a name of several words.
pub(super) fn sure_header(line: &str) -> Option<(&str, &str)> {
    header(line).or_else(|| {
        let (name, rest) = line.split_at(line.find(':')?);
        let is_name = name.starts_with(char::is_alphabetic)
            && name.chars().all(|letter| letter.is_alphanumeric() || letter == ' ');
        is_name.then_some((name, after_type(rest)?))
    })
}

/// Reads `at NAME (LOCATION)` or `at LOCATION`.
pub(super) fn frame(line: &str) -> Option<Frame> {
    let text = line.trim_ascii().strip_prefix("at ").filter(|_| indent(line) > 0)?;
    call(text.strip_suffix(" {").or_else(|| text.strip_suffix(',')).unwrap_or(text))
}

/// Whether a line is printed as a frame is, even if [`frame`] cannot read it.
pub(super) fn looks_like_frame(line: &str) -> bool {
    indent(line) > 0 && line.trim_ascii_start().starts_with("at ")
}

/// Reads a frame from after its `at`.
pub(super) fn call(text: &str) -> Option<Frame> {
    let awaited = text.strip_prefix("async ").filter(|rest| !is_parenthesised(rest));
    let (text, is_async) = (awaited.unwrap_or(text), awaited.is_some());
    if !text.ends_with(')') {
        return Some(Frame { is_async, ..location(text)? });
    }
    // A path with an unbalanced parenthesis leaves only the first ` (` to go by.
    let balanced =
        final_parentheses(text).and_then(|(name, place)| Some((name.strip_suffix(' ')?, place)));
    let (name, place) = balanced.or_else(|| text[..text.len() - 1].split_once(" ("))?;
    let is_constructor = name.starts_with("new ");
    let name = name.strip_prefix("new ").unwrap_or(name);
    let alias = name.strip_suffix(']').and_then(|name| name.rsplit_once(" [as "));
    Some(Frame {
        function: Some(alias.map_or(name, |(name, _)| name).to_owned()),
        is_async,
        is_constructor,
        ..location(place)?
    })
}

fn is_parenthesised(text: &str) -> bool {
    final_parentheses(text).is_some_and(|(before, _)| before.is_empty())
}

fn location(text: &str) -> Option<Frame> {
    let text = match text.strip_prefix("eval at ") {
        Some(origin) => origin.rsplit_once("), ").map_or("<anonymous>", |(_, place)| place),
        None => text,
    };
    let is_index = trailing_number(text, "index ").is_some_and(|(rest, _)| rest.is_empty());
    if is_index
        || matches!(text, "<anonymous>" | "native" | "unknown location")
        || text.starts_with("wasm://")
    {
        return Some(Frame::default());
    }
    let frame = text::place(text).filter(|frame| frame.column.is_some())?;
    // `at 10:30:15` is a time of day.
    let hour = frame.file.as_deref()?.rsplit([' ', 'T']).next()?;
    (hour.len() > 2 || text::digits(hour) < hour.len()).then_some(frame)
}
