//! A test with `inject`: lists the program's routes, and makes each fail in runs of its own.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Engine;
use super::runs::{Attempt, CaseRuns, Sides, in_baseline};
use crate::annotate::Run;
use crate::check::snapshot::{self, Format};
use crate::check::{
    InMode, Route, Uses, injected_errors, is_dealt_with, judge_one_of_many, routes,
};
use crate::finding::{Failure, Finding, Outcome, Reach, RouteOutcome, Row, Rule, Sign, by_entry};
use crate::problem::Problem;
use crate::run::{Injection, Target, Variant};
use crate::trace::Trace;

/// The runs of one route and error: the mode's, and the baseline's. `None` if the baseline's program
/// does not take the route.
type Attempts = Option<(Arc<Attempt>, Option<Arc<Attempt>>)>;

impl Engine {
    /// Fills in `outcome`, and gives the body of the test's snapshot.
    pub(super) fn inject(
        &self,
        runs: &CaseRuns,
        sides: Sides<'_>,
        outcome: &mut Outcome,
    ) -> Result<String, Failure> {
        // Each mode lists its own calls, since a filter that is on puts wrappers between the frames.
        let listing = &Variant { is_witnessed: false, injection: Some(Injection::ListCalls) };
        let (own, base) = self.attempts(runs, sides.own(listing), sides.baseline(listing), true);
        own.add_remains(base.as_deref(), outcome);
        must_pass(&own)?;
        if let Some((base, (mode, _))) = base.as_ref().zip(sides.baseline) {
            must_pass(base).map_err(|failure| in_baseline(failure, mode))?;
        }
        let promises = &sides.settings.promises;
        let own_routes = routes(&own.injected.calls, promises);
        let base_routes = base.map(|base| routes(&base.injected.calls, promises));
        let twins: HashMap<&str, &Route> =
            base_routes.iter().flatten().map(|route| (&*route.id, route)).collect();
        if own_routes.is_empty() {
            let why = "the program has no route: the framework never calls one of its functions\n\
                       Pass a function to the framework, and check that `internal` names the framework.";
            return Err(Problem::new(why).into());
        }

        let attempt = |&(route, error): &(&Route, &'static str)| -> Attempts {
            let variant = |route: &Route, is_witnessed| {
                let target = Target { signature: route.signature.clone(), error };
                Variant { is_witnessed, injection: Some(Injection::Raise(target)) }
            };
            let twin = if base_routes.is_some() { *twins.get(&*route.id)? } else { route };
            let (own, base) = (variant(route, sides.is_own_witness()), variant(twin, true));
            Some(self.attempts(runs, sides.own(&own), sides.baseline(&base), false))
        };
        let (first, others) =
            injected_errors(own.injected.has_groups).split_first().expect("there are errors");
        let mut uses = Uses::new(&sides.settings.known, sides.mode);
        let mut sections = Vec::new();
        let mut entries = HashSet::new();
        let mut further = Vec::new();
        let jobs: Vec<_> = own_routes.iter().map(|route| (route, *first)).collect();
        for (&(route, error), attempts) in jobs.iter().zip(self.in_parallel(&jobs, attempt)) {
            let judged = judge_route(route, error, &attempts, sides, &mut uses, outcome)?;
            sections.push(section(&judged, &attempts, sides));
            if judged.reach == Reach::Audited
                && entries.insert((&route.entry.file, &route.entry.function))
            {
                further.extend(others.iter().map(|error| (route, *error)));
            }
            outcome.routes.push(judged);
        }
        for (&(route, error), attempts) in further.iter().zip(self.in_parallel(&further, attempt)) {
            let judged = judge_route(route, error, &attempts, sides, &mut uses, outcome)?;
            outcome.routes.push(judged);
        }

        outcome.findings = by_entry(&outcome.routes);
        if entries.is_empty() {
            let why = "no injected error reached the end of the program, so nothing was checked";
            return Err(Problem::new(why).into());
        }
        if sides.settings.baseline.is_some() {
            outcome.findings.extend(uses.stale());
        }
        // Threads may call back in any order.
        sections.sort();
        Ok(sections.join("\n\n"))
    }
}

