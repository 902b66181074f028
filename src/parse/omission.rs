//! What reading a text left out.

use std::fmt;

use crate::trace::printable;

/// A part of a trace that was not read, because it was not understood or lay past a limit.
///
/// [`Display`](fmt::Display) gives the format, the reason and the line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Omission {
    format: &'static str,
    reason: &'static str,
    line: String,
}

impl Omission {
    pub(super) fn new(format: &'static str, reason: &'static str, line: &str) -> Self {
        let line = line.trim();
        Omission { format, reason, line: line[..line.floor_char_boundary(160)].to_owned() }
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Omission { format, reason, line } = self;
        write!(f, "a trace in the `{format}` format was read only in part: {reason}")?;
        if line.is_empty() { Ok(()) } else { write!(f, ", at `{}`", printable(line)) }
    }
}
