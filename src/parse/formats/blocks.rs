//! Cuts AutoGraph's blocks and MLIR's locations out of the stream, for parsers that take a whole text.

use std::collections::HashSet;

use crate::Trace;
use crate::parse::embedded::autograph;
use crate::parse::embedded::mlir;
use crate::parse::scan::lines::{Lines, MAX_GAP, RawLine};
use crate::parse::scan::margin::{Fit, Margin};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{indent, is_blank};

pub(super) const AUTOGRAPH: Builtin = Builtin {
    name: "autograph",
    family: Family::Embedded,
    anchors: &[autograph::HEADER],
    locate: locate_autograph,
    read: read_autograph,
};

pub(super) const MLIR: Builtin = Builtin {
    name: "mlir",
    family: Family::Embedded,
    anchors: &[LOCATION, DIAGNOSTICS[0], DIAGNOSTICS[1]],
    locate: locate_mlir,
    read: read_mlir,
};

const LOCATION: &str = "loc(";
const DIAGNOSTICS: [&str; 2] = ["error: ", "note: "];

/// How many lines one location may be spread over.
const MAX_SPREAD: usize = 200;

fn locate_autograph(raw: RawLine<'_>) -> Option<Lines<'_>> {
    raw.text.trim_ascii_end().strip_suffix(autograph::HEADER)?;
    // The line under the header is blank, so it shows the margin.
    let (margin, rest) = Margin::known(raw.below()?.text);
    is_blank(rest).then_some(())?;
    let lines = raw.lines_with(margin, autograph::HEADER);
    (indent(lines.following().past_blanks().peek()?) > 0).then_some(lines)
}

fn read_autograph(lines: &mut Lines<'_>, found: &mut Vec<Trace>) {
    let input = lines.raw.window.input;
    // Keras colours part of its message. Where the header is coloured too, it was the log's doing.
    let keeps_colour = input.coloured(lines.raw.start).is_none();
    let mut block = format!("{}\n", autograph::HEADER);
    lines.advance();
    let width = lines.past_blanks().peek().map_or(0, indent);
    let mut end = block.len();
    let mut ahead = *lines;
    for _ in 0..MAX_GAP {
        let Some(line) = ahead.peek().filter(|line| is_blank(line) || indent(line) >= width) else {
            break;
        };
        let coloured = input.coloured(ahead.raw.start).filter(|_| keeps_colour);
        block.push_str(match coloured.map(|line| ahead.margin.strip(line)) {
            Some(Fit::Inside(coloured)) if indent(coloured) >= width => coloured,
            _ => line,
        });
        block.push('\n');
        ahead.advance();
        if !line.is_empty() {
            (end, *lines) = (block.len(), ahead);
        }
    }
    found.extend(autograph::parse(&block[..end]));
    if found.iter().any(|trace| trace.kind.is_none()) {
        lines.expect_more();
    }
}

fn locate_mlir(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let (margin, line) = Margin::known(raw.text);
    let is_bare = |rest: &str| {
        ["\"", "unknown:", "callsite", "fused", "#"].iter().any(|start| rest.starts_with(start))
    };
    (wrapped_location(line).is_some() || after_diagnostic(line).is_some_and(is_bare))
        .then(|| raw.lines_with(margin, line))
}

/// The text from the first `loc(` that is not the end of a longer name.
fn wrapped_location(line: &str) -> Option<&str> {
    let mut starts = memchr::memmem::find_iter(line.as_bytes(), LOCATION);
    let start = starts
        .find(|at| !line[..*at].ends_with(|last: char| last.is_alphanumeric() || last == '_'))?;
    Some(&line[start..])
}

fn after_diagnostic(line: &str) -> Option<&str> {
    DIAGNOSTICS.iter().find_map(|start| line.trim_ascii_start().strip_prefix(start))
}

/// Reads one line's locations or, if it has to do with aliases, those of its whole module.
fn read_mlir(lines: &mut Lines<'_>, found: &mut Vec<Trace>) {
    let first = *lines;
    let mut block = String::new();
    let mut end = 0;
    let mut aliases = Aliases::default();
    let (mut open, mut gap) = (0, 0);
    let mut ahead = *lines;
    while let Some(line) = ahead.peek() {
        let location = wrapped_location(line).or_else(|| after_diagnostic(line));
        let defined =
            location.and_then(|_| line.trim_ascii_start().strip_prefix('#')?.split_once('='));
        if defined.is_some_and(|(name, _)| !aliases.defined.insert(name)) {
            // An alias that is defined anew belongs to the next module.
            (end, *lines) = aliases.module_end.unwrap_or((end, *lines));
            break;
        }
        let raw = RawLine { floor: lines.raw.start, ..ahead.raw };
        if !block.is_empty() && raw.trace_start().is_some() {
            break;
        }
        block.extend([line, "\n"]);
        ahead.advance();
        gap = if location.is_some() { 0 } else { gap + 1 };
        if let Some(text) = location.or((open > 0).then_some(line)) {
            let (balance, has_alias) = survey(text);
            open = (open + balance).max(0);
            (end, *lines) = (block.len(), ahead);
            aliases.used |= has_alias && defined.is_none() && location.is_some();
            aliases.mentioned |= has_alias || defined.is_some();
            if aliases.used && defined.is_some() {
                aliases.module_end = Some((end, ahead));
            }
        }
        let patience = if aliases.mentioned {
            MAX_GAP
        } else if open > 0 {
            MAX_SPREAD
        } else {
            0
        };
        if gap >= patience {
            break;
        }
    }
    found.extend(mlir::parse(&block[..end]));
    if is_other_tools_error(first) {
        found.retain(|trace| !trace.frames.is_empty());
    }
}

/// What a module has done with aliases so far.
#[derive(Default)]
struct Aliases<'a> {
    defined: HashSet<&'a str>,
    mentioned: bool,
    /// An operation has used one.
    used: bool,
    /// The end of the last definition that stands below an operation: in the block, and in the text.
    module_end: Option<(usize, Lines<'a>)>,
}

/// How many more parentheses `text` opens than closes, and whether it has a `#`, outside its strings.
fn survey(text: &str) -> (isize, bool) {
    let (mut balance, mut has_hash, mut quoted, mut escaped) = (0, false, false, false);
    for byte in text.bytes() {
        match byte {
            _ if std::mem::take(&mut escaped) => {}
            b'\\' => escaped = quoted,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'(' => balance += 1,
            b')' => balance -= 1,
            _ => has_hash |= byte == b'#',
        }
    }
    (balance, has_hash)
}

/// Any tool may print `error: "name": text`. MLIR's own stand under a heading or after another.
fn is_other_tools_error(lines: Lines<'_>) -> bool {
    let quotes = |line: &str| {
        wrapped_location(line).is_none() && line.trim_ascii_start().starts_with("error: \"")
    };
    let RawLine { window, start, floor, .. } = lines.raw;
    let follows_trace = start > 0 && start == floor;
    !window.formats.is_named()
        && lines.peek().is_some_and(quotes)
        && !follows_trace
        && !lines.above().next().is_some_and(|(_, line)| line.ends_with(':'))
}
