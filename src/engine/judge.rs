//! Takes one test through its runs and checks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::Engine;
use super::plan::{Planned, Test, Work};
use crate::case::{Filter, Settings};
use crate::check::snapshot::{self, Snapshot};
use crate::check::{self, Normaliser, filter};
use crate::document::shown;
use crate::finding::{Finding, Row, Sign, abridged, counted};
use crate::report::{Outcome, Status};
use crate::run::{Captured, Failure, FilesRead, Job, Needs};

type Attempted = (Result<Captured, Failure>, FilesRead);

/// One mode's run, which is made once however many tests look at it.
#[derive(Default)]
pub(super) struct SharedRun {
    claimed: AtomicBool,
    result: OnceLock<Attempted>,
}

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
        let unmet = case
            .settings(test.identity.mode.as_deref())
            .and_then(|settings| {
                let unmet = self.runner.unmet_requirement(&settings, root)?;
                if unmet.is_none() {
                    self.runner.announce(&settings.program, root);
                    if let Some(baseline) = &settings.baseline {
                        self.runner
                            .announce(&case.settings(Some(baseline))?.program, root);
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

    pub(crate) fn run(&self, test: Test) -> Outcome {
        let began = Instant::now();
        let snapshot_path = test.snapshot_path();
        let mut outcome = Outcome::new(test.identity);
        match test.work {
            Work::Skip(reason) => outcome.status = Status::Skipped(reason),
            Work::Broken(problem) => outcome.could_not_check("case", problem),
            Work::Stale(paths) => {
                let rows = paths
                    .iter()
                    .map(|path| Row::new(Sign::Fault, shown(path).to_string_lossy()));
                let finding = Finding::new(
                    "stale-snapshot",
                    format!("no test uses {}", counted(paths.len(), "stale snapshot")),
                );
                outcome.findings.push(
                    finding
                        .showing(abridged(rows.collect()))
                        .helping("remove them with `trytrace prune`"),
                );
            }
            Work::Run(planned, _) => {
                let name = outcome.identity.name.clone();
                let store = &planned.home.store;
                let snapshot = snapshot_path.map(|path| Snapshot {
                    store,
                    path,
                    case: &planned.case.file.path,
                    test: &name,
                });
                match self.judge(&planned, snapshot.as_ref(), &mut outcome) {
                    Ok(()) => {}
                    Err(Failure::Program(finding)) => outcome.findings.push(*finding),
                    Err(Failure::Harness(problem)) => outcome.could_not_check("error", problem),
                }
                if let Some(snapshot) = snapshot.filter(|_| {
                    outcome
                        .findings
                        .iter()
                        .any(|finding| finding.rule != "snapshot")
                }) {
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
        outcome: &mut Outcome,
    ) -> Result<(), Failure> {
        let mode = outcome.identity.mode.clone();
        let mode = mode.as_deref();
        let settings = planned.case.settings(mode)?;
        let baseline = settings
            .baseline
            .as_deref()
            .map(|name| planned.case.settings(Some(name)).map(|own| (name, own)))
            .transpose()?;

        let base_run = baseline.as_ref().map(|(name, _)| planned.shared_run(name));
        let run_baseline =
            || {
                Some(base_run.as_ref()?.result.get_or_init(|| {
                    self.attempt(planned, &baseline.as_ref().expect("it has a run").1)
                }))
            };
        // The first test to come runs the baseline first, so that the others seldom wait for it.
        if base_run
            .as_ref()
            .is_some_and(|run| !run.claimed.swap(true, Ordering::Relaxed))
        {
            run_baseline();
        }
        // A reference filter is a function of the unfiltered trace, and needs no run of its own.
        let derives_from = |baseline: &&str| {
            settings.filter.is_some()
                && mode.is_some_and(|mode| planned.case.run_alike(mode, baseline))
        };
        let own_run = planned.shared_run(
            settings
                .baseline
                .as_deref()
                .filter(derives_from)
                .or(mode)
                .unwrap_or_default(),
        );
        let (own, read) = own_run
            .result
            .get_or_init(|| self.attempt(planned, &settings));
        outcome.read = read.clone();
        let own = own.as_ref().map_err(Failure::clone)?;
        if let Some(accident) = check::accident(&own.trace, &settings).filter(|_| own.live) {
            return Err(accident.into());
        }

        let trace = filter::of_mode(&own.trace, &settings);
        let normaliser = Normaliser::new(&settings, &planned.home.root.project);
        (outcome.findings, outcome.attempts) = check::expectations(&trace, &settings, self.explain);
        outcome.trace = Some(trace.into_owned());
        let trace = outcome.trace.as_ref().expect("just set");

        if let (Some((name, base_settings)), Some((base, read))) = (&baseline, run_baseline()) {
            outcome.read = outcome
                .read
                .take()
                .zip(read.as_ref())
                .map(|(own, base)| [&own[..], base].concat());
            let base = base
                .as_ref()
                .map_err(|failure| in_baseline(failure.clone(), name))?;
            // Frames that this mode translates are compared where they came from.
            let translator = if settings.filter == Some(Filter::SourceMap) {
                &settings
            } else {
                base_settings
            };
            let base_trace = filter::of_mode(&base.trace, translator);
            let seen = audited(mode.unwrap_or_default(), own, trace);
            outcome.findings.extend(check::audit(
                &seen,
                &audited(name, base, &base_trace),
                &settings,
                &normaliser,
            ));
        }

        // A trace that is wrong must not become the snapshot, not even a pending one.
        if let Some(snapshot) = snapshot.filter(|_| outcome.findings.is_empty()) {
            let checked = snapshot.check(
                &snapshot::render(trace, own.live, &settings, &normaliser),
                self.snapshots,
            )?;
            outcome.findings.extend(checked.finding);
            outcome.recorded = checked.recorded;
        }
        Ok(())
    }

    fn attempt(&self, planned: &Planned, settings: &Settings) -> Attempted {
        let needs = Needs {
            audit: planned.case.is_audited,
            source_maps: planned.case.uses_source_maps,
        };
        self.runner.run(Job {
            program: &settings.program,
            classes: &settings.classes,
            root: &planned.home.root,
            needs,
        })
    }
}

impl Planned {
    fn shared_run(&self, mode: &str) -> Arc<SharedRun> {
        let mut runs = self
            .shared_runs
            .lock()
            .expect("no work is done under the lock");
        Arc::clone(runs.entry(mode.to_owned()).or_default())
    }
}

fn audited<'a>(mode: &'a str, captured: &'a Captured, trace: &'a crate::Trace) -> check::Run<'a> {
    let mut frames = captured.trace.walk().flat_map(|error| &error.frames);
    let is_translated = frames.any(|frame| {
        frame
            .site
            .as_ref()
            .is_some_and(|site| site.origin.is_some())
    });
    check::Run {
        mode,
        trace,
        cyclic: captured.live.then_some(&captured.cyclic),
        is_translated,
    }
}

fn in_baseline(mut failure: Failure, name: &str) -> Failure {
    let text = match &mut failure {
        Failure::Program(finding) => &mut finding.headline,
        Failure::Harness(problem) => &mut problem.message,
    };
    text.insert_str(0, &format!("in the baseline `{name}`: "));
    failure
}
