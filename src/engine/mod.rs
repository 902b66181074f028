//! Plans a suite's tests, and takes each from case to run to trace to findings.

mod inject;
mod parallel;
mod plan;
mod runs;
mod test;

use std::path::PathBuf;
use std::sync::Arc;

use crate::annotate::Sources;
use crate::check::snapshot::Policy;
use crate::parse::Format;
use crate::run::Runner;

pub(crate) use plan::{Plan, Test};

/// Traces are walked recursively, and may nest a thousand deep.
pub(crate) const STACK_BYTES: usize = 64 << 20;

/// One more than the cores, which would otherwise idle while a process starts or ends.
pub(crate) fn default_jobs() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() + 1)
}

pub(crate) struct Options {
    pub(crate) python: Option<PathBuf>,
    pub(crate) formats: Vec<Arc<dyn Format>>,
    pub(crate) snapshots: Policy,
    pub(crate) explain: bool,
    /// Outcomes list the files that their runs read.
    pub(crate) watch: bool,
}

/// Runs tests, from any number of threads with `STACK_BYTES` of stack.
pub(crate) struct Engine {
    runner: Runner,
    sources: Sources,
    slots: parallel::Slots,
    snapshots: Policy,
    explain: bool,
}

impl Engine {
    pub(crate) fn new(options: Options) -> Engine {
        let runner = Runner::new(options.python, options.formats, options.watch);
        Engine {
            runner,
            sources: Sources::default(),
            slots: parallel::Slots::new(default_jobs()),
            snapshots: options.snapshots,
            explain: options.explain,
        }
    }

    /// Ends the processes that a round has left, and keeps the warm interpreters.
    #[cfg(feature = "cli")]
    pub(crate) fn sweep(&mut self) {
        self.runner.sweep();
    }

    /// Readies the engine for another round, after these files have changed.
    #[cfg(feature = "cli")]
    pub(crate) fn forget(&mut self, has_changed: &dyn Fn(&std::path::Path) -> bool) {
        self.runner.forget(has_changed);
        self.sources = Sources::default();
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.snapshots.is_read_only()
    }
}
