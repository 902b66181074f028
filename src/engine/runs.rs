//! The runs of one case, each made once however many of its tests look at it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::plan::Planned;
use super::{Engine, STACK_BYTES};
use crate::case::Settings;
use crate::run::{Captured, Failure, FilesRead, Job, Needs};

/// By the name of the mode.
#[derive(Default)]
pub(super) struct Runs(Mutex<HashMap<String, Arc<SharedRun>>>);

#[derive(Default)]
struct SharedRun {
    claimed: AtomicBool,
    made: OnceLock<Arc<Made>>,
}

pub(super) struct Made {
    pub(super) result: Result<Captured, Failure>,
    pub(super) read: FilesRead,
}

/// A mode by its name, which is empty in a case with no modes.
#[derive(Clone, Copy)]
pub(super) struct Mode<'a> {
    pub(super) name: &'a str,
    pub(super) settings: &'a Settings,
}

impl Runs {
    fn of(&self, mode: Mode<'_>) -> Arc<SharedRun> {
        let mut runs = self.0.lock().expect("no work is done under the lock");
        Arc::clone(runs.entry(mode.name.to_owned()).or_default())
    }
}

impl Engine {
    /// The run of `mode`, and that of its baseline.
    pub(super) fn runs(
        &self,
        planned: &Planned,
        mode: Mode<'_>,
        baseline: Option<Mode<'_>>,
        has_spare_core: bool,
    ) -> (Arc<Made>, Option<Arc<Made>>) {
        let make = |mode| self.run_once(planned, mode);
        let Some(baseline) = baseline else {
            return (make(mode), None);
        };
        // A reference filter is a function of the unfiltered trace, and needs no run of its own.
        if mode.settings.filter.is_some() && planned.case.run_alike(mode.name, baseline.name) {
            return (make(baseline), Some(make(baseline)));
        }
        // The first test to come starts with the baseline, so that the others seldom wait for it.
        let is_first = !planned.runs.of(baseline).claimed.swap(true, Ordering::Relaxed);
        let own = std::thread::scope(|scope| {
            let beside = || {
                std::thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, || make(baseline))
            };
            if is_first && !(has_spare_core && beside().is_ok()) {
                make(baseline);
            }
            make(mode)
        });
        (own, Some(make(baseline)))
    }

    fn run_once(&self, planned: &Planned, mode: Mode<'_>) -> Arc<Made> {
        let run = || {
            let (result, read) = self.runner.run(Job {
                program: &mode.settings.program,
                classes: &mode.settings.classes,
                root: &planned.home.root,
                needs: Needs {
                    audit: planned.case.is_audited,
                    source_maps: planned.case.uses_source_maps,
                },
            });
            Arc::new(Made { result, read })
        };
        Arc::clone(planned.runs.of(mode).made.get_or_init(run))
    }
}
