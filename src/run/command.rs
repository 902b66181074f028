//! Runs any argument list.

use std::path::{Path, PathBuf};

use super::environment::fill;
use super::python::Interpreters;
use super::session::{Scratch, Session};
use super::{Job, Ran, process};
use crate::problem::Problem;

pub(super) fn run(
    job: Job<'_>,
    scratch: &Scratch,
    session: &Session,
    python: &Interpreters,
) -> Result<Ran, Problem> {
    let (mut words, mut interpreter) = (Vec::new(), None);
    for word in &job.program.command {
        let filled = job.with_paths(word, scratch);
        words.push(match word.contains("{python}") {
            true => {
                let path = python.for_program(job.program, job.root, session)?;
                fill(&filled, "{python}", interpreter.insert(path))
            }
            false => filled,
        });
    }
    let executable = executable(&words[0], job, scratch);
    let mut command = match interpreter_line(&executable, job, scratch) {
        Some((interpreter, argument)) => {
            let mut command = job.command_in(interpreter, scratch);
            command.args(argument).arg(executable);
            command
        }
        None => job.command_in(executable, scratch),
    };
    command.args(&words[1..]).args(job.args(scratch));
    let mut ran = Ran::from(process::run(command, job.program.timeout, scratch, session)?);
    ran.record.roots.interpreter = interpreter;
    Ok(ran)
}

/// A bare name is looked up in `PATH`. A relative path may be among `files`, beside the case or in the project.
fn executable(written: &str, job: Job<'_>, scratch: &Scratch) -> PathBuf {
    let bases =
        [&scratch.work(), job.program.folder(), job.project()].map(|base| base.join(written));
    let is_path = Path::new(written).components().count() > 1;
    bases.into_iter().find(|path| is_path && path.is_file()).unwrap_or_else(|| written.into())
}

/// The interpreter and argument after `#!` in one of `files`, which have no permission to execute.
fn interpreter_line<'a>(
    script: &Path,
    job: Job<'a>,
    scratch: &Scratch,
) -> Option<(&'a str, Option<&'a str>)> {
    let mut files = job.program.files.iter();
    let (_, text) = files.find(|(name, _)| scratch.work().join(name) == script)?;
    let line = text.lines().next()?.strip_prefix("#!")?.trim();
    Some(match line.split_once([' ', '\t']) {
        Some((interpreter, argument)) => (interpreter, Some(argument.trim())),
        None => (line, None),
    })
}
