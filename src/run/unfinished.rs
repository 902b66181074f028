//! Words the findings about a process that gave no trace, with the end of what it printed.

use std::time::Duration;

use super::process::{Ending, Finished, MAX_OUTPUT};
use crate::case::Capture;
use crate::finding::{Failure, Finding, Row, Rule, Sign, clipped};

const SHOWN_OUTPUT_LINES: usize = 20;

impl Finished {
    pub(super) fn has_failed(&self) -> bool {
        !matches!(self.ending, Ending::Exited(status) if status.success())
    }

    /// Fails a program that had to be stopped, whatever it printed before.
    pub(super) fn ensure_ended(&self, timeout: Duration) -> Result<(), Failure> {
        let finding = match self.ending {
            Ending::Exited(_) => return Ok(()),
            Ending::TimedOut => {
                let limit = humantime::format_duration(timeout);
                Finding::new(
                    Rule::Timeout,
                    format!("the program timed out: it was still running after {limit}"),
                )
            }
            Ending::Flooded => Finding::new(
                Rule::Flood,
                format!("the program's output went over the limit of {} MiB", MAX_OUTPUT >> 20),
            ),
            Ending::Orphaned => Finding::new(
                Rule::NoTrace,
                "the program killed the interpreter that it was forked from",
            ),
        };
        Err(finding.showing(self.last_output()).into())
    }

    pub(super) fn without_trace(&self, capture: Capture) -> Finding {
        let ending = match self.ending {
            Ending::Exited(status) if !status.success() => format!(" ({status})"),
            _ => String::new(),
        };
        let headline = match capture {
            Capture::Exception => format!("the program ended without raising an exception{ending}"),
            Capture::Stderr => {
                format!("the program ended with no trace on its standard error{ending}")
            }
            Capture::Stdout => {
                format!("the program ended with no trace on its standard output{ending}")
            }
        };
        Finding::new(Rule::NoTrace, headline).showing(self.last_output())
    }

    pub(super) fn last_output(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        for (name, bytes) in [("standard output", &self.stdout), ("standard error", &self.stderr)] {
            let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(16 << 10)..]);
            let lines: Vec<&str> = text.trim_end().lines().collect();
            if !lines.is_empty() {
                rows.push(Row::new(Sign::Heading, format!("the end of its {name}:")));
                let last = &lines[lines.len().saturating_sub(SHOWN_OUTPUT_LINES)..];
                rows.extend(last.iter().map(|line| Row::new(Sign::Context, clipped(line, 240))));
            }
        }
        rows
    }
}
