//! Small readers of text that several formats share.

use crate::Frame;

pub(super) fn is_blank(text: &str) -> bool {
    text.trim_ascii_start().is_empty()
}

/// How many bytes of whitespace start `line`.
pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_ascii_start().len()
}

/// `line` without up to `width` bytes of its indentation.
pub(super) fn dedent(line: &str, width: usize) -> &str {
    &line[indent(line).min(width)..]
}

/// How many digits start `text`.
pub(super) fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// The number that starts `text`, and the rest.
pub(super) fn leading_number(text: &str) -> Option<(u32, &str)> {
    let (number, rest) = text.split_at(digits(text));
    Some((number.parse().ok()?, rest))
}

/// `text` without the `separator` and number that end it, and that number.
pub(super) fn trailing_number<'a>(text: &'a str, separator: &str) -> Option<(&'a str, u32)> {
    let length = text.bytes().rev().take_while(u8::is_ascii_digit).count();
    let (rest, number) = text.split_at(text.len() - length);
    Some((rest.strip_suffix(separator)?, number.parse().ok()?))
}

/// The text of a list item such as `  12: text`.
pub(super) fn numbered_item(line: &str) -> Option<(u32, &str)> {
    let (number, rest) = leading_number(line.trim_ascii_start())?;
    let rest = rest.strip_prefix(':')?;
    Some((number, rest.strip_prefix(' ').or(rest.is_empty().then_some(""))?))
}

/// A frame at `FILE:LINE` or `FILE:LINE:COLUMN`.
pub(super) fn place(text: &str) -> Option<Frame> {
    let (rest, last) = trailing_number(text, ":")?;
    let (file, line, column) = match trailing_number(rest, ":") {
        Some((file, line)) => (file, line, Some(last)),
        None => (rest, last, None),
    };
    Some(Frame { column, ..frame(Some(file), Some(line), None) })
}

pub(super) fn frame(file: Option<&str>, line: Option<u32>, function: Option<&str>) -> Frame {
    Frame {
        file: file.map(str::to_owned),
        line,
        function: function.map(str::to_owned),
        ..Frame::default()
    }
}

/// A source line as a frame holds it.
pub(super) fn source(line: &str) -> Option<String> {
    let line = line.trim();
    (!line.is_empty()).then(|| line.to_owned())
}

/// Splits `BEFORE(INSIDE)` at the balanced pair of parentheses that ends it.
pub(super) fn final_parentheses(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_suffix(')')?;
    let mut depth = 0usize;
    for at in memchr::memrchr2_iter(b'(', b')', inner.as_bytes()) {
        match (inner.as_bytes()[at], depth) {
            (b')', _) => depth += 1,
            (_, 0) => return Some((&inner[..at], &inner[at + 1..])),
            _ => depth -= 1,
        }
    }
    None
}

/// Splits `Type: message` or a lone `Type`.
pub(super) fn type_and_message(line: &str) -> Option<(&str, &str)> {
    let end = line.bytes().position(|byte| byte == b':' || byte.is_ascii_whitespace());
    let (kind, rest) = line.split_at(end.unwrap_or(line.len()));
    let message = match rest.trim_ascii_end() {
        "" | ":" => "",
        _ => rest.strip_prefix(": ")?,
    };
    kind.starts_with(|first: char| first.is_alphabetic() || matches!(first, '_' | '<' | '$'))
        .then_some((kind, message))
}

/// Whether a name is the kind that exception types usually have.
pub(super) fn sounds_like_error(name: &str) -> bool {
    const ENDINGS: [&str; 8] = [
        "Error",
        "Exception",
        "Throwable",
        "Interrupt",
        "Exit",
        "Iteration",
        "Warning",
        "Traceback",
    ];
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Undoes the escapes that Python's `repr` writes in a string.
pub(crate) fn unescape(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, escape)) = text.split_once('\\') {
        let code_point = |digits: usize| {
            let code = u32::from_str_radix(escape.get(1..=digits)?, 16).ok()?;
            Some((char::from_u32(code)?, digits + 1))
        };
        let decoded = match escape.chars().next() {
            Some('n') => Some(('\n', 1)),
            Some('t') => Some(('\t', 1)),
            Some('r') => Some(('\r', 1)),
            Some('x') => code_point(2),
            Some('u') => code_point(4),
            Some('U') => code_point(8),
            Some(literal @ ('\\' | '\'' | '"')) => Some((literal, 1)),
            _ => None,
        };
        let (character, length) = decoded.unwrap_or(('\\', 0));
        plain += before;
        plain.push(character);
        text = &escape[length..];
    }
    plain + text
}
