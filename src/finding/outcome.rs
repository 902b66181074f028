//! What became of one test.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Environment, Finding, RouteOutcome, Row, Rule};
use crate::problem::Problem;
use crate::trace::Trace;

/// Which test this is.
#[derive(Clone)]
#[cfg_attr(
    not(feature = "cli"),
    expect(dead_code, reason = "only the command reruns a test by its path")
)]
pub(crate) struct Identity {
    pub(crate) name: String,
    pub(crate) case: String,
    pub(crate) mode: Option<String>,
    pub(crate) path: PathBuf,
    pub(crate) root: PathBuf,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Status {
    Passed,
    Failed,
    Skipped(String),
    /// It could not be checked.
    Error,
}

pub(crate) struct Outcome {
    pub(crate) identity: Identity,
    pub(crate) status: Status,
    pub(crate) findings: Vec<Finding>,
    /// After the mode's reference filter, and with runtime frames.
    pub(crate) trace: Option<Trace>,
    /// With `inject`, each route and error. `findings` has theirs, grouped by entry.
    pub(crate) routes: Vec<RouteOutcome>,
    /// The matcher's attempts, under `--explain`.
    pub(crate) attempts: Vec<Row>,
    /// The end of what the program printed.
    pub(crate) output: Vec<Row>,
    /// What its program ran on, if that was Python.
    pub(crate) environment: Option<Environment>,
    /// Its snapshot was written.
    pub(crate) recorded: bool,
    pub(crate) duration: Duration,
    /// The files that its runs read, where that is known.
    pub(crate) read: Option<Vec<PathBuf>>,
    /// The files that its runs are known to have written.
    pub(crate) written: Vec<PathBuf>,
}

impl Identity {
    /// `case` is the name of the case at `path`.
    pub(crate) fn new(root: &Path, case: &str, path: &Path, mode: Option<String>) -> Identity {
        let name = mode.as_ref().map_or(case.to_owned(), |mode| format!("{case}::{mode}"));
        Identity { name, case: case.to_owned(), mode, path: path.to_owned(), root: root.to_owned() }
    }
}

impl Outcome {
    pub(crate) fn new(identity: Identity) -> Outcome {
        Outcome {
            identity,
            status: Status::Passed,
            findings: Vec::new(),
            trace: None,
            routes: Vec::new(),
            attempts: Vec::new(),
            output: Vec::new(),
            environment: None,
            recorded: false,
            duration: Duration::ZERO,
            read: None,
            written: Vec::new(),
        }
    }

    /// Fails a test that has findings, unless all that they say is that it could not be checked.
    pub(crate) fn settle(&mut self) {
        if self.status == Status::Passed && !self.findings.is_empty() {
            let is_unsure = self.findings.iter().all(|finding| finding.rule == Rule::CannotCheck);
            self.status = if is_unsure { Status::Error } else { Status::Failed };
        }
    }

    pub(crate) fn could_not_check(&mut self, rule: Rule, problem: Problem) {
        self.status = Status::Error;
        self.findings.push(Finding::from_problem(rule, problem));
    }
}
