//! Finds the routes among a program's calls: the ways in which the framework calls the user's code.

use std::collections::HashSet;
use std::path::Path;

use crate::annotate::{Call, Run};
use crate::case::Promises;
use crate::frameworks::autograph;
use crate::language::{PYTHON, is_library_folder};
use crate::trace::{Class, Frame};

/// The errors that filters get wrong, by the names of their types. The probe's `injection.py` makes
/// them. The first has a cause and a note, and is the one that every route gets.
const ERRORS: [&str; 5] =
    ["ValueError", "KeyError", "OSError", "TwoArgumentError", "ExceptionGroup"];

pub(crate) fn injected_errors(has_groups: bool) -> &'static [&'static str] {
    &ERRORS[..ERRORS.len() - usize::from(!has_groups)]
}

pub(crate) struct Route {
    /// The framework's function that the user called.
    pub(crate) entry: Frame,
    /// The user's function, under the name that the user gave it.
    pub(crate) callback: Frame,
    /// The same in every mode, and for every call that takes this route.
    pub(crate) id: String,
    /// What the probe knows the route's first call by, in the mode that listed it.
    pub(crate) signature: String,
}

/// Whether a program that failed had got over the injected error, and failed outside the framework.
pub(crate) fn is_dealt_with(run: &Run) -> bool {
    let is_outside = run.witness.as_ref().is_some_and(|witness| {
        witness
            .meant
            .all_frames()
            .chain(&witness.passed)
            .all(|frame| frame.class != Class::Internal)
    });
    is_outside || run.trace().has_type("SystemExit")
}

/// Each route once, in the order of the calls.
pub(crate) fn routes(calls: &[Call], promises: &Promises) -> Vec<Route> {
    let mut seen = HashSet::new();
    let all = calls.iter().filter_map(|call| route_of(call, promises));
    all.filter(|route| seen.insert(route.id.clone())).collect()
}

fn route_of(call: &Call, promises: &Promises) -> Option<Route> {
    let (callback, above) = call.frames.split_last()?;
    let between = &above[above.iter().rposition(is_written_by_user).map_or(0, |at| at + 1)..];
    let is_callback = match (callback.class, callback.function_name()) {
        // AutoGraph also makes lambdas of `a if b else c`, and calls those by itself.
        (Class::Generated, "<lambda>") => between.last().is_some_and(autograph::is_plumbing),
        _ => is_written_by_user(callback) && !autograph::is_own_helper(callback),
    };
    let entry = entry_of(between, promises).filter(|_| is_callback)?;
    let caller = in_framework(between.iter().rev(), promises)?;
    let name = |frame: &Frame| {
        format!("{}:{}", frame.file.as_deref().unwrap_or_default(), frame.function_name())
    };
    let function = autograph::converted_function(callback).unwrap_or(callback.function_name());
    Some(Route {
        id: format!("{} {} {}", name(entry), name(caller), call.callback),
        entry: entry.clone(),
        callback: Frame { function: Some(function.to_owned()), ..callback.clone() },
        signature: call.signature.clone(),
    })
}

/// The framework's function through which a stack first enters it.
pub(crate) fn entry_of<'f>(frames: &'f [Frame], promises: &Promises) -> Option<&'f Frame> {
    in_framework(frames.iter(), promises)
}

/// The first internal frame that is no wrapper of the filter's own. Such a wrapper is a closure that
/// handles tracebacks, as TensorFlow's `error_handler` does, or that is hidden or allowed to show.
fn in_framework<'f>(
    frames: impl Iterator<Item = &'f Frame> + Clone,
    promises: &Promises,
) -> Option<&'f Frame> {
    let is_wrapper = |frame: &Frame| {
        frame.site.as_ref().and_then(|site| site.closure).is_some_and(|closure| {
            closure.uses_traceback
                || frame.hidden
                || promises.allow.iter().any(|it| it.names(frame))
        })
    };
    let run = frames
        .skip_while(|frame| frame.class != Class::Internal)
        .take_while(|frame| !is_written_by_user(frame));
    let mut internal =
        run.filter(|frame| frame.class == Class::Internal && !autograph::is_plumbing(frame));
    internal.clone().find(|frame| !is_wrapper(frame)).or_else(|| internal.next())
}

/// Leaves out other people's packages, and templates, where nobody could write a `raise`.
fn is_written_by_user(frame: &Frame) -> bool {
    let path = Path::new(frame.site.as_ref().map_or("", |site| &site.path));
    frame.class.is_user_or_generated()
        && (PYTHON.has_file(path) || (path.is_absolute() && path.extension().is_none()))
        && !path.iter().any(is_library_folder)
}
