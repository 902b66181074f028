//! Runs one test for libtest-mimic, and words its failure for someone who has only Cargo.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use libtest_mimic::{Completion, Failed};
use serde::{Deserialize, Serialize};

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

/// What a test has to say.
#[derive(Serialize, Deserialize)]
pub(super) struct Verdict {
    failure: Option<String>,
    /// The matcher's attempts in a test that passed.
    attempts: String,
    tested: Tested,
}

impl Verdict {
    /// Prints what libtest-mimic would not.
    pub(super) fn conclude(self, tested: &Mutex<Tested>) -> Result<Completion, Failed> {
        tested.lock().expect("no panic under the lock").merge(self.tested);
        eprint!("{}", inert(&self.attempts));
        self.failure.map_or(Ok(Completion::Completed), |failure| Err(inert(&failure).into()))
    }
}

impl Harness {
    pub(super) fn trial(&self, test: Test) -> Result<Completion, Failed> {
        if self.fail_fast && self.has_failed.load(Ordering::Relaxed) {
            return Ok(Completion::ignored_with("an earlier test failed"));
        }
        on_deep_stack(|| self.verdict(test, self.painter))?.conclude(&self.tested)
    }

    /// Needs `STACK_BYTES` of stack, also to drop the outcome, since its trace may nest deeply.
    pub(super) fn verdict(&self, test: Test, painter: Painter) -> Verdict {
        let outcome = self.engine.run(test, self.has_spare_core);
        let mut verdict =
            Verdict { failure: None, attempts: String::new(), tested: Tested::default() };
        verdict.tested.add(&outcome);
        match &outcome.status {
            Status::Passed => verdict.attempts = painter.rows(&outcome.attempts),
            // Only `--ignored` or `--deny-skips` gets here, and a test that did not run must not pass.
            Status::Skipped(reason) => verdict.failure = Some(format!("cannot run here: {reason}")),
            Status::Failed | Status::Error => {
                verdict.failure = Some(self.failure(outcome, painter))
            }
        }
        self.has_failed.fetch_or(verdict.failure.is_some(), Ordering::Relaxed);
        verdict
    }

    fn failure(&self, mut outcome: Outcome, painter: Painter) -> String {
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
        painter.failure(&outcome, &next)
    }
}

pub(super) fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn is_installed(program: &str) -> bool {
    let program = format!("{program}{}", std::env::consts::EXE_SUFFIX);
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(&program).is_file())
}
