//! The scanner: skips from anchor to anchor, and lets the formats read what is there.

use std::cell::Cell;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use memchr::{memchr, memrchr};
use serde::Serialize;

use super::input::Input;
use super::lines::{RawLine, Window};
use super::table::FormatTable;
use crate::Trace;
use crate::parse::omission::Omission;
use crate::trace::MAX_NESTING;

/// How far above its first anchor a trace may start.
const LOOK_BEHIND: usize = 1 << 20;

/// How far below its first anchor a trace may reach.
const MAX_TRACE: usize = 128 << 20;

/// How much memory may go to frames that a trace only counts, and how much of it each byte of text
/// earns back. An ordinary `RecursionError` needs about 600 times its length.
const MAX_ALLOWANCE: usize = 32 << 20;
const ALLOWANCE_PER_BYTE: usize = 2_000;

const TOO_DEEP: &str = "its causes and members are nested 1,000 deep or more";

/// How many omissions are kept for a caller that never takes them.
const MAX_OMISSIONS: usize = 1_000;

/// A trace, and the format that it was printed in.
///
/// [`Serialize`] gives a line of `trytrace parse --format json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Found {
    /// One of [`format_names`](crate::parse::format_names).
    pub format: &'static str,
    /// The error finally raised, with those that led to it.
    #[serde(flatten)]
    pub trace: Trace,
}

/// Finds traces in text that arrives in pieces, holding only as much as the trace in hand needs.
///
/// Where the pieces are cut makes no difference to the result.
///
/// ```
/// let mut scanner = trytrace::parse::Scanner::new();
/// scanner.push(b"Error: no route\n    at dispatch (app");
/// assert!(scanner.pop().is_none());
/// scanner.push(b".js:2:51)\nGET /health 200\n");
/// assert_eq!(scanner.pop().unwrap().trace.message, "no route");
/// ```
pub struct Scanner {
    input: Input,
    formats: Arc<FormatTable>,
    state: State,
    /// Where the line starts from which to look for anchors.
    next: usize,
    /// How long the text must be before the trace at `next` is worth reading again.
    retry_at: usize,
    taken: Taken,
    allowance: usize,
    ready: VecDeque<Found>,
    omissions: Vec<Omission>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    Paused,
    Closed,
}

/// How far the text has been read already.
#[derive(Default)]
struct Taken {
    /// The end of the last trace that named no writer.
    floor: usize,
    /// The end of each writer's last trace. The lines of others within it are still to be read.
    by_writer: HashMap<String, usize>,
    /// How far each format has read for each writer and found nothing, so that it does so only once.
    in_vain: HashMap<(&'static str, Option<String>), usize>,
}

/// What came of a line with an anchor.
enum Progress {
    /// It takes more text to tell.
    Wait,
    /// The search goes on from here.
    Resume(usize),
}

impl Scanner {
    pub(crate) fn over(formats: Arc<FormatTable>) -> Self {
        Scanner {
            input: Input::default(),
            formats,
            state: State::Open,
            next: 0,
            retry_at: 0,
            taken: Taken::default(),
            allowance: MAX_ALLOWANCE,
            ready: VecDeque::new(),
            omissions: Vec::new(),
        }
    }

    /// Adds the next piece of the text. Bytes that are not UTF-8 become U+FFFD.
    pub fn push(&mut self, bytes: &[u8]) {
        self.state = State::Open;
        self.discard_old_text();
        self.input.push(bytes);
    }

    /// Says that the input has gone quiet, so that a trace that could end here is taken to.
    ///
    /// Many traces have no last line of their own. Should one go on after all, the rest is lost to it.
    pub fn pause(&mut self) {
        if self.state == State::Open {
            (self.state, self.retry_at) = (State::Paused, 0);
        }
    }

    /// Says that the text has ended.
    pub fn close(&mut self) {
        self.input.close();
        (self.state, self.retry_at) = (State::Closed, 0);
    }

    /// The next trace that is known to have ended. Call it until it gives `None` after each of the
    /// other methods.
    pub fn pop(&mut self) -> Option<Found> {
        while self.ready.is_empty() && self.input.text().len() >= self.retry_at {
            let text = self.input.text();
            let Some(anchor) = self.formats.next_anchor(&text[self.next..]) else {
                self.advance(text.len());
                break;
            };
            let before = &text.as_bytes()[self.next..self.next + anchor];
            self.advance(self.next + memrchr(b'\n', before).map_or(0, |end| end + 1));
            match self.read_at_anchor() {
                Progress::Resume(next) => self.advance(next),
                Progress::Wait => {
                    // Reading a long trace anew for every piece would take quadratic time.
                    let length = self.input.text().len();
                    let held = length - self.next;
                    self.retry_at = length + if held < 8 << 10 { 1 } else { held };
                }
            }
        }
        self.ready.pop_front()
    }

    /// What has been left out of traces since the last call, or the first thousand such things.
    pub fn take_omissions(&mut self) -> Vec<Omission> {
        std::mem::take(&mut self.omissions)
    }

    /// A number that stays the same for as long as the scanner waits for the end of one trace.
    #[cfg(feature = "cli")]
    pub(crate) fn position(&self) -> usize {
        self.next
    }

