//! Runs Python programs under the embedded probe: forked from a warm interpreter where that is
//! safe, and else in a fresh one.

mod answer;
mod describe;
mod interpreter;
mod local;
mod packages;
mod plain;
#[cfg(unix)]
mod pool;
#[cfg(unix)]
mod server;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::{Value, json};

use super::memo::Memo;
use super::process;
use super::session::{Scratch, Session, write_file};
use super::{Job, Ran};
use crate::case::{Capture, Program, ProgramFile, Root};
use crate::finding::Failure;
use crate::problem::Problem;
use crate::trace::MAX_FRAMES;

macro_rules! probe_files {
    ($($name:literal),*) => {
        &[$((
            concat!("trytrace_probe/", $name, ".py"),
            include_str!(concat!("../../../python/trytrace_probe/", $name, ".py")),
        )),*]
    };
}

/// The probe's files by their paths in the session's folder, the script first.
const PROBE_FILES: &[(&str, &str)] = probe_files!(
    "__main__",
    "__init__",
    "announcing",
    "ending",
    "errors",
    "forking",
    "frameworks",
    "hiding",
    "injection",
    "monitor",
    "observation",
    "packages",
    "raising",
    "reads",
    "running",
    "serving",
    "sources",
    "tracing",
    "witness"
);

#[derive(Default)]
pub(super) struct Interpreters {
    /// The user's own, which is used as it is.
    chosen: Option<PathBuf>,
    watch: bool,
    probe: OnceLock<Result<PathBuf, Problem>>,
    /// By their packages, and the project that local ones are relative to.
    environments: Memo<(Vec<String>, PathBuf), Result<PathBuf, Problem>>,
    found: Memo<String, Result<interpreter::PackageFacts, Problem>>,
    #[cfg(unix)]
    pool: pool::Pool,
}

/// How to start the probe. Runs whose launches are equal can share a warm interpreter.
#[derive(Clone, PartialEq)]
struct Launch {
    interpreter: PathBuf,
    probe: PathBuf,
    configuration: Value,
    env: std::collections::BTreeMap<String, String>,
}

impl Interpreters {
    pub(super) fn new(chosen: Option<PathBuf>, watch: bool) -> Self {
        let chosen = chosen.or_else(|| {
            std::env::var_os("TRYTRACE_PYTHON").filter(|path| !path.is_empty()).map(PathBuf::from)
        });
        // Links stay unresolved: an environment's interpreter is a link, and finds its packages by it.
        let anchored = |path: PathBuf| match path.components().count() {
            1 => path,
            _ => std::path::absolute(&path).unwrap_or(path),
        };
        Interpreters { chosen: chosen.map(anchored), watch, ..Interpreters::default() }
    }

    #[cfg(feature = "cli")]
    pub(super) fn forget(&mut self, has_changed: &dyn Fn(&Path) -> bool) {
        (self.environments, self.found) = Default::default();
        #[cfg(unix)]
        self.pool.retire(has_changed);
        #[cfg(not(unix))]
        let _ = has_changed;
    }

    pub(super) fn run(&self, job: Job<'_>, session: &Session) -> Result<(Scratch, Ran), Failure> {
        let program = job.program;
        // A module among the case's own files exists only in a run's folder.
        let local = local_modules(program);
        let is_local = |name: &&String| {
            local.iter().any(|module| Some(module.as_str()) == name.split('.').next())
        };
        let (late, shared): (Vec<&String>, Vec<&String>) =
            program.preload.iter().partition(is_local);
        let interpreter = self.for_program(program, job.root, session)?;
        // The run reads the installed copy of a local package, and `watch` sees only the original.
        let local_state = self.watch.then(|| packages::local_state(&interpreter)).flatten();
        let launch = Launch {
            interpreter,
            probe: self.probe(session)?,
            configuration: json!({
                "path": import_path(job.root), "preload": shared, "runs": lossy(session.folder()), "watch": self.watch,
                "local": local_state,
            }),
            env: program.env.clone(),
        };
        let prepare = || {
            let scratch = session.scratch(&program.files)?;
            let request = self.request(job, &scratch, &late, &local).to_string();
            write_file(&scratch.folder, Path::new("request.json"), request.as_bytes())?;
            Ok::<_, Problem>(scratch)
        };

        #[cfg(unix)]
        let import_time = match self.pool.fork(job, &launch, session, &prepare)? {
            pool::Forked::Ran(scratch, finished, preloaded) => {
                let mut ran = answer::read(job, &scratch, finished, &preloaded)?;
                ran.read.take_if(|_| local_state.is_some());
                return Ok((scratch, ran));
            }
            pool::Forked::Unsafe(import_time) => import_time,
        };
        // With no warm interpreter to time the import on, it gets a flat allowance.
        #[cfg(not(unix))]
        let import_time =
            std::time::Duration::from_secs(20) * u32::from(!program.preload.is_empty());

        let scratch = prepare()?;
        let mut command = launch.command(job, "once");
        command.arg(&scratch.folder).envs(job.run_variables(&scratch));
        // The timeout is for the program, and this interpreter has the import to do first.
        let timeout = program.timeout.saturating_add(import_time * 3);
        let finished = process::run(command, timeout, &scratch, session)?;
        let mut ran = answer::read(job, &scratch, finished, &[])?;
        // What the preload read is not on record here.
        ran.read = None;
        Ok((scratch, ran))
    }

