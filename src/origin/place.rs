//! `Origin`: a place in the code that somebody wrote.

use std::sync::Arc;

use crate::Frame;

/// Where a piece of code was written. It is cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub(super) file: Option<Arc<str>>,
    pub(super) line: u32,
    pub(super) column: u32,
    pub(super) function: Option<Arc<str>>,
    pub(super) source: Option<Arc<str>>,
    pub(super) comment: Option<Arc<str>>,
}

impl Origin {
    /// This line and column of `file`.
    pub fn new(file: &str, line: u32, column: u32) -> Self {
        Origin {
            file: Some(file.into()),
            line,
            column,
            function: None,
            source: None,
            comment: None,
        }
    }

    /// Names the function.
    #[must_use]
    pub fn in_function(self, function: &str) -> Self {
        Origin { function: Some(function.into()), ..self }
    }

    /// Gives the text of the line.
    #[must_use]
    pub fn with_source(self, source: &str) -> Self {
        Origin { source: Some(source.into()), ..self }
    }

    /// The file, if it has a name.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The line, from 1.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// The column, from 0: UTF-8 bytes in Python source, UTF-16 units from a Source Map v3.
    pub fn column(&self) -> u32 {
        self.column
    }

    /// The innermost `def` that the code is, or is in. Classes and lambdas do not count.
    pub fn function(&self) -> Option<&str> {
        self.function.as_deref()
    }

    /// The whole line, without its line break.
    pub fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    /// The comment on the line: what follows its first `#`, trimmed.
    pub fn comment(&self) -> Option<&str> {
        self.comment.as_deref()
    }

    /// A frame at this line.
    pub(super) fn to_frame(&self) -> Frame {
        Frame {
            file: self.file().map(String::from),
            line: Some(self.line),
            function: self.function().map(String::from),
            source: self.source().map(|source| source.trim().into()),
            comment: self.comment().map(String::from),
            ..Frame::default()
        }
    }
}
