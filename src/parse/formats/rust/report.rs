//! An error's message, then its causes, its location and a `Backtrace`, of which any may be
//! missing. That is how anyhow, eyre and snafu report, and a program that prints its own.

use super::header::{self, after_error};
use super::{blaming, frames};
use crate::parse::formats::tree;
use crate::parse::scan::lines::{Lines, MAX_GAP, RawLine, find};
use crate::parse::scan::margin::{Fit, Margin};
use crate::parse::scan::message::{self, Step};
use crate::parse::text::{self, dedent, indent, is_blank, numbered_item};
use crate::{Frame, Trace};

pub(super) const CAUSED_BY: &str = "Caused by:";
/// The start of `Caused by this error:` and `Caused by these errors (recent errors listed first):`.
pub(super) const SNAFU_CAUSED_BY: &str = "Caused by th";
pub(super) const LOCATION: &str = "Location:";
pub(super) const BACKTRACE: &str = "Stack backtrace:";

pub(super) fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    locate_by_section(raw).or_else(|| locate_by_backtrace(raw))
}

/// The `Error:` line above a heading such as `Caused by:`.
fn locate_by_section(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let headings = [CAUSED_BY, SNAFU_CAUSED_BY, LOCATION, BACKTRACE];
    let section = headings.into_iter().find_map(|heading| raw.lines_from(heading))?;
    let heading = section.peek().filter(|line| is_section(line))?;
    // Cargo prints `Caused by:` too, under `error:`.
    let is_other = |line: &str| is_section(line) || line.starts_with("error: ");
    let mut above = section.above().take_while(|(_, line)| !is_other(line));
    above.next().filter(|(_, line)| is_blank(line))?;
    let (start, _) = above.find(|(_, line)| after_error(line).is_some())?;
    let item = section.following().peek()?;
    let is_item = match heading.trim_ascii_end() {
        CAUSED_BY => indent(item) > 0,
        LOCATION => indent(item) > 0 && text::place(item.trim_ascii()).is_some(),
        _ => numbered_item(item).is_some(),
    };
    is_item.then_some(start)
}

/// The first line of whatever a backtrace was printed under.
fn locate_by_backtrace(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let rule = || find(raw.text, "━").filter(|_| frames::is_rule(raw.text));
    let lead = &raw.text[..find(raw.text, frames::FIRST_ENTRY).or_else(rule)?];
    // What stands before the backtrace is a margin only if the next line has it too.
    let (known, rest) = Margin::known(raw.text);
    let indented = Margin::of(&raw.text[..raw.text.len() - rest.trim_ascii_start().len()]);
    let margins = [Margin::of(lead), indented, known, Margin::NONE];
    let (lines, words) = margins.into_iter().find_map(|margin| {
        let Fit::Inside(line) = margin.strip(raw.text) else { return None };
        let lines = raw.lines_with(margin, line);
        Some((lines, frames::start(&lines)?.0))
    })?;
    let is_heading = |line: &str| is_section(line) || frames::is_heading(line);
    if is_blank(words) { header::above(lines, is_heading) } else { Some(lines) }
}

fn is_section(line: &str) -> bool {
    matches!(line.trim_ascii_end(), CAUSED_BY | LOCATION | BACKTRACE) || is_snafu_heading(line)
}

fn is_snafu_heading(line: &str) -> bool {
    matches!(
        line.trim_ascii_end().strip_prefix(SNAFU_CAUSED_BY),
        Some("is error:" | "ese errors (recent errors listed first):")
    )
}

pub(super) fn read(lines: &mut Lines<'_>) -> Option<Trace> {
    let kind = header::take_type(lines);
    let mut texts = Vec::new();
    while let Some(line) = lines.peek().filter(|line| !is_section(line) && texts.len() <= MAX_GAP) {
        if let Some((words, _)) = frames::start(lines) {
            texts.push(words);
            break;
        }
        texts.push(line);
        lines.advance();
    }
    let mut trace = Trace { kind, ..tree::untyped(message::join(texts)) };
    let causes = if lines.skip(|line| line.trim_ascii_end() == CAUSED_BY) {
        causes(lines)
    } else if lines.skip(is_snafu_heading) {
        snafu_causes(lines)
    } else {
        Vec::new()
    };
    let location = location(lines);
    if let Some((_, entries)) = frames::start(&lines.past_blanks()) {
        *lines = entries;
        trace.frames = frames::read(lines);
    }
    let trace = blaming(trace, location);
    (!causes.is_empty() || !trace.frames.is_empty()).then(|| tree::caused_by(trace, causes))
}

/// Reads eyre's `Location:` section, if it comes next.
pub(super) fn location(lines: &mut Lines<'_>) -> Option<Frame> {
    let mut ahead = lines.past_blanks();
    ahead.skip(|line| line.trim_ascii_end() == LOCATION).then_some(())?;
    let location = ahead.take(|line| text::place(line.trim_ascii()));
    *lines = ahead;
    location
}

/// snafu numbers its causes from 1, and does not indent their later lines.
fn snafu_causes(lines: &mut Lines<'_>) -> Vec<String> {
    let item = |line, number: usize| {
        numbered_item(line).filter(|(found, _)| *found as usize == number).map(|(_, text)| text)
    };
    let is_note = |line: &str| line.starts_with("NOTE: Some redundant information");
    let mut messages = Vec::new();
    while let Some(first) = lines.take(|line| item(line, messages.len() + 1)) {
        let next = messages.len() + 2;
        messages.push(message::read(first, lines, |lines, line| match line {
            _ if is_note(line) || item(line, next).is_some() => Step::Close,
            _ if after_error(line).is_some() => Step::Stop,
            _ if frames::start(lines).is_some() => Step::Close,
            _ => Step::Text(line),
        }));
    }
    lines.skip(is_note);
    messages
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
