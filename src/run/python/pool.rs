//! The warm interpreters: one for each way of launching, and only so many at a time.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::Launch;
use super::server::Server;
use crate::problem::Problem;
use crate::run::Job;
use crate::run::process::{Ending, Finished};
use crate::run::session::{Scratch, Session};

/// Each may hold a whole framework in memory.
const CAPACITY: usize = 8;

type Slot = Arc<OnceLock<Result<Server, Problem>>>;

/// The most recently used last.
#[derive(Default)]
pub(super) struct Pool(Mutex<VecDeque<(Launch, Slot)>>);

pub(super) enum Forked {
    /// With the files that the preload read.
    Ran(Scratch, Finished, Vec<PathBuf>),
    /// The preload, which took this long, left threads running.
    Unsafe(Duration),
}

impl Pool {
    pub(super) fn fork(
        &self,
        job: Job<'_>,
        launch: &Launch,
        session: &Session,
        prepare: &dyn Fn() -> Result<Scratch, Problem>,
    ) -> Result<Forked, Problem> {
        let run_on = |server: &Server| {
            if !server.forks {
                return Ok(Forked::Unsafe(server.import_time));
            }
            let scratch = prepare()?;
            let finished = server.run(&scratch, job.program.timeout, session)?;
            Ok(Forked::Ran(scratch, finished, server.read.clone()))
        };
        let slot = self.slot(launch);
        let shared = slot
            .get_or_init(|| Server::start(job, launch, session))
            .as_ref()
            .map_err(Problem::clone)?;
        match run_on(shared)? {
            // Any run may have killed it. On an interpreter of its own, only the guilty one fails again.
            Forked::Ran(_, Finished { ending: Ending::Orphaned, .. }, _) => {
                run_on(&Server::start(job, launch, session)?)
            }
            forked => Ok(forked),
        }
    }

    /// Keeps only the working interpreters whose preload read no file that has changed.
    #[cfg(feature = "cli")]
    pub(super) fn retire(&mut self, has_changed: &dyn Fn(&std::path::Path) -> bool) {
        let is_current = |server: &Server| !server.read.iter().any(|file| has_changed(file));
        let slots = self.0.get_mut().expect("no panic under the lock");
        slots.retain(|(_, slot)| matches!(slot.get(), Some(Ok(server)) if is_current(server)));
    }

    fn slot(&self, launch: &Launch) -> Slot {
        let mut slots = self.0.lock().expect("no panic under the lock");
        slots.retain(|(_, slot)| !matches!(slot.get(), Some(Ok(server)) if !server.is_alive()));
        let found = slots
            .iter()
            .position(|(known, _)| known == launch)
            .and_then(|index| slots.remove(index));
        let (launch, slot) = found.unwrap_or_else(|| (launch.clone(), Slot::default()));
        if slots.len() == CAPACITY {
            slots.pop_front();
        }
        slots.push_back((launch, Arc::clone(&slot)));
        slot
    }
}
