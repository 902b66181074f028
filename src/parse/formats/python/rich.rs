//! Rich's boxed tracebacks.

use std::sync::LazyLock;

use regex::Regex;
use unicode_width::UnicodeWidthChar;

use super::chain::{self, DEEP_BOXES, MAX_BOXES};
use super::cpython::RECENT_CALL;
use crate::parse::formats::tree;
use crate::parse::scan::lines::{Lines, RawLine, find};
use crate::parse::scan::message::{self, Step};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{
    self, indent, is_blank, leading_number, trailing_number, type_and_message,
};
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "rich",
    family: Family::Python,
    anchors: &[RECENT_CALL, chain::CAUSE, chain::CONTEXT],
    locate,
    read: |lines, found| found.extend(Some(read(lines, 0)).filter(tree::has_frames)),
};

/// A narrow box has no room for the rest.
const TITLE: &str = "Traceback (most recent call";
const NOTE: &str = "[NOTE] ";

// Rich draws round corners, square ones on old Windows consoles, and ASCII where it has no UTF-8.
const TOP_LEFT: [char; 3] = ['╭', '┌', '+'];
const TOP_RIGHT: [char; 3] = ['╮', '┐', '+'];
const BOTTOM_LEFT: [char; 3] = ['╰', '└', '+'];
const RULE: [char; 2] = ['─', '-'];
const SIDE: [char; 2] = ['│', '|'];

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    locate_box(raw)
        .or_else(|| chain::locate_unraised(raw, |lines| lines.peek().is_some_and(is_traceback)))
}

fn locate_box(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let before = raw.text[..find(raw.text, TITLE)?].strip_suffix(' ')?;
    let lines = raw.lines(before.trim_end_matches(RULE).strip_suffix(TOP_LEFT)?.len());
    lines.peek().is_some_and(is_traceback).then_some(lines)
}

fn is_traceback(line: &str) -> bool {
    title(line).is_some_and(|title| title.starts_with(TITLE))
}

/// The title in a box's top line, which may be empty.
fn title(line: &str) -> Option<&str> {
    let inner = line.trim_ascii_end().strip_prefix(TOP_LEFT)?.strip_suffix(TOP_RIGHT)?;
    inner.starts_with(RULE).then(|| inner.trim_matches(RULE).trim_ascii())
}

fn is_bottom(line: &str) -> bool {
    line.strip_prefix(BOTTOM_LEFT).is_some_and(|rest| rest.starts_with(RULE))
}

/// The text of a line in `depth` boxes, with its padding.
fn unbox(line: &str, depth: usize) -> Option<&str> {
    (0..depth).try_fold(line, |line, _| {
        let inner = line.trim_ascii_end().strip_prefix(SIDE)?.strip_suffix(SIDE)?;
        inner.strip_prefix(' ')?.strip_suffix(' ')
    })
}

fn read(lines: &mut Lines<'_>, depth: usize) -> Trace {
    // Every box of a chain is as wide, and an exception that was never raised has none.
    let mut width = usize::MAX;
    chain::read(
        lines,
        depth,
        |line| unbox(line, depth),
        |lines| exception(lines, depth, &mut width),
    )
}

fn exception(lines: &mut Lines<'_>, depth: usize, width: &mut usize) -> Trace {
    let mut trace = Trace::default();
    let mut open = |lines: &mut Lines<'_>, is_top: fn(&str) -> bool| {
        let top = lines.take(|line| unbox(line, depth).filter(|top| is_top(top)))?;
        *width = cells(top.trim_ascii_end());
        Some(())
    };
    if open(lines, is_traceback).is_some() {
        trace.frames = frames(&rows(lines, depth));
    }
    if open(lines, |top| title(top) == Some("")).is_some() {
        trace.frames.extend(syntax_error(&rows(lines, depth)));
    }
    let Some(first) = lines.peek().and_then(|line| unbox(line, depth)) else {
        return trace;
    };
    if type_and_message(first).is_none() {
        return trace;
    }
    lines.advance();
    let mut ending = chain::MessageEnd::default();
    let later = message::later_lines(lines, |lines, line| match unbox(line, depth) {
        Some(text) if is_member(text) && !ending.saw_log => Step::Close,
        Some(text) if depth == 0 => ending.step(lines, text),
        Some(text) if chain::sentence(*lines, |line| unbox(line, depth)).is_none() => {
            Step::Text(text)
        }
        _ => Step::Close,
    });
    let width = if depth > 0 { cells(first) } else { *width };
    let texts = unwrap([first].into_iter().chain(later), width, depth > 0);
    let mut parts = texts.chunk_by(|_, next| !next.starts_with(NOTE));
    let join = |part: &[String]| message::join(part.iter().map(String::as_str));
    let headline = parts.next().map(join).unwrap_or_default();
    let (kind, message) = headline.split_at(headline.find([':', '\n']).unwrap_or(headline.len()));
    let message = message.strip_prefix(':').unwrap_or(message);
    (trace.kind, trace.message) = (Some(kind.to_owned()), message.trim().to_owned());
    trace.notes = parts.map(|part| join(part)[NOTE.len() - 1..].trim().to_owned()).collect();
    trace.members = members(lines, depth);
    trace
}

