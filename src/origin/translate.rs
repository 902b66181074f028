//! A model of what TensorFlow's AutoGraph does to an error in converted code: to its stack, its
//! message and its type.

#![doc(alias = "autograph")]

use std::fmt::Write;

use super::SourceMap;
use crate::parse::autograph::{HEADER, NO_FUNCTION, NO_SOURCE, suffix};
use crate::{Frame, Mark};

/// Translates the stack under one converted call. Frames are outermost first, in and out.
///
/// The innermost frame that `map` knows becomes its origin, marked converted, and the frames
/// outside it go. Each frame in `converter_file` goes too, and marks its callee allowlisted.
pub fn stack(frames: &[Frame], map: &SourceMap, converter_file: &str) -> Vec<Frame> {
    let mut kept: Vec<Frame> = Vec::new();
    for frame in frames.iter().rev() {
        if let Some(origin) = map.translate_frame(frame) {
            kept.push(Frame { mark: Some(Mark::Converted), ..origin });
            break;
        }
        if frame.file.as_deref() != Some(converter_file) {
            let source = frame.source.as_deref().map(|source| source.trim().into());
            kept.push(Frame { source, ..frame.clone() });
        } else if let Some(callee) = kept.last_mut() {
            callee.mark = Some(Mark::Allowlisted);
        }
    }
    kept.reverse();
    kept
}

/// Translates the stacks of nested converted calls, given in the order that the error left them.
///
/// The first is translated whole. Each later one adds only the outermost frame of its translation.
pub fn chain(stacks: &[Vec<Frame>], map: &SourceMap, converter_file: &str) -> Vec<Frame> {
    let mut translated = stacks.iter().map(|frames| stack(frames, map, converter_file));
    let innermost = translated.next().unwrap_or_default();
    let callers = translated.rev().filter_map(|frames| frames.into_iter().next());
    callers.chain(innermost).collect()
}

/// The `in user code:` message for translated frames. `cause` is the error as `Type: message`.
pub fn message(frames: &[Frame], cause: &str) -> String {
    let mut text = format!("{HEADER}\n\n");
    for frame in frames {
        let file = frame.file.as_deref().unwrap_or_default();
        let line = frame.line.unwrap_or_default();
        let function = frame.function.as_deref().unwrap_or(NO_FUNCTION);
        let mark = frame.mark.map_or("", suffix);
        let source = frame.source.as_deref().map_or(NO_SOURCE, str::trim);
        // Writing to a string cannot fail.
        _ = writeln!(
            text,
            "    File \"{file}\", line {line}, in {function}{mark}\n        {source}"
        );
    }
    format!("{text}\n    {}\n", cause.replace('\n', "\n    "))
}

/// The type of the exception that AutoGraph raises in place of the user's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rewrite {
    /// The same type.
    Kept,
    /// `MultilineMessageKeyError`, a `KeyError` that does not quote its message.
    MultilineKeyError,
    /// `StagingError`, for a type that AutoGraph does not know how to construct.
    Staging,
}

/// The built-in types that AutoGraph constructs, and those that it never catches.
const KEPT_BUILTINS: [&str; 15] = [
    "AssertionError",
    "AttributeError",
    "Exception",
    "NameError",
    "NotImplementedError",
    "RuntimeError",
    "StopIteration",
    "TypeError",
    "UnboundLocalError",
    "ValueError",
    "BaseException",
    "BaseExceptionGroup",
    "GeneratorExit",
    "KeyboardInterrupt",
    "SystemExit",
];
const OP_ERRORS: &str = "tensorflow.python.framework.errors_impl.";
const OWN_ERRORS: [&str; 4] = [
    "tensorflow.python.autograph.impl.api.AutoGraphError",
    "tensorflow.python.autograph.impl.api.ConversionError",
    STAGING_ERROR,
    "tensorflow.python.autograph.pyct.errors.PyCTError",
];
const STAGING_ERROR: &str = "tensorflow.python.autograph.impl.api.StagingError";
const MULTILINE_KEY_ERROR: &str =
    "tensorflow.python.autograph.pyct.error_utils.MultilineMessageKeyError";

impl Rewrite {
    /// What becomes of an error whose type a traceback prints as `kind`.
    ///
    /// `is_plain_exception` says whether its `__init__` is that of `Exception` itself, as in
    /// `class Halt(Exception): pass`. That is false for a subclass of `ValueError`, and for every
    /// built-in subclass of `Exception`.
    pub fn of(kind: &str, is_plain_exception: bool) -> Self {
        // `OpError` itself takes an error code, which AutoGraph does not pass. Its subclasses don't.
        let is_op_error = kind.strip_prefix(OP_ERRORS).is_some_and(|name| name != "OpError");
        let is_known = is_op_error || KEPT_BUILTINS.contains(&kind) || OWN_ERRORS.contains(&kind);
        match kind {
            "KeyError" => Rewrite::MultilineKeyError,
            _ if is_known || is_plain_exception => Rewrite::Kept,
            _ => Rewrite::Staging,
        }
    }

    /// The type, as a traceback prints it, that an error of type `kind` has after this rewrite.
    pub fn apply(self, kind: &str) -> &str {
        match self {
            Rewrite::Kept => kind,
            Rewrite::MultilineKeyError => MULTILINE_KEY_ERROR,
            Rewrite::Staging => STAGING_ERROR,
        }
    }

    /// Whether AutoGraph may raise type `to` for an error of type `from`, judging by names alone.
    pub fn allows(from: &str, to: &str) -> bool {
        [true, false].into_iter().any(|is_plain| Rewrite::of(from, is_plain).apply(from) == to)
    }
}
