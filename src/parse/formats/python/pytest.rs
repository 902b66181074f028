//! pytest's failure reports, in its long, short, line and native styles.

use super::chain;
use super::cpython;
use crate::parse::formats::tree;
use crate::parse::scan::lines::{Lines, MAX_GAP, RawLine, find};
use crate::parse::scan::margin::Margin;
use crate::parse::scan::message;
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{self, dedent, indent, is_blank, leading_number, type_and_message};
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "pytest",
    family: Family::Python,
    anchors: &["___ ", ERROR, WARNINGS],
    locate: |raw| locate_heading(raw).or_else(|| locate_errors(raw)),
    read,
};

/// What starts each line of the exception.
const ERROR: &str = "E   ";
/// What starts the line of a listing that was running.
const MARKED: &str = ">   ";
const LISTED: &str = "    ";
const ALL_HIDDEN: &str = "All traceback entries are hidden.";
const WARNINGS: &str = "= warnings summary =";

/// How many lines of captured output are passed over.
const MAX_CAPTURED: usize = 50_000;

/// The title in a line such as `____ test_total ____`, drawn with `fill`.
fn title(line: &str, fill: char) -> Option<&str> {
    let inner = line.trim_ascii_end().strip_prefix(fill)?.strip_suffix(fill)?.trim_matches(fill);
    let title = inner.strip_prefix(' ')?.strip_suffix(' ')?;
    title.contains(|letter| letter != fill && letter != ' ').then_some(title)
}

fn is_captured(line: &str) -> bool {
    title(line, '-').is_some_and(|title| title.starts_with("Captured "))
}

/// Whether a line starts the next failure or the next part of the report.
fn is_heading(line: &str) -> bool {
    title(line, '_').or_else(|| title(line, '=')).is_some()
}

fn ends_failure(line: &str) -> bool {
    is_heading(line) || is_captured(line) || title(line, '!').is_some()
}

