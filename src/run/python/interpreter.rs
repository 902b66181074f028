//! Chooses the interpreter for a program: the user's, the project's, or one with `packages`.

use std::path::PathBuf;

use pep440_rs::{Version, VersionSpecifiers};
use serde::Deserialize;
use serde_json::json;

use super::{Interpreters, import_path, packages};
use crate::case::{Program, Root};
use crate::problem::Problem;
use crate::run::environment::command_for;
use crate::run::process::output_of;
use crate::run::session::Session;

/// What an interpreter has under one name.
#[derive(Clone, Deserialize)]
pub(in crate::run) struct PackageFacts {
    pub(in crate::run) is_present: bool,
    /// That of the copy which a program would import, if it was asked for and is known.
    pub(in crate::run) version: Option<String>,
    /// The version of the distribution of this name.
    installed: Option<String>,
}

enum Choice<'a> {
    Existing(PathBuf),
    Install(&'a [String]),
}

impl Interpreters {
    /// The interpreter that new environments are made from.
    pub(super) fn base(&self) -> PathBuf {
        let on_path = || if cfg!(windows) { "python" } else { "python3" }.into();
        self.chosen.clone().unwrap_or_else(on_path)
    }

    pub(in crate::run) fn for_program(
        &self,
        program: &Program,
        root: &Root,
        session: &Session,
    ) -> Result<PathBuf, Problem> {
        match self.choose(program, root, session)? {
            Choice::Existing(interpreter) => Ok(interpreter),
            Choice::Install(wanted) => {
                let install =
                    || packages::environment(&self.base(), wanted, &root.project, session);
                self.environments.get((wanted.to_vec(), root.project.clone()), install)
            }
        }
    }

    /// An interpreter with the version that the program's will have.
    pub(in crate::run) fn before_installing(
        &self,
        program: &Program,
        root: &Root,
        session: &Session,
    ) -> Result<PathBuf, Problem> {
        Ok(match self.choose(program, root, session)? {
            Choice::Existing(interpreter) => interpreter,
            Choice::Install(_) => self.base(),
        })
    }

    fn choose<'a>(
        &self,
        program: &'a Program,
        root: &Root,
        session: &Session,
    ) -> Result<Choice<'a>, Problem> {
        if let Some(chosen) = &self.chosen {
            return Ok(Choice::Existing(chosen.clone()));
        }
        let look_up = |name: &str, interpreter: &PathBuf| {
            self.look_up(name, false, interpreter.clone(), program, root, session)
        };
        let mut candidates = own_environments(root, self.base());
        if !program.packages.is_empty() {
            for own in candidates {
                let has = |wanted| satisfies(wanted, |name| look_up(name, &own).ok()?.installed);
                if program.packages.iter().map(String::as_str).all(has) {
                    return Ok(Choice::Existing(own));
                }
            }
            return Ok(Choice::Install(&program.packages));
        }

        candidates.push(self.base());
        candidates.dedup();
        let has_fallback = !program.fallback_packages.is_empty();
        let framework = program.preload.first().and_then(|name| name.split(['.', '?']).next());
        if let Some(name) = framework.filter(|_| has_fallback || candidates.len() > 1) {
            for candidate in &candidates {
                if look_up(name, candidate)?.is_present {
                    return Ok(Choice::Existing(candidate.clone()));
                }
            }
        }
        Ok(match has_fallback {
            true => Choice::Install(&program.fallback_packages),
            false => Choice::Existing(candidates.swap_remove(0)),
        })
    }

    /// Looks for a package as `program` would. Finding its version may take importing it.
    pub(in crate::run) fn look_up(
        &self,
        name: &str,
        wants_version: bool,
        interpreter: PathBuf,
        program: &Program,
        root: &Root,
        session: &Session,
    ) -> Result<PackageFacts, Problem> {
        let configuration = json!({ "path": import_path(root), "wants_version": wants_version });
        let key = format!("{:?}", (&interpreter, name, &configuration, &program.env));
        self.found.get(key, || {
            let mut command = command_for(interpreter, program, &root.project);
            command.arg(self.probe(session)?).args(["version", &configuration.to_string(), name]);
            let purpose = format!("find the version of {name}");
            let printed = output_of(&mut command, &purpose)?;
            // An import may have printed before the answer.
            serde_json::from_str(printed.lines().last().unwrap_or_default())
                .map_err(|_| Problem::new(format!("cannot {purpose}\n{printed}")))
        })
    }
}

/// The active virtual environment, as under tox, and then the project's `.venv`. In a workspace
/// that may lie higher up in the repository.
fn own_environments(root: &Root, on_path: PathBuf) -> Vec<PathBuf> {
    let top = root.project.ancestors().find(|folder| folder.join(".git").exists());
    let top = top.unwrap_or(&root.project);
    let folders = root.folder.ancestors().take_while(|folder| folder.starts_with(top));
    let mut named = folders.flat_map(|folder| [".venv", "venv"].map(|name| folder.join(name)));
    let venv = named.find(|venv| venv.join("pyvenv.cfg").is_file());
    let is_active = std::env::var_os("VIRTUAL_ENV").is_some_and(|folder| !folder.is_empty());
    let active = is_active.then_some(on_path);
    active.into_iter().chain(venv.map(|venv| packages::interpreter_in(&venv))).collect()
}

/// Whether a requirement such as `jax>=0.7` is met. One with a path, extras or a marker never is.
fn satisfies(requirement: &str, installed: impl Fn(&str) -> Option<String>) -> bool {
    let end = requirement.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
    let (name, bounds) = requirement.split_at(end.unwrap_or(requirement.len()));
    let is_met = |bounds: VersionSpecifiers| {
        let version = installed(name).and_then(|version| version.parse::<Version>().ok());
        version.is_some_and(|version| bounds.contains(&version))
    };
    name.starts_with(char::is_alphanumeric) && bounds.trim().parse().is_ok_and(is_met)
}
