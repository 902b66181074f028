//! Judges a trace: reference filters, expectations, the audit and snapshots.
//! Each check returns findings and prints nothing.

mod audit;
pub mod filter;
mod normalise;
pub(crate) mod snapshot;
mod visible;

use crate::case::Settings;
use crate::finding::{Finding, Row, Rule};
use crate::trace::{Class, Frame, Trace};

pub(crate) use audit::{Run, audit};
pub(crate) use normalise::Normaliser;
#[cfg(feature = "cli")]
pub(crate) use visible::without_overflow;
pub(crate) use visible::{is_comprehension, visible};

/// What the case's `[expect]` finds wrong, and the matcher's attempts if `explain` asks for them.
pub(crate) fn expectations(
    trace: &Trace,
    settings: &Settings,
    explain: bool,
) -> (Vec<Finding>, Vec<Row>) {
    let Some(expect) = &settings.expect else {
        return Default::default();
    };
    let shown = visible(trace, settings.show_runtime, expect.names_function(is_comprehension));
    let judged = expect.judge(&shown, settings.promises.additions(), explain);
    (judged.findings, judged.attempts)
}

/// Refuses an error that is no failure of the program, unless the case expects just that.
/// A snapshot would otherwise record it, and pass from then on.
pub(crate) fn accident(trace: &Trace, is_live: bool, settings: &Settings) -> Option<Finding> {
    let expected = settings.expect.as_ref().and_then(|expect| expect.kind.as_ref());
    // The place of a syntax error is printed like a frame, but with neither of these.
    let has_run = |frame: &Frame| {
        frame.class == Class::User && (frame.function.is_some() || frame.column.is_some())
    };
    let headline = match trace.kind.as_deref()? {
        _ if expected.is_some_and(|kind| kind.names_type_of(trace)) => return None,
        "SystemExit" if is_live => format!(
            "the program ended without raising an exception: it called sys.exit({})",
            trace.message
        ),
        "SyntaxError" | "IndentationError" | "TabError" if !trace.frames.iter().any(has_run) => {
            format!("the program does not compile: {}", trace.summary())
        }
        _ => return None,
    };
    Some(
        Finding::new(Rule::NoTrace, headline)
            .helping("if that is the error under test, name it in `expect.type`"),
    )
}
