//! Rust's panics and error reports. Each tool has its own header, and `frames` reads the stack.

mod better_panic;
mod color_eyre;
mod debug;
mod error_stack;
mod frames;
mod header;
mod miette;
mod panic;
mod report;
mod symbol;

use crate::parse::scan::{Builtin, Family};
use crate::{Frame, Trace};

/// Where two formats would take the same line, the earlier one does.
pub(super) const FORMATS: &[Builtin] =
    &[color_eyre::FORMAT, better_panic::FORMAT, miette::FORMAT, error_stack::FORMAT, STANDARD];

/// What the standard library prints, and the crates that build on its `Backtrace`.
const STANDARD: Builtin = Builtin {
    name: "rust",
    family: Family::Rust,
    anchors: &[
        panic::PANICKED,
        report::CAUSED_BY,
        report::SNAFU_CAUSED_BY,
        report::LOCATION,
        report::BACKTRACE,
        frames::FIRST_ENTRY,
        frames::RULE,
        debug::OPENING,
    ],
    locate: |raw| panic::locate(raw).or_else(|| report::locate(raw)).or_else(|| debug::locate(raw)),
    read: |lines, found| {
        let trace = panic::read(lines).or_else(|| debug::read(lines));
        found.extend(trace.or_else(|| report::read(lines)))
    },
};

/// Gives `trace` the place that it blames. With no backtrace, that place is also its one frame.
fn blaming(mut trace: Trace, location: Option<Frame>) -> Trace {
    if trace.frames.is_empty() {
        trace.frames.extend(location.clone());
    }
    Trace { location: location.map(Box::new), ..trace }
}