fn must_pass(attempt: &Attempt) -> Result<(), Failure> {
    match &attempt.run {
        _ if attempt.injected.raised_nothing => Ok(()),
        Ok(run)
            if run.trace().has_type("SystemExit")
                && ["", "0", "None"].contains(&&*run.trace().message) =>
        {
            Ok(())
        }
        Ok(run) => Err(Problem::new(format!(
            "with `inject` the program has to pass, and it fails\n{}",
            run.trace()
        ))
        .into()),
        Err(failure) => Err(failure.clone()),
    }
}

fn was_handled(attempt: &Attempt) -> bool {
    attempt.run.as_ref().map_or(attempt.injected.raised_nothing, is_dealt_with)
}

fn judge_route(
    route: &Route,
    error: &str,
    attempts: &Attempts,
    sides: Sides<'_>,
    uses: &mut Uses<'_>,
    outcome: &Outcome,
) -> Result<RouteOutcome, Failure> {
    let mut judged = RouteOutcome {
        entry: route.entry.clone(),
        callback: route.callback.function_name().to_owned(),
        error: error.to_owned(),
        test: outcome.identity.name.clone(),
        reach: Reach::NotCalled,
        findings: Vec::new(),
        trace: None,
    };
    let Some((own, base)) = attempts else { return Ok(judged) };
    for attempt in [own].into_iter().chain(base) {
        match &attempt.run {
            Err(_) if attempt.injected.raised_nothing => {}
            Err(Failure::Harness(problem)) => return Err(problem.clone().into()),
            // The framework may hang or crash on an error that it did not expect.
            Err(Failure::Program(finding)) => {
                return Ok(RouteOutcome {
                    reach: Reach::Audited,
                    findings: vec![*finding.clone()],
                    ..judged
                });
            }
            Ok(_) => {}
        }
        if !attempt.injected.has_fired {
            return Ok(judged);
        }
    }
    let unfiltered = base.as_ref().unwrap_or(own);
    judged.reach = Reach::Audited;
    match (&own.run, &unfiltered.run) {
        (Ok(run), Ok(base_run)) if !was_handled(unfiltered) => {
            let seen = InMode { run, mode: sides.mode, settings: sides.settings };
            let baseline =
                sides.baseline.map(|(mode, settings)| InMode { run: base_run, mode, settings });
            uses.route_entry = Some(route.entry.function_name().to_owned());
            let judgement = judge_one_of_many(seen, baseline, false, uses);
            (judged.findings, judged.trace) = (judgement.findings, judgement.trace);
        }
        (Err(_), Ok(_)) if !was_handled(unfiltered) => {
            judged.findings.push(Finding::new(
                Rule::NoTrace,
                "the error ends the baseline, and this mode swallows it",
            ));
        }
        (Ok(run), Err(_)) if !was_handled(own) => {
            let finding = Finding::new(
                Rule::NoTrace,
                "the baseline deals with the error, and this mode fails",
            );
            judged
                .findings
                .push(finding.showing(Row::lines(Sign::Context, &run.trace().to_string())));
        }
        _ => judged.reach = Reach::Handled,
    }
    Ok(judged)
}

/// A route's part of the snapshot: its names, and the frames that stay visible.
fn section(judged: &RouteOutcome, attempts: &Attempts, sides: Sides<'_>) -> String {
    let run = attempts.as_ref().and_then(|(own, _)| own.run.as_ref().ok());
    let frames = run.zip(judged.trace.as_ref()).map(|(run, trace)| {
        let stack = |trace: &Trace| Trace { frames: trace.frames.clone(), ..Trace::default() };
        let traces =
            vec![Trace { embedded: trace.embedded.iter().map(stack).collect(), ..stack(trace) }];
        snapshot::render(
            &Run { traces, project: run.project.clone(), ..Run::default() },
            sides.settings,
            Format::Two,
        )
    });
    let body =
        frames.unwrap_or_else(|| format!("[{}]", judged.reach.reason().unwrap_or("no trace")));
    format!(
        "{} calls {}:\n    {}",
        judged.entry.function_name(),
        judged.callback,
        body.replace('\n', "\n    ")
    )
}
