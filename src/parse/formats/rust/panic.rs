//! Rust's panics, and anyhow's error reports.

use crate::parse::formats::tree;
use crate::parse::scan::lines::{Lines, RawLine, find};
use crate::parse::scan::margin::Margin;
use crate::parse::scan::message::{self, Step};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{self, dedent, indent, is_blank, numbered_item};
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "rust",
    family: Family::Rust,
    anchors: &[PANICKED, CAUSED_BY, REPORT_BACKTRACE],
    locate: |raw| locate_panic(raw).or_else(|| locate_report(raw)),
    read: |lines, found| found.extend(panic(lines).or_else(|| report(lines))),
};

const THREAD: &str = "thread '";
const PANICKED: &str = "panicked at ";
const PANIC_BACKTRACE: &str = "stack backtrace:";
const ERROR: &str = "Error:";
const CAUSED_BY: &str = "Caused by:";
const REPORT_BACKTRACE: &str = "Stack backtrace:";

fn locate_panic(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let lines = raw.lines_from(THREAD)?;
    let header = lines.peek()?;
    panic_header(header)?;
    // What stands before the header is a margin only if the next line has it too.
    let margins = [lines.margin, Margin::known(raw.text).0, Margin::NONE];
    let mut candidates = margins.into_iter().map(|margin| raw.lines_with(margin, header));
    Some(candidates.find(|lines| lines.following().peek().is_some()).unwrap_or(lines))
}

/// The place of a panic, and its message if that is on the same line, as it was before Rust 1.73.
fn panic_header(line: &str) -> Option<(Frame, &str)> {
    let thread = line.strip_prefix(THREAD)?.trim_ascii_end();
    let rest = &thread[find(thread, PANICKED)? + PANICKED.len()..];
    let (message, place) = match rest.strip_suffix(':') {
        Some(place) => ("", place),
        None => rest.strip_prefix('\'')?.rsplit_once("', ")?,
    };
    Some((text::place(place).filter(|frame| frame.column.is_some())?, message))
}

fn panic(lines: &mut Lines<'_>) -> Option<Trace> {
    let (place, mut first) = lines.take(panic_header)?;
    let is_note = |line: &str| line.starts_with("note: run with `RUST_BACKTRACE=");
    let step = |lines: &Lines<'_>, line| match line {
        _ if str::trim_ascii_end(line) == PANIC_BACKTRACE || is_note(line) => Step::Close,
        _ if find(line, PANICKED).is_some() && locate_panic(lines.raw).is_some() => Step::Stop,
        _ if is_test_report(lines, line) => Step::Stop,
        _ => Step::Text(line),
    };
    if first.is_empty() {
        match lines.peek().map(|line| step(lines, line)) {
            Some(Step::Text(line)) => first = line,
            Some(_) => {}
            None => lines.expect_more(),
        }
        lines.skip(|_| !first.is_empty());
    }
    let message = message::read(first, lines, step);
    let mut frames = Vec::new();
    if lines.skip(|line| line.trim_ascii_end() == PANIC_BACKTRACE) {
        frames = backtrace(lines);
    } else {
        lines.skip(is_note);
    }
    if frames.is_empty() {
        frames.push(place);
    }
    Some(Trace::new("panic", message, frames))
}

/// Whether `cargo test` has gone on with its report.
fn is_test_report(lines: &Lines<'_>, line: &str) -> bool {
    (line.starts_with("---- ") && line.ends_with(" stdout ----"))
        || (line == "failures:" && lines.above().take(2).all(|(_, above)| is_blank(above)))
}

fn locate_report(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let text = raw.text.trim_ascii_end();
    let lead = text.strip_suffix(CAUSED_BY).or_else(|| text.strip_suffix(REPORT_BACKTRACE))?;
    let section = raw.lines(lead.len());
    // Cargo prints `Caused by:` too, under `error:`.
    let is_other = |line: &str| is_section(line) || line.starts_with("error: ");
    let mut above = section.above().take_while(|(_, line)| !is_other(line));
    above.next().filter(|(_, line)| is_blank(line))?;
    let (start, _) = above.find(|(_, line)| after_error(line).is_some())?;
    let item = section.following().peek()?;
    let is_item =
        if text.ends_with(CAUSED_BY) { indent(item) > 0 } else { numbered_item(item).is_some() };
    is_item.then_some(start)
}

fn after_error(line: &str) -> Option<&str> {
    line.strip_prefix(ERROR).filter(|rest| rest.is_empty() || rest.starts_with(' '))
}

fn is_section(line: &str) -> bool {
    matches!(line.trim_ascii_end(), CAUSED_BY | REPORT_BACKTRACE)
}

