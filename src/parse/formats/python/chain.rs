//! Python's chains of exceptions, which CPython, pytest, IPython and Rich all print alike.

use std::collections::VecDeque;

use crate::Trace;
use crate::parse::formats::tree::{self, Relation};
use crate::parse::scan::Family;
use crate::parse::scan::lines::{Lines, RawLine};
use crate::parse::scan::message::{Step, is_log_record};
use crate::parse::text::{is_blank, sounds_like_error, type_and_message};
use crate::trace::MAX_NESTING;

pub(super) const HEADER: &str = "Traceback (most recent call last):";

/// How the two sentences start: little enough to fit on one line where Rich wraps them.
pub(super) const CAUSE: &str = "The above exception";
pub(super) const CONTEXT: &str = "During handling of";

const SENTENCES: [(Relation, &str); 2] = [
    (Relation::Cause, "The above exception was the direct cause of the following exception:"),
    (Relation::Context, "During handling of the above exception, another exception occurred:"),
];

/// How deeply the boxes of groups may nest. They are read by recursion; CPython stops at 10.
pub(super) const MAX_BOXES: usize = 100;
pub(super) const DEEP_BOXES: &str = "its groups are nested more than 100 deep";

/// Whether a line is one of the sentences that join a chain.
pub(super) fn is_sentence(line: &str) -> bool {
    SENTENCES.iter().any(|(_, sentence)| line.trim_ascii_end() == *sentence)
}

/// The link that the sentence at `lines` states, and the position after it. It may be wrapped.
pub(super) fn sentence<'a>(
    lines: Lines<'a>,
    unbox: impl Fn(&'a str) -> Option<&'a str>,
) -> Option<(Relation, Lines<'a>)> {
    let first = unbox(lines.peek()?)?.trim_ascii_end();
    let (link, mut rest) =
        SENTENCES.into_iter().find(|(_, sentence)| sentence.starts_with(first))?;
    let mut ahead = lines;
    while !rest.is_empty() {
        let words = unbox(ahead.peek()?).filter(|words| !is_blank(words))?;
        rest = rest.strip_prefix(words.trim_ascii_end())?.trim_ascii_start();
        ahead.advance();
    }
    Some((link, ahead))
}

/// Reads exceptions for as long as sentences join them, and returns the last with the rest under it.
///
/// `unbox` takes off the borders of the `depth` boxes that the chain stands in.
pub(super) fn read<'a>(
    lines: &mut Lines<'a>,
    depth: usize,
    unbox: impl Fn(&'a str) -> Option<&'a str>,
    mut exception: impl FnMut(&mut Lines<'a>) -> Trace,
) -> Trace {
    let blank = |line| unbox(line).is_some_and(is_blank);
    let mut above = lines.above().take(3).filter(|(_, line)| depth == 0 && !is_blank(line));
    if let Some((at, _)) = above.next().filter(|(_, line)| is_sentence(line)) {
        at.left_out("the exception that led to it could not be read");
    }
    let mut earlier = VecDeque::new();
    loop {
        let last = exception(lines);
        let mut ahead = *lines;
        ahead.skip_while(blank);
        let Some((link, mut ahead)) = sentence(ahead, &unbox) else {
            if last.kind.is_none() {
                lines.expect_more();
            }
            return tree::chain(last, earlier, MAX_NESTING - depth);
        };
        ahead.skip_while(blank);
        *lines = ahead;
        earlier.truncate(MAX_NESTING);
        earlier.push_front((link, last));
    }
}

/// Finds the end of an exception's message, given its lines in order.
#[derive(Default)]
pub(super) struct MessageEnd {
    /// Whether a log record has come between.
    pub(super) saw_log: bool,
}

impl MessageEnd {
    /// A sentence closes the message, unless it belongs to a later chain that starts above it.
    pub(super) fn step<'a>(&mut self, lines: &Lines<'a>, line: &'a str) -> Step<'a> {
        self.saw_log |= is_log_record(line);
        if starts_sentence(line) && sentence(*lines, Some).is_some() {
            let follows_log = |start: Lines<'_>| {
                start.above().next().is_some_and(|(_, line)| is_log_record(line))
            };
            let is_later = self.saw_log && exception_above(*lines).is_some_and(follows_log);
            if is_later { Step::Stop } else { Step::Close }
        } else if is_cut_short(lines, line) || lines.raw.start_among(Some(Family::Python)).is_some()
        {
            Step::Stop
        } else {
            Step::Text(line)
        }
    }
}

/// Whether the text ends in the middle of a line that would have gone on with the chain.
fn is_cut_short(lines: &Lines<'_>, line: &str) -> bool {
    let mut wholes = SENTENCES.iter().map(|(_, sentence)| *sentence).chain([HEADER]);
    lines.is_partial() && wholes.any(|whole| whole.starts_with(line))
}

/// If `raw` is the first sentence of a chain that starts with an exception that was never raised,
/// finds that exception's `Type: message` line.
///
/// The chain is the caller's if a later exception of it starts with a line that passes `is_header`.
pub(super) fn locate_unraised<'a>(
    raw: RawLine<'a>,
    is_header: impl Fn(Lines<'a>) -> bool,
) -> Option<Lines<'a>> {
    let first = raw.lines_from(CAUSE).or_else(|| raw.lines_from(CONTEXT))?;
    sentence(first, Some)?;
    let start = exception_above(first)?;
    let positions = [first].into_iter().chain(first.below().map(|(at, _)| at));
    let mut exceptions = positions.filter_map(|at| Some(sentence(at, Some)?.1.past_blanks()));
    let is_unraised =
        |at: &Lines<'a>| !is_header(*at) && at.peek().and_then(type_and_message).is_some();
    exceptions.find(|at| !is_unraised(at)).filter(|at| is_header(*at)).map(|_| start)
}

/// The `Type: message` line of the message that ends above `lines`, if it is a chain's first.
///
/// Later lines of a message can have the same shape, so a name that sounds like an error's wins.
/// Failing that, it is the top of the nearest run of lines that start like a class's name.
fn exception_above(lines: Lines<'_>) -> Option<Lines<'_>> {
    let (mut likely, mut possible) = (None, None);
    let mut run_ended = false;
    for (at, line) in lines.above() {
        if starts_sentence(line) {
            return None;
        }
        if is_log_record(line) || (likely.is_some() && is_blank(line)) {
            break;
        }
        match type_and_message(line) {
            Some((kind, _)) if sounds_like_error(kind) => likely = Some(at),
            None if likely.is_some() => break,
            Some((kind, first))
                if !run_ended && is_class(kind) && (possible.is_none() || !first.is_empty()) =>
            {
                possible = Some(at)
            }
            _ => run_ended = possible.is_some(),
        }
    }
    let start = likely.or(possible)?;
    let mut before = start.above().take(4);
    before.all(|(_, line)| !starts_sentence(line)).then_some(start)
}

fn starts_sentence(line: &str) -> bool {
    line.starts_with(CAUSE) || line.starts_with(CONTEXT)
}

fn is_class(name: &str) -> bool {
    name.starts_with(char::is_uppercase) || name.trim_end_matches('.').contains('.')
}
