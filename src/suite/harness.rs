//! Runs one test for libtest-mimic, and words its failure for someone who has only Cargo.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use libtest_mimic::{Completion, Failed};

use crate::engine::{Engine, STACK_BYTES, Test};
use crate::finding::{Outcome, Rule, Status};
use crate::report::human::{NextSteps, Painter, Tested, command_line, debug_command};
use crate::report::inert;

/// What every trial needs in order to run and report.
pub(super) struct Harness {
    pub(super) engine: Engine,
    pub(super) painter: Painter,
    /// The name of this test binary for Cargo, if it is known.
    pub(super) target: Option<String>,
    pub(super) has_spare_core: bool,
    pub(super) fail_fast: bool,
    pub(super) has_failed: AtomicBool,
    /// What the `trytrace` command needs in order to use the same interpreter.
    pub(super) flags: Vec<String>,
    pub(super) tested: Mutex<Tested>,
}

impl Harness {
    pub(super) fn trial(&self, test: Test) -> Result<Completion, Failed> {
        if self.fail_fast && self.has_failed.load(Ordering::Relaxed) {
            return Ok(Completion::ignored_with("an earlier test failed"));
        }
        // The outcome is dropped on this thread too, since its trace may nest deeply.
        std::thread::scope(|scope| {
            let run = || self.report(self.engine.run(test, self.has_spare_core));
            let thread =
                std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run)?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn report(&self, outcome: Outcome) -> Result<Completion, Failed> {
        self.tested.lock().expect("no panic under the lock").add(&outcome);
        let failure = match &outcome.status {
            Status::Passed => {
                eprint!("{}", inert(&self.painter.rows(&outcome.attempts)));
                return Ok(Completion::Completed);
            }
            // Only `--ignored` or `--deny-skips` gets here, and a test that did not run must not pass.
            Status::Skipped(reason) => format!("cannot run here: {reason}"),
            Status::Failed | Status::Error => self.failure(outcome),
        };
        self.has_failed.store(true, Ordering::Relaxed);
        Err(inert(&failure).into())
    }

    fn failure(&self, mut outcome: Outcome) -> String {
        let target = self.target.iter().flat_map(|target| ["--test", target]);
        let selection = ["--", "--exact", &outcome.identity.name];
        let mut rerun = command_line(["cargo", "test"].into_iter().chain(target).chain(selection));
        if let Some(stale) = outcome.findings.iter_mut().find(|it| it.rule == Rule::StaleSnapshot) {
            stale.help = Some("delete these files".to_owned());
            // The check is made only in CI.
            rerun.insert_str(0, "CI=true ");
        }
        let can_review = !self.engine.is_read_only() && is_installed("cargo-insta");
        let review = can_review.then(|| "cargo insta review".to_owned());
        let debug = is_installed("trytrace").then(|| debug_command(&outcome.identity, &self.flags));
        let next =
            NextSteps { update: format!("INSTA_UPDATE=always {rerun}"), rerun, debug, review };
        self.painter.failure(&outcome, &next)
    }
}

fn is_installed(program: &str) -> bool {
    let program = format!("{program}{}", std::env::consts::EXE_SUFFIX);
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(&program).is_file())
}
