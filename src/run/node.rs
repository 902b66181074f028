//! Runs a program with Node.

use super::session::{Scratch, Session};
use super::{Job, Ran, process};
use crate::document::Problem;

pub(super) fn run(job: Job<'_>, scratch: &Scratch, session: &Session) -> Result<Ran, Problem> {
    let mut command = job.command_in("node", scratch);
    command
        .arg("--stack-trace-limit=1000000")
        .arg(job.entry_path(scratch))
        .args(job.args(scratch));
    Ok(process::run(command, job.program.timeout, scratch, session)?.into())
}
