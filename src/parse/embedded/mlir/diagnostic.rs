//! An error and its notes as one trace.

use std::ops::Range;

use super::grammar::NodeId;
use super::scan::{Location, is_line_start, scan};
use super::stacks::Stacks;
use crate::Trace;

const ERROR: &str = "error: ";
const NOTE: &str = "note: ";

/// The start of an error or of a note: all that comes before its text.
struct Heading {
    is_note: bool,
    span: Range<usize>,
    location: NodeId,
}

/// The first error in `text` and the notes under it, as one trace of type `error`.
///
/// Both `error: LOCATION: text` and `loc(...): error: text` are read. The frames are those of the
/// error's location, or of the first note that has any if the error has none. A `called from` note
/// adds its frames as callers. The text of any other note, however deeply it is nested, is in
/// [`Trace::notes`], and if it points somewhere else its location is in [`Trace::embedded`].
///
/// ```
/// let text = "error: \"f\"(\"a.py\":3:4): bad shape\n note: \"main\"(\"a.py\":9:0): called from";
/// let trace = trytrace::parse::mlir::diagnostic(text).unwrap();
/// assert_eq!(trace.message, "bad shape");
/// assert_eq!(trace.frames.len(), 2);
/// ```
pub fn diagnostic(text: &str) -> Option<Trace> {
    let scan = scan(text);
    let mut stacks = Stacks::new(&scan, text);
    let mut headings = (scan.locations.iter())
        .filter_map(|location| heading(text, location))
        .skip_while(|heading| heading.is_note)
        .peekable();
    let mut read = |heading: Heading, next: Option<&Heading>| {
        let end = next.map_or(text.len(), |next| next.span.start);
        let message = text.get(heading.span.end..end).unwrap_or_default();
        Trace { message: message.trim().into(), ..stacks.trace(heading.location) }
    };

    let mut error = read(headings.next()?, headings.peek());
    error.kind = Some("error".into());
    let mut callers = Vec::new();
    while let Some(heading) = headings.next_if(|heading| heading.is_note) {
        let note = read(heading, headings.peek());
        if note.message == "called from" {
            callers.push(note.frames);
            continue;
        }
        error.notes.push(note.message.clone());
        if error.frames.is_empty() {
            error.frames = note.frames;
        } else if !note.frames.is_empty() && note.frames != error.frames {
            error.embedded.push(note);
        }
    }
    error.frames.splice(..0, callers.into_iter().rev().flatten());
    Some(error)
}

/// The heading that `location` is part of, if it is not merely mentioned in a text.
fn heading(text: &str, location: &Location) -> Option<Heading> {
    let before = &text[..location.span.start];
    let after = &text[location.span.end..];
    let after = after.strip_prefix(':').unwrap_or(after);
    [ERROR, NOTE].into_iter().find_map(|severity| {
        let (before, after) = match before.strip_suffix(severity) {
            Some(before) => (before, after),
            None => (before, after.strip_prefix(' ')?.strip_prefix(severity)?),
        };
        is_line_start(before).then_some(Heading {
            is_note: severity == NOTE,
            span: before.len()..text.len() - after.len(),
            location: location.root,
        })
    })
}
