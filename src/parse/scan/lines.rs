//! How a format moves through the text: line by line, with the margin taken off.
//!
//! Formats are written as if they had the whole text. When one looks past what has arrived, the
//! window notes it, and the scanner throws the result away and asks again later.

use std::cell::Cell;

use memchr::{memchr, memrchr};

use super::input::Input;
use super::margin::{Fit, Margin};
use crate::parse::text::is_blank;

/// How many lines in a row a format reads without finding anything that it knows.
pub(crate) const MAX_GAP: usize = 2_000;

/// The reason to give when a message is longer than that.
pub(crate) const LONG_MESSAGE: &str = "a message is longer than 2,000 lines or 4 MiB";

/// The reason to give for a line among the frames that is none.
pub(crate) const UNKNOWN_LINE: &str = "a line among its frames was not understood";

/// How many lines in a row other services may write in the middle of a trace.
const MAX_FOREIGN: usize = 200;

/// Whose traces a format prints.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Family {
    Python,
    JavaScript,
    Rust,
    Ruby,
    Java,
    Go,
    /// Stacks that are printed as part of a message, and so never end one: AutoGraph's and MLIR's.
    /// It stays last, since the table of formats counts the families by it.
    Embedded,
}

/// What one format may ask about all those that are being looked for.
pub(crate) trait Formats {
    /// Where a trace starts that has an anchor in `raw`: one of `family`, or else any that is not embedded.
    fn start_at(&self, raw: RawLine<'_>, family: Option<Family>) -> Option<usize>;

    /// Whether the user named the one format to look for.
    fn is_named(&self) -> bool;
}

/// The text at hand, and what reading it has shown.
pub(crate) struct Window<'a> {
    pub(crate) input: &'a Input,
    /// A start of the input's text.
    pub(crate) text: &'a str,
    /// Whether nothing follows `text`.
    pub(crate) complete: bool,
    pub(crate) formats: &'a dyn Formats,
    /// A format wanted a line that has not arrived.
    pub(crate) starved: Cell<bool>,
    /// The trace cannot end where the text does, so a pause in the input is no reason to report it.
    pub(crate) unfinished: Cell<bool>,
    /// Lines of another writer were passed over.
    pub(crate) interleaved: Cell<bool>,
    /// What was read is of no use to any other format, even if it held no trace.
    pub(crate) claimed: Cell<bool>,
    /// The first thing that was left out of the trace: why, and where its line starts.
    pub(crate) left_out: Cell<Option<(&'static str, usize)>>,
    /// Text before this is out of reach, however far up a format looks.
    pub(crate) reach: usize,
    /// A format has looked up that far.
    pub(crate) hit_reach: Cell<bool>,
    /// The trace stands under a log record, so the next record ends its message.
    pub(crate) logged: Cell<bool>,
    /// How many more bytes may go to frames that the text only counts.
    pub(crate) allowance: Cell<usize>,
}

/// One whole line, before its margin is known.
#[derive(Clone, Copy)]
pub(crate) struct RawLine<'a> {
    pub(crate) window: &'a Window<'a>,
    pub(crate) start: usize,
    pub(crate) text: &'a str,
    /// Lines that start before this are out of reach.
    pub(crate) floor: usize,
}

