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
///
/// A trace that was read only in part could pass for a whole one, so it makes the test an error.
pub(super) fn printed_traces(
    program: &Program,
    format: Option<&dyn Format>,
    finished: &Finished,
) -> Result<Vec<Printed>, Problem> {
    let stream =
        if program.capture == Capture::Stdout { &finished.stdout } else { &finished.stderr };
    let text = String::from_utf8_lossy(stream);
    let printed = |format: &str, trace| Printed { format: format.to_owned(), trace };
    let (mut traces, omissions): (Vec<Printed>, _) = match format {
        Some(format) => {
            let (found, omissions) = format.parse_raw(&text);
            (found.into_iter().map(|trace| printed(format.name(), trace)).collect(), omissions)
        }
        None => {
            let (found, omissions) = parse::find_with_omissions(&text);
            (found.into_iter().map(|it| printed(it.format, it.trace)).collect(), omissions)
        }
    };
    if let Some(omission) = omissions.first() {
        return Err(Problem::new(omission.to_string()));
    }
    match program.pick {
        Some(Pick::First) => traces.truncate(1),
        Some(Pick::Last) => drop(traces.drain(..traces.len().saturating_sub(1))),
        None => {}
    }
    Ok(traces)
}

impl Finished {
    /// Undoes in both streams what running the program added to its trace, or took from it.
    pub(super) fn edit_output(&mut self, edit: impl Fn(&str) -> String) {
        for stream in [&mut self.stdout, &mut self.stderr] {
            *stream = edit(&String::from_utf8_lossy(stream)).into_bytes();
        }
    }
}
