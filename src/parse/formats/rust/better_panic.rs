//! better-panic's reports, which look like Python's but end with the panic.
//!
//! ```text
//! Backtrace (most recent call first):
//!   File "src/main.rs", line 2, in app::main
//!     panic!("disk full")
//!
//! The application panicked (crashed).
//!   disk full
//! in src/main.rs, line 2
//! thread: main
//! ```

use super::color_eyre::PANICKED;
use super::panic::PANIC;
use super::{blaming, symbol};
use crate::parse::scan::lines::{Lines, MAX_GAP, RawLine, UNKNOWN_LINE};
use crate::parse::scan::{Builtin, Family, message};
use crate::parse::text::{self, dedent, indent, is_blank, trailing_number};
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "better-panic",
    family: Family::Rust,
    anchors: &[BACKTRACE, PANICKED],
    locate,
    read: |lines, found| found.extend(read(lines)),
};

const BACKTRACE: &str = "Backtrace (most recent call ";

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    if let Some(lines) = raw.lines_from(BACKTRACE) {
        return lines.following().peek().and_then(frame).map(|_| lines);
    }
    let lines = raw.lines_from("The application panicked")?;
    let (_, line) = lines.below().find(|(_, line)| !is_message(line))?;
    location(line).map(|_| lines)
}

fn read(lines: &mut Lines<'_>) -> Option<Trace> {
    let mut frames = Vec::new();
    if let Some(order) = lines.take(|line| line.strip_prefix(BACKTRACE)) {
        while !lines.is_partial()
            && let Some(mut frame) = lines.take(frame)
        {
            frame.source = lines.take(|line| text::source(line.strip_prefix("    ")?));
            frames.push(frame);
        }
        if order.starts_with("first") {
            frames.reverse();
        }
    }
    // The title can be any words, so only the place under the message shows that this is the panic.
    let mut ahead = lines.past_blanks().following();
    let texts = std::iter::from_fn(|| ahead.take(|it| is_message(it).then(|| dedent(it, 2))));
    let message = message::join(texts.take(MAX_GAP));
    let Some(place) = ahead.take(location) else {
        lines.expect_more();
        if ahead.peek().is_some() {
            ahead.left_out(UNKNOWN_LINE);
        }
        return (!frames.is_empty()).then(|| Trace { frames, ..Trace::default() });
    };
    ahead.skip(|line| line.starts_with("thread: "));
    *lines = ahead;
    Some(blaming(Trace::new(PANIC, message, frames), place))
}

fn is_message(line: &str) -> bool {
    indent(line) >= 2 || is_blank(line)
}

/// `File "a.rs", line 2, in f`, or with the `lineno_suffix` setting, `File "a.rs:2", in f`.
fn frame(line: &str) -> Option<Frame> {
    let (place, name) = line.strip_prefix("  File \"")?.split_once(", in ")?;
    let place = trailing_number(place, "\", line ");
    let suffixed =
        || trailing_number(line.strip_prefix("  File \"")?.split_once("\", in ")?.0, ":");
    let (file, number) = place.or_else(suffixed)?;
    let file = Some(file).filter(|file| *file != "<unknown>");
    Some(Frame {
        function: symbol::function(name),
        ..text::frame(file, file.and(Some(number)), None)
    })
}

/// `in a.rs, line 2`, `in a.rs:2`, or `in <unknown>`, which has no place.
fn location(line: &str) -> Option<Option<Frame>> {
    let place = line.trim_ascii_end().strip_prefix("in ")?;
    let spelled_out = trailing_number(place, ", line ");
    match spelled_out.or_else(|| trailing_number(place, ":")) {
        Some((file, number)) => Some(Some(text::frame(Some(file), Some(number), None))),
        None => (place == "<unknown>").then_some(None),
    }
}
