//! Reference filters: what a correct filter makes of an unfiltered trace.
//!
//! Each is a pure function, and applies to causes, contexts, members and embedded stacks as well.
//!
//! ```
//! use trytrace::{Class, Frame, Trace, filter};
//!
//! let mut dispatch = Frame::new("dispatch", "framework/core.py", 80);
//! dispatch.class = Class::Internal;
//! let frames = vec![Frame::new("<module>", "app.py", 9), dispatch, Frame::new("step", "app.py", 4)];
//! let unfiltered = Trace::new("ValueError", "bad step", frames);
//!
//! let filtered = filter::remove_frames(&unfiltered, "UnfilteredStackTrace");
//! assert_eq!(filtered.frames.len(), 2);
//! assert_eq!(filtered.cause.unwrap().frames, unfiltered.frames);
//! ```

use std::borrow::Cow;

use crate::case::{Filter, Settings};
use crate::pattern::Additions;
use crate::trace::{Class, Frame, Trace};

/// Drops the frames that `__tracebackhide__` marks, as pytest does.
pub fn tracebackhide(trace: &Trace) -> Trace {
    keeping(trace, |frame| !frame.hidden)
}

/// Drops internal frames, and keeps the unfiltered stack as a cause of type `original`.
/// That cause takes over the error's own cause and context.
pub fn remove_frames(trace: &Trace, original: &str) -> Trace {
    let mut filtered = without_internal(trace);
    let mut wrapper = Trace::new(original, trace.summary(), trace.frames.clone());
    wrapper.cause = filtered.cause.take();
    wrapper.context = filtered.context.take();
    filtered.cause = Some(Box::new(wrapper));
    filtered
}

/// Drops internal frames, and says so in one `note` after the error's own.
pub fn quiet_remove_frames(trace: &Trace, note: &str) -> Trace {
    let mut filtered = without_internal(trace);
    filtered.notes.push(note.to_owned());
    filtered
}

/// Puts each frame at the origin that its file's source map gave while the file existed.
fn source_map(trace: &Trace) -> Trace {
    let mut translated = trace.clone();
    translated.edit_all(|error| {
        for frame in &mut error.frames {
            if let Some(origin) = frame.site.as_ref().and_then(|site| site.origin.clone()) {
                *frame = origin;
            }
        }
    });
    translated
}

/// `trace` under the mode's reference filter, if it has one.
pub(crate) fn of_mode<'t>(trace: &'t Trace, settings: &Settings) -> Cow<'t, Trace> {
    let promised = settings.promises.additions();
    Cow::Owned(match settings.filter {
        None => return with_note_for_cause(trace, promised),
        Some(Filter::Tracebackhide) => tracebackhide(trace),
        Some(Filter::RemoveFrames) => remove_frames(trace, promised.original.unwrap_or_default()),
        Some(Filter::QuietRemoveFrames) => {
            quiet_remove_frames(trace, promised.note.unwrap_or_default())
        }
        Some(Filter::SourceMap) => source_map(trace),
    })
}

/// Python has no notes before 3.11, so there JAX says in a cause with no frames what it later says
/// in a note. That cause takes over the error's own, as the one that `original` names does.
fn with_note_for_cause<'t>(trace: &'t Trace, promised: Additions<'_>) -> Cow<'t, Trace> {
    let is_note =
        |cause: &mut Box<Trace>| cause.frames.is_empty() && promised.is_promised(&cause.message);
    if promised.note.is_none() {
        return Cow::Borrowed(trace);
    }
    let mut noted = trace.clone();
    noted.edit_all(|error| {
        if let Some(note) = error.cause.take_if(is_note) {
            error.notes.push(note.message);
            (error.cause, error.context) = (note.cause, note.context);
        }
    });
    Cow::Owned(noted)
}

fn without_internal(trace: &Trace) -> Trace {
    keeping(trace, |frame| frame.class != Class::Internal)
}

fn keeping(trace: &Trace, keep: fn(&Frame) -> bool) -> Trace {
    let mut filtered = trace.clone();
    filtered.edit_all(|error| error.frames.retain(keep));
    filtered
}
