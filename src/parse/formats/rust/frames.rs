//! The numbered entries of a backtrace, whoever prints them.
//!
//! ```text
//!    3: app::load
//!              at ./src/main.rs:4:9
//! ```

use super::symbol::{after_address, function};
use crate::Frame;
use crate::parse::scan::lines::{Lines, UNKNOWN_LINE, find};
use crate::parse::text::{self, indent, is_blank, leading_number, numbered_item};

pub(super) const FIRST_ENTRY: &str = "   0: ";
/// The heading of color-eyre and color-backtrace, between two rows of `━`.
pub(super) const RULE: &str = " BACKTRACE ━";

/// If a backtrace starts at `lines`: any words before it on that line, and its first entry.
///
/// `eprintln!("failed: {backtrace}")` puts the first entry on the line of its own words.
pub(super) fn start<'a>(lines: &Lines<'a>) -> Option<(&'a str, Lines<'a>)> {
    let line = lines.peek()?;
    if is_heading(line) {
        let below = lines.following();
        let first = below.peek()?.trim_ascii();
        return (numbered_item(first).is_some() || first.starts_with('⋮')).then_some(("", below));
    }
    let (words, entry) = line.split_at(find(line, FIRST_ENTRY)?);
    let symbol = symbol_of(entry, 0)?;
    // A list of causes is numbered in the same way, so the next line has to agree.
    let next = lines.following().peek()?;
    let is_qualified = symbol.contains("::") || symbol.starts_with(['<', '0']);
    let is_backtrace = after_at(next).and_then(text::place).is_some()
        || (is_qualified && symbol_of(next, 1).is_some());
    let words = if is_heading(words) { "" } else { words };
    is_backtrace.then(|| (words, lines.raw.lines_with(lines.margin, entry)))
}

pub(super) fn is_heading(line: &str) -> bool {
    let line = line.trim_ascii();
    is_rule(line)
        || ["stack backtrace:", "backtrace:"].iter().any(|it| line.eq_ignore_ascii_case(it))
}

pub(super) fn is_rule(line: &str) -> bool {
    line.ends_with('━') && line.contains(RULE)
}

/// The text of the entry with this number, unless it reads as a sentence.
fn symbol_of(line: &str, number: u32) -> Option<&str> {
    let symbol = numbered_item(line).filter(|(found, _)| *found == number)?.1.trim_ascii();
    let path = symbol.split('<').next()?;
    (after_address(symbol).is_some() || !(symbol.is_empty() || path.contains(' ')))
        .then_some(symbol)
}

fn after_at(line: &str) -> Option<&str> {
    line.trim_ascii().strip_prefix("at ").filter(|_| indent(line) > 0)
}

/// Reads the entries at `lines`, and returns their frames outermost first.
pub(super) fn read(lines: &mut Lines<'_>) -> Vec<Frame> {
    let (mut frames, mut number) = (Vec::new(), None);
    while let Some(line) = lines.peek() {
        number = numbered_item(line).map(|(number, _)| number).or(number);
        if !add_line(&mut frames, line, lines.is_partial()) {
            if frames.is_empty() || !is_inlined(lines, line) {
                if number.is_some_and(|last| goes_on_below(lines, last)) {
                    lines.left_out(UNKNOWN_LINE);
                }
                break;
            }
            frames.push(Frame { function: function(line), ..Frame::default() });
        }
        lines.advance();
    }
    if frames.is_empty() {
        // Finding the symbols can take a program seconds.
        lines.expect_more();
    }
    frames.reverse();
    frames
}

/// Adds what `line` says to `frames`, which are innermost first. False if it is no part of a backtrace.
pub(super) fn add_line(frames: &mut Vec<Frame>, line: &str, may_be_cut: bool) -> bool {
    let text = line.trim_ascii();
    if let Some((_, symbol)) = numbered_item(text) {
        // A symbol that was cut short still looks like one.
        if !may_be_cut || symbol.ends_with("_start") || symbol.ends_with("<unknown>") {
            frames.push(Frame { function: function(symbol), ..Frame::default() });
        }
    } else if let Some(place) = after_at(line) {
        let file = place.strip_suffix(":<unknown line>").filter(|file| !file.starts_with('<'));
        let place = text::place(place).or_else(|| Some(text::frame(file, None, None)));
        let place = place.filter(|place| place.column.is_some() || !may_be_cut);
        if let (Some(place), Some(frame)) = (place, frames.last_mut()) {
            (frame.file, frame.line, frame.column) = (place.file, place.line, place.column);
        }
    } else if let (Some((_, listing)), Some(frame)) = (leading_number(text), frames.last_mut()) {
        // color-eyre lists the source around a frame, and marks the frame's own line with `>`.
        match listing.strip_prefix(" >") {
            Some(source) => frame.source = text::source(source).filter(|_| !may_be_cut),
            None => return listing.starts_with(" │"),
        }
    } else {
        return text.starts_with("[... omitted ") || text.starts_with('⋮');
    }
    true
}

/// Whether the entry after number `last` comes soon, as when another thread has printed in between.
fn goes_on_below(lines: &Lines<'_>, last: u32) -> bool {
    let first_item = lines.below().take(4).find(|(_, line)| numbered_item(line).is_some());
    first_item.is_some_and(|(_, line)| symbol_of(line, last.saturating_add(1)).is_some())
}

/// The `backtrace` crate gives an inlined function no number of its own.
fn is_inlined(lines: &Lines<'_>, line: &str) -> bool {
    let is_place = |next: &str| indent(next) > indent(line) && after_at(next).is_some();
    indent(line) >= 6 && !is_blank(line) && lines.following().peek().is_some_and(is_place)
}
