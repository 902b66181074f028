//! Go's panics and fatal errors.

use super::tree::{self, Relation};
use crate::parse::scan::lines::{LONG_MESSAGE, Lines, MAX_GAP, RawLine};
use crate::parse::scan::message::{self, is_log_record};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{
    self, dedent, digits, final_parentheses, indent, is_blank, trailing_number,
};
use crate::trace::MAX_NESTING;
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "go",
    family: Family::Go,
    anchors: &[GOROUTINE],
    locate,
    read: |lines, found| found.extend(read(lines)),
};

const GOROUTINE: &str = "goroutine ";
const PANIC: &str = "panic: ";
const FATAL: &str = "fatal error: ";

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let stack = raw.lines_from(GOROUTINE)?;
    let header = stack.peek().filter(|line| is_goroutine(line))?;
    frame(&mut stack.following())?;
    let mut above = stack.above().take_while(|(_, line)| !is_goroutine(line)).peekable();
    let set_apart = above.peek().is_some_and(|(_, line)| is_blank(line));
    let failure = above.find(|(_, line)| failure(line).is_some()).filter(|_| set_apart);
    if failure.is_none()
        && set_apart
        && stack.above().take_while(|(_, it)| !is_goroutine(it) && !is_log_record(it)).count()
            == MAX_GAP
    {
        stack.left_out(LONG_MESSAGE);
    }
    // With no failure above it, a running goroutine is what `debug.Stack` prints.
    failure.map(|(at, _)| at).or(header.contains(" [running").then_some(stack))
}

fn is_goroutine(line: &str) -> bool {
    line.strip_prefix(GOROUTINE).is_some_and(|rest| digits(rest) > 0)
        && line.trim_ascii_end().ends_with("]:")
}

fn failure(line: &str) -> Option<&str> {
    let empty = (line == PANIC.trim_ascii_end()).then_some("");
    line.strip_prefix(PANIC).or_else(|| line.strip_prefix(FATAL)).or(empty)
}

fn read(lines: &mut Lines<'_>) -> Option<Trace> {
    let mut messages = panics(lines);
    let mut trace = tree::untyped(messages.pop().unwrap_or_default());
    lines.skip_while(|line| !is_goroutine(line));
    trace.frames = goroutine(lines)?;
    // The other goroutines of a dump did not fail.
    while lines.peek().is_some_and(is_blank) {
        let mut ahead = lines.past_blanks();
        if goroutine(&mut ahead).is_none() {
            break;
        }
        *lines = ahead;
    }
    let earlier =
        messages.into_iter().rev().map(|message| (Relation::Context, tree::untyped(message)));
    Some(tree::chain(trace, earlier, MAX_NESTING))
}

/// The message of each panic, the earliest first.
fn panics(lines: &mut Lines<'_>) -> Vec<String> {
    let Some(first) = lines.take(failure) else {
        return Vec::new();
    };
    let mut panics = vec![vec![first]];
    let is_end =
        |line: &str| is_goroutine(line) || line.starts_with("[signal ") || line == "runtime stack:";
    while let Some(line) = lines.take(|line| (!is_end(line)).then_some(line)) {
        match (failure(line.trim_ascii_start()), panics.last_mut()) {
            // Since Go 1.23, a tab starts each later line of a message.
            (None, Some(texts)) => texts.push(dedent(line, usize::from(line.starts_with('\t')))),
            (next, _) => panics.push(next.into_iter().collect()),
        }
    }
    let without_mark = |texts| {
        let message = message::join(texts);
        let marks = ["[recovered]", "[recovered, repanicked]"];
        let unmarked = marks.iter().find_map(|mark| message.strip_suffix(mark));
        unmarked.unwrap_or(&message).trim_end().to_owned()
    };
    panics.into_iter().map(without_mark).collect()
}

/// Reads one goroutine, and returns its frames outermost first.
fn goroutine(lines: &mut Lines<'_>) -> Option<Vec<Frame>> {
    lines.skip(is_goroutine).then_some(())?;
    let mut frames = Vec::new();
    loop {
        if lines.skip(|line| line.starts_with("created by ")) {
            lines.take(place);
        } else if !lines.skip(|line| line.starts_with("...") && line.ends_with(" elided...")) {
            let Some(frame) = frame(lines) else {
                break;
            };
            frames.push(frame);
        }
    }
    frames.reverse();
    Some(frames)
}

/// Reads a call and the place under it.
fn frame(lines: &mut Lines<'_>) -> Option<Frame> {
    let (function, _) = final_parentheses(lines.peek()?.trim_ascii_end())?;
    let mut ahead = lines.following();
    // A line number that was cut short is still a number, but no offset follows it.
    let is_cut = ahead.is_partial() && !ahead.peek()?.contains(" +0x");
    let (file, line) = ahead.take(place).filter(|_| !is_cut)?;
    *lines = ahead;
    Some(text::frame(Some(file), Some(line), Some(function)))
}

/// Reads `/path/main.go:14 +0x1e`, which registers may follow.
fn place(line: &str) -> Option<(&str, u32)> {
    let mut text = line.trim_ascii();
    while let Some((rest, _)) =
        text.rsplit_once(' ').filter(|(_, last)| last.starts_with("+0x") || last.contains("=0x"))
    {
        text = rest;
    }
    trailing_number(text, ":").filter(|_| indent(line) > 0)
}
