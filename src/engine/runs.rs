//! The runs of one case, each made once however many of its tests look at it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::{Engine, STACK_BYTES};
use crate::annotate::{Call, Run, Wanted, annotate, calls};
use crate::case::{Baseline, Case, Root, Settings};
use crate::finding::{Failure, Outcome};
use crate::record::Injection;
use crate::run::{Job, Remains, Variant, for_this_test};

/// A case, with the runs that its tests share. Those are freed with its last test.
pub(super) struct CaseRuns {
    pub(super) case: Case,
    pub(super) root: Arc<Root>,
    /// By the name of the mode, and the variant.
    runs: Mutex<HashMap<(String, Variant), Arc<SharedRun>>>,
}

#[derive(Default)]
struct SharedRun {
    claimed: AtomicBool,
    attempt: OnceLock<Arc<Attempt>>,
}

/// A run, or the reason why there is none.
pub(super) struct Attempt {
    pub(super) run: Result<Run, Failure>,
    pub(super) remains: Remains,
    pub(super) injected: Injected,
}

/// What a run tells of injection. It has no `run` if the program passed.
#[derive(Default)]
pub(super) struct Injected {
    pub(super) calls: Vec<Call>,
    pub(super) has_groups: bool,
    pub(super) has_fired: bool,
    pub(super) raised_nothing: bool,
}

/// Which of a case's runs is meant.
#[derive(Clone, Copy)]
pub(super) struct RunKey<'a> {
    /// Empty in a case with no modes.
    pub(super) mode: &'a str,
    pub(super) settings: &'a Settings,
    pub(super) variant: &'a Variant,
}

/// A test's mode, and the mode that has filtering off.
#[derive(Clone, Copy)]
pub(super) struct Sides<'a> {
    pub(super) mode: &'a str,
    pub(super) settings: &'a Settings,
    pub(super) baseline: Option<(&'a str, &'a Settings)>,
}

impl<'a> Sides<'a> {
    pub(super) fn own(self, variant: &'a Variant) -> RunKey<'a> {
        RunKey { mode: self.mode, settings: self.settings, variant }
    }

    pub(super) fn baseline(self, variant: &'a Variant) -> Option<RunKey<'a>> {
        self.baseline.map(|(mode, settings)| RunKey { mode, settings, variant })
    }

    /// Whether the witness watches the mode's own run, there being no other.
    pub(super) fn is_own_witness(self) -> bool {
        self.settings.baseline == Some(Baseline::Witness)
    }
}

impl Attempt {
    /// Tells `outcome` what this run and the baseline's ran on, and which files they used.
    pub(super) fn add_remains(&self, baseline: Option<&Attempt>, outcome: &mut Outcome) {
        let remains = || [self].into_iter().chain(baseline).map(|attempt| &attempt.remains);
        let reads: Option<Vec<_>> = remains().map(|remains| remains.read.as_deref()).collect();
        outcome.written = remains().flat_map(|remains| remains.written.clone()).collect();
        outcome.read = reads.map(|reads| reads.concat());
        outcome.environment.clone_from(&self.remains.environment);
    }
}

impl CaseRuns {
    pub(super) fn new(case: Case, root: Arc<Root>) -> CaseRuns {
        CaseRuns { case, root, runs: Mutex::default() }
    }

    fn shared(&self, key: RunKey<'_>) -> Arc<SharedRun> {
        let mut runs = self.runs.lock().expect("no work is done under the lock");
        Arc::clone(runs.entry((key.mode.to_owned(), key.variant.clone())).or_default())
    }
}

impl Engine {
    /// The run of a mode, and that of its baseline.
    pub(super) fn attempts(
        &self,
        runs: &CaseRuns,
        own: RunKey<'_>,
        baseline: Option<RunKey<'_>>,
        has_spare_core: bool,
    ) -> (Arc<Attempt>, Option<Arc<Attempt>>) {
        let make = |key| self.attempt(runs, key);
        let Some(baseline) = baseline else {
            return (make(own), None);
        };
        // A reference filter is a function of the unfiltered trace, and needs no run of its own.
        if own.settings.filter.is_some() && runs.case.run_alike(own.mode, baseline.mode) {
            return (make(baseline), Some(make(baseline)));
        }
        // The first test to come starts with the baseline, so that the others seldom wait for it.
        let is_first = !runs.shared(baseline).claimed.swap(true, Ordering::Relaxed);
        let own = std::thread::scope(|scope| {
            let beside = || {
                std::thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, for_this_test(|| make(baseline)))
            };
            if is_first && !(has_spare_core && beside().is_ok()) {
                make(baseline);
            }
            make(own)
        });
        (own, Some(make(baseline)))
    }

    pub(super) fn attempt(&self, runs: &CaseRuns, key: RunKey<'_>) -> Arc<Attempt> {
        let make = || {
            let (case, Settings { program, classes, .. }) = (&runs.case, key.settings);
            let (root, is_audited) = (&*runs.root, case.is_audited);
            let job = Job { program, classes, root, is_audited, variant: key.variant };
            let wanted = Wanted { classes, source_maps: case.uses_source_maps };
            let mut remains = Remains::default();
            let mut injected = Injected::default();
            let run = self.runner.run(job, &mut remains, |record| {
                if let Some(&Injection { has_groups, has_fired, .. }) = record.injection.as_ref() {
                    let (calls, raised_nothing) =
                        (calls(record, wanted, &self.sources)?, record.live.is_none());
                    injected = Injected { calls, has_groups, has_fired, raised_nothing };
                }
                annotate(record, wanted, &self.sources)
            });
            Arc::new(Attempt { run, remains, injected })
        };
        Arc::clone(runs.shared(key).attempt.get_or_init(make))
    }
}

pub(super) fn in_baseline(mut failure: Failure, name: &str) -> Failure {
    let text = match &mut failure {
        Failure::Program(finding) => &mut finding.headline,
        Failure::Harness(problem) => &mut problem.message,
    };
    text.insert_str(0, &format!("in the baseline `{name}`: "));
    failure
}
