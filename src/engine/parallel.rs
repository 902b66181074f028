//! Spreads the many runs of one test over the cores, which other tests may be using too.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, OnceLock};

use super::{Engine, STACK_BYTES};
use crate::run::{for_this_test, unwind_if_abandoned};

/// Is told how many runs have been added, and how many have ended.
type OnProgress = Box<dyn Fn(usize, usize) + Send + Sync>;

/// How many of such runs go on at once, over all tests.
pub(super) struct Slots {
    count: usize,
    taken: Mutex<usize>,
    freed: Condvar,
    on_progress: OnceLock<OnProgress>,
}

impl Slots {
    pub(super) fn new(count: usize) -> Slots {
        Slots { count, taken: Mutex::new(0), freed: Condvar::new(), on_progress: OnceLock::new() }
    }

    fn in_one<T>(&self, work: impl FnOnce() -> T) -> T {
        /// Gives the slot back also when an abandoned test unwinds.
        struct Taken<'s>(&'s Slots);
        impl Drop for Taken<'_> {
            fn drop(&mut self) {
                *self.0.taken.lock().expect("no work is done under the lock") -= 1;
                self.0.freed.notify_one();
            }
        }
        let taken = self.taken.lock().expect("no work is done under the lock");
        *self.freed.wait_while(taken, |taken| *taken >= self.count).expect("as for the lock") += 1;
        let _taken = Taken(self);
        work()
    }
}

impl Engine {
    /// Keeps the runs of tests with `inject` to this many at once.
    #[cfg(feature = "cli")]
    pub(crate) fn with_jobs(self, jobs: usize) -> Engine {
        Engine { slots: Slots::new(jobs), ..self }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn on_progress(&self, tell: impl Fn(usize, usize) + Send + Sync + 'static) {
        let _ = self.slots.on_progress.set(Box::new(tell));
    }

    /// The results, in the order of `jobs`.
    pub(super) fn in_parallel<J: Sync, T: Send + Sync>(
        &self,
        jobs: &[J],
        work: impl Fn(&J) -> T + Sync,
    ) -> Vec<T> {
        let tell = |added, ended| self.slots.on_progress.get().map(|tell| tell(added, ended));
        tell(jobs.len(), 0);
        let results: Vec<OnceLock<T>> = jobs.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let take_turns = || {
            let mine = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for index in mine.take_while(|index| *index < jobs.len()) {
                results[index].get_or_init(|| self.slots.in_one(|| work(&jobs[index])));
                tell(0, 1);
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..self.slots.count.min(jobs.len()) {
                // With fewer threads it only takes longer.
                let _ = std::thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, for_this_test(take_turns));
            }
            take_turns();
        });
        unwind_if_abandoned();
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }
}
