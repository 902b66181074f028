//! Runs a program in a scratch folder of its own, and turns its failure into a trace.
//!
//! Frames get their source, comment and class here, so that later steps need no disk.

mod annotate;
mod cache;
mod classify;
mod command;
mod environment;
mod memo;
mod node;
mod paths;
mod process;
mod python;
mod requires;
mod rust;
mod session;
mod sources;
mod text;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::case::{Capture, Classes, Entry, Language, Program, Root};
use crate::finding::Finding;
use crate::parse::Format;
use crate::problem::Problem;
use crate::trace::Trace;

pub(crate) use annotate::annotate_printed;
#[cfg(feature = "cli")]
pub(crate) use node::{SCRIPTS, linked_packages};
pub(crate) use paths::replace_folder;
use process::Finished;
#[cfg(feature = "cli")]
pub(crate) use session::is_session;
pub(crate) use session::{SESSION_PREFIX, session_pattern};
use session::{Scratch, Session};

/// One run to be made.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) program: &'a Program,
    pub(crate) classes: &'a Classes,
    pub(crate) root: &'a Root,
    pub(crate) needs: Needs,
}

/// The facts that cost time, and that only some checks use.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    pub(crate) audit: bool,
    pub(crate) source_maps: bool,
}

/// What a run showed.
#[derive(Clone)]
pub(crate) struct Captured {
    pub(crate) trace: Trace,
    /// What a reference cycle kept alive of the error and its frames. `None` for a printed trace.
    pub(crate) cyclic: Option<BTreeSet<String>>,
}

impl Captured {
    /// Read from the live exception, where notes are apart from the message.
    pub(crate) fn is_live(&self) -> bool {
        self.cyclic.is_some()
    }
}

#[derive(Clone)]
pub(crate) enum Failure {
    /// The program ran and gave no trace, which fails its test.
    Program(Box<Finding>),
    /// The program could not be run, so nothing was checked.
    Harness(Problem),
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Failure::Harness(problem)
    }
}

impl From<Finding> for Failure {
    fn from(finding: Finding) -> Self {
        Failure::Program(Box::new(finding))
    }
}

impl From<Box<Finding>> for Failure {
    fn from(finding: Box<Finding>) -> Self {
        Failure::Program(finding)
    }
}

/// The files that a run read, or `None` where that is not known.
pub(crate) type FilesRead = Option<Vec<PathBuf>>;

/// Runs programs, from any number of threads. Dropping it ends every process that it started.
#[derive(Default)]
pub(crate) struct Runner {
    python: python::Interpreters,
    rust: rust::Builds,
    versions: requires::Versions,
    sources: sources::Sources,
    formats: Vec<Arc<dyn Format>>,
    /// Last, so that it is dropped after whatever works inside it.
    session: OnceLock<Result<Session, Problem>>,
}

/// A run that has ended, before its trace is annotated.
struct Ran {
    finished: Finished,
    live: Option<python::Live>,
    /// Where the interpreter found each package that the case names.
    packages: HashMap<String, Vec<PathBuf>>,
    /// For each name that it did not find, the modules that it had loaded.
    possibly_meant: HashMap<String, Vec<String>>,
    standard_library: Option<PathBuf>,
    interpreter: Option<PathBuf>,
    /// The interpreter's environment, and the installation behind that.
    prefixes: Vec<PathBuf>,
    /// Folders that relative paths in the trace may start from, beside the scratch folder.
    bases: Vec<PathBuf>,
    read: FilesRead,
}

impl From<Finished> for Ran {
    fn from(finished: Finished) -> Self {
        Ran {
            finished,
            live: None,
            packages: HashMap::new(),
            possibly_meant: HashMap::new(),
            standard_library: None,
            interpreter: None,
            prefixes: Vec::new(),
            bases: Vec::new(),
            read: None,
        }
    }
}

impl Runner {
    /// `python` replaces every case's interpreter. `watch` has runs list the files that they read.
    pub(crate) fn new(
        python: Option<PathBuf>,
        formats: Vec<Arc<dyn Format>>,
        watch: bool,
    ) -> Runner {
        Runner { python: python::Interpreters::new(python, watch), formats, ..Runner::default() }
    }

    /// Tells of a job before any is run, so that all Rust programs can be built at once.
    pub(crate) fn announce(&self, program: &Program, root: &Root) {
        if program.language == Language::Rust && program.command.is_empty() {
            self.rust.announce(program, root);
        }
    }

    /// Ends the processes that runs have left.
    #[cfg(feature = "cli")]
    pub(crate) fn sweep(&mut self) {
        if let Some(Ok(session)) = self.session.get_mut() {
            session.sweep_runs();
        }
    }

    /// Drops whatever was learned from files that have changed since.
    #[cfg(feature = "cli")]
    pub(crate) fn forget(&mut self, has_changed: &dyn Fn(&Path) -> bool) {
        self.python.forget(has_changed);
        (self.rust, self.sources) = Default::default();
    }

    pub(crate) fn run(&self, job: Job<'_>) -> (Result<Captured, Failure>, FilesRead) {
        let mut read = None;
        (self.capture(job, &mut read), read)
    }

    fn capture(&self, job: Job<'_>, read: &mut FilesRead) -> Result<Captured, Failure> {
        let format = text::format_of(job.program, &self.formats)?;
        let session = self.session()?;
        let (scratch, mut ran) = self.execute(job, session)?;
        *read = ran.read.take();
        ran.finished.ensure_ended(job.program.timeout)?;

        let (trace, cyclic) = match job.program.capture {
            Capture::Exception => ran.live.take().map(|live| (live.trace, live.cyclic)).unzip(),
            _ => (text::printed_trace(job.program, format, &ran.finished), None),
        };
        let mut trace = trace.ok_or_else(|| ran.finished.without_trace(job.program.capture))?;
        annotate::annotate(&mut trace, job, &ran, &scratch, session, &self.sources)?;
        Ok(Captured { trace, cyclic })
    }

    fn execute(&self, job: Job<'_>, session: &Session) -> Result<(Scratch, Ran), Failure> {
        if job.program.command.is_empty() && job.program.language == Language::Python {
            return self.python.run(job, session);
        }
        let scratch = session.scratch(&job.program.files)?;
        let ran = match job.program.language {
            _ if !job.program.command.is_empty() => {
                command::run(job, &scratch, session, &self.python)?
            }
            Language::Rust => self.rust.run(job, &scratch, session)?,
            _ => node::run(job, &scratch, session)?,
        };
        Ok((scratch, ran))
    }

    /// Started on first use, so that listing tests starts no process.
    fn session(&self) -> Result<&Session, Problem> {
        self.session.get_or_init(Session::start).as_ref().map_err(Problem::clone)
    }
}

impl Job<'_> {
    /// The program's file. Only a `command` can be without one.
    fn entry_path(&self, scratch: &Scratch) -> PathBuf {
        match &self.program.entry {
            Some(Entry::Scratch(name)) => scratch.work().join(name),
            Some(Entry::OnDisk(path)) => path.clone(),
            None => PathBuf::new(),
        }
    }

    fn project(&self) -> &Path {
        &self.root.project
    }
}
