//! Runs a program in a scratch folder of its own, and makes a record of how it failed.

mod abandon;
mod cache;
mod command;
mod environment;
mod foreground;
mod group;
mod memo;
mod node;
mod process;
mod python;
mod requires;
mod rust;
mod session;
mod text;
mod unfinished;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::case::{Capture, Classes, Program, ProgramFile, Root, Selector};
use crate::finding::{Environment, Failure, Row, TestedPackage};
use crate::language::{Launcher, NODE};
use crate::parse::Format;
use crate::problem::Problem;
use crate::record::{Record, VERSION};
use process::Finished;
use session::{Scratch, Session};

#[cfg(target_os = "linux")]
pub(crate) use abandon::Interest;
pub(crate) use abandon::{for_this_test, unwind_if_abandoned};
#[cfg(feature = "cli")]
pub(crate) use node::linked_packages;
pub(crate) use node::package_around;
#[cfg(feature = "cli")]
pub(crate) use session::is_session;
pub(crate) use session::{SESSION_PREFIX, session_pattern};

/// One run to be made.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) program: &'a Program,
    pub(crate) classes: &'a Classes,
    pub(crate) root: &'a Root,
    /// The record also needs what only the audit looks at, such as reference cycles.
    pub(crate) is_audited: bool,
    pub(crate) variant: &'a Variant,
}

/// The ways in which one mode's program can be run. By default, nothing watches it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub(crate) is_witnessed: bool,
    pub(crate) injection: Option<Injection>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Injection {
    /// The program is to pass, and the record lists the calls of its functions.
    ListCalls,
    Raise(Target),
}

/// The call that is to fail, by its signature in the same mode's list, and the error's type.
#[derive(Clone, PartialEq, Eq, Hash, serde::Serialize)]
pub(crate) struct Target {
    pub(crate) signature: String,
    pub(crate) error: &'static str,
}

impl Injection {
    fn target(&self) -> Option<&Target> {
        match self {
            Injection::ListCalls => None,
            Injection::Raise(target) => Some(target),
        }
    }
}

/// The files that a run read, or `None` where that is not known.
pub(crate) type FilesRead = Option<Vec<PathBuf>>;

/// What a run leaves beside its record, also if it has none.
#[derive(Default)]
pub(crate) struct Remains {
    pub(crate) read: FilesRead,
    /// Under `watch`, the files that a Python program has written.
    pub(crate) written: Vec<PathBuf>,
    /// The end of what the program printed.
    pub(crate) output: Vec<Row>,
    pub(crate) environment: Option<Environment>,
}

/// Runs programs, from any number of threads. Dropping it ends every process that it started.
#[derive(Default)]
pub(crate) struct Runner {
    python: python::Interpreters,
    rust: rust::Builds,
    versions: requires::Versions,
    formats: Vec<Arc<dyn Format>>,
    /// Last, so that it is dropped after whatever works inside it.
    session: OnceLock<Result<Session, Problem>>,
}

/// A process that has ended, with as much of the record as its language's launcher knows.
struct Ran {
    finished: Finished,
    record: Record,
    read: FilesRead,
    written: Vec<PathBuf>,
}

