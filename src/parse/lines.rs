//! How a format moves through the text: line by line, with the margin taken off.
//!
//! Formats are written as if they had the whole text. When one looks past what has arrived, the
//! window notes it, and the scanner throws the result away and asks again later.

use std::cell::Cell;

use memchr::{memchr, memrchr};

use super::formats::Selection;
use super::input::Input;
use super::margin::{Fit, Margin};
use super::text::is_blank;

/// How many lines in a row a format reads without finding anything that it knows.
pub(super) const MAX_GAP: usize = 2_000;

/// How many lines in a row other services may write in the middle of a trace.
const MAX_FOREIGN: usize = 200;

/// The text at hand, and what reading it has shown.
pub(super) struct Window<'a> {
    pub(super) input: &'a Input,
    /// A start of the input's text.
    pub(super) text: &'a str,
    /// Whether nothing follows `text`.
    pub(super) complete: bool,
    pub(super) formats: Selection,
    /// A format wanted a line that has not arrived.
    pub(super) starved: Cell<bool>,
    /// The trace cannot end where the text does, so a pause in the input is no reason to report it.
    pub(super) unfinished: Cell<bool>,
    /// Lines of another writer were passed over.
    pub(super) interleaved: Cell<bool>,
    /// What was read is of no use to any other format, even if it held no trace.
    pub(super) claimed: Cell<bool>,
    /// How many more bytes may go to frames that the text only counts.
    pub(super) allowance: Cell<usize>,
}

/// One whole line, before its margin is known.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) window: &'a Window<'a>,
    pub(super) start: usize,
    pub(super) text: &'a str,
    /// Lines that start before this are out of reach.
    pub(super) floor: usize,
}

impl<'a> Site<'a> {
    #[inline]
    pub(super) fn new(window: &'a Window<'a>, start: usize, floor: usize) -> Self {
        let rest = window.text.get(start..).unwrap_or("");
        let text = &rest[..memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())];
        Site { window, start, text, floor }
    }

    /// Where the next line starts.
    pub(super) fn end(&self) -> usize {
        (self.start + self.text.len() + 1).min(self.window.text.len())
    }

    fn exists(&self) -> bool {
        self.start < self.window.text.len()
    }

    #[inline]
    fn next(&self) -> Self {
        Site::new(self.window, self.end(), self.floor)
    }

    fn previous(&self) -> Option<Self> {
        let before = self.window.text.get(..self.start.checked_sub(1)?)?;
        let reach = self.floor.saturating_sub(1).min(before.len());
        let start = memrchr(b'\n', &before.as_bytes()[reach..]).map_or(0, |end| reach + end + 1);
        (start >= self.floor).then(|| Site { start, text: &before[start..], ..*self })
    }

    pub(super) fn writer(&self) -> Option<&'a str> {
        Margin::known(self.text).0.writer()
    }

    /// The next line from the same writer.
    pub(super) fn below(&self) -> Option<Self> {
        let writer = self.writer();
        let mut site = *self;
        for _ in 0..MAX_FOREIGN {
            site = site.next();
            if !site.exists() {
                site.starve();
                break;
            }
            if writer.is_none() || site.writer().is_none_or(|other| Some(other) == writer) {
                return Some(site);
            }
        }
        None
    }

    fn starve(&self) {
        if !self.window.complete {
            self.window.starved.set(true);
        }
    }

    /// Reads on from this line, taking its first `width` bytes as the margin.
    pub(super) fn lines(&self, width: usize) -> Lines<'a> {
        let (lead, line) = self.text.split_at(width);
        self.lines_with(Margin::of(lead), line)
    }

    /// Reads on from this line, taking what stands before `text` as the margin.
    pub(super) fn lines_from(&self, text: &str) -> Option<Lines<'a>> {
        Some(self.lines(find(self.text, text)?))
    }

    /// Reads on from this line, which counts as `line` whether or not it has the margin.
    pub(super) fn lines_with(&self, margin: Margin<'a>, line: &'a str) -> Lines<'a> {
        Lines { site: *self, margin, line: Some(line) }
    }
}

