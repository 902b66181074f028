//! miette's reports, drawn or narrated, and the panics that its hook prints as reports.
//!
//! ```text
//! Error: app::io
//!
//!   × cannot save
//!   ╰─▶ disk full
//!    ╭─[plan.toml:2:3]
//!  2 │ out = "/dev/full"
//!    ╰────
//!   help: try again
//! ```

use unicode_width::UnicodeWidthStr;

use super::header::{self, ERROR, after_error};
use super::panic::PANIC;
use super::{blaming, frames, symbol};
use crate::parse::formats::tree;
use crate::parse::scan::lines::{Lines, RawLine, find};
use crate::parse::scan::message::{self, Step};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{self, indent, is_blank, numbered_item};
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "miette",
    family: Family::Rust,
    anchors: &[CROSSES[0], CROSSES[1], SEVERITY],
    locate,
    read: |lines, found| found.extend(drawn(lines).or_else(|| narrated(lines)).map(Report::trace)),
};

// Each drawing has a Unicode and an ASCII form.
const CROSSES: [&str; 2] = ["  × ", "  x "];
const BARS: [&str; 2] = ["  │", "  |"];
const ARROWS: [&str; 2] = ["  ├─▶ ", "  |-> "];
const LAST_ARROWS: [&str; 2] = ["  ╰─▶ ", "  `-> "];
const LISTING_TOPS: [&str; 2] = ["╭─", ",-"];
const LISTING_ENDS: [&str; 2] = ["╰───", "`---"];
const LABELS: [&str; 2] = ["╰── ", "`-- "];

const SEVERITY: &str = "    Diagnostic severity: ";
const PANICKED: &str = "Main thread panicked.";
/// The width at which miette wraps when it does not print to a terminal.
const WIDTH: usize = 78;

#[derive(Default)]
struct Report<'a> {
    code: Option<&'a str>,
    /// The lines of the message and of each cause, each with the width at which it was wrapped.
    texts: Vec<(Vec<&'a str>, Option<usize>)>,
    /// The place in the source that the report lists.
    place: Option<Frame>,
    /// The labels in that listing, and the help.
    notes: Vec<String>,
}

fn after_any<'a>(line: &'a str, starts: [&str; 2]) -> Option<&'a str> {
    starts.into_iter().find_map(|start| line.strip_prefix(start))
}

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    if let Some(lines) = raw.lines_from(SEVERITY) {
        return header::above(lines, |_| false);
    }
    let cross = CROSSES.into_iter().find_map(|cross| find(raw.text, cross))?;
    if let Some(lead) = raw.text[..cross].strip_suffix("Error: ") {
        return Some(raw.lines(lead.len()));
    }
    let lines = raw.lines(cross);
    let mut above = lines.above();
    let coded = above.next().filter(|(_, line)| is_blank(line)).and_then(|_| above.next());
    let coded = coded.filter(|(_, line)| code(line).is_some());
    // pip, uv and test runners draw `×` too, so it takes more to tell that this is miette.
    let is_listed = || {
        let is_text = |line: &str| {
            [BARS, ARROWS, LAST_ARROWS].iter().any(|it| after_any(line, *it).is_some())
        };
        let next = lines.below().find(|(_, line)| !is_text(line));
        next.is_some_and(|(_, line)| listing_top(line).is_some())
    };
    let is_miette = coded.is_some()
        || raw.text.ends_with(PANICKED)
        || raw.window.formats.is_named()
        || is_listed();
    is_miette.then(|| coded.map_or(lines, |(at, _)| at))
}

/// The code in `Error: app::io (https://docs.rs/app)`. Without `Error:`, it has to be a path.
fn code(line: &str) -> Option<&str> {
    let text = after_error(line).or(line.contains("::").then_some(line))?.trim_ascii();
    let (code, link) = text.split_once(' ').unwrap_or((text, "("));
    (!code.is_empty() && link.starts_with('(')).then_some(code)
}

