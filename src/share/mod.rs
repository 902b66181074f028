//! One engine for all the processes of a test runner that starts a process for each test.
//!
//! Under nextest, each test would otherwise import JAX and run its case's baseline for itself. So
//! the first test process starts a second copy of its own program, the *host*. Every test process
//! is then a *guest*, which sends the host a test's name and prints the answer. The host ends with
//! the runner's process, the *owner*.
//!
//! Sharing only saves time. A guest that gets no answer runs its test itself.

#![cfg_attr(not(target_os = "linux"), expect(unused, reason = "only Linux has a host"))]

#[cfg(target_os = "linux")]
mod guest;
#[cfg(target_os = "linux")]
mod host;
#[cfg(target_os = "linux")]
mod link;
mod stock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::problem::Problem;
use crate::report::human::Painter;

pub(crate) use stock::Stock;

/// This process's part in a run whose tests share an engine.
pub(crate) struct Share {
    /// The id of the runner's process.
    owner: u32,
    /// Tells this run from any other of the same owner.
    run: String,
    /// Whatever decides a test's result, apart from the files and the environment.
    settings: String,
    is_host: bool,
}

/// The host's name for itself, before its owner's id. Unlike a variable, no program inherits it.
const HOST_NAME: &str = "trytrace-host-of-";

impl Share {
    /// `None` unless a runner has started this process for `test` alone, and wants it to share.
    pub(crate) fn of_test(test: &str, settings: String) -> Option<Share> {
        let name = std::env::args_os().next().unwrap_or_default();
        if let Some(owner) = name.to_str().and_then(|name| name.strip_prefix(HOST_NAME)) {
            let owner = owner.parse().ok()?;
            return Some(Share { owner, run: String::new(), settings, is_host: true });
        }
        let (owner, run) = named_by_variable().or_else(|| named_by_nextest(test))?;
        Some(Share { owner, run, settings, is_host: false })
    }

    /// Whether to call `serve` rather than `ask`.
    pub(crate) fn is_host(&self) -> bool {
        self.is_host
    }

    /// Answers the guests with `work` until the owner ends. The process then has to exit, which
    /// ends the programs that still run.
    pub(crate) fn serve<T: Serialize>(
        &self,
        work: impl Fn(&str, Painter) -> Option<T> + Send + Sync + 'static,
    ) {
        #[cfg(target_os = "linux")]
        host::serve(self, work);
    }

    /// The host's answer, or `None` if this process has to run `test` itself.
    pub(crate) fn ask<T: DeserializeOwned>(
        &self,
        test: &str,
        painter: Painter,
    ) -> Result<Option<T>, Problem> {
        #[cfg(target_os = "linux")]
        return guest::ask(self, test, painter);
        #[cfg(not(target_os = "linux"))]
        return Ok(None);
    }
}

/// `TRYTRACE_SHARE=PID:ID`, as the pytest plugin sets it.
fn named_by_variable() -> Option<(u32, String)> {
    let value = std::env::var("TRYTRACE_SHARE").ok()?;
    let (owner, run) = value.split_once(':')?;
    Some((owner.parse().ok()?, run.to_owned()))
}

/// The owner is the parent, whatever that is. A wrapper that nextest runs each test in, such as a
/// sandbox, so gets a host of its own, and applies to that test's programs.
fn named_by_nextest(test: &str) -> Option<(u32, String)> {
    // Some other test of nextest's may run this program, and edit the cases between two runs.
    let is_own = std::env::var_os("NEXTEST_TEST_NAME").is_none_or(|name| name == test);
    let run = std::env::var("NEXTEST_RUN_ID").ok().filter(|_| is_own)?;
    #[cfg(unix)]
    return Some((std::os::unix::process::parent_id(), run));
    #[cfg(not(unix))]
    return Some((0, run));
}
