//! Minitest's reports, with or without the numbers that Rails leaves out.
//!
//! ```text
//!   1) Error:
//! ShopTest#test_price:
//! KeyError: empty cart
//!     shop.rb:3:in 'read'
//!
//!   2) Failure:
//! ShopTest#test_total [shop_test.rb:5]:
//! Expected: 3
//! ```

use super::backtrace::{IN, entry, is_class, message_from};
use crate::Trace;
use crate::parse::formats::report::numbered_heading;
use crate::parse::scan::lines::{Lines, RawLine, UNKNOWN_LINE};
use crate::parse::scan::margin::Margin;
use crate::parse::scan::message::{self, Step};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{self, indent, leading_number, trailing_number};

pub(super) const FORMAT: Builtin = Builtin {
    name: "minitest",
    family: Family::Ruby,
    // A lone `Error:` is too common in logs, so Rails's errors are found from their frames.
    anchors: &[") Error:", "Failure:", IN[0], IN[1]],
    locate: |raw| locate_heading(raw).or_else(|| locate_frames(raw)),
    read: |lines, found| found.extend(read(lines)),
};

const FRAME_INDENT: usize = 4;

fn locate_heading(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let lead = ["Error:", "Failure:"]
        .iter()
        .find_map(|word| raw.text.trim_ascii_end().strip_suffix(word))?;
    // The number is padded to three columns.
    let unnumbered = lead.strip_suffix(") ").filter(|lead| trailing_number(lead, "").is_some());
    let lead = unnumbered.map_or(Some(lead), |lead| lead.get(..lead.len().checked_sub(3)?))?;
    Some(raw.lines(lead.len()).trimmed()).filter(|heading| is_heading(*heading))
}

fn locate_frames(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let text = Margin::known(raw.text).1;
    let first = raw.lines(raw.text.len() - text.len() + indent(text).checked_sub(FRAME_INDENT)?);
    let mut above =
        first.trimmed().above().take_while(|(_, line)| !IN.iter().any(|it| line.contains(it)));
    above.find(|(at, _)| is_heading(*at)).map(|(heading, _)| heading)
}

/// Whether a failure starts here: its kind, and under that `Class#test:`.
fn is_heading(at: Lines<'_>) -> bool {
    let kind = at.peek().map(|line| numbered_heading(line).map_or(line, |(_, kind)| kind));
    matches!(kind, Some("Error:" | "Failure:" | "Skipped:"))
        && at.following().peek().is_some_and(|test| test.contains('#') && test.ends_with(':'))
}

/// Whether a line is the count that ends the report, or the command that Rails gives to run a test again.
fn is_footer(line: &str) -> bool {
    leading_number(line).is_some_and(|(_, rest)| rest.starts_with(" runs, "))
        || line.trim_start_matches("bin/").starts_with("rails test ")
}

fn read(lines: &mut Lines<'_>) -> Option<Trace> {
    let is_error = lines.take(Some)?.ends_with("Error:");
    let test = lines.take(Some)?;
    let first = lines.take(Some)?;
    let frame = |line: &str| entry(line).filter(|_| is_error && indent(line) == FRAME_INDENT);
    let later = message::later_lines(lines, |at, line| match line {
        _ if frame(line).is_some() || is_footer(line) || is_heading(*at) => Step::Close,
        _ => Step::Text(line),
    });
    let message = |first| message_from([first].into_iter().chain(later).collect());
    if !is_error {
        // A failed assertion shows no class, and only the place of the assertion.
        let (file, line) = trailing_number(test.strip_suffix("]:")?.rsplit_once(" [")?.1, ":")?;
        let frames = vec![text::frame(Some(file), Some(line), None)];
        return Some(Trace { message: message(first), frames, ..Trace::default() });
    }
    let mut frames: Vec<_> = std::iter::from_fn(|| lines.take(frame)).collect();
    if lines.peek().is_some_and(|line| indent(line) == FRAME_INDENT && !text::is_blank(line)) {
        lines.left_out(UNKNOWN_LINE);
    }
    frames.reverse();
    let (kind, first) = first.split_once(": ").unwrap_or((first.trim_end_matches(':'), ""));
    is_class(kind).then(|| Trace::new(kind, message(first), frames))
}
