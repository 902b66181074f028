//! `Trace` and `Frame`: the plain data that every other module speaks.

use std::fmt;

use serde::Serialize;

/// How deeply causes, contexts and members may nest.
///
/// Traces are walked recursively, so whatever builds one stops here.
pub(crate) const MAX_NESTING: usize = 1_000;

/// One error with its stack, and the errors that led to it.
///
/// [`Display`](fmt::Display) prints it as a short traceback, and [`Serialize`] as the JSON of
/// `trytrace run --format json`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Trace {
    /// The error's type as a traceback prints it, such as `json.decoder.JSONDecodeError`.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// The error's text; empty if it has none.
    pub message: String,
    /// The stack, outermost first.
    pub frames: Vec<Frame>,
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
}

/// One entry of a stack. Whatever the trace did not show is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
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
    /// Whether `__tracebackhide__` asks tools not to show this frame.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
    /// Whose frame this is. Parsers leave every frame as the user's.
    #[serde(skip_serializing_if = "Class::is_user")]
    pub class: Class,
}

/// How AutoGraph treated a frame's function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    /// Converted to generated code, and printed with `*`.
    Converted,
    /// Called as it is from converted code, and printed with `**`.
    Allowlisted,
}

/// Whose code a frame runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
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
    fn is_user(&self) -> bool {
        *self == Class::User
    }
}

impl Trace {
    /// An error of this type and message, with these frames, outermost first.
    pub fn new(kind: impl Into<String>, message: impl Into<String>, frames: Vec<Frame>) -> Self {
        Trace {
            kind: Some(kind.into()),
            message: message.into(),
            frames,
            ..Trace::default()
        }
    }
}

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
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for frame in &self.frames {
            writeln!(f, "  {:?}", frame)?;
        }
        writeln!(f, "{}: {}", self.kind.as_deref().unwrap_or(""), self.message)
    }
}
