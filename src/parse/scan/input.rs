//! Bytes to whole lines of text as the program printed them, without what a terminal, a log or a
//! web page added.

use std::ops::Range;

use memchr::{memchr, memchr3, memmem, memrchr};

use super::margin::Margin;
use super::records::{PACKED, unpack};
use crate::parse::text::{digits, is_blank};

/// A longer line loses its end, so that input with no line breaks needs no more memory than this.
const MAX_LINE: usize = 4 << 20;

const ESCAPE: u8 = 0x1b;

/// Text copied from a web page may have these in place of its spaces.
const NO_BREAK_SPACE: char = '\u{a0}';
const NO_BREAK_SPACE_START: u8 = 0xc2;

/// Part of the `At line:1 char:1` that starts the block which Windows PowerShell puts under the
/// first line of a program's standard error.
const POWERSHELL_PLACE: &str = " char:";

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
    /// Some line has been neither blank nor a JSON object.
    has_plain_line: bool,
    /// How many more lines PowerShell's block may have, if one is open.
    powershell_lines: usize,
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
        // Most text needs no change, and is copied in bulk from one line that may to the next.
        let bytes = lines.as_bytes();
        let search = |index: usize, from: usize| {
            let found = match index {
                0 => memchr3(ESCAPE, b'\r', NO_BREAK_SPACE_START, &bytes[from..]),
                1 | 2 => memmem::find(&bytes[from..], PACKED[index - 1].as_bytes()),
                _ => memmem::find(&bytes[from..], POWERSHELL_PLACE.as_bytes()),
            };
            found.map_or(bytes.len(), |at| from + at)
        };
        let mut hits: [usize; 4] = std::array::from_fn(|index| search(index, 0));
        let mut done = 0;
        while done < bytes.len() {
            for (index, hit) in hits.iter_mut().enumerate().filter(|(_, hit)| **hit < done) {
                *hit = search(index, done);
            }
            let reads_every_line = !self.has_plain_line || self.powershell_lines > 0;
            let at = if reads_every_line {
                done
            } else {
                hits.into_iter().fold(bytes.len(), usize::min)
            };
            if at == bytes.len() {
                break;
            }
            let start = memrchr(b'\n', &bytes[done..at]).map_or(done, |end| done + end + 1);
            let end = memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |end| at + end);
            self.text.push_str(&lines[done..start]);
            let may_pack = reads_every_line || hits[1].min(hits[2]) < end;
            self.append_record(
                lines[start..end].trim_end_matches('\r'),
                may_pack,
                end < bytes.len(),
            );
            done = (end + 1).min(bytes.len());
        }
        self.text.push_str(&lines[done..]);
    }

    /// Appends the lines that one line of the input stands for.
    fn append_record(&mut self, line: &str, may_pack: bool, has_break: bool) {
        if self.is_in_powershell_block(line) {
            return;
        }
        let Some(lines) = may_pack.then(|| unpack(line, !self.has_plain_line)).flatten() else {
            self.has_plain_line = self.has_plain_line || !is_blank(line);
            self.append_line(line);
            return self.text.extend(has_break.then_some('\n'));
        };
        // syslog's prefix alone does not make a log one of JSON.
        self.has_plain_line = self.has_plain_line || !Margin::known(line).1.starts_with('{');
        for line in &lines {
            // Docker wraps the JSON records of the program that it runs.
            let inner = line.contains(PACKED[0]).then(|| unpack(line, false)).flatten();
            for line in inner.as_deref().unwrap_or(std::slice::from_ref(line)) {
                self.append_line(line.trim_end_matches('\r'));
                self.text.push('\n');
            }
        }
    }

    /// The block quotes the command on lines that start with `+`, and ends with a blank line.
    fn is_in_powershell_block(&mut self, line: &str) -> bool {
        const MAX_LINES: usize = 12;
        let column = line.strip_prefix("At ").and_then(|place| place.rsplit_once(POWERSHELL_PLACE));
        let is_place = column.is_some_and(|(_, column)| digits(column) == column.trim_end().len());
        let is_inside =
            self.powershell_lines > 0 && (line.is_empty() || line.starts_with(['+', ' ']));
        self.powershell_lines = match () {
            () if is_place => MAX_LINES,
            () if is_inside && !is_blank(line) => self.powershell_lines - 1,
            () => 0,
        };
        is_place || is_inside
    }

    fn append_line(&mut self, line: &str) {
        let start = self.text.len();
        let text = line.trim_start_matches([' ', NO_BREAK_SPACE]);
        let indent = line[..line.len() - text.len()].chars().count();
        self.text.extend(std::iter::repeat_n(' ', indent));
        // Among ordinary spaces, a lone no-break space is the message's own, as in a French price.
        let spaced;
        let text = if text.contains(NO_BREAK_SPACE) && is_from_web_page(line) {
            spaced = text.replace(NO_BREAK_SPACE, " ");
            &spaced
        } else {
            text
        };
        if memchr(ESCAPE, text.as_bytes()).is_none() {
            return self.text.push_str(text);
        }
        self.coloured.push((start, line.into()));
        self.text.extend(anstream::adapter::strip_str(text));
        let length = self.text[start..].trim_end_matches('\r').len();
        self.text.truncate(start + length);
    }
}

/// A web page has no-break spaces in place of all spaces between words, or of every other one in a run.
fn is_from_web_page(line: &str) -> bool {
    !Margin::known(line).1.trim_ascii().contains(' ')
        || line.starts_with(NO_BREAK_SPACE)
        || [" \u{a0}", "\u{a0} ", "\u{a0}\u{a0}"].iter().any(|pair| line.contains(pair))
}
