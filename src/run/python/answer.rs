//! Reads what the probe recorded of one run.

use std::path::PathBuf;

use serde::Deserialize;

use crate::case::Program;
use crate::finding::{Failure, Finding, Rule};
use crate::problem::Problem;
use crate::record::Record;
use crate::run::process::{Ending, Finished};
use crate::run::session::Scratch;
use crate::run::{Job, Ran};
use crate::trace::MAX_FRAMES;

#[derive(Deserialize)]
struct Answer {
    failed: Option<Failed>,
    #[serde(default)]
    is_too_large: bool,
    record: Record,
    read: Option<Vec<PathBuf>>,
    written: Vec<PathBuf>,
}

/// Something that had to work before the program could run.
#[derive(Deserialize)]
pub(super) struct Failed {
    stage: String,
    text: String,
}

/// `preloaded` are the files that the interpreter read before it forked.
pub(super) fn read(
    job: Job<'_>,
    scratch: &Scratch,
    finished: Finished,
    preloaded: &[PathBuf],
) -> Result<Ran, Failure> {
    let mut ran = Ran::from(finished);
    let (Ending::Exited(_), Ok(bytes)) =
        (ran.finished.ending, std::fs::read(scratch.folder.join("answer.json")))
    else {
        return Ok(ran);
    };
    let answer: Answer = serde_json::from_slice(&bytes).map_err(|error| {
        let stderr = String::from_utf8_lossy(&ran.finished.stderr);
        let cause = stderr.lines().last().map_or(error.to_string(), str::to_owned);
        Problem::new(format!(
            "the record of the run in {} is incomplete: {cause}",
            scratch.folder.display()
        ))
    })?;
    if let Some(failed) = answer.failed {
        return Err(failed.problem(job.program).into());
    }
    if answer.is_too_large {
        let headline =
            format!("the exception is over the limit: it has more than {MAX_FRAMES} frames");
        return Err(Finding::new(Rule::Flood, headline).into());
    }
    ran.record = answer.record;
    ran.written = answer.written;
    ran.read = answer.read.map(|read| [&read, preloaded].concat());
    Ok(ran)
}

impl Failed {
    pub(super) fn problem(&self, program: &Program) -> Problem {
        let prelude = program.preludes.iter().find(|(key, ..)| *key == self.stage);
        let mut message = format!("`{}` failed: {}", self.stage, self.text);
        if prelude.is_none() && self.text.starts_with("ModuleNotFoundError") {
            message = format!(
                "{}\nName it in `packages`, or choose an interpreter that has it with --python.",
                message.trim_end()
            );
        }
        Problem { message, place: prelude.map(|(_, _, place)| place.clone()) }
    }
}
