//! Finds the trace under test in what a program printed.

use std::sync::Arc;

use super::process::Finished;
use crate::case::{Capture, Pick, Program, TextFormat};
use crate::parse::{self, Format};
use crate::problem::Problem;
use crate::record::Printed;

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

/// The traces under test: all of them, unless the case picks one.
pub(super) fn printed_traces(
    program: &Program,
    format: Option<&dyn Format>,
    finished: &Finished,
) -> Vec<Printed> {
    let stream =
        if program.capture == Capture::Stdout { &finished.stdout } else { &finished.stderr };
    let text = String::from_utf8_lossy(stream);
    let printed = |format: &str, trace| Printed { format: format.to_owned(), trace };
    let mut traces: Vec<Printed> = match format {
        Some(format) => {
            let found = parse::find_as(format, &text).into_iter();
            found.map(|trace| printed(format.name(), trace)).collect()
        }
        None => {
            parse::find(&text).into_iter().map(|found| printed(found.format, found.trace)).collect()
        }
    };
    match program.pick {
        Some(Pick::First) => traces.truncate(1),
        Some(Pick::Last) => drop(traces.drain(..traces.len().saturating_sub(1))),
        None => {}
    }
    traces
}

impl Finished {
    /// Undoes in both streams what running the program added to its trace, or took from it.
    pub(super) fn edit_output(&mut self, edit: impl Fn(&str) -> String) {
        for stream in [&mut self.stdout, &mut self.stderr] {
            *stream = edit(&String::from_utf8_lossy(stream)).into_bytes();
        }
    }
}
