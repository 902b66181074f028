//! What the checks know of particular frameworks and cannot read from a preset.
//!
//! The text of their stacks is in `parse::embedded`. All other code speaks of kinds of stack.

/// TensorFlow's AutoGraph converts a function into generated code. When that fails, it raises a new
/// error whose message is an `in user code:` block that ends in the old error's type and message.
pub(crate) mod autograph {
    use crate::trace::{Class, StackKind, Trace};

    /// The error that a block names, wherever in the message it stands. Keras puts it in the middle.
    pub(crate) fn named_error(error: &Trace) -> Option<&Trace> {
        let is_block = |stack: &&Trace| stack.stack_kind == Some(StackKind::ConvertedCall);
        error.embedded.iter().filter(is_block).find(|stack| stack.kind.is_some())
    }

    /// The error that this one stands in for, with its message, if a block is the whole message.
    pub(crate) fn wrapped_error(error: &Trace) -> Option<(&Trace, &str)> {
        let named = named_error(error)?;
        Some((named, after_type(error.words.as_deref()?, named)?))
    }

    /// The message in `text`, if that reads `Type: message` with the type of `error`.
    pub(crate) fn after_type<'t>(text: &'t str, error: &Trace) -> Option<&'t str> {
        Some(text.strip_prefix(error.kind.as_deref()?)?.strip_prefix(':')?.trim())
    }

    /// Whether the frames inside the converted function are only in the message. AutoGraph drops
    /// them from the traceback when it falls back on `StagingError`.
    pub(crate) fn has_dropped_traceback(error: &Trace) -> bool {
        named_error(error).is_some_and(|block| !block.frames.is_empty())
            && error.frames.iter().all(|frame| frame.class != Class::Generated)
    }
}

/// XLA prints absolute paths without their leading slash, as in `code/train.py:3:0`.
pub(crate) mod xla {
    use std::path::{Path, PathBuf};

    /// The full path that XLA may have meant by `printed`.
    pub(crate) fn full_path(printed: &str) -> Option<PathBuf> {
        printed.contains('/').then(|| Path::new("/").join(printed))
    }

    /// The part of `path` that is there however it was printed.
    pub(crate) fn printed_path(path: &str) -> &str {
        path.trim_start_matches('/')
    }
}