fn drawn<'a>(lines: &mut Lines<'a>) -> Option<Report<'a>> {
    let mut ahead = *lines;
    let mut report = Report::default();
    let cross = |line: &'a str| after_any(line.strip_prefix("Error: ").unwrap_or(line), CROSSES);
    if ahead.peek().and_then(cross).is_none() {
        report.code = ahead.take(code);
        ahead.skip(is_blank);
    }
    let first = ahead.take(cross)?;
    *lines = ahead;
    report.texts.push(wrapped(first, 4, lines, |line| after_any(line, BARS)));
    while let Some(first) = lines.take(|line| after_any(line, ARROWS)) {
        report.texts.push(wrapped(first, 6, lines, |line| after_any(line, BARS)));
    }
    if let Some(first) = lines.take(|line| after_any(line, LAST_ARROWS)) {
        report.texts.push(wrapped(first, 6, lines, |line| indented(line, 6)));
    }
    while let Some(top) = lines.take(listing_top) {
        report.place = report.place.or_else(|| listed_place(top));
        while let Some(line) = lines.take(|line| (indent(line) > 0).then_some(line)) {
            if after_any(line.trim_ascii_start(), LISTING_ENDS).is_some() {
                break;
            }
            let label = LABELS.into_iter().find_map(|label| line.rsplit_once(label));
            let is_source = line.trim_ascii_start().starts_with(|c: char| c.is_ascii_digit());
            report.notes.extend(label.filter(|_| !is_source).and_then(|(_, it)| text::source(it)));
        }
    }
    if let Some(first) = lines.take(|line| line.strip_prefix("  help: ")) {
        let (texts, width) = wrapped(first, 8, lines, |line| indented(line, 8));
        report.notes.push(unwrapped(&texts, width));
    }
    Some(report)
}

/// Reads a text that stands `column` characters in. `past_bar` takes the first three off a later line.
fn wrapped<'a>(
    first: &'a str,
    column: usize,
    lines: &mut Lines<'a>,
    past_bar: impl Fn(&'a str) -> Option<&'a str>,
) -> (Vec<&'a str>, Option<usize>) {
    let is_arrow = |line: &str| after_any(line, ARROWS).is_some();
    let later = |line: &'a str| {
        past_bar(line).filter(|_| !is_arrow(line)).map(|rest| text::dedent(rest, column - 3))
    };
    let mut texts = vec![first];
    loop {
        // A log may have trimmed the spaces of a blank line, so the line after it decides.
        let mut ahead = *lines;
        let blanks = std::iter::from_fn(|| ahead.skip(is_blank).then_some("")).take(100).count();
        let Some(text) = ahead.take(later) else { break };
        texts.extend(std::iter::repeat_n("", blanks).chain([text]));
        *lines = ahead;
    }
    (texts, Some(WIDTH - column))
}

fn indented(line: &str, width: usize) -> Option<&str> {
    (indent(line) >= width && listing_top(line).is_none()).then(|| &line[3..])
}

/// What follows the corner in `╭─[plan.toml:2:3]`.
fn listing_top(line: &str) -> Option<&str> {
    let rest = after_any(line.trim_ascii(), LISTING_TOPS)?;
    (indent(line) >= 3 && rest.starts_with(['[', '─', '-'])).then_some(rest)
}

/// The place in `[plan.toml:2:3]`, or in `[2:3]` for a source with no name.
fn listed_place(top: &str) -> Option<Frame> {
    let place = top.strip_prefix('[')?.strip_suffix(']')?;
    let named = text::place(place).filter(|place| place.column.is_some());
    named.or_else(|| Some(Frame { file: None, ..text::place(&format!(":{place}"))? }))
}

/// The form that `NO_GRAPHICS=1` asks for.
fn narrated<'a>(lines: &mut Lines<'a>) -> Option<Report<'a>> {
    const CAUSE: &str = "    Caused by: ";
    const SNIPPET: &str = "Begin snippet";
    let mut report = Report::default();
    let mut read_text = |first: &'a str, lines: &mut Lines<'a>| {
        let mut is_in_backtrace = false;
        let later = message::later_lines(lines, |_, line| {
            let parts = [SEVERITY, CAUSE, SNIPPET, "diagnostic help: ", "diagnostic code: "];
            is_in_backtrace |= is_first_entry(line);
            match line {
                _ if parts.iter().any(|part| line.starts_with(part)) => Step::Close,
                _ if after_error(line).is_some() => Step::Stop,
                _ if is_in_backtrace && indent(line) == 0 => Step::Close,
                _ => Step::Text(line),
            }
        });
        report.texts.push(([first].into_iter().chain(later).collect(), None));
    };
    header::take_type(lines);
    read_text(lines.take(Some)?, lines);
    lines.take(|line| line.strip_prefix(SEVERITY))?;
    while let Some(first) = lines.take(|line| line.strip_prefix(CAUSE)) {
        read_text(first, lines);
    }
    while let Some(heading) = lines.take(|line| line.strip_prefix(SNIPPET)) {
        let file = heading.strip_prefix(" for ").and_then(|it| it.rsplit_once(" starting at "));
        lines.skip(is_blank);
        let listed =
            |line: &'a str| (line.starts_with("snippet ") || indent(line) > 0).then_some(line);
        while let Some(line) = lines.take(listed) {
            let label = line.strip_prefix("    label ").and_then(|it| it.split_once("at line "));
            if let Some((number, rest)) = label.and_then(|(_, it)| text::leading_number(it)) {
                report.place.get_or_insert(text::frame(file.map(|it| it.0), Some(number), None));
                report.notes.extend(rest.split_once(": ").map(|(_, label)| label.to_owned()));
            }
        }
    }
    report.notes.extend(lines.take(|line| text::source(line.strip_prefix("diagnostic help: ")?)));
    report.code = lines.take(|line| Some(line.strip_prefix("diagnostic code: ")?.trim_ascii()));
    Some(report)
}

