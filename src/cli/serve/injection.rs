//! Injection over a suite: which test to run again with which error, and what came of it.

use std::collections::HashSet;
use std::mem::take;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::audit::{Audit, Seen};
use crate::annotate::{self, Run, Wanted};
use crate::check::{injected_errors, is_dealt_with, routes};
use crate::finding::{Finding, Reach, RouteOutcome, Rule};
use crate::record::Record;
use crate::trace::Frame;

#[derive(Deserialize)]
pub(super) struct Calls {
    test: String,
    /// What Python knows the test by, since two tests may have one id.
    number: usize,
    function: Option<String>,
    record: Record,
}

/// One run of a test with an injected error. Python hands it back with the result, so that under
/// xdist a process that did not plan it can judge it.
#[derive(Clone, Serialize, Deserialize)]
struct Rerun {
    test: String,
    number: usize,
    route: String,
    entry: Frame,
    callback: String,
    signature: String,
    error: String,
    /// The errors that the route also gets if it is the first of its entry to be audited.
    /// `None` in the runs of those.
    further: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Ending {
    run: Rerun,
    has_fired: bool,
    has_hung: bool,
    /// `None` if no error reached the test.
    seen: Option<Seen>,
}

#[derive(Default)]
pub(super) struct Planner {
    pending: Vec<Rerun>,
    problems: Vec<String>,
    planned_routes: HashSet<String>,
    planned_entries: HashSet<String>,
    /// Each route or entry with the error that it has had. Two of xdist's workers may try the same.
    judged: HashSet<(String, String)>,
}

impl Audit {
    pub(super) fn add_calls(&mut self, Calls { test, number, function, record }: Calls) {
        let (planner, settings) = (&mut self.planner, &self.framework.settings);
        let wanted = Wanted { classes: &settings.classes, source_maps: false };
        let calls = annotate::calls(&record, wanted, &self.framework.sources);
        let calls = calls.unwrap_or_else(|problem| {
            planner.problems.push(format!("{test}: {problem}"));
            Vec::new()
        });
        let errors = injected_errors(record.injection.is_some_and(|it| it.has_groups));
        for route in routes(&calls, &settings.promises) {
            // A decorator from the framework's test helpers calls the test, which is no callback.
            if route.callback.function != function
                && planner.planned_routes.insert(route.id.clone())
            {
                planner.pending.push(Rerun {
                    test: test.clone(),
                    number,
                    route: route.id,
                    entry: route.entry,
                    callback: route.callback.function_name().to_owned(),
                    signature: route.signature,
                    error: errors[0].to_owned(),
                    further: Some(errors[1..].iter().map(|&error| error.to_owned()).collect()),
                });
            }
        }
    }

    pub(super) fn plan(&mut self) -> Value {
        json!({ "runs": take(&mut self.planner.pending), "problems": take(&mut self.planner.problems) })
    }

    pub(super) fn add_run(&mut self, Ending { run, has_fired, has_hung, seen }: Ending) {
        let mut outcome = RouteOutcome {
            entry: run.entry.clone(),
            callback: run.callback.clone(),
            error: run.error.clone(),
            test: run.test.clone(),
            reach: Reach::Audited,
            findings: Vec::new(),
            trace: None,
        };
        // The record is read even if it is a repeat, since later ones rely on its files.
        match seen.map(|mut seen| self.read(&mut seen)) {
            _ if !has_fired => outcome.reach = Reach::NotCalled,
            _ if has_hung => {
                let headline = "the test does not end once the callback has failed";
                outcome.findings.push(Finding::new(Rule::Timeout, headline));
            }
            Some(Err(finding)) => outcome.findings.push(*finding),
            Some(Ok(seen)) if !is_dealt_with(&seen) && !is_tests_own(&seen) => {
                (outcome.findings, outcome.trace) = self.judge(&seen, &run.entry);
            }
            _ => outcome.reach = Reach::Handled,
        }
        let (planner, entry) = (&mut self.planner, format!("{:?}", outcome.entry_key()));
        let subject = if run.further.is_some() { &run.route } else { &entry };
        if !planner.judged.insert((subject.clone(), run.error.clone())) {
            return;
        }
        if let Some(errors) = &run.further {
            self.counts.routes += 1;
            if outcome.reach == Reach::Audited && !has_hung && planner.planned_entries.insert(entry)
            {
                let with =
                    |error: &String| Rerun { error: error.clone(), further: None, ..run.clone() };
                planner.pending.extend(errors.iter().map(with));
            }
        }
        self.add_route(outcome);
    }
}

/// Whether an assertion has failed because the framework got over the injected error. JAX's
/// `assertAllClose` raises from inside the framework.
fn is_tests_own(run: &Run) -> bool {
    run.witness.as_ref().is_some_and(|witness| witness.meant.has_type("AssertionError"))
}
