//! IPython's tracebacks, in its Context, Verbose and Plain modes.

use super::chain;
use super::cpython::{self, RECENT_CALL};
use crate::parse::formats::tree;
use crate::parse::scan::lines::{Lines, MAX_GAP, RawLine, find};
use crate::parse::scan::margin::Margin;
use crate::parse::scan::message::{self, Step};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{
    self, digits, indent, is_blank, leading_number, trailing_number, type_and_message,
};
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "ipython",
    family: Family::Python,
    anchors: &[RECENT_CALL, CELL, chain::CAUSE, chain::CONTEXT],
    locate,
    read: |lines, found| {
        found.extend(Some(chain::read(lines, 0, Some, exception)).filter(tree::has_frames))
    },
};

/// Follows the exception's name, and unlike CPython's has no colon.
const HEADER: &str = "Traceback (most recent call last)";
const CELL: &str = "Cell In[";
const NO_SOURCE: &str = "'Could not get source, probably due";
/// The file of the frame that runs each cell.
const SHELL: &str = "interactiveshell.py";

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let start = (locate_header(raw).or_else(|| locate_group(raw)))
        .or_else(|| locate_syntax_error(raw))
        .or_else(|| chain::locate_unraised(raw, |lines| locate_header(lines.raw).is_some()))?;
    let rule = start.above().next().filter(|(_, line)| is_rule(line));
    Some(rule.map_or(start, |(at, _)| at))
}

fn locate_header(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let text = raw.text.trim_ascii_end();
    if text.ends_with(chain::HEADER) {
        // Plain mode has CPython's header, and frames of its own.
        let mut below = raw.below()?;
        if is_blank(Margin::known(below.text).1) {
            below = below.below()?;
        }
        let first = below.lines_from("  Cell In[").or_else(|| below.lines_from("  File "))?;
        plain_frame(first.peek()?)?;
        return Some(raw.lines_with(first.margin, chain::HEADER));
    }
    let named = text.strip_suffix(HEADER)?.trim_ascii_end();
    let lines = raw.lines(named.rfind([' ', '\t']).map_or(0, |space| space + 1));
    header(lines.peek()?)?;
    let next = lines.following().past_blanks().peek()?;
    (heading(next).is_some() || is_skipped(next) || type_and_message(next).is_some())
        .then_some(lines)
}

/// IPython leaves groups to CPython, and so shows the frame that it otherwise hides.
fn locate_group(raw: RawLine<'_>) -> Option<Lines<'_>> {
    raw.text.trim_ascii_end().strip_suffix(cpython::GROUP_HEADER)?;
    find(raw.below()?.text, SHELL)?;
    cpython::locate_header(raw)
}

/// A cell that does not compile has no header.
fn locate_syntax_error(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let lines = raw.lines_from("  Cell In[")?;
    plain_frame(lines.peek()?)?;
    let (_, last) = lines.below().find(|(_, line)| !line.starts_with("    ") && !is_blank(line))?;
    type_and_message(last).filter(|(kind, _)| kind.ends_with("Error")).map(|_| lines)
}

/// The exception's name in a header.
fn header(line: &str) -> Option<&str> {
    let name = line.trim_ascii_end().strip_suffix(HEADER)?.trim_ascii_end();
    type_and_message(name).filter(|(kind, _)| *kind == name).map(|_| name)
}

/// The line that IPython draws above a traceback.
fn is_rule(line: &str) -> bool {
    let line = line.trim_ascii_end();
    line.len() >= 40
        && (line.bytes().all(|byte| byte == b'-') || line.chars().all(|letter| letter == '─'))
}

fn is_skipped(line: &str) -> bool {
    line.trim_ascii_start().starts_with("[... skipping ")
}

fn exception(lines: &mut Lines<'_>) -> Trace {
    lines.skip(is_rule);
    if lines.peek().is_some_and(|line| line.ends_with(cpython::GROUP_HEADER)) {
        return cpython::ExceptionReader::new(|_, line| is_rule(line)).exception(lines);
    }
    let name = lines.take(header);
    let frames = match name {
        Some(name) => frames(lines, name),
        None => plain_frames(lines),
    };
    let mut trace = Trace { frames, ..Trace::default() };
    let last = lines.take(|line| {
        type_and_message(line).filter(|(kind, _)| name.is_none_or(|name| name == *kind))
    });
    trace.kind = last.map(|(kind, _)| kind).or(name).map(str::to_owned);
    match last {
        Some((_, first)) => trace.message = read_message(first, lines),
        None => lines.expect_more(),
    }
    trace
}

fn read_message<'a>(first: &'a str, lines: &mut Lines<'a>) -> String {
    let mut ending = chain::MessageEnd::default();
    message::read(first, lines, |lines, line| match line.strip_prefix("In [") {
        Some(prompt) if prompt[digits(prompt)..].starts_with("]:") => Step::Stop,
        _ => ending.step(lines, line),
    })
}

