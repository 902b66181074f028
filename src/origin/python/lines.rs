//! The physical lines of a source.

use std::ops::Range;
use std::sync::Arc;

use super::lexer::newline_length;

/// One line. Its texts are shared with each origin on it, since a line can be very long.
#[derive(Clone)]
pub(super) struct Line {
    pub(super) start: usize,
    pub(super) text: Arc<str>,
    pub(super) comment: Option<Arc<str>>,
}

/// Every line of a source, of which there is at least one.
#[derive(Clone)]
pub(super) struct Lines(pub(super) Vec<Line>);

impl Lines {
    pub(super) fn new(source: &str, comments: &[Range<usize>]) -> Self {
        let mut comments = comments.iter().peekable();
        let mut lines = Vec::new();
        let mut start = 0;
        loop {
            let rest = &source.as_bytes()[start..];
            let length = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            let end = start + length;
            let comment = comments.next_if(|comment| comment.end == end);
            lines.push(Line {
                start,
                text: source[start..end].into(),
                comment: comment.map(|span| source[span.clone()].trim_matches(is_space).into()),
            });
            if end == source.len() {
                return Lines(lines);
            }
            start = end + newline_length(&rest[length..]);
        }
    }

    /// The index of the line that holds this byte.
    pub(super) fn row_of(&self, offset: usize) -> usize {
        self.0.partition_point(|line| line.start <= offset) - 1
    }
}

/// Whitespace as Python's `str.strip` has it.
fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}
