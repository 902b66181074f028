//! The frames that patterns and snapshots see: those that outlive a toolchain.

use std::collections::HashSet;

use crate::frameworks::autograph;
use crate::language::LANGUAGES;
use crate::trace::{Class, Frame, Trace};

/// Python 3.12 runs these in the frame of the function around them.
pub(crate) fn is_comprehension(function: &str) -> bool {
    matches!(function, "<listcomp>" | "<setcomp>" | "<dictcomp>")
}

pub(crate) fn visible(trace: &Trace, show_runtime: bool, show_comprehensions: bool) -> Trace {
    let mut shown = trace.clone();
    if !show_runtime {
        shown.edit_all(|error| {
            error.frames.retain(|frame| frame.class != Class::Runtime);
            if !show_comprehensions {
                error.frames.dedup_by(inline_comprehension);
            }
        });
    }
    shown
}

/// Moves `outer` to the line of a comprehension that it runs, which then needs no frame.
fn inline_comprehension(inner: &mut Frame, outer: &mut Frame) -> bool {
    let inlines = is_comprehension(inner.function_name()) && inner.file == outer.file;
    if inlines {
        inner.function = outer.function.take();
        std::mem::swap(inner, outer);
    }
    inlines
}

/// The frames of a stack overflow up to the first that recurs, since its depth is the runtime's
/// affair. `None` for any other error.
pub(crate) fn without_overflow(error: &Trace) -> Option<&[Frame]> {
    let mut wordings = LANGUAGES.iter().flat_map(|language| language.overflow);
    let overflowed = wordings.any(|words| error.message.starts_with(words));
    let mut seen = HashSet::new();
    let mut frames = error.frames.iter().filter(|_| overflowed);
    let recurs =
        frames.position(|frame| !seen.insert((&frame.file, &frame.function, frame.line)))?;
    Some(&error.frames[..recurs])
}

/// What an error says beside any stack in its message. Where AutoGraph has wrapped the user's error
/// in such a stack, that is the user's message.
pub(super) fn own_words(error: &Trace) -> &str {
    match (autograph::wrapped_error(error), &error.words) {
        (Some((_, message)), _) => message,
        (None, Some(words)) => words.trim(),
        (None, None) => &error.message,
    }
}