impl Report<'_> {
    fn trace(self) -> Trace {
        if let [(title, _), (place, place_width), (texts, width)] = &self.texts[..]
            && unwrapped(title, None) == PANICKED
            && let Some(place) =
                unwrapped(place, *place_width).strip_prefix("at ").and_then(text::place)
        {
            let end = texts.iter().position(|line| is_first_entry(line)).unwrap_or(texts.len());
            let (message, entries) = texts.split_at(end);
            let mut trace = Trace::new(PANIC, unwrapped(message, *width), backtrace(entries));
            // The help always follows. Without it the text was cut, perhaps inside the last entry.
            if self.notes.is_empty() && !trace.frames.is_empty() {
                trace.frames.remove(0);
            }
            return blaming(trace, Some(place));
        }
        let mut messages = self.texts.iter().map(|(texts, width)| unwrapped(texts, *width));
        let message = messages.next().unwrap_or_default();
        let trace = Trace::new(self.code.unwrap_or(ERROR), message, Vec::new());
        tree::caused_by(blaming(Trace { notes: self.notes, ..trace }, self.place), messages)
    }
}

fn is_first_entry(line: &str) -> bool {
    matches!(numbered_item(line), Some((0, symbol)) if symbol.trim_ascii_start().starts_with("0x"))
}

/// The frames of a backtrace whose lines were wrapped. Only the wrapped parts are not indented.
fn backtrace(texts: &[&str]) -> Vec<Frame> {
    let mut frames = Vec::new();
    for pieces in texts.chunk_by(|_, next| indent(next) == 0 && numbered_item(next).is_none()) {
        let mut line = pieces[0].to_owned();
        for pair in pieces.windows(2) {
            // A path or a symbol has spaces only around these.
            let words =
                [" -", " at", " as", " for", "impl", "dyn", "mut", ",", ";", "+", "=", "->"];
            let is_spaced = words.iter().any(|word| pair[0].ends_with(word))
                || ["as ", "for ", "+", "=", "->"].iter().any(|word| pair[1].starts_with(word));
            line.extend([if is_spaced { " " } else { "" }, pair[1].trim_ascii_end()]);
        }
        match line.trim_ascii().strip_prefix("- ") {
            Some(inlined) => {
                frames.push(Frame { function: symbol::function(inlined), ..Frame::default() })
            }
            None => _ = frames::add_line(&mut frames, &line, false),
        }
    }
    frames.reverse();
    frames
}

/// Joins each line to the next if that one's first word would not have fitted on it.
fn unwrapped(texts: &[&str], width: Option<usize>) -> String {
    // A longer line shows that the report was wrapped for a terminal, whose width is not known.
    let width = width.filter(|width| texts.iter().all(|text| text.trim_end().width() <= *width));
    let mut joined = texts.first().map_or("", |first| first.trim_end()).to_owned();
    for pair in texts.windows(2) {
        let (above, line) = (pair[0].trim_end(), pair[1].trim_end());
        let word = line.split_inclusive([' ', '/', '-']).next().unwrap_or("").trim_end();
        // miette also breaks after `/` and `-`, and inside a word that fills a whole line.
        let is_mid_word = (above.ends_with(['/', '-']) && !above.ends_with(" -"))
            || (Some(above.width()) == width && !above.contains(' '));
        let joint = if is_mid_word { "" } else { " " };
        let is_wrapped = !word.is_empty()
            && width.is_some_and(|width| above.width() + joint.len() + word.width() > width);
        joined.extend([if is_wrapped { joint } else { "\n" }, line]);
    }
    joined.trim().to_owned()
}
