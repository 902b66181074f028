//! Builds Rust programs together, in one generated Cargo project, and runs them.
//!
//! The *host* is the Cargo package that the cases belong to. A *unit* is one program, as a target
//! of the generated project.

mod cargo;
mod compiler;
mod held;
mod host;
mod host_binaries;
mod inputs;
mod manifest;
mod profile;
mod project;
mod test_build;
mod unit;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use super::memo::Memo;
use super::session::{Scratch, Session};
use super::{FilesRead, Job, Ran, process};
use crate::case::{Program, Root};
use crate::problem::{Problem, nearest};
use cargo::{LIBRARY_PATH, Report};
use compiler::Compiler;
use held::HeldBinaries;
use host::Host;
use host_binaries::HostBinary;
use project::Project;
use unit::Unit;

#[derive(Default)]
pub(super) struct Builds {
    state: Mutex<State>,
    /// By the folder of their project.
    hosts: Memo<PathBuf, Result<Option<Arc<Host>>, Problem>>,
    /// By the folder of their project, and their name.
    host_binaries: Memo<(PathBuf, String), Result<HostBinary, Problem>>,
}

#[derive(Default)]
struct State {
    /// The programs that no build has taken yet, by the folder of their project.
    waiting: HashMap<PathBuf, Vec<Unit>>,
    built: HashMap<unit::Key, Result<Arc<Binary>, Problem>>,
}

struct Binary {
    unit: Unit,
    executable: PathBuf,
    /// Where Cargo built it, such as `target/debug`.
    profile_folder: PathBuf,
    inputs: FilesRead,
    build: Arc<Build>,
}

/// What the programs of one Cargo invocation have in common.
struct Build {
    project: PathBuf,
    report: Report,
    compiler: Compiler,
    held: HeldBinaries,
}

impl Builds {
    pub(super) fn announce(&self, program: &Program, root: &Root) {
        self.state().add(program, root);
    }

    /// Why `program` has to be skipped, if one of its `features` is off.
    pub(super) fn missing_feature(
        &self,
        program: &Program,
        root: &Root,
    ) -> Result<Option<String>, Problem> {
        let mut reason = None;
        for (feature, place) in &program.features {
            let host = self.host_for("features", root)?;
            let Host { package, .. } = &*host;
            if !package.features.contains_key(feature) {
                let known: Vec<&str> = package.features.keys().map(String::as_str).collect();
                let hint =
                    nearest(feature, &known).map(|meant| format!(": did you mean `{meant}`?"));
                let (name, hint) = (&package.name, hint.unwrap_or_default());
                return Err(place.problem(format!("`{name}` has no feature `{feature}`{hint}")));
            }
            if reason.is_none() && !host.is_on(feature) {
                reason =
                    Some(format!("needs a feature that is off: cargo test --features {feature}"));
            }
        }
        Ok(reason)
    }

    pub(super) fn run(
        &self,
        job: Job<'_>,
        scratch: &Scratch,
        session: &Session,
    ) -> Result<Ran, Problem> {
        let binary = self.binary(job, session)?;
        let Binary { unit, build, .. } = &*binary;
        // `trytrace debug` prints a command that repeats the run, after the held binary is gone.
        let executable = match session.is_foreground {
            true => held::link_into(&scratch.folder, &binary.executable)?,
            false => binary.executable.clone(),
        };
        let mut command = job.command_in(executable, scratch);
        let own = command.get_envs().find(|(name, _)| *name == LIBRARY_PATH);
        let own = own.and_then(|(_, value)| Some(value?.to_owned()));
        let standard = build.compiler.library_folder.as_deref();
        command.env(LIBRARY_PATH, build.report.library_path(&binary.profile_folder, standard, own));
        if !session.is_foreground {
            speed_up_backtraces(&mut command);
        }
        command.args(job.args(scratch));
        let mut finished = process::run(command, job.program.timeout, scratch, session)?;
        finished.edit_output(|text| {
            unit.as_written(&build.compiler.unmapped(text), &build.project, &scratch.work())
        });

        let mut ran = Ran::from(finished);
        // A program that is told where the project is may read any file of it.
        let mut words = job.program.args.iter().chain(job.program.env.values());
        let inputs = binary.inputs.clone().filter(|_| !words.any(|it| it.contains("{project}")));
        ran.read = inputs.map(|inputs| unit.on_disk().into_iter().chain(inputs).collect());
        for name in job.classes.package_names() {
            for (library, compiled) in &build.report.libraries {
                if library.name.replace('-', "_") == name.replace('-', "_") {
                    let places = ran.record.roots.packages.entry(name.to_owned()).or_default();
                    places.extend(inputs::places_of(library, compiled));
                }
            }
        }
        ran.record.roots.bases = vec![build.held.folder().to_owned()];
        Ok(ran)
    }

