//! Finds where a report starts, when only its later lines show that it is one.

use crate::parse::scan::lines::{Lines, RawLine};
use crate::parse::scan::message::is_log_record;
use crate::parse::text::{indent, is_blank, sounds_like_error, type_and_message};

/// How far above its backtrace a report's first line is looked for.
const REACH: usize = 50;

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
    for (mut at, line) in raw.lines_with(lines.margin, "").above().take(REACH) {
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
