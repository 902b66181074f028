//! Java's stack traces, with their causes and suppressed exceptions.

use super::tree::{self, Relation, Tree};
use crate::parse::scan::lines::{LONG_MESSAGE, Lines, MAX_GAP, RawLine, UNKNOWN_LINE, find};
use crate::parse::scan::margin::Margin;
use crate::parse::scan::message::{self, Step, is_log_record};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{
    self, dedent, digits, indent, sounds_like_error, trailing_number, type_and_message,
};
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "java",
    family: Family::Java,
    anchors: &["\tat ", "  at "],
    locate,
    read: |lines, found| found.extend(read(lines)),
};

const BANNER: &str = "Exception in thread \"";

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let at = find(raw.text, "\tat ").or_else(|| find(raw.text, " at "))?;
    frame(&raw.text[at..])?;
    // A paste may have turned the tab into any number of spaces, so the header tells the indentation.
    let margin = Margin::of(&raw.text[..at]).without_indent().0;
    let above = raw.lines_with(margin, "").above();
    let above = above.take_while(|(_, line)| frame(line).is_none());
    // Later lines of a message can look like a header, so the surest wins, and then the nearest.
    let mut best: Option<(Sign, Lines<'_>)> = None;
    let mut count = 0;
    for (at, line) in above {
        count += 1;
        if let Some((sign, _)) = header(line)
            && best.is_none_or(|(surest, _)| sign < surest)
        {
            best = Some((sign, at));
        }
        if best.is_some_and(|(sign, _)| {
            sign == Sign::Banner || (sign < Sign::Weak && is_log_record(line))
        }) {
            break;
        }
    }
    if count == MAX_GAP && best.is_none() {
        raw.lines(0).left_out(LONG_MESSAGE);
    }
    best.map(|(_, at)| at)
}

/// Why a line might head a trace, from the surest sign to the weakest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    Banner,
    QualifiedError,
    Error,
    Qualified,
    AfterLogText,
    /// Any name at all, or a cause whose own trace has lost its start.
    Weak,
}

/// The `Type: message` in a line that may head a trace.
fn header(line: &str) -> Option<(Sign, &str)> {
    let text = line.trim_ascii_start();
    if let Some(start) = find(text, BANNER) {
        return Some((Sign::Banner, text[start..].split_once("\" ")?.1));
    }
    if let Some((_, text)) = nested(text) {
        return Some((Sign::Weak, text));
    }
    let own = type_and_message(text).and_then(|(kind, _)| {
        match (is_qualified(kind), sounds_like_error(kind)) {
            (true, true) => Some(Sign::QualifiedError),
            (false, true) => Some(Sign::Error),
            (qualified, false) => qualified.then_some(Sign::Qualified),
        }
    });
    own.map(|sign| (sign, text))
        .or_else(|| {
            let mut words =
                memchr::memchr_iter(b' ', text.as_bytes()).map(|space| &text[space + 1..]);
            let names_error = |rest: &&str| {
                type_and_message(rest)
                    .is_some_and(|(kind, _)| is_qualified(kind) && sounds_like_error(kind))
            };
            Some((Sign::AfterLogText, words.find(names_error)?))
        })
        .or_else(|| type_and_message(text).map(|_| (Sign::Weak, text)))
}

/// Whether a name is a class's with its package or its outer class.
fn is_qualified(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, class)| class.starts_with(char::is_uppercase))
        || name.contains('$')
}

fn nested(line: &str) -> Option<(Relation, &str)> {
    let text = line.trim_ascii_start();
    (text.strip_prefix("Caused by: ").map(|text| (Relation::Cause, text))).or_else(|| {
        text.strip_prefix("Suppressed: ")
            .filter(|_| indent(line) > 0)
            .map(|text| (Relation::Member, text))
    })
}

fn read(lines: &mut Lines<'_>) -> Option<Trace> {
    let line = lines.peek()?;
    let margin = indent(line);
    let mut tree = Tree::new(exception(header(line)?.1, lines, margin)?);
    while let Some(line) = lines.peek()
        && let Some((link, text)) = nested(line)
    {
        // A cause is indented as far as the exception that it explains, a suppressed one further.
        let depth = indent(line).saturating_sub(margin);
        tree.close(if link == Relation::Cause { depth + 1 } else { depth });
        match exception(text, lines, margin) {
            Some(error) => tree.open(link, depth, error),
            // `[CIRCULAR REFERENCE: ...]`
            None => lines.advance(),
        }
    }
    Some(tree.finish()).filter(tree::has_frames)
}

/// Reads the exception whose `Type: message` is `text`, on the current line.
fn exception<'a>(text: &'a str, lines: &mut Lines<'a>, margin: usize) -> Option<Trace> {
    let (kind, first) = type_and_message(text)?;
    lines.advance();
    let message = message::read(first, lines, |_, line| match line {
        _ if is_elision(line) || nested(line).is_some() || frame(line).is_some() => Step::Close,
        _ if line.trim_ascii_start().starts_with(BANNER) => Step::Stop,
        _ => Step::Text(dedent(line, margin)),
    });
    let mut frames: Vec<Frame> = std::iter::from_fn(|| lines.take(frame)).collect();
    frames.reverse();
    if lines
        .peek()
        .is_some_and(|line| indent(line) > margin && line.trim_ascii_start().starts_with("at "))
    {
        lines.left_out(UNKNOWN_LINE);
    }
    lines.skip(is_elision);
    Some(Trace::new(kind, message, frames))
}

/// `... 3 more`, or a logger's `... 3 common frames omitted`.
fn is_elision(line: &str) -> bool {
    let count = line.trim_ascii_start().strip_prefix("... ");
    count.is_some_and(|count| digits(count) > 0 && indent(line) > 0)
}

/// Reads `at module/pkg.Class.method(File.java:12)`, which a logger may follow with the jar's name.
fn frame(line: &str) -> Option<Frame> {
    let text = line.trim_ascii_start().strip_prefix("at ").filter(|_| indent(line) > 0)?;
    let open = memchr::memchr(b'(', text.as_bytes())?;
    let close = open + memchr::memchr(b')', &text.as_bytes()[open..])?;
    let (mut name, place) = (&text[..open], &text[open + 1..close]);
    // Kotlin allows spaces in a name, but V8 alone puts one before the parenthesis.
    if name.ends_with(' ') || !name.contains('.') || place.contains(['/', '\\']) {
        return None;
    }
    // The slash in a lambda's class, `Main$$Lambda$1/0x0800c01`, ends no module's name.
    while let Some((_, rest)) = name.split_once('/').filter(|(_, rest)| digits(rest) == 0) {
        name = rest;
    }
    let (file, number) = match trailing_number(place, ":") {
        Some((file, number)) => (file, Some(number)),
        None if place.contains('.')
            || matches!(place, "Native Method" | "Unknown Source" | "<generated>") =>
        {
            (place, None)
        }
        None => return None,
    };
    let file = Some(file).filter(|file| !matches!(*file, "Native Method" | "Unknown Source"));
    Some(text::frame(file, number, Some(name)))
}
