//! Runs tests in parallel, for every command that has tests to run.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::check::snapshot::Policy;
use crate::engine::{Engine, Options, STACK_BYTES, Test, default_jobs};
use crate::finding::Outcome;

#[derive(clap::Args, Clone)]
pub(super) struct RunOptions {
    /// Use this interpreter as it is, in place of the cases' `packages` [env: TRYTRACE_PYTHON]
    #[arg(long, value_name = "PATH")]
    pub(super) python: Option<PathBuf>,
    /// How many programs run at once [default: one more than the cores]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl RunOptions {
    pub(super) fn engine(&self, snapshots: Policy, explain: bool, watch: bool) -> Engine {
        Engine::new(Options {
            python: self.python.clone(),
            formats: Vec::new(),
            snapshots,
            explain,
            watch,
        })
        .with_jobs(self.jobs())
    }

    fn jobs(&self) -> usize {
        self.jobs.map_or_else(default_jobs, NonZeroUsize::get)
    }

    /// Hands each outcome to `report` as it comes, until that breaks off.
    pub(super) fn execute(
        &self,
        engine: &Engine,
        mut tests: Vec<Test>,
        report: impl FnMut(Outcome) -> ControlFlow<()> + Send,
    ) {
        tests.iter_mut().for_each(|test| engine.prepare(test));
        let jobs = self.jobs();
        let workers = jobs.min(tests.len());
        let (queue, report) = (Mutex::new(tests.into_iter()), Mutex::new(report));
        let queue = || queue.lock().expect("no work is done under the lock");
        let work = || {
            // Not in the condition of a `while`, which would hold the lock for the whole test.
            for test in std::iter::from_fn(|| queue().next()) {
                let outcome = engine.run(test, workers * 2 <= jobs);
                if report.lock().expect("a reporter does not panic")(outcome).is_break() {
                    queue().by_ref().for_each(drop);
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..workers {
                let worker = std::thread::Builder::new().stack_size(STACK_BYTES);
                worker.spawn_scoped(scope, work).expect("a thread can be started");
            }
        });
    }

    /// The flags that a rerun needs in order to use the same interpreter.
    pub(super) fn flags(&self) -> Vec<String> {
        self.python
            .iter()
            .flat_map(|python| ["--python".to_owned(), python.display().to_string()])
            .collect()
    }
}
