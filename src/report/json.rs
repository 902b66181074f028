//! Outcomes as JSON Lines, with one test on each line.

use std::io::{self, Write};

use serde::Serialize;

use super::without_commands;
use crate::finding::{Environment, Identity, Outcome, RouteOutcome, Status};
use crate::paths::shown;
use crate::trace::Trace;

#[derive(Serialize)]
struct Line<'a> {
    test: &'a str,
    status: &'static str,
    findings: Vec<LineFinding<'a>>,
    trace: Option<&'a Trace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    route: Option<LineRoute<'a>>,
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

#[derive(Serialize)]
struct LineRoute<'a> {
    entry: &'a str,
    callback: &'a str,
    error: &'a str,
}

pub(crate) fn write(out: &mut impl Write, outcome: &Outcome) -> io::Result<()> {
    write_line(out, outcome, None)
}

/// The line of one route and error. One that was not audited is skipped, with the reason.
pub(crate) fn write_route(
    out: &mut impl Write,
    test: &Identity,
    route: &RouteOutcome,
) -> io::Result<()> {
    let mut outcome = Outcome::new(test.clone());
    (outcome.findings, outcome.trace) = (route.findings.clone(), route.trace.clone());
    outcome.status =
        route.reach.reason().map_or(Status::Passed, |why| Status::Skipped(why.to_owned()));
    outcome.settle();
    let RouteOutcome { entry, callback, error, .. } = route;
    write_line(out, &outcome, Some(LineRoute { entry: entry.function_name(), callback, error }))
}

fn write_line(
    out: &mut impl Write,
    outcome: &Outcome,
    route: Option<LineRoute<'_>>,
) -> io::Result<()> {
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
        route,
        environment: outcome.environment.as_ref(),
        reason,
        attempts: outcome.attempts.iter().map(ToString::to_string).collect(),
        output: output.map(ToString::to_string).collect(),
    };
    let text = without_commands(&serde_json::to_string(&line)?, "\\u005b") + "\n";
    out.write_all(text.as_bytes())
}
