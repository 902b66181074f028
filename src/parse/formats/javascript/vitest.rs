//! Vitest's reports.
//!
//! ```text
//!  FAIL  shop.test.js > prices a cart
//! Error: no price
//!  ❯ price shop.js:4:58
//!       4|   throw new Error("no price", { cause });
//!        |         ^
//!
//! Caused by: RangeError: empty cart
//!  ❯ read shop.js:3:25
//!
//! ⎯⎯⎯⎯⎯⎯⎯[1/2]⎯
//! ```

use super::stack::{error_from, sure_header};
use crate::parse::formats::report::section;
use crate::parse::formats::tree::{self, Relation};
use crate::parse::scan::lines::{Lines, RawLine, UNKNOWN_LINE, find};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{self, indent, is_blank};
use crate::trace::MAX_NESTING;
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "vitest",
    family: Family::JavaScript,
    anchors: &[FAIL, UNHANDLED],
    locate,
    read,
};

const FAIL: &str = " FAIL  ";
/// The start of `Unhandled Rejection` and `Uncaught Exception`, in a rule.
const UNHANDLED: &str = "⎯ Un";
const RULE: char = '⎯';
const FRAME: &str = " ❯ ";
const CAUSE: &str = "Caused by: ";

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let heading = raw.lines(find(raw.text, FAIL).or_else(|| raw.text.find(RULE))?).trimmed();
    let first = heading.following().peek()?;
    (first == "{" || sure_header(first).is_some()).then_some(())?;
    // Jest prints ` FAIL  ` too, and so may any script.
    let mut below = heading.below().map(|(_, line)| line);
    let sign = below.find(|line| frame(line).is_some() || is_end(line))?;
    (!sign.starts_with(FAIL)).then_some(heading)
}

fn is_end(line: &str) -> bool {
    line.starts_with(RULE) || line.starts_with(FAIL) || line.starts_with(" Test Files ")
}

fn read(lines: &mut Lines<'_>, found: &mut Vec<Trace>) {
    lines.advance();
    let last = error(lines);
    let mut causes = Vec::new();
    loop {
        // Under the frames stand a listing, and remarks on the error's properties and origin.
        let remarks = ["Serialized Error: ", "This error originated", "The latest test", "- "];
        let mut ahead = *lines;
        ahead.skip_while(|line| {
            is_blank(line)
                || indent(line) > 0 && !is_end(line)
                || remarks.iter().any(|remark| line.starts_with(remark))
                || line.chars().all(|letter| letter == RULE)
        });
        if !ahead.peek().is_some_and(|line| line.starts_with(CAUSE)) {
            break;
        }
        *lines = ahead;
        causes.push((Relation::Cause, error(lines)));
    }
    found.push(tree::chain(last, causes, MAX_NESTING));
}

fn error(lines: &mut Lines<'_>) -> Trace {
    let first = lines.take(Some).unwrap_or("");
    let first = first.strip_prefix(CAUSE).unwrap_or(first);
    let mut later = section(lines, |_| false, |_, line| frame(line).is_some() || is_end(line));
    let mut frames = Vec::new();
    // The listing stands under the first frame of the user's, which need not be the last.
    while let Some(line) = lines.peek() {
        if line.starts_with(FRAME) {
            match frame(line) {
                Some(frame) => frames.push(frame),
                None => lines.left_out(UNKNOWN_LINE),
            }
        } else if !line
            .trim_start_matches(|it: char| it == ' ' || it.is_ascii_digit())
            .starts_with('|')
        {
            break;
        }
        lines.advance();
    }
    frames.reverse();
    if first == "{" {
        // An error with no message is printed as an object.
        let name = later.iter().find_map(|line| line.strip_prefix("  name: '")?.split('\'').next());
        return Trace { kind: name.map(str::to_owned), frames, ..Trace::default() };
    }
    let starts_diff = |lines: &[&str]| match lines {
        ["", "- Expected", "+ Received"] => true,
        ["", expected, received] => {
            expected.starts_with("Expected: \"") && received.starts_with("Received: \"")
                || expected.starts_with("- Expected:")
        }
        _ => false,
    };
    later.truncate(later.windows(3).rposition(starts_diff).unwrap_or(later.len()));
    error_from([first].into_iter().chain(later), frames)
}

/// Reads ` ❯ NAME FILE:LINE:COLUMN`, in which the name may be missing.
fn frame(line: &str) -> Option<Frame> {
    let text = line.strip_prefix(FRAME)?.trim_ascii_end();
    let constructed = text.strip_prefix("new ");
    let text = constructed.unwrap_or(text);
    // A name is one word, but for an accessor's and an alias. A path may have spaces too.
    let word = usize::from(text.starts_with("get ") || text.starts_with("set "));
    let space = text.match_indices(' ').nth(word).map(|(at, _)| at);
    let (name, place) = match space.filter(|at| !text[..*at].contains(['/', '\\'])) {
        Some(at) => (Some(&text[..at]), &text[at + 1..]),
        None => (None, text),
    };
    let aliased = place.strip_prefix("[as ").and_then(|rest| rest.split_once("] "));
    Some(Frame {
        function: name.map(str::to_owned),
        is_constructor: constructed.is_some(),
        ..text::place(aliased.map_or(place, |(_, place)| place))?
    })
}