impl<'a> RawLine<'a> {
    #[inline]
    pub(crate) fn new(window: &'a Window<'a>, start: usize, floor: usize) -> Self {
        let rest = window.text.get(start..).unwrap_or("");
        let text = &rest[..memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())];
        RawLine { window, start, text, floor }
    }

    /// Where the next line starts.
    pub(crate) fn end(&self) -> usize {
        (self.start + self.text.len() + 1).min(self.window.text.len())
    }

    fn exists(&self) -> bool {
        self.start < self.window.text.len()
    }

    #[inline]
    fn next(&self) -> Self {
        RawLine::new(self.window, self.end(), self.floor)
    }

    fn previous(&self) -> Option<Self> {
        let before = self.window.text.get(..self.start.checked_sub(1)?)?;
        let reach = self.floor.saturating_sub(1).min(before.len());
        let start = memrchr(b'\n', &before.as_bytes()[reach..]).map_or(0, |end| reach + end + 1);
        if start < self.floor && self.floor == self.window.reach {
            self.window.hit_reach.set(true);
        }
        (start >= self.floor).then(|| RawLine { start, text: &before[start..], ..*self })
    }

    pub(crate) fn writer(&self) -> Option<&'a str> {
        Margin::known(self.text).0.writer()
    }

    /// The next line from the same writer.
    pub(crate) fn below(&self) -> Option<Self> {
        let writer = self.writer();
        let mut raw = *self;
        for _ in 0..MAX_FOREIGN {
            raw = raw.next();
            if !raw.exists() {
                raw.starve();
                break;
            }
            if writer.is_none() || raw.writer().is_none_or(|other| Some(other) == writer) {
                return Some(raw);
            }
        }
        None
    }

    /// Where a trace starts that has an anchor in this line, and that ends a message above it.
    pub(crate) fn trace_start(self) -> Option<usize> {
        self.start_among(None)
    }

    /// The same, for one family if it is given.
    pub(crate) fn start_among(self, family: Option<Family>) -> Option<usize> {
        // What another format would leave out of its own trace is not missing from this one.
        let left_out = self.window.left_out.get();
        let start = self.window.formats.start_at(self, family);
        self.window.left_out.set(left_out);
        start
    }

    fn starve(&self) {
        if !self.window.complete {
            self.window.starved.set(true);
        }
    }

    /// Reads on from this line, taking its first `width` bytes as the margin.
    pub(crate) fn lines(&self, width: usize) -> Lines<'a> {
        let (lead, line) = self.text.split_at(width);
        self.lines_with(Margin::of(lead), line)
    }

    /// Reads on from this line, taking what stands before `text` as the margin.
    pub(crate) fn lines_from(&self, text: &str) -> Option<Lines<'a>> {
        Some(self.lines(find(self.text, text)?))
    }

    /// As [`lines`](Self::lines), but indentation at the end of the margin stays in the lines.
    /// This is for reports whose later lines may be indented less than this one.
    pub(crate) fn lines_with_indent(&self, width: usize) -> Lines<'a> {
        let (margin, indent) = Margin::of(&self.text[..width]).without_indent();
        self.lines_with(margin, &self.text[width - indent..])
    }

    /// Reads on from this line, which counts as `line` whether or not it has the margin.
    pub(crate) fn lines_with(&self, margin: Margin<'a>, line: &'a str) -> Lines<'a> {
        Lines { raw: *self, margin, line: Some(line), trims: false }
    }
}

/// Where `needle` first stands in `line`. For short lines this is much cheaper than `str::find`.
pub(crate) fn find(line: &str, needle: &str) -> Option<usize> {
    let needle = needle.as_bytes();
    let skip = needle.iter().position(|byte| *byte != b' ').unwrap_or(0);
    memchr::memchr_iter(*needle.get(skip)?, line.as_bytes())
        .filter_map(|at| at.checked_sub(skip))
        .find(|at| line.as_bytes()[*at..].starts_with(needle))
}

/// A position among the lines that share a margin. Copy it to look ahead.
///
/// The lines end at one without the margin, and at a Markdown fence.
#[derive(Clone, Copy)]
pub(crate) struct Lines<'a> {
    pub(crate) raw: RawLine<'a>,
    pub(crate) margin: Margin<'a>,
    line: Option<&'a str>,
    trims: bool,
}

