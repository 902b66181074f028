//! Outcomes as JSON Lines, with one test on each line.

use std::io::{self, Write};

use serde::Serialize;

use super::without_commands;
use crate::finding::{Environment, Outcome, Status};
use crate::paths::shown;
use crate::trace::Trace;

#[derive(Serialize)]
struct Line<'a> {
    test: &'a str,
    status: &'static str,
    findings: Vec<LineFinding<'a>>,
    trace: Option<&'a Trace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    environment: Option<&'a Environment>,
    /// Why it was skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attempts: Vec<String>,
    /// The end of what the program printed, if the test did not pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    output: Vec<String>,
}

#[derive(Serialize)]
struct LineFinding<'a> {
    rule: &'a str,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

pub(crate) fn write(out: &mut impl Write, outcome: &Outcome) -> io::Result<()> {
    let (status, reason) = match &outcome.status {
        Status::Passed => ("passed", None),
        Status::Failed => ("failed", None),
        Status::Skipped(reason) => ("skipped", Some(reason.as_str())),
        Status::Error => ("error", None),
    };
    let findings = outcome.findings.iter().map(|finding| LineFinding {
        rule: finding.rule.name(),
        message: finding.to_string(),
        file: finding
            .place
            .as_ref()
            .map(|place| shown(place.path()).to_string_lossy().into_owned()),
        line: finding.place.as_ref().map(|place| place.line()),
    });
    let output = outcome.output.iter().filter(|_| outcome.status != Status::Passed);
    let line = Line {
        test: &outcome.identity.name,
        status,
        findings: findings.collect(),
        trace: outcome.trace.as_ref(),
        environment: outcome.environment.as_ref(),
        reason,
        attempts: outcome.attempts.iter().map(ToString::to_string).collect(),
        output: output.map(ToString::to_string).collect(),
    };
    let text = without_commands(&serde_json::to_string(&line)?, "\\u005b") + "\n";
    out.write_all(text.as_bytes())
}
