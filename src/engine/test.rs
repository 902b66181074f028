//! Takes one test through its runs and checks.

use std::path::PathBuf;
use std::time::Instant;

use super::Engine;
use super::plan::{Test, Work};
use super::runs::{CaseRuns, Sides, in_baseline};
use crate::check::snapshot::{self, Format, Snapshot};
use crate::check::{InMode, judge};
use crate::finding::{Failure, Finding, Outcome, Row, Rule, Sign, Status, abridged, counted};
use crate::paths::shown;
use crate::run::Variant;

impl Engine {
    /// Decides whether a selected test is skipped, and tells the runner what it will have to build.
    pub(crate) fn prepare(&self, test: &mut Test) {
        let Work::Run(runs, index, _) = &test.work else {
            return;
        };
        let (case, root) = (&runs.case, &*runs.root);
        if !case.modes[*index].needs_preparing {
            return;
        }
        let unmet = case.settings(test.identity.mode.as_deref()).and_then(|settings| {
            let unmet = self.runner.unmet_requirement(&settings, root)?;
            if unmet.is_none() {
                self.runner.announce(&settings.program, root);
                if let Some(baseline) = settings.baseline_mode() {
                    self.runner.announce(&case.settings(Some(baseline))?.program, root);
                }
            }
            Ok(unmet)
        });
        match unmet {
            Ok(None) => {}
            Ok(Some(reason)) => test.work = Work::Skip(reason),
            Err(problem) => test.work = Work::Broken(problem),
        }
    }

    /// `has_spare_core` lets the test make its two runs at the same time.
    pub(crate) fn run(&self, test: Test, has_spare_core: bool) -> Outcome {
        let began = Instant::now();
        let snapshot_path = test.snapshot_path();
        let mut outcome = Outcome::new(test.identity);
        match test.work {
            Work::Skip(reason) => outcome.status = Status::Skipped(reason),
            Work::Broken(problem) => outcome.could_not_check(Rule::Case, problem),
            Work::Stale(paths) => outcome.findings.push(stale_snapshots(&paths)),
            Work::Run(runs, _, store) => {
                let name = outcome.identity.name.clone();
                let (store, case) = (&*store, &runs.case.file.path);
                let snapshot =
                    snapshot_path.map(|path| Snapshot { store, path, case, test: &name });
                match self.check(&runs, snapshot.as_ref(), has_spare_core, &mut outcome) {
                    Ok(()) => {}
                    Err(Failure::Program(finding)) => outcome.findings.push(*finding),
                    Err(Failure::Harness(problem)) => {
                        outcome.could_not_check(Rule::CannotCheck, problem)
                    }
                }
                let is_wrong =
                    outcome.findings.iter().any(|finding| finding.rule != Rule::Snapshot);
                if let Some(snapshot) = snapshot.filter(|_| is_wrong) {
                    snapshot.discard_pending(self.snapshots);
                }
            }
        }
        outcome.settle();
        outcome.duration = began.elapsed();
        outcome
    }

    fn check(
        &self,
        runs: &CaseRuns,
        snapshot: Option<&Snapshot<'_>>,
        has_spare_core: bool,
        outcome: &mut Outcome,
    ) -> Result<(), Failure> {
        let mode = outcome.identity.mode.clone();
        let mode = mode.as_deref();
        let settings = &runs.case.settings(mode)?;
        let base_mode = settings.baseline_mode();
        let base_settings = base_mode.map(|mode| runs.case.settings(Some(mode))).transpose()?;
        let baseline = base_mode.zip(base_settings.as_ref());
        let sides = Sides { mode: mode.unwrap_or_default(), settings, baseline };
        // A trace that is wrong must not become the snapshot, not even a pending one.
        let check_snapshot = |render: &dyn Fn(Format) -> String, outcome: &mut Outcome| {
            if let Some(snapshot) = snapshot.filter(|_| outcome.findings.is_empty()) {
                let checked = snapshot.check(render, self.snapshots)?;
                outcome.findings.extend(checked.finding);
                outcome.recorded = checked.recorded;
            }
            Ok(())
        };
        if settings.inject {
            let body = self.inject(runs, sides, outcome)?;
            return check_snapshot(&|_| body.clone(), outcome);
        }

        let variant = |is_witnessed| Variant { is_witnessed, injection: None };
        let (own, base) = (variant(sides.is_own_witness()), variant(true));
        let (own, base) =
            self.attempts(runs, sides.own(&own), sides.baseline(&base), has_spare_core);
        own.add_remains(base.as_deref(), outcome);
        let run = own.run.as_ref().map_err(Failure::clone)?;
        outcome.output.clone_from(&own.remains.output);
        let baseline =
            baseline.zip(base.as_ref()).map(|((mode, settings), base)| match &base.run {
                Ok(run) => Ok(InMode { run, mode, settings }),
                Err(failure) => Err(in_baseline(failure.clone(), mode)),
            });
        let seen = InMode { run, mode: sides.mode, settings };
        let judgement = judge(seen, baseline.clone().and_then(Result::ok), self.explain);
        (outcome.findings, outcome.attempts) = (judgement.findings, judgement.attempts);
        outcome.trace = judgement.trace;
        if outcome.trace.is_none() {
            return Ok(());
        }
        baseline.transpose()?;
        check_snapshot(&|format| snapshot::render(run, settings, format), outcome)
    }
}

fn stale_snapshots(paths: &[PathBuf]) -> Finding {
    let rows = paths.iter().map(|path| Row::new(Sign::Fault, shown(path).to_string_lossy()));
    let headline = format!("no test uses {}", counted(paths.len(), "stale snapshot"));
    // The help differs between Cargo and the command, so each adds its own.
    Finding::new(Rule::StaleSnapshot, headline).showing(abridged(rows.collect()))
}
