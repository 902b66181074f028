//! The audit of a whole test suite: judges each error as it comes, and sums them up by entry.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::framework::{Framework, Options};
use super::injection::Planner;
use crate::annotate::Run;
use crate::check::{InMode, Uses, entry_of, is_dealt_with, judge_one_of_many, without_overflow};
use crate::finding::{
    Environment, Failure, Finding, Identity, Outcome, Reach, RouteOutcome, Rule, Status,
    TestedPackage, by_entry, counted,
};
use crate::problem::Problem;
use crate::record::{Record, Roots};
use crate::report::human::{Painter, Tested};
use crate::report::{entries, inert, json};
use crate::trace::{Frame, Trace, printable};

/// An error that reached a test.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Seen {
    test: String,
    record: Record,
    /// Why Python could make no record.
    problem: Option<String>,
    /// The name of the test's function, if the error has left that.
    function: Option<String>,
}

pub(super) struct Audit {
    pub(super) framework: Framework,
    pub(super) planner: Planner,
    outcomes: Vec<RouteOutcome>,
    /// What could not be checked at all, by the test.
    pub(super) unchecked: Vec<(String, Finding)>,
    pub(super) lines: Vec<u8>,
    pub(super) counts: Counts,
    tested: Tested,
}

#[derive(Default)]
pub(super) struct Counts {
    expected: usize,
    outside: usize,
    overflows: usize,
    pub(super) routes: usize,
    injected: usize,
}

impl Audit {
    pub(super) fn new(options: Options) -> Result<Audit, Problem> {
        Ok(Audit {
            framework: Framework::new(options)?,
            planner: Planner::default(),
            outcomes: Vec::new(),
            unchecked: Vec::new(),
            lines: Vec::new(),
            counts: Counts::default(),
            tested: Tested::default(),
        })
    }

    /// Audits an error that a test expects.
    pub(super) fn add(&mut self, mut seen: Seen) {
        let mut line = Outcome::new(identity(&seen.test));
        match self.read(&mut seen) {
            Err(finding) => {
                line.findings.push(*finding.clone());
                self.unchecked.push((seen.test, *finding));
            }
            Ok(run) if without_overflow(run.trace()).is_some() => {
                self.counts.overflows += 1;
                line.status = Status::Skipped("the witness cannot follow a stack overflow".into());
            }
            Ok(run) => match self.entry(&run).filter(|_| !is_dealt_with(&run)).cloned() {
                None => {
                    self.counts.outside += 1;
                    line.status = Status::Skipped("the error passed through no filter".into());
                }
                Some(entry) => {
                    let meant = run.witness.as_ref().map_or(run.trace(), |witness| &witness.meant);
                    let (findings, trace) = self.judge(&run, &entry);
                    let outcome = RouteOutcome {
                        callback: meant.frames.last().unwrap_or(&entry).function_name().into(),
                        error: meant.kind.clone().unwrap_or_default(),
                        entry,
                        test: seen.test,
                        reach: Reach::Audited,
                        findings,
                        trace: None,
                    };
                    (line.findings, line.trace) = (by_entry(std::slice::from_ref(&outcome)), trace);
                    self.counts.expected += 1;
                    self.outcomes.push(outcome);
                }
            },
        }
        if self.framework.options.lines {
            line.settle();
            json::write(&mut self.lines, &line).expect("memory can be written to");
        }
    }

    /// Counts an injected error.
    pub(super) fn add_route(&mut self, mut outcome: RouteOutcome) {
        if self.framework.options.lines {
            json::write_route(&mut self.lines, &identity(&outcome.test), &outcome)
                .expect("memory can be written to");
        }
        self.counts.injected += usize::from(outcome.reach == Reach::Audited);
        outcome.trace = None;
        self.outcomes.push(outcome);
    }

    /// The error, with a stack that starts at the test's own code.
    pub(super) fn read(&mut self, seen: &mut Seen) -> Result<Run, Box<Finding>> {
        let unsure = |problem| Box::new(Finding::from_problem(Rule::CannotCheck, problem));
        if let Some(problem) = seen.problem.take() {
            return Err(unsure(Problem::new(problem)));
        }
        let mut run = self.framework.annotate(&mut seen.record).map_err(|it| match it {
            Failure::Program(finding) => finding,
            Failure::Harness(problem) => unsure(problem),
        })?;
        start_at_test(&mut run, &seen.record.roots.own, seen.function.as_deref());
        Ok(run)
    }

