//! Finds where a report starts, when only its later lines show that it is one.

use crate::parse::scan::lines::{LONG_MESSAGE, Lines, MAX_GAP, RawLine};
use crate::parse::scan::message::is_log_record;
use crate::parse::text::{self, indent, is_blank, sounds_like_error, type_and_message};

/// The type of an error that `main` returned, which Rust prints after `Error:`.
pub(super) const ERROR: &str = "Error";

pub(super) fn after_error(line: &str) -> Option<&str> {
    line.strip_prefix("Error:").filter(|rest| rest.is_empty() || rest.starts_with(' '))
}

/// Takes `Error:` off the current line, and gives the type that this stands for.
pub(super) fn take_type(lines: &mut Lines<'_>) -> Option<String> {
    *lines = lines.raw.lines_with(lines.margin, after_error(lines.peek()?)?);
    Some(ERROR.to_owned())
}

/// The first line of the report that has a backtrace at `lines`: an `Error:` line, or else the
/// start of the paragraph above. Lines that pass `is_section`, such as `Caused by:`, are not that.
///
/// `None` if the backtrace is in the message of another language's error, as PyO3 puts one there.
pub(super) fn above<'a>(lines: Lines<'a>, is_section: fn(&str) -> bool) -> Option<Lines<'a>> {
    let floor = lines.raw.floor;
    // The line that starts such a message is the last one before the floor.
    let raw = RawLine { floor: floor.saturating_sub(1 << 12), ..lines.raw };
    let (mut first, mut is_whole) = (None, false);
    for (count, (mut at, line)) in (1..).zip(raw.lines_with(lines.margin, "").above()) {
        at.raw.floor = floor;
        if at.raw.start < floor {
            if type_and_message(line).is_some_and(|(kind, _)| sounds_like_error(kind)) {
                return None;
            }
            break;
        } else if after_error(line).is_some() {
            return Some(at);
        } else if is_log_record(line) {
            return first.or(Some(at));
        } else if is_boundary(line) {
            break;
        } else if count == MAX_GAP && !is_whole {
            lines.left_out(LONG_MESSAGE);
        } else if is_section(line) {
            (first, is_whole) = (None, false);
        } else if is_blank(line) {
            is_whole = first.is_some();
        } else if !is_whole && indent(line) == 0 {
            first = Some(at);
        }
    }
    first.or(Some(lines))
}

/// Whether this is an entry of an earlier stack, or the line above one test's output in `cargo test`.
fn is_boundary(line: &str) -> bool {
    let place = line.trim_ascii().strip_prefix("at ").filter(|_| indent(line) > 0);
    place.and_then(text::place).is_some() || (line.starts_with("---- ") && line.ends_with(" ----"))
}