    fn host(&self, root: &Root) -> Result<Option<Arc<Host>>, Problem> {
        self.hosts.get(root.project.clone(), || Ok(Host::at_or_above(&root.project)?.map(Arc::new)))
    }

    /// The host, for a `setting` that cannot do without one.
    fn host_for(&self, setting: &str, root: &Root) -> Result<Arc<Host>, Problem> {
        let lack = || format!("`{setting}` needs a Cargo package at or above the cases");
        self.host(root)?.ok_or_else(|| Problem::new(lack()))
    }

    /// The first thread to ask builds all that is waiting, while the others wait for it.
    fn binary(&self, job: Job<'_>, session: &Session) -> Result<Arc<Binary>, Problem> {
        let host = self.host(job.root)?;
        let mut state = self.state();
        let key = state.add(job.program, job.root);
        if !state.built.contains_key(&key) {
            let units = state.waiting.remove(job.project()).unwrap_or_default();
            let binaries = build(&units, host.as_deref(), job.root, session)
                .unwrap_or_else(|problem| vec![Err(problem); units.len()]);
            let keys = units.into_iter().map(|unit| unit.key);
            state.built.extend(keys.zip(binaries));
        }
        state.built[&key].clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a build does not panic")
    }
}

impl State {
    fn add(&mut self, program: &Program, root: &Root) -> unit::Key {
        let key = unit::Key::of(program, root);
        let waiting = self.waiting.entry(root.project.clone()).or_default();
        let siblings = || waiting.iter().filter(|unit| unit.key.has_place_of(&key));
        if !self.built.contains_key(&key) && siblings().all(|unit| unit.key != key) {
            let unit = Unit::new(key.clone(), siblings().count());
            waiting.push(unit);
        }
        key
    }
}

/// Where libc's debug symbols are installed, most of a run is the standard library unpacking them
/// for its backtrace, a third of that in page faults. These settings have glibc's allocator take the
/// memory in a few huge pages. They change nothing that a program prints.
fn speed_up_backtraces(command: &mut Command) {
    const VARIABLE: &str = "GLIBC_TUNABLES";
    const SETTINGS: &str = "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1:\
                            glibc.malloc.top_pad=16777216:glibc.malloc.mmap_threshold=33554432";
    let is_set = std::env::var_os(VARIABLE).is_some()
        || command.get_envs().any(|(name, _)| name == VARIABLE);
    if !is_set && Path::new("/usr/lib/debug/.build-id").exists() {
        command.env(VARIABLE, SETTINGS);
    }
}

/// Gives each unit's binary, or the reason why it has none.
fn build(
    units: &[Unit],
    host: Option<&Host>,
    root: &Root,
    session: &Session,
) -> Result<Vec<Result<Arc<Binary>, Problem>>, Problem> {
    let project = Project::lock(host, &root.project)?;
    project.write(host, units)?;
    let report = project.build(host, &root.project, session)?;
    let build = Arc::new(Build {
        project: project.folder.clone(),
        compiler: Compiler::of(&report),
        held: HeldBinaries::new(&project.folder.join("running"))?,
        report,
    });
    let binary = |unit: &Unit| {
        let executable =
            build.report.executables.get(&unit.name).ok_or_else(|| build.failure(unit))?;
        Ok(Arc::new(Binary {
            unit: unit.clone(),
            executable: held::link_into(build.held.folder(), executable)?,
            profile_folder: executable.ancestors().nth(2).unwrap_or(executable).to_owned(),
            inputs: inputs::built_from(executable, &project.folder, &root.folder),
            build: Arc::clone(&build),
        }))
    };
    Ok(units.iter().map(binary).collect())
}

impl Build {
    fn failure(&self, unit: &Unit) -> Problem {
        let text = self.compiler.unmapped(&self.report.failure(&unit.name, &unit.title()));
        let mut text = unit.as_written(&text, &self.project, Path::new("."));
        if let Ok(here) = std::env::current_dir() {
            text = text.replace(&format!("--> {}", here.join("").display()), "--> ");
        }
        Problem::new(text)
    }
}
