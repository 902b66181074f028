//! Takes one test through its runs and checks.

use std::path::PathBuf;
use std::time::Instant;

use super::Engine;
use super::plan::{Planned, Test, Work};
use super::runs::Mode;
use crate::case::Filter;
use crate::check::snapshot::{self, Snapshot};
use crate::check::{self, Normaliser, filter};
use crate::finding::{Finding, Outcome, Row, Rule, Sign, Status, abridged, counted};
use crate::paths::shown;
use crate::run::{Captured, Failure};
use crate::trace::Trace;

impl Engine {
    /// Decides whether a selected test is skipped, and tells the runner what it will have to build.
    pub(crate) fn prepare(&self, test: &mut Test) {
        let Work::Run(planned, index) = &test.work else {
            return;
        };
        let (case, root) = (&planned.case, &planned.home.root);
        if !case.modes[*index].needs_preparing {
            return;
        }
        let unmet = case.settings(test.identity.mode.as_deref()).and_then(|settings| {
            let unmet = self.runner.unmet_requirement(&settings, root)?;
            if unmet.is_none() {
                self.runner.announce(&settings.program, root);
                if let Some(baseline) = &settings.baseline {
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
            Work::Run(planned, _) => {
                let name = outcome.identity.name.clone();
                let (store, case) = (&planned.home.store, &planned.case.file.path);
                let snapshot =
                    snapshot_path.map(|path| Snapshot { store, path, case, test: &name });
                match self.judge(&planned, snapshot.as_ref(), has_spare_core, &mut outcome) {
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
            outcome.status = Status::Failed;
        }
        outcome.duration = began.elapsed();
        outcome
    }

    fn judge(
        &self,
        planned: &Planned,
        snapshot: Option<&Snapshot<'_>>,
        has_spare_core: bool,
        outcome: &mut Outcome,
    ) -> Result<(), Failure> {
        let name = outcome.identity.mode.as_deref();
        let settings = &planned.case.settings(name)?;
        let mode = Mode { name: name.unwrap_or_default(), settings };
        let base_name = settings.baseline.as_deref();
        let base_settings = base_name.map(|name| planned.case.settings(Some(name))).transpose()?;
        let baseline =
            base_name.zip(base_settings.as_ref()).map(|(name, settings)| Mode { name, settings });

        let (own, base) = self.runs(planned, mode, baseline, has_spare_core);
        let reads: Option<Vec<_>> =
            [&own].into_iter().chain(&base).map(|run| run.read.as_deref()).collect();
        outcome.read = reads.map(|reads| reads.concat());
        let own = own.result.as_ref().map_err(Failure::clone)?;
        if let Some(accident) = check::accident(&own.trace, own.is_live(), settings) {
            return Err(accident.into());
        }

        let trace = &*outcome.trace.insert(filter::of_mode(&own.trace, settings).into_owned());
        let normaliser = Normaliser::new(settings, &planned.home.root.project);
        (outcome.findings, outcome.attempts) = check::expectations(trace, settings, self.explain);
        if let Some((baseline, base)) = baseline.zip(base.as_ref()) {
            let base = base
                .result
                .as_ref()
                .map_err(|failure| in_baseline(failure.clone(), baseline.name))?;
            // Frames that this mode translates are compared where they came from.
            let translates = settings.filter == Some(Filter::SourceMap);
            let base_trace =
                filter::of_mode(&base.trace, if translates { settings } else { baseline.settings });
            let (seen, base) =
                (audited(mode.name, own, trace), audited(baseline.name, base, &base_trace));
            outcome.findings.extend(check::audit(&seen, &base, settings, &normaliser));
        }

        // A trace that is wrong must not become the snapshot, not even a pending one.
        if let Some(snapshot) = snapshot.filter(|_| outcome.findings.is_empty()) {
            let body = snapshot::render(trace, own.is_live(), settings, &normaliser);
            let checked = snapshot.check(&body, self.snapshots)?;
            outcome.findings.extend(checked.finding);
            outcome.recorded = checked.recorded;
        }
        Ok(())
    }
}

fn stale_snapshots(paths: &[PathBuf]) -> Finding {
    let rows = paths.iter().map(|path| Row::new(Sign::Fault, shown(path).to_string_lossy()));
    let headline = format!("no test uses {}", counted(paths.len(), "stale snapshot"));
    let finding = Finding::new(Rule::StaleSnapshot, headline).showing(abridged(rows.collect()));
    finding.helping("remove them with `trytrace prune`")
}

fn audited<'a>(mode: &'a str, captured: &'a Captured, trace: &'a Trace) -> check::Run<'a> {
    let mut frames = captured.trace.walk().flat_map(|error| &error.frames);
    let is_translated =
        frames.any(|frame| frame.site.as_ref().is_some_and(|site| site.origin.is_some()));
    check::Run { mode, trace, cyclic: captured.cyclic.as_ref(), is_translated }
}

fn in_baseline(mut failure: Failure, name: &str) -> Failure {
    let text = match &mut failure {
        Failure::Program(finding) => &mut finding.headline,
        Failure::Harness(problem) => &mut problem.message,
    };
    text.insert_str(0, &format!("in the baseline `{name}`: "));
    failure
}