impl<'a> Lines<'a> {
    /// The current line.
    #[inline]
    pub(crate) fn peek(&self) -> Option<&'a str> {
        if self.line.is_none() && !self.raw.exists() {
            self.raw.starve();
        }
        self.line
    }

    /// The same lines without the spaces that end them, which a copy from a terminal may add.
    pub(crate) fn trimmed(self) -> Self {
        Lines { line: self.line.map(str::trim_ascii_end), trims: true, ..self }
    }

    /// Whether the text ends in the current line, which may then have been cut short.
    pub(crate) fn is_partial(&self) -> bool {
        self.raw.start + self.raw.text.len() == self.raw.window.text.len()
    }

    #[inline]
    pub(crate) fn advance(&mut self) {
        if self.line.is_some() {
            self.settle(self.raw.next(), |raw| Some(raw.next()));
        }
    }

    /// Goes to a line that was current before.
    pub(crate) fn seek(&mut self, start: usize) {
        self.settle(RawLine::new(self.raw.window, start, self.raw.floor), |raw| Some(raw.next()));
    }

    /// Stops at `raw`, or steps on from it while the lines are another writer's.
    #[inline]
    fn settle(&mut self, mut raw: RawLine<'a>, step: impl Fn(&RawLine<'a>) -> Option<RawLine<'a>>) {
        self.line = None;
        for _ in 0..MAX_FOREIGN {
            self.raw = raw;
            match self.margin.strip(raw.text) {
                Fit::Inside(line) if raw.exists() && !line.starts_with("```") => {
                    return self.line = Some(if self.trims { line.trim_ascii_end() } else { line });
                }
                Fit::Foreign => {
                    raw.window.interleaved.set(true);
                    let Some(further) = step(&raw) else { return };
                    raw = further;
                }
                _ => return,
            }
        }
    }

    /// Moves past the current line if `read` makes something of it.
    #[inline]
    pub(crate) fn take<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let value = read(self.peek()?)?;
        self.advance();
        Some(value)
    }

    /// Moves past the current line if it passes `test`.
    pub(crate) fn skip(&mut self, test: impl FnOnce(&'a str) -> bool) -> bool {
        self.take(|line| test(line).then_some(())).is_some()
    }

    /// Moves past the lines that pass `test`, but not more than [`MAX_GAP`].
    pub(crate) fn skip_while(&mut self, test: impl Fn(&'a str) -> bool) {
        for _ in 0..MAX_GAP {
            if !self.skip(&test) {
                break;
            }
        }
    }

    /// The position of the first line from here that is not blank.
    pub(crate) fn past_blanks(mut self) -> Self {
        self.skip_while(is_blank);
        self
    }

    /// The position of the next line.
    pub(crate) fn following(mut self) -> Self {
        self.advance();
        self
    }

    /// The lines after the current one, up to [`MAX_GAP`] of them.
    pub(crate) fn below(mut self) -> impl Iterator<Item = (Self, &'a str)> {
        (0..MAX_GAP).map_while(move |_| {
            self.advance();
            Some((self, self.peek()?))
        })
    }

    /// The lines before the current one, nearest first, up to [`MAX_GAP`] of them.
    ///
    /// To stay linear, a format must stop at any line from which it would have looked up before.
    pub(crate) fn above(mut self) -> impl Iterator<Item = (Self, &'a str)> {
        (0..MAX_GAP).map_while(move |_| {
            self.settle(self.raw.previous()?, RawLine::previous);
            Some((self, self.line?))
        })
    }

    /// Keeps other formats from what has been read, even if it holds no trace.
    pub(crate) fn claim(&self) {
        self.raw.window.claimed.set(true);
    }

    /// Says that the trace goes on at the current line in a way that was not read. `parse` then
    /// warns with this reason, and a test is an error. A last line that is cut short does not count.
    pub(crate) fn left_out(&self, reason: &'static str) {
        let left_out = &self.raw.window.left_out;
        if left_out.get().is_none() && !(self.raw.exists() && self.is_partial()) {
            left_out.set(Some((reason, self.raw.start)));
        }
    }

    /// Says that if the text has run out, the trace still has more to come.
    pub(crate) fn expect_more(&self) {
        self.raw.window.unfinished.set(true);
    }
}
