//! `Trace` and `Frame`: the plain data that every other module speaks.

mod display;
mod names;
mod stack_kind;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use display::printable;
pub(crate) use names::plain_rust_path;
pub(crate) use stack_kind::StackKind;

/// How deeply causes, contexts and members may nest.
///
/// Traces are walked recursively, so whatever builds one stops here.
pub(crate) const MAX_NESTING: usize = 1_000;
/// How many frames a live exception may have, with all the errors under it.
pub(crate) const MAX_FRAMES: usize = 500_000;

/// One error with its stack, and the errors that led to it.
///
/// [`Display`](std::fmt::Display) prints it as a short traceback, and [`Serialize`] as the JSON of
/// `trytrace run --format json`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Trace {
    /// The error's type as a traceback prints it, such as `json.decoder.JSONDecodeError`.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// The error's text; empty if it has none.
    pub message: String,
    /// The stack, outermost first.
    pub frames: Vec<Frame>,
    /// The place that a Rust panic blames, which `#[track_caller]` moves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Box<Frame>>,
    /// Notes attached to the error. Most text formats cannot tell them from the message.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The error that this one was explicitly raised from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Box<Trace>>,
    /// The error being handled when this one was raised, if a reader would be shown it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<Box<Trace>>,
    /// The errors of a group.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Trace>,
    /// Stacks printed inside the message, as AutoGraph and MLIR do.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub embedded: Vec<Trace>,
    /// The name of the operation that an MLIR location belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The message with its `embedded` stacks taken out, if it has any.
    #[serde(skip)]
    pub(crate) words: Option<String>,
    /// For a stack inside a message, who printed it.
    #[serde(skip)]
    pub(crate) stack_kind: Option<StackKind>,
    /// Other names of the type that only a live object reveals.
    #[serde(skip)]
    pub(crate) aliases: Vec<String>,
    /// The full names of the type's base classes. `None` for a printed trace, which does not tell.
    #[serde(skip)]
    pub(crate) bases: Option<Vec<String>>,
}

/// One entry of a stack. Whatever the trace did not show is `None`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Frame {
    /// The file, as the trace names it.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The function.
    pub function: Option<String>,
    /// The source line, trimmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The column, counted as the language counts it: from 0 in Python, from 1 in Rust and V8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    /// The comment that ends the source line, without its marker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// How a translated stack marks this frame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<Mark>,
    /// Whether V8 reached this frame through an `await`, and printed it with `async`.
    #[serde(rename = "async", skip_serializing_if = "std::ops::Not::not")]
    pub is_async: bool,
    /// Whether V8 printed this frame with `new`.
    #[serde(rename = "new", skip_serializing_if = "std::ops::Not::not")]
    pub is_constructor: bool,
    /// Whether `__tracebackhide__` asks tools not to show this frame.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
    /// Whose frame this is. Parsers leave every frame as the user's.
    #[serde(skip_serializing_if = "Class::is_user")]
    pub class: Class,
    /// Shared, since every check works on a copy of the stack.
    #[serde(skip)]
    pub(crate) site: Option<Arc<Site>>,
}

/// What a run knew of a frame beyond what a trace shows, such as the line that its file has there.
#[derive(Clone, Debug, Default)]
pub(crate) struct Site {
    /// The file's full path, which `Frame::file` may abbreviate.
    pub(crate) path: String,
    /// The trace itself showed the source line.
    pub(crate) source_printed: bool,
    pub(crate) line: SiteLine,
    /// The functions that can be running at this line, where the language tells.
    pub(crate) scopes: Option<Vec<String>>,
    /// The line that Python's `traceback` module prints, where the interpreter has another.
    pub(crate) instruction_line: Option<u32>,
    /// The Python module that the frame runs in, where its file does not say whose it is.
    pub(crate) module: Option<String>,
    /// The class of `self`, in a method that the witness saw.
    pub(crate) owner: Option<String>,
    pub(crate) closure: Option<Closure>,
    /// The line is in an `async def`.
    pub(crate) is_in_coroutine: bool,
    /// The frame as a source map translates it.
    pub(crate) origin: Option<Frame>,
    /// In such a translation, the names that the map suggests for a minified function.
    pub(crate) original_names: Vec<Arc<str>>,
}