impl From<Finished> for Ran {
    fn from(finished: Finished) -> Self {
        Ran { finished, record: Record::default(), read: None, written: Vec::new() }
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
        if program.launcher() == Some(Launcher::Cargo) {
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
        self.rust = Default::default();
    }

    /// Makes the run, and hands its record to `read` while the run's files still exist.
    pub(crate) fn run<T>(
        &self,
        job: Job<'_>,
        remains: &mut Remains,
        read: impl FnOnce(&Record) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let program = job.program;
        let format = text::format_of(program, &self.formats)?;
        let session = self.session()?;
        let (scratch, Ran { finished, mut record, read: files, written }) =
            self.launch(job, session)?;
        let environment = environment_of(&record, &scratch);
        *remains = Remains { read: files, written, output: finished.last_output(), environment };
        finished.ensure_ended(program.timeout)?;

        if program.capture != Capture::Exception {
            record.printed = text::printed_traces(program, format, &finished)?;
            record.has_failed = finished.has_failed();
        }
        if record.live.is_none() && record.printed.is_empty() && record.injection.is_none() {
            return Err(finished.without_trace(program.capture).into());
        }
        job.add_roots(&mut record, &scratch);
        self.python.describe_printed(&mut record, Some(job), session);
        remains.environment = environment_of(&record, &scratch);
        read(&record)
    }

    /// A runner for `debug`, whose folder is kept.
    #[cfg(feature = "cli")]
    pub(crate) fn in_foreground(python: Option<PathBuf>) -> Result<Runner, Problem> {
        let session = OnceLock::from(Ok(Session::in_foreground()?));
        Ok(Runner { session, ..Runner::new(python, Vec::new(), false) })
    }

    /// Replaces this process by the program, and so returns only if that cannot start.
    #[cfg(feature = "cli")]
    pub(crate) fn debug(&self, settings: &crate::case::Settings, root: &Root) -> Problem {
        let (program, classes) = (&settings.program, &settings.classes);
        let job = Job { program, classes, root, is_audited: false, variant: &Variant::default() };
        match self.session().map_err(Failure::from).and_then(|session| self.launch(job, session)) {
            Err(Failure::Harness(problem)) => problem,
            _ => unreachable!("a session in the foreground hands the process over"),
        }
    }

    /// Has the default interpreter describe the Python files of a trace that came from no case.
    pub(crate) fn describe_printed(&self, record: &mut Record) {
        if let Ok(session) = self.session() {
            self.python.describe_printed(record, None, session);
        }
    }

    fn launch(&self, job: Job<'_>, session: &Session) -> Result<(Scratch, Ran), Failure> {
        let job =
            Job { program: &*self.rust.with_binaries(job.program, job.root, session)?, ..job };
        let launcher = job.program.launcher();
        if launcher == Some(Launcher::Probe) && !session.is_foreground {
            return self.python.run(job, session);
        }
        let scratch = session.scratch(&job.program.files)?;
        let ran = match launcher {
            Some(Launcher::Cargo) => self.rust.run(job, &scratch, session)?,
            Some(Launcher::Node) => node::run(job, &scratch, session)?,
            Some(Launcher::Probe) => self.python.run_plainly(job, &scratch, session)?,
            None if job.program.language == NODE => {
                node::with_packages(job, &scratch, session, |_| {
                    command::run(job, &scratch, session, &self.python)
                })?
            }
            Some(Launcher::Command(_)) | None => {
                command::run(job, &scratch, session, &self.python)?
            }
        };
        Ok((scratch, ran))
    }

    /// Started on first use, so that listing tests starts no process.
    fn session(&self) -> Result<&Session, Problem> {
        self.session.get_or_init(Session::start).as_ref().map_err(Problem::clone)
    }
}

/// Leaves out the case's own `files`, which are in another folder in every run.
fn environment_of(record: &Record, scratch: &Scratch) -> Option<Environment> {
    let roots = &record.roots;
    let is_outside = |folder: &str| !Path::new(folder).starts_with(&scratch.folder);
    let tested = roots.tested.clone().into_iter().filter(|(_, (folder, _))| is_outside(folder));
    let packages = tested.map(|(name, (folder, version))| TestedPackage { name, version, folder });
    Some(Environment {
        interpreter: roots.interpreter.as_ref()?.to_string_lossy().into_owned(),
        version: roots.interpreter_version.clone()?,
        packages: packages.collect(),
    })
}

impl Job<'_> {
    /// The packages under test: those in `internal`, and the first of `preload`.
    fn framework_names(&self) -> Vec<&str> {
        let names = self.classes.internal.iter().filter_map(|selector| match selector {
            Selector::Name(name) => Some(name.as_str()),
            _ => None,
        });
        let preloaded = self.program.preload.first().and_then(|name| name.split(['.', '?']).next());
        names.chain(preloaded).collect()
    }

    /// The program's file. Only a `command` can be without one.
    fn entry_path(&self, scratch: &Scratch) -> PathBuf {
        match &self.program.entry {
            Some(ProgramFile::Scratch(name)) => scratch.work().join(name),
            Some(ProgramFile::OnDisk(path)) => path.clone(),
            None => PathBuf::new(),
        }
    }

    fn project(&self) -> &Path {
        &self.root.project
    }

    /// The program and the folder of its suite, also with their links resolved.
    fn own_places(&self, scratch: &Scratch) -> Vec<PathBuf> {
        // A bare program has no suite, and may lie anywhere in its framework.
        let is_case = self.program.case.extension() == Some("toml".as_ref());
        let suite = Some(self.root.folder.clone()).filter(|at| is_case && at != self.project());
        let entry = self.program.entry.as_ref().map(|_| self.entry_path(scratch));
        let places = suite.into_iter().chain(entry);
        places.flat_map(|place| place.canonicalize().into_iter().chain([place])).collect()
    }

    /// Adds the folders that the harness chose to those that the runtime told of.
    fn add_roots(&self, record: &mut Record, scratch: &Scratch) {
        let (program, roots) = (self.program, &mut record.roots);
        record.version = VERSION;
        (roots.scratch, roots.temp) = (Some(scratch.work()), Some(scratch.temp()));
        roots.project = self.project().to_owned();
        roots.own = self.own_places(scratch);
        if !program.command.is_empty() {
            let files = program.files.iter().map(|(name, _)| scratch.work().join(name));
            let files = [self.entry_path(scratch), program.case.clone()].into_iter().chain(files);
            let folders = files.filter_map(|file| Some(file.parent()?.to_owned()));
            roots.nearby.extend(folders.filter(|folder| folder.is_absolute()));
        }
    }
}