    fn request(
        &self,
        job: Job<'_>,
        scratch: &Scratch,
        late_preload: &[&String],
        local: &[String],
    ) -> Value {
        let program = job.entry_path(scratch);
        let variables = job.run_variables(scratch).into_iter();
        let env: serde_json::Map<_, _> =
            variables.map(|(name, value)| (name.into(), lossy(value.as_ref()).into())).collect();
        json!({
            "program": lossy(&program),
            "args": job.args(scratch),
            "work": lossy(&scratch.work()),
            "env": env,
            "path_first": first_on_path(job, scratch),
            "path_last": lossy(job.program.folder()),
            "shadowed": local,
            "on_disk": matches!(job.program.entry, Some(ProgramFile::OnDisk(_))),
            "late_preload": late_preload,
            "preludes": job.program.preludes.iter().map(|(key, code, _)| [key, &**code]).collect::<Vec<_>>(),
            "packages": job.classes.package_names().collect::<Vec<_>>(),
            "framework": job.framework_names(),
            "live": job.program.capture == Capture::Exception,
            "audit": job.is_audited || job.program.capture != Capture::Exception,
            "witness": job.variant.is_witnessed && job.program.capture == Capture::Exception,
            "injection": job.variant.injection.as_ref().map(|injection| {
                json!({ "own": job.own_places(scratch), "target": injection.target() })
            }),
            "watch": self.watch,
            "max_frames": MAX_FRAMES,
        })
    }

    fn probe(&self, session: &Session) -> Result<PathBuf, Problem> {
        let write = || {
            for (name, text) in PROBE_FILES {
                write_file(session.folder(), Path::new(name), text.as_bytes())?;
            }
            Ok(session.folder().join(PROBE_FILES[0].0))
        };
        self.probe.get_or_init(write).clone()
    }
}

impl Launch {
    fn command(&self, job: Job<'_>, action: &str) -> Command {
        let mut command = job.command(&self.interpreter);
        command.arg(&self.probe).args([action, &self.configuration.to_string()]);
        command
    }
}

/// What plain Python would search first, and then the case's `files`.
fn first_on_path(job: Job<'_>, scratch: &Scratch) -> Vec<String> {
    let program = job.entry_path(scratch);
    let mut folders = vec![lossy(program.parent().unwrap_or(&program)), lossy(&scratch.work())];
    folders.dedup();
    folders
}

/// Where the host project's modules may be.
fn import_path(root: &Root) -> Vec<String> {
    let folders = [root.project.clone(), root.project.join("src")];
    folders.iter().filter(|folder| folder.is_dir()).map(|folder| lossy(folder)).collect()
}

/// The top-level modules that the case's `files` provide.
fn local_modules(program: &Program) -> Vec<String> {
    let scripts = program
        .files
        .iter()
        .filter(|(path, _)| path.extension().is_some_and(|extension| extension == "py"));
    let tops = scripts.filter_map(|(path, _)| path.iter().next());
    let mut modules: Vec<String> =
        tops.map(|top| top.to_string_lossy().trim_end_matches(".py").to_owned()).collect();
    modules.sort();
    modules.dedup();
    modules.retain(|module| module != "__main__");
    modules
}

fn lossy(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
