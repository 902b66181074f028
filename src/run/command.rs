//! Runs any argument list.

use std::path::{Path, PathBuf};

use super::environment::fill;
use super::python::Interpreters;
use super::session::{Scratch, Session};
use super::{Job, Ran, process};
use crate::document::Problem;

pub(super) fn run(
    job: Job<'_>,
    scratch: &Scratch,
    session: &Session,
    python: &Interpreters,
) -> Result<Ran, Problem> {
    let mut words = Vec::new();
    for word in &job.program.command {
        let filled = job.with_paths(word, scratch);
        words.push(match word.contains("{python}") {
            true => fill(
                &filled,
                "{python}",
                &python.for_program(job.program, job.root, session)?,
            ),
            false => filled,
        });
    }
    let mut command = job.command_in(executable(&words[0], job, scratch), scratch);
    command.args(&words[1..]).args(job.args(scratch));
    Ok(process::run(command, job.program.timeout, scratch, session)?.into())
}

/// A bare name is looked up in `PATH`. A relative path may be among `files`, beside the case or in the project.
fn executable(written: &str, job: Job<'_>, scratch: &Scratch) -> PathBuf {
    let bases =
        [&scratch.work(), job.program.folder(), job.project()].map(|base| base.join(written));
    let is_path = Path::new(written).components().count() > 1;
    bases
        .into_iter()
        .find(|path| is_path && path.is_file())
        .unwrap_or_else(|| written.into())
}