/// A Python function that uses the variables of another, as the wrapper that a decorator makes does.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Closure {
    /// Its code reads or sets an error's `__traceback__`.
    pub(crate) uses_traceback: bool,
}

/// The line that a frame names, as its file has it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum SiteLine {
    #[default]
    Unknown,
    OutsideFile,
    Text(String),
}

/// How AutoGraph treated a frame's function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mark {
    /// Converted to generated code, and printed with `*`.
    Converted,
    /// Called as it is from converted code, and printed with `**`.
    Allowlisted,
}

/// Whose code a frame runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Class {
    /// The program under test, which a filter must keep.
    #[default]
    User,
    /// The framework, which a filter must cut.
    Internal,
    /// The language's own code, which a filter may keep or cut.
    Runtime,
    /// Code that the framework wrote.
    Generated,
}

impl Class {
    /// Whether the code is the user's, as written or as a tool such as AutoGraph has converted it.
    pub(crate) fn is_user_or_generated(self) -> bool {
        matches!(self, Class::User | Class::Generated)
    }

    fn is_user(&self) -> bool {
        *self == Class::User
    }
}

impl Trace {
    /// An error of this type and message, with these frames, outermost first.
    pub fn new(kind: impl Into<String>, message: impl Into<String>, frames: Vec<Frame>) -> Self {
        Trace { kind: Some(kind.into()), message: message.into(), frames, ..Trace::default() }
    }

    /// This error and every one under it, embedded stacks included.
    pub(crate) fn walk(&self) -> impl Iterator<Item = &Trace> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let trace = pending.pop()?;
            pending.extend(trace.cause.as_deref());
            pending.extend(trace.context.as_deref());
            pending.extend(trace.members.iter().chain(&trace.embedded));
            Some(trace)
        })
    }

    /// The frames of this error and of every one under it.
    pub(crate) fn all_frames(&self) -> impl Iterator<Item = &Frame> {
        self.walk().flat_map(|error| &error.frames)
    }

    /// Changes this error and then every one under it, embedded stacks included.
    pub(crate) fn edit_all(&mut self, mut edit: impl FnMut(&mut Trace)) {
        let mut pending = vec![self];
        while let Some(trace) = pending.pop() {
            edit(trace);
            pending.extend(trace.cause.as_deref_mut());
            pending.extend(trace.context.as_deref_mut());
            pending.extend(trace.members.iter_mut().chain(&mut trace.embedded));
        }
    }
}

/// Compares the public fields, so that a frame made by hand can equal one from a run.
impl PartialEq for Frame {
    fn eq(&self, other: &Frame) -> bool {
        fn public(frame: &Frame) -> impl PartialEq {
            let Frame { file, line, function, source, column, comment, mark, class, .. } = frame;
            let flags = (frame.is_async, frame.is_constructor, frame.hidden);
            (file, line, function, source, column, comment, mark, class, flags)
        }
        public(self) == public(other)
    }
}

impl Eq for Frame {}

impl Frame {
    /// A frame of `function`, at this line of `file`.
    pub fn new(function: impl Into<String>, file: impl Into<String>, line: u32) -> Self {
        Frame {
            function: Some(function.into()),
            file: Some(file.into()),
            line: Some(line),
            ..Frame::default()
        }
    }

    /// Whether the trace itself showed the source line, as opposed to the file supplying it.
    pub(crate) fn source_printed(&self) -> bool {
        match &self.site {
            Some(site) => site.source_printed,
            None => self.source.is_some(),
        }
    }
}
