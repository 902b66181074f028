//! The runs of one case, each made once however many of its tests look at it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::{Engine, STACK_BYTES};
use crate::annotate::{Run, Wanted, annotate};
use crate::case::{Case, Root, Settings};
use crate::finding::Failure;
use crate::run::{Job, Remains, Variant};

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
}

/// Which of a case's runs is meant.
#[derive(Clone, Copy)]
pub(super) struct RunKey<'a> {
    /// Empty in a case with no modes.
    pub(super) mode: &'a str,
    pub(super) settings: &'a Settings,
    pub(super) variant: &'a Variant,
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
                    .spawn_scoped(scope, || make(baseline))
            };
            if is_first && !(has_spare_core && beside().is_ok()) {
                make(baseline);
            }
            make(own)
        });
        (own, Some(make(baseline)))
    }

    fn attempt(&self, runs: &CaseRuns, key: RunKey<'_>) -> Arc<Attempt> {
        let make = || {
            let (case, Settings { program, classes, .. }) = (&runs.case, key.settings);
            let (root, is_audited) = (&*runs.root, case.is_audited);
            let job = Job { program, classes, root, is_audited, variant: key.variant };
            let wanted = Wanted { classes, source_maps: case.uses_source_maps };
            let mut remains = Remains::default();
            let run = self
                .runner
                .run(job, &mut remains, |record| annotate(record, wanted, &self.sources));
            Arc::new(Attempt { run, remains })
        };
        Arc::clone(runs.shared(key).attempt.get_or_init(make))
    }
}