fn is_member(line: &str) -> bool {
    title(line).is_some_and(|title| title.starts_with("Sub-exception #"))
}

fn members(lines: &mut Lines<'_>, depth: usize) -> Vec<Trace> {
    let mut members = Vec::new();
    loop {
        let mut ahead = *lines;
        ahead.skip_while(|line| unbox(line, depth).is_some_and(is_blank));
        if !ahead.skip(|line| unbox(line, depth).is_some_and(is_member)) {
            return members;
        }
        if depth == MAX_BOXES {
            ahead.left_out(DEEP_BOXES);
            return members;
        }
        members.push(read(&mut ahead, depth + 1));
        rows(&mut ahead, depth);
        *lines = ahead;
    }
}

/// Reads the rest of a box, and its bottom line.
fn rows<'a>(lines: &mut Lines<'a>, depth: usize) -> Vec<&'a str> {
    let rows = std::iter::from_fn(|| lines.take(|line| unbox(line, depth + 1))).collect();
    if !lines.skip(|line| unbox(line, depth).is_some_and(is_bottom)) {
        lines.expect_more();
    }
    rows
}

/// How many columns of a terminal `text` fills, as Rich counts them.
fn cells(text: &str) -> usize {
    // Rich gives no room to any mark, to a skin tone, or to what a zero-width joiner attaches.
    static ATTACHED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\u{200d}.|[\p{M}\p{Emoji_Modifier}]").expect("the regex is valid")
    });
    // Box drawing alone is the usual case, and needs no regex.
    if text.chars().all(|letter| letter < '\u{300}' || ('\u{2500}'..'\u{2800}').contains(&letter)) {
        return text.chars().map(cell_width).sum();
    }
    // U+FE0F turns a narrow symbol into a wide emoji, as in the warning sign.
    let bases = text.match_indices('\u{fe0f}').filter_map(|(at, _)| {
        let mut before = text[..at].chars();
        before.next_back().filter(|_| before.next_back() != Some('\u{200d}'))
    });
    let widened = bases.filter(|base| cell_width(*base) == 1).count();
    widened + ATTACHED.replace_all(text, "").chars().map(cell_width).sum::<usize>()
}

fn cell_width(letter: char) -> usize {
    letter.width().unwrap_or(0)
}

/// Rejoins the lines that Rich wrapped at `width`.
fn unwrap<'a>(rows: impl Iterator<Item = &'a str>, width: usize, padded: bool) -> Vec<String> {
    let mut texts: Vec<String> = Vec::new();
    let mut previous = "";
    for row in rows {
        match (texts.last_mut(), joint(previous, row, width, padded)) {
            (Some(text), Some(joint)) => text.extend([joint, row.trim_ascii_end()]),
            _ => texts.push(row.trim_ascii_end().to_owned()),
        }
        previous = row;
    }
    texts
}

