//! Finds out whether this machine has what a case `requires`.

use std::env::consts::{ARCH, FAMILY, OS};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::Runner;
use super::environment::{command_for, on_path};
use super::memo::Memo;
use super::process::cannot_start;
use crate::case::{Program, Requirement, Root, Settings, Subject};
use crate::language::PYTHON;
use crate::problem::Problem;

/// What each tool said when it was asked for its version, by its path.
pub(super) type Versions = Memo<PathBuf, Result<Presence, Problem>>;

#[derive(Clone)]
pub(super) enum Presence {
    No,
    /// With its version, if that was asked for and is known.
    Yes(Option<String>),
}

impl Runner {
    /// Why a test with these settings has to be skipped, if it has to be.
    pub(crate) fn unmet_requirement(
        &self,
        settings: &Settings,
        root: &Root,
    ) -> Result<Option<String>, Problem> {
        let mut requirements: Vec<&Requirement> = settings.requires.iter().collect();
        requirements.sort_by_key(|requirement| &requirement.subject);
        for requirement in requirements {
            if let Some(lack) = self.lack(requirement, &settings.program, root)? {
                return Ok(Some(format!("requires {}, but {lack}", requirement.written)));
            }
        }
        self.rust.missing_feature(&settings.program, root)
    }

    fn lack(
        &self,
        requirement: &Requirement,
        program: &Program,
        root: &Root,
    ) -> Result<Option<String>, Problem> {
        let Requirement { written, subject, .. } = requirement;
        let (name, found) = match subject {
            Subject::Platform(name) if [OS, FAMILY, ARCH].contains(name) => return Ok(None),
            Subject::Platform(_) => return Ok(Some(format!("this is {OS} on {ARCH}"))),
            Subject::NpmPackage(name) => (name.as_str(), npm_package(name, program)),
            Subject::Tool(name) => {
                let found = match on_path(&command_for(name, program, &root.project)) {
                    Some(tool) if requirement.has_bounds() => {
                        self.tool_version(tool, program, root)?
                    }
                    Some(_) => Presence::Yes(None),
                    None => Presence::No,
                };
                (if name == "rustc" { "rust" } else { name.as_str() }, found)
            }
            // With no Python at all this is an error, since skipping would turn a whole suite green.
            Subject::Python => {
                let interpreter = self.python.before_installing(program, root, self.session()?)?;
                ("python", self.tool_version(interpreter, program, root)?)
            }
            Subject::PythonPackage(name) | Subject::Unprefixed(name) => {
                let (session, wants_version) = (self.session()?, requirement.has_bounds());
                let interpreter = self.python.for_program(program, root, session)?;
                let package = self.python.look_up(
                    name,
                    wants_version,
                    interpreter,
                    program,
                    root,
                    session,
                )?;
                let found =
                    if package.is_present { Presence::Yes(package.version) } else { Presence::No };
                (name.as_str(), found)
            }
        };
        match found {
            Presence::No if matches!(subject, Subject::Unprefixed(_)) => {
                no_package(name, program, root)
            }
            Presence::No => Ok(Some(format!("{name} is not installed"))),
            Presence::Yes(_) if !requirement.has_bounds() => Ok(None),
            Presence::Yes(version) => {
                let version = version.unwrap_or_default();
                // A skip would be for ever, and for no reason that anybody chose.
                let is_within = requirement.accepts(&version).ok_or_else(|| {
                    Problem::new(format!(
                        "requires {written}, but the version of {name} is not known\n\
                         Drop the bound. A Python package can also be given a `__version__`."
                    ))
                })?;
                Ok((!is_within).then(|| format!("{name} is {version}")))
            }
        }
    }

    fn tool_version(
        &self,
        tool: PathBuf,
        program: &Program,
        root: &Root,
    ) -> Result<Presence, Problem> {
        self.versions.get(tool.clone(), || {
            let ask = match tool.file_stem().and_then(|stem| stem.to_str()) {
                Some("go") => "version",
                Some("java" | "javac") => "-version",
                _ => "--version",
            };
            version_printed_by(command_for(&tool, program, &root.project).arg(ask))
        })
    }
}

/// The first number with a dot in it, or else the first number, on either stream.
fn version_printed_by(command: &mut Command) -> Result<Presence, Problem> {
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| cannot_start(command.get_program(), &error))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    // The JVM first echoes `JAVA_TOOL_OPTIONS`, which may hold any number.
    let line = printed
        .lines()
        .find(|line| !line.contains("Picked up ") && line.contains(char::is_numeric));
    let numbers = line.unwrap_or_default().split(|c: char| !c.is_ascii_digit() && c != '.');
    let numbers: Vec<&str> =
        numbers.map(|n| n.trim_matches('.')).filter(|n| !n.is_empty()).collect();
    let version = numbers.iter().find(|number| number.contains('.')).or(numbers.first());
    Ok(Presence::Yes(
        version.filter(|_| output.status.success()).map(|version| (*version).to_owned()),
    ))
}

fn npm_package(name: &str, program: &Program) -> Presence {
    let manifest_above = |folder: &Path| {
        std::fs::read(folder.join("node_modules").join(name).join("package.json")).ok()
    };
    program.folder().ancestors().find_map(manifest_above).map_or(Presence::No, |manifest| {
        let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap_or_default();
        Presence::Yes(manifest["version"].as_str().map(str::to_owned))
    })
}

/// A name that is no Python package is a reason to skip only if nothing else can have been meant.
fn no_package(name: &str, program: &Program, root: &Root) -> Result<Option<String>, Problem> {
    let mut words = program.command.iter();
    let runs_python = match program.command.is_empty() {
        true => program.language == PYTHON,
        false => words.any(|word| word.contains("python") || word.contains("pytest")),
    };
    // A Python tool such as pytest is often on the path and missing from the case's interpreter.
    let is_binary = |tool: PathBuf| {
        let mut start = [0; 2];
        let read = std::fs::File::open(tool).and_then(|mut file| file.read_exact(&mut start));
        read.is_ok() && start != *b"#!"
    };
    let is_other = on_path(&command_for(name, program, &root.project)).is_some_and(is_binary)
        || matches!(npm_package(name, program), Presence::Yes(_));
    match runs_python && !is_other {
        true => Ok(Some(format!("the Python package {name} is not installed"))),
        false => Err(Problem::new(format!(
            "requires {name}, which is no platform and no installed Python package\n\
             Say what it is: `tool:{name}`, `npm:{name}` or `pypi:{name}`."
        ))),
    }
}
