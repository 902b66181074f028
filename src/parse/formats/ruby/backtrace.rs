//! What every report of a Ruby exception is made of: its entries, its class and its message.

use crate::Frame;
use crate::parse::scan::lines::find;
use crate::parse::scan::message;
use crate::parse::text::{self, is_blank, trailing_number};

/// What stands before a method's name. Ruby 3.4 changed the backtick to a quote.
pub(super) const IN: [&str; 2] = [":in `", ":in '"];

/// Reads the ``FILE:LINE:in `NAME'`` that starts `text`, and returns what follows it too.
pub(super) fn leading_entry(text: &str) -> Option<(Frame, &str)> {
    let at = IN.iter().filter_map(|start| find(text, start)).min()?;
    let (place, rest) = (&text[..at], &text[at + IN[0].len()..]);
    let end = find(rest, "': ").or_else(|| Some(rest.strip_suffix('\'')?.len()))?;
    // A method that is written in C has no line if Ruby calls it before any file is read.
    let (file, line) =
        trailing_number(place, ":").map_or((place, None), |(file, it)| (file, Some(it)));
    Some((text::frame(Some(file), line, Some(&rest[..end])), &rest[end + 1..]))
}

/// Reads an entry that is all of `text`. Templates leave out the method.
pub(super) fn entry(text: &str) -> Option<Frame> {
    let text = text.trim_ascii();
    match leading_entry(text) {
        Some((frame, rest)) => rest.is_empty().then_some(frame),
        None => {
            let (file, line) = trailing_number(text, ":")?;
            (file.contains('.') && !file.contains(' '))
                .then(|| text::frame(Some(file), Some(line), None))
        }
    }
}

/// Whether `name` is a class's, such as `Errno::ENOENT`, or stands for one that has no name.
pub(super) fn is_class(name: &str) -> bool {
    let in_name = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | ':');
    (name.starts_with(char::is_uppercase) && name.chars().all(in_name))
        || name.starts_with("#<Class:")
}

/// Joins a message, without the source line and carets that `error_highlight` adds to it.
pub(super) fn message_from(mut lines: Vec<&str>) -> String {
    let is_carets = |line: &str| !is_blank(line) && line.trim_ascii().bytes().all(|it| it == b'^');
    if let Some(at) = lines.windows(3).rposition(|it| is_blank(it[0]) && is_carets(it[2])) {
        lines.drain(at..at + 3);
    }
    message::join(lines)
}
