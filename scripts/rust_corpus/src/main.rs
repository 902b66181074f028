//! Fails on purpose: `sample TOOL SCENARIO`.
//!
//! The tool's report goes to stderr. What really happened goes to stdout, a line of JSON for each
//! failure, taken from the live error and from the unwinder.

mod errors;
mod panics;

use serde_json::{Value, json};

const SEVERAL_LINES: &str = "the plan failed:\n  step 1 is late\n\nsee the log";
const LONG: &str = "the nightly backup of the accounts could not be written, since the volume at \
                    /srv/backups/accounts/2027/january/first-week is full and nobody has made room";

/// The stack of the caller, outermost first.
fn stack() -> Vec<Value> {
    let trace = backtrace::Backtrace::new();
    let symbols = trace.frames().iter().flat_map(|frame| frame.symbols());
    let describe = |symbol: &backtrace::BacktraceSymbol| {
        let function = symbol.name().map(|name| format!("{name:#}"));
        json!({"function": function, "file": symbol.filename(), "line": symbol.lineno()})
    };
    let mut frames: Vec<Value> = symbols.map(describe).collect();
    frames.reverse();
    frames.retain(|frame| frame["function"] != "sample::stack");
    frames
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let (tool, scenario) = (arguments[1].as_str(), arguments[2].as_str());
    match tool.strip_suffix("-panic") {
        Some(tool) => panics::run(tool, scenario),
        None => errors::run(tool, scenario),
    }
}
