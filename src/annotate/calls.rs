//! The calls that a run listed for injection, with their frames' classes.

use super::classify::Classifier;
use super::frames::Annotator;
use super::{Sources, Wanted};
use crate::problem::Problem;
use crate::record::Record;
use crate::trace::{Frame, Trace};

/// A call of one of the user's functions by other code, which may be the framework's.
pub(crate) struct Call {
    pub(crate) signature: String,
    pub(crate) callback: String,
    /// From the user's last frame down to the called function.
    pub(crate) frames: Vec<Frame>,
}

pub(crate) fn calls(
    record: &Record,
    wanted: Wanted<'_>,
    sources: &Sources,
) -> Result<Vec<Call>, Problem> {
    let Some(injection) = &record.injection else { return Ok(Vec::new()) };
    if !injection.is_complete {
        return Err(Problem::new(
            "the program calls its functions in more than 20,000 ways: split it",
        ));
    }
    let mut annotator = Annotator::new(record, sources, false);
    let classifier = Classifier::new(wanted.classes, &record.roots, &[]);
    let mut calls = Vec::new();
    for call in &injection.calls {
        let frames = call.frames.iter().map(|frame| frame.frame()).collect();
        let mut stack = Trace { frames, ..Trace::default() };
        annotator.locate(&mut stack);
        annotator.describe(&mut stack, &classifier)?;
        let (signature, callback) = (call.signature.clone(), call.callback.clone());
        calls.push(Call { signature, callback, frames: stack.frames });
    }
    Ok(calls)
}
