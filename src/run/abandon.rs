//! Ends the program of a test that nobody waits for any more, as when nextest has timed it out.
//!
//! The test's thread unwinds. A baseline that it was making for other tests too is so left unmade,
//! rather than on record as failed, and the next test that needs it makes it.

#![cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only a host abandons tests"))]

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard};

use super::process::{Ending, Event};

/// Somebody's wish for the result of one test.
#[derive(Clone, Default)]
pub(crate) struct Interest(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    is_abandoned: bool,
    /// Those of the programs that the test has started.
    supervisors: Vec<Sender<Event>>,
}

thread_local! {
    static CURRENT: RefCell<Option<Interest>> = const { RefCell::new(None) };
}

impl Interest {
    /// Does a test's work, on a thread that does nothing else. `None` if it did not get to its end.
    pub(crate) fn run<T>(self, work: impl FnOnce() -> T) -> Option<T> {
        CURRENT.set(Some(self));
        catch_unwind(AssertUnwindSafe(work)).ok()
    }

    pub(crate) fn abandon(&self) {
        let mut state = self.state();
        state.is_abandoned = true;
        for supervisor in state.supervisors.drain(..) {
            // One whose program has ended no longer listens.
            let _ = supervisor.send(Event::Ended(Ending::TimedOut));
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no panic under the lock")
    }
}

/// Wraps `work`, which another thread is to do for this thread's test. If the test is abandoned,
/// that thread just ends, so call `unwind_if_abandoned` before relying on its results.
pub(crate) fn for_this_test<T>(work: impl FnOnce() -> T) -> impl FnOnce() {
    let interest = CURRENT.with_borrow(Clone::clone);
    move || {
        CURRENT.set(interest);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work))
            && !is_abandoned()
        {
            resume_unwind(panic);
        }
    }
}

/// Has `supervisor` stop its program once this thread's test is abandoned.
pub(super) fn tell(supervisor: &Sender<Event>) {
    if let Some(interest) = CURRENT.with_borrow(Clone::clone) {
        interest.state().supervisors.push(supervisor.clone());
        if is_abandoned() {
            interest.abandon();
        }
    }
}

pub(crate) fn unwind_if_abandoned() {
    if is_abandoned() {
        // Unlike `panic!`, this prints nothing.
        resume_unwind(Box::new(()));
    }
}

fn is_abandoned() -> bool {
    CURRENT.with_borrow(|interest| interest.as_ref().is_some_and(|it| it.state().is_abandoned))
}