fn locate_heading(raw: RawLine<'_>) -> Option<Lines<'_>> {
    if find(raw.text, WARNINGS).is_some() {
        return raw.lines_from("==");
    }
    let lines = raw.lines_from("__").filter(|lines| lines.peek().is_some_and(is_heading))?;
    let first = body(lines);
    // Other tools underline their titles too.
    let mut section = lines.below().map(|(_, line)| line).take_while(|line| !ends_failure(line));
    let is_report = cpython::starts_exception(first)
        || section
            .any(|line| line.starts_with(ERROR) || chain::is_sentence(line) || is_entry(line));
    is_report.then_some(lines)
}

fn is_entry(line: &str) -> bool {
    location(line).is_some_and(|(_, _, rest)| rest.is_empty() || rest.starts_with("in "))
}

/// Where the failure under a heading starts.
fn body(heading: Lines<'_>) -> Lines<'_> {
    let mut lines = heading.following();
    // pytest-xdist names its worker first.
    lines.skip(|line| line.starts_with("[gw"));
    lines.past_blanks()
}

/// A failure that was pasted without its heading starts at the first of the entries above its error.
fn locate_errors(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let (known, rest) = Margin::known(raw.text);
    let text = rest.trim_ascii_start();
    text.strip_prefix(ERROR)?;
    let errors = match indent(rest) {
        0 => raw.lines_with(known, text),
        _ => raw.lines(raw.text.len() - text.len()),
    };
    let mut start = None;
    for (at, line) in errors.above().take_while(|(_, line)| !line.starts_with(ERROR)) {
        if line.starts_with(MARKED)
            || is_entry(line)
            || (start.is_some() && line.starts_with(LISTED))
        {
            start = Some(at);
        } else if !(is_blank(line)
            || indent(line) > 0
            || line.starts_with("_ _")
            || is_variable(line))
        {
            break;
        }
    }
    // `--tb=line` prints only the error and its place.
    let place = || {
        errors
            .below()
            .map(|(_, line)| line)
            .find(|line| !line.starts_with(LISTED) && !is_recursion_remark(line))
            .and_then(location)
    };
    start.or_else(|| place().filter(|(file, ..)| file.ends_with(".py")).map(|_| errors))
}

fn read(lines: &mut Lines<'_>, found: &mut Vec<Trace>) {
    let is_warnings = lines.peek().is_some_and(|line| line.contains(WARNINGS));
    if lines.peek().is_some_and(is_heading) {
        *lines = body(*lines);
    }
    if !is_warnings {
        let mut all_hidden = false;
        let trace = chain::read(lines, 0, Some, |lines| {
            let exception = exception(lines);
            all_hidden = lines.skip(|line| line.starts_with(ALL_HIDDEN));
            if lines.skip(is_recursion_remark) {
                lines.skip_while(|line| indent(line) > 0);
            }
            exception
        });
        found.extend(Some(trace).filter(|trace| all_hidden || tree::has_frames(trace)));
        if !lines.past_blanks().peek().is_some_and(is_captured) {
            return;
        }
    }
    // What a test printed or warned of is no failure, whatever it looks like.
    for _ in 0..MAX_CAPTURED {
        if !lines.skip(|line| !is_heading(line) && !line.starts_with("-- Docs: ")) {
            break;
        }
    }
    lines.claim();
}

fn is_recursion_remark(line: &str) -> bool {
    line.starts_with("!!! Recursion ")
}

/// Reads one exception of a chain.
fn exception(lines: &mut Lines<'_>) -> Trace {
    if cpython::starts_exception(*lines) || is_unraised(*lines) {
        return cpython::ExceptionReader::new(|_, line| ends_failure(line)).exception(lines);
    }
    let mut entries = Entries::default();
    let mut ahead = *lines;
    let mut gap = 0;
    while let Some(line) = ahead.peek().filter(|_| gap < MAX_GAP) {
        if ends_failure(line) || chain::is_sentence(line) || entries.is_over(line) {
            *lines = ahead;
            break;
        }
        let is_cut = ahead.is_partial() && !line.starts_with(ERROR) && entries.errors.is_empty();
        ahead.advance();
        gap += 1;
        if !is_cut && entries.add(line) {
            (*lines, gap) = (ahead, 0);
        }
    }
    entries.finish()
}

/// pytest prints an exception that was never raised as CPython does.
fn is_unraised(lines: Lines<'_>) -> bool {
    let mut below = lines.below().map(|(_, line)| line);
    lines.peek().and_then(type_and_message).is_some()
        && below
            .find(|line| chain::is_sentence(line) || line.starts_with(ERROR) || ends_failure(line))
            .is_some_and(chain::is_sentence)
}

/// One exception's entries, as far as they have been read.
#[derive(Default)]
struct Entries<'a> {
    frames: Vec<Frame>,
    /// The `E` lines, without the `E`.
    errors: Vec<&'a str>,
    /// The name and indentation of the first `def` in the current listing.
    function: Option<(&'a str, usize)>,
    /// The `>` line of the current listing, which a location is still to follow.
    marked: Option<&'a str>,
    /// The line before was a short entry's location.
    wants_source: bool,
    /// The type in the last location, or all of the exception with `--tb=line`.
    summary: Option<&'a str>,
}

impl<'a> Entries<'a> {
    /// Whether the exception ended above `line`.
    fn is_over(&self, line: &str) -> bool {
        let is_short = !self.errors.is_empty() && self.marked.is_none() && !self.frames.is_empty();
        // The locals of a short entry are indented.
        self.summary.is_some()
            || line.starts_with(ALL_HIDDEN)
            || (is_short && error_text(line).is_none() && indent(line) < 8)
    }

    /// Takes in a line, and says whether it was of use.
    fn add(&mut self, line: &'a str) -> bool {
        let wants_source = std::mem::take(&mut self.wants_source);
        if let Some(text) = error_text(line) {
            self.errors.push(text);
        } else if line.starts_with(LISTED)
            && !self.errors.is_empty()
            && self.frames.is_empty()
            && self.marked.is_none()
        {
            // `--tb=line` has an `E` on the first line only.
            self.errors.push(&line[1..]);
        } else if let (true, Some(frame)) =
            (wants_source && line.starts_with(LISTED), self.frames.last_mut())
        {
            frame.source = source(line);
        } else if let Some(text) = line.strip_prefix(MARKED) {
            let encloses = |(_, width): &(&str, usize)| *width < indent(text);
            // In `def f(): (lambda: 1 / 0)()`, the listing does not show which of the two is running.
            let own =
                || definition(text).filter(|_| !text.contains("lambda") && !text.contains(" for "));
            self.function = self.function.filter(encloses).or_else(own);
            self.marked = Some(text);
        } else if let Some(text) = line.strip_prefix(LISTED).filter(|_| self.marked.is_none()) {
            self.function = self.function.or_else(|| definition(text));
            return false;
        } else if let Some((file, number, rest)) = location(line) {
            let mut frame = text::frame(Some(file), Some(number), rest.strip_prefix("in "));
            if frame.function.is_some() && self.marked.is_none() {
                self.wants_source = true;
            } else if self.marked.is_some() || !self.errors.is_empty() {
                frame.function = self.function.map(|(name, _)| name.to_owned());
                frame.source = self.marked.and_then(source);
                self.summary = Some(rest).filter(|rest| !rest.is_empty());
            } else {
                return false;
            }
            self.frames.push(frame);
            (self.function, self.marked) = (None, None);
        } else {
            return false;
        }
        true
    }

    fn finish(mut self) -> Trace {
        let width =
            self.errors.iter().filter(|text| !is_blank(text)).map(|text| indent(text)).min();
        let mut texts = self.errors.iter().map(|text| dedent(text, width.unwrap_or(0))).peekable();
        // A syntax error's place stands among the `E` lines.
        if let Some(mut frame) = texts.peek().and_then(|text| cpython::frame_line(text)) {
            texts.next();
            frame.source = texts
                .next_if(|text| indent(text) > 0 && !cpython::is_carets(text))
                .and_then(text::source);
            while texts.next_if(|text| indent(text) > 0).is_some() {}
            self.frames.push(frame);
        }
        let summary = self.summary.and_then(type_and_message);
        let (kind, first) = match texts.next() {
            Some(text) if text.starts_with("assert ") => (Some("AssertionError"), text),
            Some(text) => type_and_message(text)
                .map_or((summary.unzip().0, text), |(kind, first)| (Some(kind), first)),
            None => summary.map_or((None, ""), |(kind, first)| (Some(kind), first)),
        };
        Trace {
            kind: kind.map(str::to_owned),
            message: message::join([first].into_iter().chain(texts)),
            frames: self.frames,
            ..Trace::default()
        }
    }
}

fn error_text(line: &str) -> Option<&str> {
    line.strip_prefix('E').filter(|text| text.starts_with("   ") || is_blank(text))
}

/// pytest prints `???` where it has no source.
fn source(text: &str) -> Option<String> {
    text::source(text).filter(|source| source != "???")
}

/// The name and indentation of a `def`.
fn definition(line: &str) -> Option<(&str, usize)> {
    let text = line.trim_ascii_start();
    let rest = text.strip_prefix("async ").unwrap_or(text).strip_prefix("def ")?;
    Some((rest[..rest.find(['(', '['])?].trim_ascii(), indent(line)))
}

/// An argument or a local, as in `hint       = 'db.py:12: in connect'`.
fn is_variable(line: &str) -> bool {
    line.split_once(' ')
        .is_some_and(|(name, rest)| !name.is_empty() && rest.trim_ascii_start().starts_with("= "))
}

/// Splits `FILE:LINE: REST`.
fn location(line: &str) -> Option<(&str, u32, &str)> {
    let found = memchr::memchr_iter(b':', line.as_bytes()).find_map(|colon| {
        let (number, rest) = leading_number(&line[colon + 1..])?;
        let rest =
            rest.strip_prefix(':').filter(|rest| rest.is_empty() || rest.starts_with(' '))?;
        Some((&line[..colon], number, rest.trim_ascii()))
    });
    found.filter(|(file, ..)| !file.is_empty() && indent(line) == 0 && !is_variable(line))
}
