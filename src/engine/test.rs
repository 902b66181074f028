//! Takes one test through its runs and checks.

use std::path::PathBuf;
use std::time::Instant;

use super::Engine;
use super::plan::{Test, Work};
use super::runs::{CaseRuns, RunKey};
use crate::case::Baseline;
use crate::check::snapshot::{self, Snapshot};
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
        if outcome.status == Status::Passed && !outcome.findings.is_empty() {
            let is_unsure =
                outcome.findings.iter().all(|finding| finding.rule == Rule::CannotCheck);
            outcome.status = if is_unsure { Status::Error } else { Status::Failed };
        }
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
        let mode = outcome.identity.mode.as_deref();
        let settings = &runs.case.settings(mode)?;
        let is_witnessed = settings.baseline == Some(Baseline::Witness);
        let variant = &Variant { is_witnessed, injection: None };
        let own_key = RunKey { mode: mode.unwrap_or_default(), settings, variant };
        let base_mode = settings.baseline_mode();
        let base_settings = base_mode.map(|mode| runs.case.settings(Some(mode))).transpose()?;
        let variant = &Variant { is_witnessed: true, injection: None };
        let base_key = base_mode.zip(base_settings.as_ref());
        let base_key = base_key.map(|(mode, settings)| RunKey { mode, settings, variant });

        let (own, base) = self.attempts(runs, own_key, base_key, has_spare_core);
        let remains = || [&own].into_iter().chain(&base).map(|made| &made.remains);
        let reads: Option<Vec<_>> = remains().map(|remains| remains.read.as_deref()).collect();
        outcome.written = remains().flat_map(|remains| remains.written.clone()).collect();
        outcome.read = reads.map(|reads| reads.concat());
        outcome.environment.clone_from(&own.remains.environment);
        let run = own.run.as_ref().map_err(Failure::clone)?;
        outcome.output.clone_from(&own.remains.output);
        let baseline = base_key.zip(base.as_ref()).map(|(key, base)| match &base.run {
            Ok(run) => Ok(InMode { run, mode: key.mode, settings: key.settings }),
            Err(failure) => Err(in_baseline(failure.clone(), key.mode)),
        });
        let seen = InMode { run, mode: own_key.mode, settings };
        let judgement = judge(seen, baseline.clone().and_then(Result::ok), self.explain);
        (outcome.findings, outcome.attempts) = (judgement.findings, judgement.attempts);
        outcome.trace = judgement.trace;
        if outcome.trace.is_none() {
            return Ok(());
        }
        baseline.transpose()?;

        // A trace that is wrong must not become the snapshot, not even a pending one.
        if let Some(snapshot) = snapshot.filter(|_| outcome.findings.is_empty()) {
            let render = |format| snapshot::render(run, settings, format);
            let checked = snapshot.check(render, self.snapshots)?;
            outcome.findings.extend(checked.finding);
            outcome.recorded = checked.recorded;
        }
        Ok(())
    }
}

fn stale_snapshots(paths: &[PathBuf]) -> Finding {
    let rows = paths.iter().map(|path| Row::new(Sign::Fault, shown(path).to_string_lossy()));
    let headline = format!("no test uses {}", counted(paths.len(), "stale snapshot"));
    // The help differs between Cargo and the command, so each adds its own.
    Finding::new(Rule::StaleSnapshot, headline).showing(abridged(rows.collect()))
}

fn in_baseline(mut failure: Failure, name: &str) -> Failure {
    let text = match &mut failure {
        Failure::Program(finding) => &mut finding.headline,
        Failure::Harness(problem) => &mut problem.message,
    };
    text.insert_str(0, &format!("in the baseline `{name}`: "));
    failure
}
