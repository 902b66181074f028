//! Reads what the probe recorded of one run.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use serde::Deserialize;

use crate::case::Program;
use crate::finding::{Finding, Rule};
use crate::problem::Problem;
use crate::run::process::{Ending, Finished};
use crate::run::session::Scratch;
use crate::run::{Failure, Job, Ran};
use crate::trace::{Frame, Trace};

/// The live exception.
pub(in crate::run) struct Live {
    pub(in crate::run) trace: Trace,
    pub(in crate::run) cyclic: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Answer {
    failed: Option<Failed>,
    /// The limit that the exception went over.
    over: Option<String>,
    #[serde(default)]
    errors: Vec<Error>,
    cyclic: BTreeSet<String>,
    packages: HashMap<String, Vec<PathBuf>>,
    possibly_meant: HashMap<String, Vec<String>>,
    stdlib: PathBuf,
    interpreter: Option<PathBuf>,
    prefixes: Vec<PathBuf>,
    read: Option<Vec<PathBuf>>,
}

/// Something that had to work before the program could run.
#[derive(Deserialize)]
pub(super) struct Failed {
    stage: String,
    text: String,
}

#[derive(Deserialize)]
struct Error {
    /// The earlier error that this one hangs under, and how.
    link: Option<(usize, Relation)>,
    /// The type's module, qualified name and name.
    names: [String; 3],
    message: String,
    notes: Vec<String>,
    frames: Vec<RecordedFrame>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Relation {
    Cause,
    Context,
    Member,
}

/// File, line, function, column, source, and whether it is hidden.
type RecordedFrame = (String, Option<u32>, String, Option<u32>, Option<String>, bool);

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
    if let Some(over) = answer.over {
        return Err(Finding::new(
            Rule::Flood,
            format!("the exception is over the limit: it has {over}"),
        )
        .into());
    }
    ran.live = assemble(answer.errors).map(|trace| Live { trace, cyclic: answer.cyclic });
    ran.packages = answer.packages;
    ran.possibly_meant = answer.possibly_meant;
    ran.standard_library = Some(answer.stdlib);
    (ran.interpreter, ran.prefixes) = (answer.interpreter, answer.prefixes);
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

/// Builds the tree from its leaves up, so that depth costs no stack.
fn assemble(errors: Vec<Error>) -> Option<Trace> {
    let mut built: Vec<_> =
        errors.into_iter().map(|error| (error.link, error.into_trace())).collect();
    loop {
        let (link, mut trace) = built.pop()?;
        trace.members.reverse();
        let Some((index, relation)) = link else {
            return Some(trace);
        };
        let (_, above) = built.get_mut(index)?;
        match relation {
            Relation::Cause => above.cause = Some(Box::new(trace)),
            Relation::Context => above.context = Some(Box::new(trace)),
            Relation::Member => above.members.push(trace),
        }
    }
}

impl Error {
    fn into_trace(self) -> Trace {
        let [module, qualified, name] = self.names;
        let full = format!("{module}.{qualified}");
        let frames =
            self.frames.into_iter().map(|(file, line, function, column, source, hidden)| Frame {
                file: Some(file),
                line,
                function: Some(function),
                column,
                source: source.map(|source| source.trim().to_owned()),
                hidden,
                ..Frame::default()
            });
        Trace {
            kind: Some(if ["builtins", "__main__"].contains(&&*module) {
                qualified
            } else {
                full.clone()
            }),
            aliases: vec![full, name],
            message: self.message,
            notes: self.notes,
            frames: frames.collect(),
            ..Trace::default()
        }
    }
}
