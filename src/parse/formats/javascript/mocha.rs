//! The list of failures that ends Mocha's report.
//!
//! ```text
//!   1) shop
//!        prices a cart:
//!      Error: no price
//!       at price (shop.js:4:58)
//!      Caused by: RangeError: empty cart
//!       at read (shop.js:3:25)
//! ```
//!
//! Mocha indents only the first line of a message, so nothing but the frames shows where one ends.

use super::stack::{self, error_from, looks_like_frame};
use crate::Trace;
use crate::parse::formats::report::{numbered_heading, section};
use crate::parse::formats::tree::{self, Relation};
use crate::parse::scan::lines::{Lines, RawLine, UNKNOWN_LINE, find};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{dedent, indent, is_blank, trailing_number};
use crate::trace::MAX_NESTING;

pub(super) const FORMAT: Builtin = Builtin {
    name: "mocha",
    family: Family::JavaScript,
    anchors: &[FAILING, "  at "],
    locate: |raw| locate_count(raw).or_else(|| locate_frames(raw)),
    read,
};

const FAILING: &str = " failing";
const FRAME: &str = "      at ";
const CAUSE: &str = "     Caused by:";

/// The first failure stands under the count, `  2 failing`.
fn locate_count(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let (lead, _) = trailing_number(raw.text.trim_ascii_end().strip_suffix(FAILING)?, "  ")?;
    let first = raw.lines(lead.len()).trimmed().following().past_blanks();
    body(first).map(|_| first)
}

/// A failure that was pasted without the count is found from its first frame.
fn locate_frames(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let mut above = raw.lines(find(raw.text, FRAME)?).trimmed().above();
    let (heading, _) = above.find(|(_, line)| looks_like_frame(line) || is_heading(line))?;
    body(heading).map(|_| heading)
}

fn is_heading(line: &str) -> bool {
    numbered_heading(line).is_some_and(|(indent, _)| indent == 2)
}

/// Where the error starts, if `heading` starts a title: a line for each suite, then the test's.
fn body(mut heading: Lines<'_>) -> Option<Lines<'_>> {
    let mut last = heading.take(|line| is_heading(line).then_some(line))?;
    while let Some(line) =
        heading.take(|line| (indent(line) > 6 && !is_blank(line)).then_some(line))
    {
        last = line;
    }
    // With a diff, there is a blank line and one more space.
    let start = heading.past_blanks();
    (last.ends_with(':') && matches!(indent(start.peek()?), 5 | 6)).then_some(start)
}

fn read(lines: &mut Lines<'_>, found: &mut Vec<Trace>) {
    while let Some(start) = body(lines.past_blanks()) {
        *lines = start;
        let last = error(lines, 0);
        let mut causes = Vec::new();
        while lines.peek().is_some_and(|line| line.starts_with(CAUSE)) {
            // The later lines of a cause's message are indented as part of the stack.
            let cause = error(lines, 2);
            // Mocha prints nothing of a cause that is not an error.
            causes.extend((cause != Trace::default()).then_some((Relation::Cause, cause)));
        }
        found.push(tree::chain(last, causes, MAX_NESTING));
    }
}

fn error(lines: &mut Lines<'_>, nesting: usize) -> Trace {
    let first = lines.take(Some).unwrap_or("");
    let first = first.strip_prefix(CAUSE).unwrap_or(first).trim_ascii_start();
    let is_frame = |line: &str| line.starts_with(FRAME) && stack::frame(line).is_some();
    let start = *lines;
    let mut later = section(
        lines,
        |_| false,
        |at, line| {
            is_frame(line) || line.starts_with(CAUSE) || body(*at).is_some() || is_count(line)
        },
    );
    let mut frames = Vec::new();
    while let Some(line) = lines.peek().filter(|line| line.starts_with(FRAME)) {
        match stack::frame(line) {
            Some(frame) => frames.push(frame),
            None => lines.left_out(UNKNOWN_LINE),
        }
        lines.advance();
    }
    frames.reverse();
    // The last failure has no heading after it. If it has no frames either, two blank lines end it.
    let is_gap = |pair: &[&str]| pair.iter().all(|line| is_blank(line));
    if let Some(end) = later.windows(2).position(is_gap).filter(|_| frames.is_empty()) {
        later.truncate(end);
        *lines = (0..end).fold(start, |at, _| at.following());
    }
    let is_legend =
        |line: &&str| matches!(*line, "      + expected - actual" | "      actual expected");
    later.truncate(later.iter().rposition(is_legend).unwrap_or(later.len()));
    let first = first.strip_prefix("Uncaught ").unwrap_or(first);
    error_from([first].into_iter().chain(later.iter().map(|line| dedent(line, nesting))), frames)
}

/// Whether a line is `  3 passing (4ms)`, which means that another run has begun.
fn is_count(line: &str) -> bool {
    line.split_once(" passing (").is_some_and(|(count, _)| trailing_number(count, "  ").is_some())
}
