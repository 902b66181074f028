//! Jest's reports.
//!
//! ```text
//!   ● shop › prices a cart
//!
//!     no price
//!
//!     > 9 |     throw new Error("no price", { cause });
//!         |           ^
//!
//!       at price (shop.js:9:11)
//!
//!     Cause:
//!         RangeError: empty cart
//! ```

use super::stack::{self, error_from, header, looks_like_frame};
use crate::Trace;
use crate::parse::formats::report::{Layout, section, split_frames, without_blank_end};
use crate::parse::formats::tree::{Relation, Tree};
use crate::parse::scan::lines::{Lines, RawLine, UNKNOWN_LINE, find};
use crate::parse::scan::{Builtin, Family, message};
use crate::parse::text::{dedent, digits, indent, is_blank, sounds_like_error};

pub(super) const FORMAT: Builtin = Builtin {
    name: "jest",
    family: Family::JavaScript,
    anchors: &[HEADING],
    locate,
    read: |lines, found| LAYOUT.read(lines, found),
};

const HEADING: &str = "  ● ";
const CAUSE: &str = "Cause:";
const MEMBERS: &str = "Errors contained in AggregateError:";

const LAYOUT: Layout = Layout {
    failure,
    recap: "Summary of all failing tests",
    between: &["FAIL ", "PASS "],
    footer: "Test Suites: ",
};

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let heading = raw.lines(find(raw.text, HEADING)?).trimmed();
    let mut below = heading.below().map(|(_, line)| line);
    below.next().filter(|line| is_blank(line))?;
    below.find(|line| !is_blank(line)).filter(|line| indent(line) >= 4)?;
    Some(heading)
}

fn failure(lines: &mut Lines<'_>, found: &mut Vec<Trace>) -> bool {
    let Some(title) = lines.take(|line| line.strip_prefix(HEADING)) else {
        return false;
    };
    let start = *lines;
    let is_end = |_: &Lines<'_>, line: &str| indent(line) < 4 && !is_blank(line);
    // What a test logged is no failure, whatever it looks like, and it may be of any length.
    let is_console = title == "Console";
    let body = section(lines, |line| is_console || stack::frame(line).is_some(), is_end);
    if is_console {
        lines.claim();
    } else if !body.is_empty() {
        let trace = errors(&body, &start);
        // Other tools draw bullets too, so with `--noStackTrace` Jest's next line is the evidence.
        let starts = [HEADING, LAYOUT.footer, LAYOUT.recap, "FAIL ", "PASS "];
        let is_sure = !trace.frames.is_empty()
            || lines.raw.window.formats.is_named()
            || lines.peek().is_some_and(|next| starts.iter().any(|it| next.starts_with(it)));
        found.extend(is_sure.then_some(trace));
    }
    true
}

/// Reads a failure's error with its causes and members. `start` is where `body` starts.
fn errors(body: &[&str], start: &Lines<'_>) -> Trace {
    let is_label = |line: &&str| matches!(line.trim_ascii(), CAUSE | MEMBERS);
    let (own, rest) = body.split_at(body.iter().position(is_label).unwrap_or(body.len()));
    let mut tree = Tree::new(error(own, start));
    // The indentation of the items of each list of members that is open.
    let mut lists: Vec<usize> = Vec::new();
    for part in rest.chunk_by(|_, next| !is_label(next)) {
        let (depth, mut is_cause) = (indent(part[0]), part[0].trim_ascii() == CAUSE);
        tree.close(depth + 1);
        lists.retain(|items| *items <= depth);
        lists.extend((!is_cause).then_some(depth + 4));
        // Nothing labels the next member: it is the text that follows a stack and a blank line.
        let mut rest = &part[1..];
        while !rest.is_empty() {
            let starts_member = |three: &[&str]| {
                looks_like_frame(three[0]) && is_blank(three[1]) && !lists.is_empty()
            };
            let length = rest.windows(3).position(starts_member).map_or(rest.len(), |at| at + 2);
            let (text, more) = rest.split_at(length);
            let width = text.iter().find(|line| !is_blank(line)).map_or(0, |line| indent(line));
            if std::mem::take(&mut is_cause) {
                tree.open(Relation::Cause, width.clamp(depth, depth + 4), error(text, start));
            } else {
                lists.retain(|items| *items <= width);
                let items = lists.last().copied().unwrap_or(width);
                tree.close(items);
                tree.open(Relation::Member, items, error(text, start));
            }
            rest = more;
        }
    }
    tree.finish()
}

fn error(lines: &[&str], start: &Lines<'_>) -> Trace {
    let (mut text, frames) = split_frames(lines, stack::frame);
    if text.last().is_some_and(|line| looks_like_frame(line) && line.ends_with(')')) {
        start.left_out(UNKNOWN_LINE);
    }
    let listed = text.iter().rev().take_while(|line| is_listing(line)).count();
    if text[text.len() - listed..].iter().any(|line| line.trim_ascii_start().starts_with('>')) {
        text = without_blank_end(&text[..text.len() - listed]);
    }
    let width = text.iter().find(|line| !is_blank(line)).map_or(0, |line| indent(line));
    let message = message::join(text.iter().map(|line| dedent(line, width)));
    let first = message.lines().next().unwrap_or("");
    // Jest drops the type if it is `Error`, and rewrites the errors of `node:assert`.
    let kind = match header(first).map(|(kind, _)| kind.split(' ').next().unwrap_or(kind)) {
        Some(name) if sounds_like_error(name) => return error_from([&*message], frames),
        // `NotFound: x` may be a type, or the start of a message.
        Some(name) if first.contains(':') && is_class_name(name) => None,
        _ if is_assert_call(first) => Some("AssertionError"),
        _ => (!frames.is_empty() || !message.is_empty()).then_some("Error"),
    };
    Trace { kind: kind.map(str::to_owned), message, frames, ..Trace::default() }
}

fn is_class_name(name: &str) -> bool {
    name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase)
}

/// Whether a line is Jest's `assert.strictEqual(received, expected)` or `assert(received)`.
fn is_assert_call(line: &str) -> bool {
    (line.starts_with("assert.") || line.starts_with("assert(")) && line.ends_with(')')
}

/// Whether a line is `> 9 | code`, `  10 | code` or `     | ^`.
fn is_listing(line: &str) -> bool {
    let text = line.trim_ascii_start().trim_start_matches(['>', ' ']);
    text[digits(text)..].trim_ascii_start().starts_with('|')
}