    /// An error that the framework has handed over, as from a thread, has its entry in a cause.
    fn entry<'r>(&self, run: &'r Run) -> Option<&'r Frame> {
        let witness = run.witness.iter();
        let raised = witness.flat_map(|it| {
            [&it.passed].into_iter().chain(it.meant.walk().map(|error| &error.frames))
        });
        let mut stacks = raised.chain(run.trace().walk().map(|error| &error.frames));
        stacks.find_map(|frames| entry_of(frames, &self.framework.settings.promises)).or_else(
            || {
                // With no witness, a filtered error cannot be told from one outside the framework.
                run.trace().frames.first().filter(|_| run.witness.is_none())
            },
        )
    }

    /// No `known` entry is reported as stale, since a run may hold only some of the suite's tests.
    pub(super) fn judge(&self, run: &Run, entry: &Frame) -> (Vec<Finding>, Option<Trace>) {
        let Framework { mode, settings, .. } = &self.framework;
        let mut uses = Uses::new(&settings.known, mode);
        uses.route_entry = Some(entry.function_name().to_owned());
        let judged = judge_one_of_many(InMode { run, mode, settings }, None, false, &mut uses);
        (judged.findings, judged.trace)
    }

    pub(super) fn add_tested(&mut self, roots: Roots) {
        let package = |(name, (folder, version))| TestedPackage { name, version, folder };
        let mut outcome = Outcome::new(identity(""));
        outcome.environment = Some(Environment {
            interpreter: roots.interpreter.unwrap_or_default().to_string_lossy().into_owned(),
            version: roots.interpreter_version.unwrap_or_default(),
            packages: roots.tested.into_iter().map(package).collect(),
        });
        self.tested.add(&outcome);
    }

    pub(super) fn summary(&mut self, colour: bool) -> Result<Value, Problem> {
        let painter = Painter { colour };
        // xdist's workers report in any order.
        self.outcomes.sort_by(|a, b| a.test.cmp(&b.test));
        let mut text = entries::summary(&self.outcomes, painter) + "\n";
        let mut told = HashSet::new();
        for (test, finding) in self.unchecked.iter().filter(|it| told.insert(&it.1.headline)) {
            text += &painter.finding(finding, Some(Path::new(test)));
        }
        let Counts { expected, outside, overflows, routes, injected } = self.counts;
        let faults = by_entry(&self.outcomes).len();
        text += &self.tested.lines();
        let _ = write!(text, "audited {}", counted(expected, "expected error"));
        if routes > 0 {
            let (errors, routes) = (counted(injected, "injected error"), counted(routes, "route"));
            let _ = write!(text, ", and {errors} on {routes},");
        }
        if !self.framework.mode.is_empty() {
            let _ = write!(text, " in mode `{}`", printable(&self.framework.mode));
        }
        text = format!("{}: {}\n", text.trim_end_matches(','), counted(faults, "fault"));
        let left_out = [
            (outside, "passed through no filter"),
            (overflows, "overflowed the stack"),
            (self.unchecked.len(), "could not be checked"),
        ];
        for (count, why) in left_out.into_iter().filter(|(count, _)| *count > 0) {
            let _ = writeln!(text, "{} {why}", counted(count, "more error"));
        }
        let is_idle = expected + injected == 0;
        if is_idle {
            let headline = "no error passed through the framework, so nothing was audited";
            let help = "check the framework's name; --trytrace-inject raises errors of its own";
            text +=
                &painter.finding(&Finding::new(Rule::Unexercised, headline).helping(help), None);
        }
        Ok(json!({
            "text": inert(text.trim_start()),
            "has_passed": faults == 0 && self.unchecked.is_empty() && !is_idle,
            "lines": String::from_utf8_lossy(&self.lines),
        }))
    }
}

fn identity(test: &str) -> Identity {
    Identity::new(Path::new(""), test, Path::new(""), None)
}

/// Cuts the frames above the test's code: those down to its `function`, such as a decorator's, or
/// else a first frame that is not the user's, such as that of `assertRaises(KeyError, load)`.
fn start_at_test(run: &mut Run, own: &[PathBuf], function: Option<&str>) {
    let is_own = |frame: &Frame| {
        let path = Path::new(frame.site.as_ref().map_or("", |site| &site.path));
        own.iter().any(|own| path.starts_with(own))
    };
    let is_test = |frame: &Frame| is_own(frame) && frame.function.as_deref() == function;
    let name = |frame: &Frame| (frame.file.clone(), frame.function.clone());
    let runner = run.trace().frames.first().filter(|it| !own.is_empty() && !is_own(it)).map(name);
    let witnessed = run.witness.iter_mut().flat_map(|it| [&mut it.meant.frames, &mut it.passed]);
    for frames in run.traces.iter_mut().map(|trace| &mut trace.frames).chain(witnessed) {
        let has_runner = runner.is_some() && frames.first().map(name) == runner;
        frames.drain(..frames.iter().position(is_test).unwrap_or(has_runner.into()));
    }
}
