//! Python's chains of exceptions, which CPython, pytest, IPython and Rich all print alike.

use std::collections::VecDeque;

use super::lines::{Lines, Site};
use super::message::is_log_record;
use super::text::{is_blank, sounds_like_error, type_and_message};
use super::tree::{self, Link};
use crate::Trace;
use crate::trace::MAX_NESTING;

pub(super) const CAUSE: &str =
    "The above exception was the direct cause of the following exception:";
pub(super) const CONTEXT: &str =
    "During handling of the above exception, another exception occurred:";

/// How deeply the boxes of groups may nest. They are read by recursion; CPython stops at 10.
pub(super) const MAX_BOXES: usize = 100;

/// The link that a chain's sentence states.
pub(super) fn sentence(line: &str) -> Option<Link> {
    match line.trim_ascii_end() {
        CAUSE => Some(Link::Cause),
        CONTEXT => Some(Link::Context),
        _ => None,
    }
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
    let mut earlier = VecDeque::new();
    loop {
        let last = exception(lines);
        let mut ahead = *lines;
        ahead.skip_while(blank);
        let Some(link) = ahead.take(|line| sentence(unbox(line)?)) else {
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

/// If `site` is the first sentence of a chain that starts with an exception that was never raised,
/// finds that exception's `Type: message` line.
///
/// The chain is the caller's if a later exception of it starts with a line that passes `is_header`.
pub(super) fn locate_unraised<'a>(
    site: Site<'a>,
    is_header: impl Fn(Lines<'a>) -> bool,
) -> Option<Lines<'a>> {
    let text = site.text.trim_ascii_end();
    let lead = text
        .strip_suffix(CAUSE)
        .or_else(|| text.strip_suffix(CONTEXT))?;
    let first = site.lines(lead.len());
    let start = exception_above(first)?;
    let mut sentences = [first].into_iter().chain(
        first
            .below()
            .filter(|(_, line)| sentence(line).is_some())
            .map(|(at, _)| at),
    );
    sentences
        .find_map(|at| {
            let next = at.following().past_blanks();
            let raised = is_header(next);
            (raised || next.peek().and_then(type_and_message).is_none()).then_some(raised)
        })?
        .then_some(start)
}

/// The `Type: message` line of the message that ends above `lines`, if it is a chain's first.
///
/// Later lines of a message can have the same shape, so a name that sounds like an error's wins.
pub(super) fn exception_above(lines: Lines<'_>) -> Option<Lines<'_>> {
    let (mut likely, mut possible) = (None, None);
    for (at, line) in lines.above() {
        if sentence(line).is_some() {
            return None;
        }
        if is_log_record(line) || (likely.is_some() && is_blank(line)) {
            break;
        }
        match type_and_message(line) {
            Some((kind, _)) if sounds_like_error(kind) => likely = Some(at),
            Some(_) => possible = Some(at),
            None if likely.is_some() => break,
            None => {}
        }
    }
    let start = likely.or(possible)?;
    let previous = start.above().find(|(_, line)| !is_blank(line));
    previous
        .is_none_or(|(_, line)| sentence(line).is_none())
        .then_some(start)
}
