//! What the checks know of particular frameworks and cannot read from a preset.
//!
//! The text of their stacks is in `parse::embedded`. All other code speaks of kinds of stack.

/// TensorFlow's AutoGraph converts a function into generated code. When that fails, it raises a new
/// error whose message is an `in user code:` block that ends in the old error's type and message.
pub(crate) mod autograph {
    use crate::trace::{Class, Frame, StackKind, Trace};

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

    /// The name that the user gave the function of a generated frame: `tf__step` is `step`.
    /// `None` for the functions that it makes of a branch or a loop's body.
    pub(crate) fn converted_function(frame: &Frame) -> Option<&str> {
        frame.function_name().strip_prefix("tf__").filter(|_| frame.class == Class::Generated)
    }

    /// Whether a generated frame is a function that AutoGraph made up, such as a branch's `if_body_1`.
    pub(crate) fn is_own_helper(frame: &Frame) -> bool {
        let name = frame.function_name().trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        let helpers = "<module> outer_factory inner_factory if_body else_body loop_body loop_test \
                       extra_test get_state set_state";
        frame.class == Class::Generated && helpers.split(' ').any(|helper| helper == name)
    }

    /// Whether a frame is one through which converted code makes every call, even to the user's own.
    pub(crate) fn is_plumbing(frame: &Frame) -> bool {
        frame.file.as_ref().is_some_and(|file| file.ends_with("autograph/impl/api.py"))
    }

    /// Whether the frames inside the converted function are only in the message. AutoGraph drops
    /// them from the traceback when it falls back on `StagingError`.
    pub(crate) fn has_dropped_traceback(error: &Trace) -> bool {
        named_error(error).is_some_and(|block| !block.frames.is_empty())
            && error.frames.iter().all(|frame| frame.class != Class::Generated)
    }
}

/// XLA cuts off the folder that all the paths of a stack share. That is often just the leading
/// slash, as in `code/train.py:3:0`, and is more if the project and the interpreter lie close.
pub(crate) mod xla {
    use std::path::{Path, PathBuf};

    use crate::language::PYTHON;

    /// The full paths that XLA may have meant by `printed`, in a stack with a file in one of `near`.
    pub(crate) fn full_paths<'p>(
        printed: &str,
        near: impl Iterator<Item = &'p PathBuf>,
    ) -> impl Iterator<Item = PathBuf> {
        let shared =
            near.flat_map(|folder| folder.ancestors()).filter(move |_| PYTHON.has_file(printed));
        let cuts =
            [Path::new("/")].into_iter().chain(shared).filter(move |_| printed.contains('/'));
        cuts.map(move |cut| cut.join(printed))
    }

    /// What may be left of `path` after the cut, the longest first.
    pub(crate) fn printed_paths(path: &str) -> impl Iterator<Item = &str> {
        let tails = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
        [path].into_iter().chain(tails)
    }
}
