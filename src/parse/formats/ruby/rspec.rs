//! RSpec's reports.
//!
//! ```text
//!   1) Shop prices a cart
//!      Failure/Error: Shop.price
//!
//!      Shop::StockError:
//!        no price
//!      # ./shop.rb:4:in 'price'
//!      # ------------------
//!      # --- Caused by: ---
//!      # KeyError:
//!      #   empty cart
//!      #   ./shop.rb:3:in 'read'
//! ```

use super::backtrace::{entry, is_class, message_from};
use crate::parse::formats::report::{section, split_frames};
use crate::parse::scan::lines::{Lines, RawLine, UNKNOWN_LINE, find};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{dedent, indent, is_blank, trailing_number};
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin =
    Builtin { name: "rspec", family: Family::Ruby, anchors: &[FAILURE], locate, read };

const FAILURE: &str = "Failure/Error:";
const CAUSE: &str = "# --- Caused by: ---";

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let lead = &raw.text[..find(raw.text, FAILURE)?];
    // `aggregate_failures` numbers each of an example's failures, as in `2.1) Failure/Error:`.
    let unnumbered = lead.strip_suffix(") ").and_then(|lead| trailing_number(lead, "."));
    let unnumbered = unnumbered.and_then(|(lead, _)| trailing_number(lead, ""));
    Some(raw.lines_with_indent(unnumbered.map_or(lead, |(lead, _)| lead).len()).trimmed())
}

fn read(lines: &mut Lines<'_>, found: &mut Vec<Trace>) {
    // A pending example is meant to fail, and its reason stands above.
    let is_pending = lines.above().next().is_some_and(|(at, line)| {
        line.trim_ascii_start().starts_with("# ")
            && at.above().next().is_some_and(|(_, it)| it.contains(") "))
    });
    let Some((lead, source)) = lines.take(|line| line.split_once(FAILURE)) else { return };
    let width = lead.len();
    if is_blank(source) {
        lines.skip_while(|line| !is_blank(line) && indent(line) > width);
    }
    let is_comment = |line: &str| indent(line) == width && line[width..].starts_with('#');
    let is_outside =
        |line: &str| !is_blank(line) && (indent(line) < width || line.starts_with("Finished in "));
    let body = section(lines, |_| false, |_, line| is_comment(line) || is_outside(line));
    let start = *lines;
    let comments = section(lines, |_| true, |at, line| !is_comment(line) || at.is_partial());
    let comments: Vec<&str> = comments.iter().map(|line| line[width..].trim_ascii_end()).collect();
    let (own, cause) =
        comments.split_at(comments.iter().position(|it| *it == CAUSE).unwrap_or(comments.len()));

    let frame = |line: &str| entry(line.strip_prefix("# ")?);
    let own = own.strip_suffix(&["# ------------------"]).unwrap_or(own);
    // A bare `#` starts the remark that RSpec filtered nothing, since nothing would have been left.
    let own = own.split(|line| *line == "#").next().unwrap_or(own);
    let (unknown, frames) = split_frames(own, frame);
    if !unknown.is_empty() {
        start.left_out(UNKNOWN_LINE);
    }
    let body = body.iter().map(|line| dedent(line, width));
    let mut trace = exception(body.filter(|it| !it.starts_with("Shared Example Group: ")), frames);
    trace.context = take_unexpected(&mut trace.message).map(Box::new);
    if let [_, cause @ ..] = cause {
        let cause: Vec<&str> = cause.iter().map(|line| dedent(&line[1..], 1)).collect();
        let is_remark = |line: &&str| line.trim_ascii_start().starts_with("Showing full backtrace");
        let (text, frames) = split_frames(cause.split(is_remark).next().unwrap_or(&[]), entry);
        trace.cause = Some(Box::new(exception(text.iter().copied(), frames)));
    }
    let is_sure = !trace.frames.is_empty() || lines.raw.window.formats.is_named();
    if is_sure {
        lines.claim();
    }
    found.extend((is_sure && !is_pending).then_some(trace));
}

/// Reads `Class:` and the indented message under it. RSpec leaves out the names of its own classes.
fn exception<'a>(lines: impl Iterator<Item = &'a str>, frames: Vec<Frame>) -> Trace {
    let mut lines = lines.skip_while(|line| is_blank(line)).peekable();
    let names_class = |line: &&str| {
        line.strip_suffix(':')
            .is_some_and(|name| is_class(name) || name == "(anonymous error class)")
    };
    let kind = lines.next_if(names_class).map(|line| line[..line.len() - 1].to_owned());
    let message = message_from(lines.map(|line| dedent(line, 2)).collect());
    Trace { kind, message, frames, ..Trace::default() }
}

/// Takes the backtrace out of the message of a failed `raise_error`, which RSpec filters as it does
/// any other: `expected TypeError, got #<KeyError: empty> with backtrace:`, and then the entries.
fn take_unexpected(message: &mut String) -> Option<Trace> {
    let (words, entries) = message.split_once(" with backtrace:\n")?;
    let frames = entries.lines().rev().map(|line| entry(line.trim_ascii().strip_prefix("# ")?));
    let (_, inspected) = words.strip_suffix('>')?.rsplit_once("got #<")?;
    let (kind, text) = inspected.split_once(": ").unwrap_or((inspected, ""));
    let unexpected = Trace::new(kind, text, frames.collect::<Option<_>>()?);
    message.truncate(words.len());
    Some(unexpected)
}
