//! Bytes to whole lines of text, without colour codes, carriage returns or a byte order mark.

use std::ops::Range;

use memchr::{memchr, memchr3, memrchr};

/// A longer line loses its end, so that input with no line breaks needs no more memory than this.
const MAX_LINE: usize = 4 << 20;

const ESCAPE: u8 = 0x1b;

/// Text copied from a web page may be indented with these.
const NO_BREAK_SPACE: char = '\u{a0}';
const NO_BREAK_SPACE_START: u8 = 0xc2;

/// The text received and not yet discarded.
#[derive(Default)]
pub(crate) struct Input {
    /// Every line ends in `\n`, except perhaps the last one after [`Input::close`].
    text: String,
    /// The bytes since the last line break.
    partial: Vec<u8>,
    /// Where each line that had colour codes starts in `text`, and how it came.
    coloured: Vec<(usize, Box<str>)>,
    /// Where each line starts that lost its end.
    shortened: Vec<usize>,
    started: bool,
}

impl Input {
    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// The line at `start` with its colour codes, if it had any.
    pub(crate) fn coloured(&self, start: usize) -> Option<&str> {
        let index = self.coloured.binary_search_by_key(&start, |line| line.0);
        Some(&self.coloured[index.ok()?].1)
    }

    /// Where a line starts within `range` that was too long to keep whole.
    pub(super) fn shortened_in(&self, range: Range<usize>) -> Option<usize> {
        self.shortened.iter().copied().find(|start| range.contains(start))
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        // No line that lies within one piece can be too long.
        for mut piece in bytes.chunks(MAX_LINE) {
            if let Some(first) = memchr(b'\n', piece) {
                self.hold(&piece[..first]);
                self.partial.push(b'\n');
                self.close();
                let last = memrchr(b'\n', piece).unwrap_or(first);
                self.append(&piece[first + 1..=last]);
                piece = &piece[last + 1..];
            }
            self.hold(piece);
        }
    }

    /// Takes the held bytes as a line, whether or not a line break ended it.
    pub(super) fn close(&mut self) {
        let mut line = std::mem::take(&mut self.partial);
        let mark = if self.started { "" } else { "\u{feff}" };
        self.started = true;
        self.append(line.strip_prefix(mark.as_bytes()).unwrap_or(&line));
        line.clear();
        self.partial = line;
    }

    /// Forgets the text before `start`, which must be where a line starts.
    pub(super) fn discard(&mut self, start: usize) {
        self.text.drain(..start);
        self.shortened = self.shortened.iter().filter_map(|line| line.checked_sub(start)).collect();
        self.coloured.retain(|line| line.0 >= start);
        for line in &mut self.coloured {
            line.0 -= start;
        }
    }

    fn hold(&mut self, bytes: &[u8]) {
        let room = MAX_LINE - self.partial.len();
        if bytes.len() > room && self.shortened.last() != Some(&self.text.len()) {
            self.shortened.push(self.text.len());
        }
        self.partial.extend(&bytes[..bytes.len().min(room)]);
    }

    fn append(&mut self, lines: &[u8]) {
        // Checking is several times faster than converting, and nearly always enough.
        let lines =
            str::from_utf8(lines).map_or_else(|_| String::from_utf8_lossy(lines), Into::into);
        let mut rest = &*lines;
        while let Some(at) = memchr3(ESCAPE, b'\r', NO_BREAK_SPACE_START, rest.as_bytes()) {
            let start = memrchr(b'\n', &rest.as_bytes()[..at]).map_or(0, |end| end + 1);
            let end = memchr(b'\n', &rest.as_bytes()[at..]).map_or(rest.len(), |end| at + end);
            self.text.push_str(&rest[..start]);
            self.append_line(rest[start..end].trim_end_matches('\r'));
            rest = &rest[end..];
        }
        self.text.push_str(rest);
    }

    fn append_line(&mut self, line: &str) {
        let start = self.text.len();
        let text = line.trim_start_matches([' ', NO_BREAK_SPACE]);
        let indent = line[..line.len() - text.len()].chars().count();
        self.text.extend(std::iter::repeat_n(' ', indent));
        if memchr(ESCAPE, text.as_bytes()).is_none() {
            return self.text.push_str(text);
        }
        self.coloured.push((start, line.into()));
        self.text.extend(anstream::adapter::strip_str(text));
        let length = self.text[start..].trim_end_matches('\r').len();
        self.text.truncate(start + length);
    }
}