/// What stood between two rows, if the break between them is Rich's.
///
/// Rich leaves the space at the end of a wrapped line if there is room for it. Where lines are
/// `padded` that cannot be seen, and it is enough that the next word would not have fitted.
fn joint(previous: &str, row: &str, width: usize, padded: bool) -> Option<&'static str> {
    let (above, word) = (previous.trim_ascii_end(), row.split(' ').next()?);
    let room = width.saturating_sub(cells(above));
    let next_cell = word
        .chars()
        .next()
        .map(cell_width)
        .filter(|_| !above.is_empty() && word != NOTE.trim_ascii())?;
    // Only a word that is longer than a line is split, and it starts a line of its own.
    if !above.contains(' ') && room < next_cell && cells(above) <= width && word != "in" {
        return Some("");
    }
    // Rich counts characters, and not cells, to see whether there is room for the space. So a line
    // of Thai or Hindi, whose marks fill no cell, loses it early.
    let is_full = cells(above) == width || above.chars().count() >= width;
    let is_wrapped = padded || is_full || previous.ends_with(' ');
    (is_wrapped && cells(word) >= room).then_some(" ")
}

fn frames(rows: &[&str]) -> Vec<Frame> {
    let is_heading = |row: &str| indent(row) == 0 && marked(row).is_none() && !is_locals(row);
    let mut frames: Vec<Frame> = Vec::new();
    for run in rows.chunk_by(|a, b| is_heading(a) == is_heading(b)) {
        if is_heading(run[0]) {
            // Frames with no file follow one another with no blank line.
            let headings = run.chunk_by(|_, next| fileless(next.trim_ascii_end()).is_none());
            frames.extend(headings.filter_map(heading));
        } else if let Some(frame) = frames.last_mut() {
            frame.source = source(run);
        }
    }
    frames
}

fn is_locals(row: &str) -> bool {
    title(row).is_some() || is_bottom(row) || row.starts_with(SIDE)
}

/// Reads `FILE:LINE in NAME`, which may be wrapped over several rows.
fn heading(rows: &[&str]) -> Option<Frame> {
    let whole = unwrap(rows.iter().copied(), cells(rows[0]), true).swap_remove(0);
    fileless(&whole).or_else(|| {
        let (place, function) = whole.rsplit_once(" in ")?;
        let (file, number) = trailing_number(place, ":")?;
        Some(text::frame(Some(file), Some(number), Some(function)))
    })
}

/// Reads `in NAME:LINE`, for a file that does not exist.
fn fileless(text: &str) -> Option<Frame> {
    let (function, number) = trailing_number(text.strip_prefix("in ")?, ":")?;
    Some(text::frame(None, Some(number), Some(function)))
}

/// The code in `❱ 12 code`.
fn marked(row: &str) -> Option<&str> {
    let numbered = row.strip_prefix(['❱', '>'])?.strip_prefix(' ')?;
    leading_number(numbered.trim_ascii_start()).map(|(_, code)| code)
}

/// The marked line of a listing, without its indent guides or the locals that stand beside it.
fn source(listing: &[&str]) -> Option<String> {
    let index = listing.iter().position(|row| marked(row).is_some())?;
    let beside = listing.iter().find_map(|row| {
        let corner = row[..row.find("─ locals ")?].rfind(TOP_LEFT)?;
        Some(cells(&row[..corner])).filter(|column| *column > 0)
    });
    let mut rows = listing[index..].iter().map(|row| {
        let mut column = 0;
        let end = row.char_indices().find(|(_, letter)| {
            let reached = beside.is_some_and(|beside| column >= beside);
            column += cell_width(*letter);
            reached
        });
        &row[..end.map_or(row.len(), |(at, _)| at)]
    });
    let first = rows.next()?;
    let code = marked(first)?;
    // Typer has Rich wrap a long line onto rows that have no number.
    let gutter = cells(&first[..first.len() - code.len()]);
    let wrapped = rows.take_while(|row| indent(row) >= gutter && !is_blank(row));
    let parts = [code].into_iter().chain(wrapped);
    let parts: Vec<_> = parts.map(|part| part.trim_start_matches([' ', '│']).trim_end()).collect();
    text::source(&parts.join(" "))
}

/// Reads the box that holds a syntax error's place, if its file exists, and its line.
fn syntax_error(rows: &[&str]) -> Option<Frame> {
    let (place, [code, _caret]) = rows.split_last_chunk()?;
    let place: String = place.iter().map(|row| row.trim_ascii()).collect();
    let (file, number) = trailing_number(&place, ":")?;
    Some(Frame { source: text::source(code), ..text::frame(Some(file), Some(number), None) })
}
