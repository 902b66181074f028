//! Builds Rust programs together, in one generated Cargo project, and runs them.

mod cargo;
mod host;
mod inputs;
mod manifest;
mod project;
mod unit;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use super::session::{Scratch, Session};
use super::{FilesRead, Job, Ran, process};
use crate::case::{Program, Root};
use crate::problem::Problem;
use host::Host;
use project::{Keep, Project};
use unit::Unit;

#[derive(Default)]
pub(super) struct Builds(Mutex<State>);

#[derive(Default)]
struct State {
    /// The programs that no build has taken yet, by the folder of their project.
    waiting: HashMap<PathBuf, Vec<Unit>>,
    built: HashMap<unit::Key, Result<Arc<Binary>, Problem>>,
}

struct Binary {
    unit: Unit,
    executable: PathBuf,
    inputs: FilesRead,
    build: Arc<Build>,
}

/// What the programs of one Cargo invocation have in common.
struct Build {
    project: PathBuf,
    /// The folder of each library's sources, by the name of its crate.
    crates: HashMap<String, Vec<PathBuf>>,
    keep: Keep,
}

impl Builds {
    pub(super) fn announce(&self, program: &Program, root: &Root) {
        self.state().add(program, root);
    }

    pub(super) fn run(
        &self,
        job: Job<'_>,
        scratch: &Scratch,
        session: &Session,
    ) -> Result<Ran, Problem> {
        let binary = self.binary(job, session)?;
        let Binary { unit, build, .. } = &*binary;
        let mut command = job.command_in(&binary.executable, scratch);
        command.args(job.args(scratch));
        let mut finished = process::run(command, job.program.timeout, scratch, session)?;
        finished.edit_output(|text| unit.as_written(text, &build.project, &scratch.work()));
        let folders_of = |name: &str| {
            let folders = build.crates.get(&name.replace('-', "_"))?;
            Some((name.to_owned(), folders.clone()))
        };
        // Told where the project is, a program may read any file of it.
        let mut words = job.program.args.iter().chain(job.program.env.values());
        let roams = words.any(|word| word.contains("{project}"));
        let mut ran = Ran::from(finished);
        let inputs = binary.inputs.clone().filter(|_| !roams);
        ran.read = inputs.map(|inputs| unit.on_disk().into_iter().chain(inputs).collect());
        ran.record.roots.packages = job.classes.package_names().filter_map(folders_of).collect();
        ran.record.roots.bases = vec![build.keep.folder().to_owned()];
        Ok(ran)
    }

    /// The first thread to ask builds all that is waiting, while the others wait for it.
    fn binary(&self, job: Job<'_>, session: &Session) -> Result<Arc<Binary>, Problem> {
        let mut state = self.state();
        let key = state.add(job.program, job.root);
        if !state.built.contains_key(&key) {
            let units = state.waiting.remove(job.project()).unwrap_or_default();
            let binaries = build(&units, job.root, session)
                .unwrap_or_else(|problem| vec![Err(problem); units.len()]);
            let keys = units.into_iter().map(|unit| unit.key);
            state.built.extend(keys.zip(binaries));
        }
        state.built[&key].clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("a build does not panic")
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

/// Gives each unit's binary, or the reason why it has none.
fn build(
    units: &[Unit],
    root: &Root,
    session: &Session,
) -> Result<Vec<Result<Arc<Binary>, Problem>>, Problem> {
    let host = Host::at_or_above(&root.project)?;
    let project = Project::lock(host.as_ref(), &root.project)?;
    project.write(host.as_ref(), units)?;
    let mut report = cargo::build(&project, host.as_ref(), &root.project, session)?;
    let build = Arc::new(Build {
        project: project.folder.clone(),
        crates: std::mem::take(&mut report.crates),
        keep: project.keep()?,
    });
    let binary = |unit: &Unit| {
        let executable = report.executable(unit, &project.folder)?;
        Ok(Arc::new(Binary {
            unit: unit.clone(),
            executable: build.keep.hold(executable)?,
            inputs: inputs::built_from(executable, &project.folder, &root.folder),
            build: Arc::clone(&build),
        }))
    };
    Ok(units.iter().map(binary).collect())
}
