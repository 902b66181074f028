//! unittest's reports: CPython's tracebacks, each under a heading and above what its test printed.

use super::cpython::{ExceptionReader, is_rule, is_unittest_rule};
use crate::Trace;
use crate::parse::scan::lines::{Lines, RawLine};
use crate::parse::scan::{Builtin, Family};

pub(super) const FORMAT: Builtin =
    Builtin { name: "unittest", family: Family::Python, anchors: &[RULE], locate, read };

const RULE: &str = "----------------------------------------------------------------------";

/// How many lines of a test's output are passed over.
const MAX_CAPTURED: usize = 50_000;

/// Finds the heading from the rule under it. A test's docstring may stand between the two.
fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let rule = raw.lines(raw.text.trim_ascii_end().strip_suffix(RULE)?.len()).trimmed();
    let (heading, _) = rule.above().take(3).find(|(at, line)| is_unittest_rule(at, line))?;
    Some(heading)
}

fn read(lines: &mut Lines<'_>, found: &mut Vec<Trace>) {
    lines.skip_while(|line| !is_rule(line, b'-'));
    lines.advance();
    let trace = ExceptionReader::new(is_captured).chain(lines);
    found.extend(Some(trace).filter(|trace| trace.kind.is_some() || !trace.frames.is_empty()));
    // With `--buffer`, what the test printed follows. It is no failure, whatever it looks like.
    let mut ahead = lines.past_blanks();
    if ahead.peek().is_some_and(|line| is_captured(&ahead, line)) {
        for _ in 0..MAX_CAPTURED {
            match ahead.peek() {
                Some(line) if is_unittest_rule(&ahead, line) => return *lines = ahead,
                Some(_) => ahead.advance(),
                None => return,
            }
        }
    }
}

fn is_captured(lines: &Lines<'_>, line: &str) -> bool {
    matches!(line, "Stdout:" | "Stderr:")
        && lines.above().next().is_some_and(|(_, it)| it.is_empty())
}