fn report(lines: &mut Lines<'_>) -> Option<Trace> {
    let first = lines.take(after_error)?;
    let mut texts = vec![first];
    texts.extend(std::iter::from_fn(|| lines.take(|line| (!is_section(line)).then_some(line))));
    let mut trace = Trace::new("Error", message::join(texts), Vec::new());
    let has_causes = lines.skip(|line| line.trim_ascii_end() == CAUSED_BY);
    let causes = if has_causes { causes(lines) } else { Vec::new() };
    let mut ahead = lines.past_blanks();
    if ahead.skip(|line| line.trim_ascii_end() == REPORT_BACKTRACE) {
        trace.frames = backtrace(&mut ahead);
        *lines = ahead;
    }
    (!causes.is_empty() || !trace.frames.is_empty()).then(|| tree::caused_by(trace, causes))
}

/// Reads an indented list of messages: numbered from 0, or a single one with no number.
pub(super) fn causes(lines: &mut Lines<'_>) -> Vec<String> {
    let mut messages = Vec::new();
    let item = |line, number: usize| {
        let (found, text) = numbered_item(line).filter(|_| indent(line) > 0)?;
        (found as usize == number).then_some(text)
    };
    while let Some(line) = lines.peek() {
        let (first, width) = match item(line, messages.len()) {
            Some(text) => (text, line.find(':').unwrap_or(0) + 2),
            None if messages.is_empty() && indent(line) > 0 => (line, indent(line).min(4)),
            None => break,
        };
        let mut texts = vec![first];
        lines.advance();
        loop {
            let mut ahead = *lines;
            let blanks =
                std::iter::from_fn(|| ahead.skip(is_blank).then_some("")).take(100).count();
            let Some(line) = ahead.peek().filter(|line| !is_blank(line)) else {
                break;
            };
            if indent(line) < width {
                if item(line, messages.len() + 1).is_some() {
                    *lines = ahead;
                }
                break;
            }
            texts.extend(std::iter::repeat_n("", blanks).chain([dedent(line, width)]));
            *lines = ahead.following();
        }
        messages.push(message::join(texts));
    }
    messages
}

/// Reads numbered entries, and returns their frames outermost first.
fn backtrace(lines: &mut Lines<'_>) -> Vec<Frame> {
    let mut frames: Vec<Frame> = Vec::new();
    while let Some(line) = lines.peek() {
        let text = line.trim_ascii();
        if let Some((_, symbol)) = numbered_item(line.trim_ascii_end()) {
            // A symbol that was cut short still looks like one.
            if !lines.is_partial() || symbol.ends_with("_start") || symbol.ends_with("<unknown>") {
                frames.push(Frame { function: function(symbol), ..Frame::default() });
            }
        } else if let Some(place) = text.strip_prefix("at ").filter(|_| indent(line) > 0) {
            let place =
                text::place(place).filter(|place| place.column.is_some() || !lines.is_partial());
            if let (Some(place), Some(frame)) = (place, frames.last_mut()) {
                (frame.file, frame.line, frame.column) = (place.file, place.line, place.column);
            }
        } else if !frames.is_empty() && is_inlined(lines, line) {
            frames.push(Frame { function: function(text), ..Frame::default() });
        } else if !text.starts_with("[... omitted ") {
            break;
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

/// The `backtrace` crate gives an inlined function no number of its own.
fn is_inlined(lines: &Lines<'_>, line: &str) -> bool {
    let is_place =
        |next: &str| indent(next) > indent(line) && next.trim_ascii_start().starts_with("at ");
    indent(line) >= 6 && !is_blank(line) && lines.following().peek().is_some_and(is_place)
}

/// A symbol without its address, its hash and its crate marks.
fn function(symbol: &str) -> Option<String> {
    let symbol = symbol.trim_ascii_start();
    let address = symbol.strip_prefix("0x").map(|rest| &rest[hex_digits(rest)..]);
    let mut rest =
        without_hash(address.map_or(symbol, |rest| rest.strip_prefix(" - ").unwrap_or(rest)));
    if matches!(rest, "<unknown>" | "") {
        return None;
    }
    let mut name = String::with_capacity(rest.len());
    while let Some(at) = memchr::memchr(b'[', rest.as_bytes()) {
        let (before, inside) = (&rest[..at], &rest[at + 1..]);
        // A mark follows a crate's name, which tells it from a slice such as `&[f32]`.
        let follows_name = before.ends_with(|last: char| last.is_alphanumeric() || last == '_');
        let after_mark = inside[hex_digits(inside)..].strip_prefix(']');
        let after_mark = after_mark.filter(|_| follows_name && hex_digits(inside) > 0);
        name.push_str(if after_mark.is_some() { before } else { &rest[..=at] });
        rest = after_mark.unwrap_or(inside);
    }
    name.push_str(rest);
    Some(name)
}

fn hex_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_hexdigit).count()
}

/// A symbol without its final `::h` and 16 hex digits.
pub(super) fn without_hash(symbol: &str) -> &str {
    let split = symbol.len().checked_sub(16).and_then(|at| symbol.split_at_checked(at));
    let name = split
        .filter(|(_, hash)| hex_digits(hash) == 16)
        .and_then(|(name, _)| name.strip_suffix("::h"));
    name.unwrap_or(symbol)
}