    fn advance(&mut self, next: usize) {
        let earned = (next - self.next).saturating_mul(ALLOWANCE_PER_BYTE);
        self.allowance = self.allowance.saturating_add(earned).min(MAX_ALLOWANCE);
        self.next = next;
    }

    fn read_at_anchor(&mut self) -> Progress {
        let text = self.input.text();
        let cut =
            text.as_bytes().get(..self.next + MAX_TRACE).and_then(|text| memrchr(b'\n', text));
        let window = Window {
            input: &self.input,
            text: cut.map_or(text, |end| &text[..=end]),
            complete: cut.is_some() || self.state == State::Closed,
            formats: &*self.formats,
            starved: Cell::new(false),
            unfinished: Cell::new(false),
            interleaved: Cell::new(false),
            claimed: Cell::new(false),
            left_out: Cell::new(None),
            reach: self.next.saturating_sub(LOOK_BEHIND),
            hit_reach: Cell::new(false),
            logged: Cell::new(false),
            allowance: Cell::new(self.allowance),
        };
        let mut raw = RawLine::new(&window, self.next, window.reach);
        raw.floor = raw.floor.max(self.taken.floor);
        if !self.taken.by_writer.is_empty()
            && let Some(&end) = raw.writer().and_then(|writer| self.taken.by_writer.get(writer))
        {
            raw.floor = raw.floor.max(end);
        }
        if raw.start < raw.floor {
            return Progress::Resume(raw.end());
        }
        let mut report = |format, (reason, start)| {
            if self.omissions.len() < MAX_OMISSIONS {
                self.omissions.push(Omission::new(
                    format,
                    reason,
                    RawLine::new(&window, start, 0).text,
                ));
            }
        };
        // What a format gave up on, which counts only if no other format reads this line.
        let mut unread = None;
        for format in self.formats.anchored_in(raw.text) {
            let key = || (format.name, raw.writer().map(str::to_owned));
            if !self.taken.in_vain.is_empty()
                && self.taken.in_vain.get(&key()).is_some_and(|end| raw.start < *end)
            {
                continue;
            }
            let located = (format.locate)(raw);
            if window.starved.get() && (located.is_none() || self.state != State::Paused) {
                return Progress::Wait;
            }
            let mut give_up = || {
                let too_far = ("its first line lies more than 1 MiB above its frames", raw.start);
                let why = window.left_out.take().or(window.hit_reach.take().then_some(too_far));
                unread = unread.or(why.map(|why| (format.name, why)));
            };
            let Some(mut lines) = located else {
                give_up();
                continue;
            };
            let (start, mut traces) = (lines.raw.start, Vec::new());
            (format.read)(&mut lines, &mut traces);
            let may_end =
                self.state == State::Paused && !traces.is_empty() && !window.unfinished.get();
            if window.starved.get() && !may_end {
                return Progress::Wait;
            }
            let end = lines.raw.start.max(raw.end());
            if traces.is_empty() && !window.claimed.get() {
                give_up();
                self.taken.in_vain.insert(key(), end);
                continue;
            }
            let format = format.name;
            let past_limit = || {
                let is_cut = cut.is_some() && end == window.text.len();
                (self.input.shortened_in(start..end).map(|at| ("a line is longer than 4 MiB", at)))
                    .or(is_cut.then_some(("it is longer than 128 MiB", start)))
                    .or(traces.iter().any(is_nested_to_the_limit).then_some((TOO_DEEP, start)))
            };
            if let Some(why) = window.left_out.get().or_else(past_limit) {
                report(format, why);
            }
            self.ready.extend(traces.into_iter().map(|trace| Found { format, trace }));
            self.allowance = window.allowance.get();
            return Progress::Resume(match lines.margin.writer() {
                Some(writer) => {
                    self.taken.by_writer.insert(writer.to_owned(), end);
                    if window.interleaved.get() { raw.end() } else { end }
                }
                None => {
                    self.taken.floor = end;
                    end
                }
            });
        }
        if let Some((format, why)) = unread {
            report(format, why);
        }
        Progress::Resume(raw.end())
    }

    fn discard_old_text(&mut self) {
        // Waiting for a few times as much as is kept makes the copying cheap.
        if self.next < 4 * LOOK_BEHIND {
            return;
        }
        let reach = self.next - LOOK_BEHIND - 1;
        let Some(end) = memchr(b'\n', &self.input.text().as_bytes()[reach..self.next]) else {
            return;
        };
        let old = reach + end + 1;
        self.input.discard(old);
        let shift = |position: &mut usize| {
            *position = position.saturating_sub(old);
            *position > 0
        };
        for position in [&mut self.next, &mut self.retry_at, &mut self.taken.floor] {
            shift(position);
        }
        self.taken.by_writer.retain(|_, end| shift(end));
        self.taken.in_vain.retain(|_, end| shift(end));
    }
}

/// Whatever builds a trace stops at [`MAX_NESTING`], so one that reaches it may have gone on.
fn is_nested_to_the_limit(trace: &Trace) -> bool {
    let mut pending = Vec::new();
    let mut next = Some((1, trace));
    while let Some((depth, error)) = next.filter(|(depth, _)| *depth < MAX_NESTING) {
        let earlier = [&error.cause, &error.context].into_iter().flatten().map(|it| &**it);
        pending.extend(earlier.chain(&error.members).map(|below| (depth + 1, below)));
        next = pending.pop();
    }
    next.is_some()
}