/// Reads frames up to the line that repeats the exception's name.
fn frames(lines: &mut Lines<'_>, name: &str) -> Vec<Frame> {
    let mut frames: Vec<Frame> = Vec::new();
    let mut ahead = *lines;
    let mut gap = 0;
    while let Some(line) = ahead.peek().filter(|_| gap < MAX_GAP) {
        if type_and_message(line).is_some_and(|(kind, _)| kind == name) {
            *lines = ahead;
            break;
        }
        if ahead.is_partial() || header(line).is_some() || line == chain::HEADER {
            break;
        }
        ahead.advance();
        // Verbose mode prints values, which can be any text. They count only if more frames follow.
        gap += 1;
        if let Some(frame) = heading(line) {
            frames.push(frame);
        } else if let (Some((number, source)), Some(frame)) = (marked_line(line), frames.last_mut())
        {
            frame.line = frame.line.or(Some(number));
            if frame.source.is_none() && !source.contains(NO_SOURCE) {
                frame.source = text::source(source);
            }
        } else {
            continue;
        }
        (*lines, gap) = (ahead, 0);
    }
    frames
}

/// Reads `Cell In[2], line 3, in f(x)` or `File ~/a.py:10, in f(x)`, or IPython 7's `a.py in f(x)`.
fn heading(line: &str) -> Option<Frame> {
    let line = line.trim_ascii_end();
    if indent(line) > 0 {
        return None;
    }
    // The place ends at its line number, whatever a path or the arguments hold.
    let mut commas = memchr::memchr_iter(b',', line.as_bytes());
    let called = commas.find_map(|comma| {
        let call = line[comma..].strip_prefix(", in ")?;
        Some((place(&line[..comma])?, call))
    });
    let (file, number, call) = match called.or_else(|| Some((place(line)?, ""))) {
        Some(((file, number), call)) => (file, Some(number), call),
        None => {
            let (file, call) = line.split_at(find(line, " in ")?);
            let file = file.trim_end_matches(',');
            let is_old = file.ends_with(".py")
                || file.starts_with("<ipython-input-")
                || file.starts_with("Input In [");
            is_old.then_some((file, None, &call[" in ".len()..]))?
        }
    };
    let name = call
        .split('(')
        .next()
        .filter(|name| !matches!(*name, "" | "<module>") && !name.starts_with("<cell line"));
    Some(text::frame(Some(file), number, name))
}

/// Reads `Cell In[2], line 3` or `File ~/a.py:10`.
fn place(text: &str) -> Option<(&str, u32)> {
    match text.strip_prefix("File ") {
        Some(file) => trailing_number(file, ":"),
        None => trailing_number(text, ", line ").filter(|(cell, _)| cell.starts_with(CELL)),
    }
}

/// Reads `----> 2 source`.
fn marked_line(line: &str) -> Option<(u32, &str)> {
    let text = line.trim_ascii_start().trim_start_matches(['-', '─']).strip_prefix(['>', '▶'])?;
    leading_number(text.trim_ascii_start())
}

fn plain_frames(lines: &mut Lines<'_>) -> Vec<Frame> {
    lines.skip(|line| line.trim_ascii_end().ends_with(chain::HEADER));
    let mut frames = Vec::new();
    loop {
        // Around a syntax error, IPython sets the frames apart with blank lines.
        let mut ahead = lines.past_blanks();
        let Some(mut frame) = ahead.take(plain_frame).filter(|_| !lines.is_partial()) else {
            if ahead.peek().and_then(type_and_message).is_some() {
                *lines = ahead;
            }
            return frames;
        };
        let is_source = |line: &&str| line.starts_with("    ") && !cpython::is_carets(line);
        frame.source = ahead.peek().filter(is_source).and_then(text::source);
        ahead.skip_while(|line| line.starts_with("    "));
        frames.push(frame);
        *lines = ahead;
    }
}

/// Reads `  Cell In[1], line 3 in f` or `  File ~/a.py:3 in f`.
fn plain_frame(line: &str) -> Option<Frame> {
    let text =
        line.strip_prefix("  ").filter(|text| !text.starts_with("File \""))?.trim_ascii_end();
    let named =
        text.rsplit_once(" in ").and_then(|(start, name)| Some((place(start)?, Some(name))));
    let ((file, number), function) = named.or_else(|| Some((place(text)?, None)))?;
    Some(text::frame(Some(file), Some(number), function))
}