/// Where `needle` first stands in `line`. For short lines this is much cheaper than `str::find`.
pub(super) fn find(line: &str, needle: &str) -> Option<usize> {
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
pub(super) struct Lines<'a> {
    pub(super) site: Site<'a>,
    pub(super) margin: Margin<'a>,
    line: Option<&'a str>,
}

impl<'a> Lines<'a> {
    /// The current line.
    #[inline]
    pub(super) fn peek(&self) -> Option<&'a str> {
        if self.line.is_none() && !self.site.exists() {
            self.site.starve();
        }
        self.line
    }

    /// Whether the text ends in the current line, which may then have been cut short.
    pub(super) fn is_partial(&self) -> bool {
        self.site.start + self.site.text.len() == self.site.window.text.len()
    }

    #[inline]
    pub(super) fn advance(&mut self) {
        if self.line.is_some() {
            self.settle(self.site.next(), |site| Some(site.next()));
        }
    }

    /// Goes to a line that was current before.
    pub(super) fn seek(&mut self, start: usize) {
        self.settle(Site::new(self.site.window, start, self.site.floor), |site| Some(site.next()));
    }

    /// Stops at `site`, or steps on from it while the lines are another writer's.
    #[inline]
    fn settle(&mut self, mut site: Site<'a>, step: impl Fn(&Site<'a>) -> Option<Site<'a>>) {
        self.line = None;
        for _ in 0..MAX_FOREIGN {
            self.site = site;
            match self.margin.strip(site.text) {
                Fit::Inside(line) if site.exists() && !line.starts_with("```") => {
                    return self.line = Some(line);
                }
                Fit::Foreign => {
                    site.window.interleaved.set(true);
                    let Some(further) = step(&site) else { return };
                    site = further;
                }
                _ => return,
            }
        }
    }

    /// Moves past the current line if `read` makes something of it.
    #[inline]
    pub(super) fn take<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let value = read(self.peek()?)?;
        self.advance();
        Some(value)
    }

    /// Moves past the current line if it passes `test`.
    pub(super) fn skip(&mut self, test: impl FnOnce(&'a str) -> bool) -> bool {
        self.take(|line| test(line).then_some(())).is_some()
    }

    /// Moves past the lines that pass `test`, but not more than [`MAX_GAP`].
    pub(super) fn skip_while(&mut self, test: impl Fn(&'a str) -> bool) {
        for _ in 0..MAX_GAP {
            if !self.skip(&test) {
                break;
            }
        }
    }

    /// The position of the first line from here that is not blank.
    pub(super) fn past_blanks(mut self) -> Self {
        self.skip_while(is_blank);
        self
    }

    /// The position of the next line.
    pub(super) fn following(mut self) -> Self {
        self.advance();
        self
    }

    /// The lines after the current one, up to [`MAX_GAP`] of them.
    pub(super) fn below(mut self) -> impl Iterator<Item = (Self, &'a str)> {
        (0..MAX_GAP).map_while(move |_| {
            self.advance();
            Some((self, self.peek()?))
        })
    }

    /// The lines before the current one, nearest first, up to [`MAX_GAP`] of them.
    ///
    /// To stay linear, a format must stop at any line from which it would have looked up before.
    pub(super) fn above(mut self) -> impl Iterator<Item = (Self, &'a str)> {
        (0..MAX_GAP).map_while(move |_| {
            self.settle(self.site.previous()?, Site::previous);
            Some((self, self.line?))
        })
    }

    /// Keeps other formats from what has been read, even if it holds no trace.
    pub(super) fn claim(&self) {
        self.site.window.claimed.set(true);
    }

    /// Says that if the text has run out, the trace still has more to come.
    pub(super) fn expect_more(&self) {
        self.site.window.unfinished.set(true);
    }
}
