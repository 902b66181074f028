//! MLIR locations: `loc("add"(callsite("f"("a.py":3:4) at "main"("a.py":9:0))))`.

mod aliases;
mod diagnostic;
mod grammar;
mod scan;
mod stacks;

pub use diagnostic::diagnostic;

use crate::Trace;
use scan::scan;
use stacks::Stacks;

/// One trace for each location in `text`, in order.
///
/// A location is a `loc(...)`, or the bare form after `error: ` or `note: ` at the start of a
/// line. `#name = loc(...)` defines an alias and gives no trace. A location that names no place
/// gives a trace with no frames, and so does one whose aliases would expand beyond all proportion
/// to the text; that trace has a note which says so.
///
/// ```
/// let text = r#"loc("add"(callsite("f"("a.py":3:4) at "main"("a.py":9:0))))"#;
/// let traces = trytrace::parse::mlir::parse(text);
/// assert_eq!(traces[0].name.as_deref(), Some("add"));
/// assert_eq!(traces[0].frames[0].function.as_deref(), Some("main"));
/// ```
pub fn parse(text: &str) -> Vec<Trace> {
    let scan = scan(text);
    let mut stacks = Stacks::new(&scan, text);
    let uses = scan.locations.iter().filter(|location| location.defines.is_none());
    uses.map(|location| stacks.trace(location.root)).collect()
}

/// `message` without the lines that hold a location or a part of one.
///
/// ```
/// let message = "bad layout\nat loc(\"k.py\":14:2)\ngiving up\n";
/// assert_eq!(trytrace::parse::mlir::redact(message), "bad layout\ngiving up\n");
/// ```
pub fn redact(message: &str) -> String {
    let mut spans = scan(message).locations.into_iter().map(|location| location.span).peekable();
    let mut end = 0;
    let holds_no_location = |line: &&str| {
        let start = end;
        end += line.len();
        while spans.next_if(|span| span.end <= start).is_some() {}
        spans.peek().is_none_or(|span| span.start >= end)
    };
    message.split_inclusive('\n').filter(holds_no_location).collect()
}

/// `message` with `placeholder` for each location.
pub(super) fn replace_locations(message: &str, placeholder: &str) -> String {
    let mut replaced = String::new();
    let mut at = 0;
    for location in scan(message).locations {
        replaced.extend([&message[at..location.span.start], placeholder]);
        at = location.span.end;
    }
    replaced + &message[at..]
}
