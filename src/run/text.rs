//! Finds the trace under test in what a program printed.

use std::sync::Arc;

use super::process::Finished;
use crate::case::{Capture, Pick, Program, TextFormat};
use crate::parse::{self, Format};
use crate::problem::Problem;
use crate::trace::Trace;

/// The format that the case asks for, if any. `own` are the suite's.
pub(super) fn format_of<'a>(
    program: &'a Program,
    own: &'a [Arc<dyn Format>],
) -> Result<Option<&'a dyn Format>, Problem> {
    match &program.format {
        None => Ok(None),
        Some(TextFormat::Regexes(format)) => Ok(Some(&**format)),
        Some(TextFormat::Named(name, place)) => {
            let found = own.iter().map(|format| &**format).find(|format| format.name() == name);
            found.or(parse::format(name)).map(Some).ok_or_else(|| {
                let mut known: Vec<&str> = parse::format_names().collect();
                known.extend(own.iter().map(|format| format.name()));
                place.unknown("format", name, &known)
            })
        }
    }
}

pub(super) fn printed_trace(
    program: &Program,
    format: Option<&dyn Format>,
    finished: &Finished,
) -> Option<Trace> {
    let stream =
        if program.capture == Capture::Stdout { &finished.stdout } else { &finished.stderr };
    let text = String::from_utf8_lossy(stream);
    let mut traces = match format {
        Some(format) => parse::find_as(format, &text),
        None => parse::find(&text).into_iter().map(|found| found.trace).collect(),
    };
    match program.pick {
        Pick::First => traces.into_iter().next(),
        Pick::Last => traces.pop(),
    }
}

impl Finished {
    /// Undoes in both streams what running the program added to its trace, or took from it.
    pub(super) fn edit_output(&mut self, edit: impl Fn(&str) -> String) {
        for stream in [&mut self.stdout, &mut self.stderr] {
            *stream = edit(&String::from_utf8_lossy(stream)).into_bytes();
        }
    }
}
