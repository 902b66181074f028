//! What can be wrong with Python source.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

/// The place at which a source stops being Python.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub(super) line: u32,
    pub(super) column: u32,
    pub(super) reason: &'static str,
}

impl SyntaxError {
    /// The line, from 1.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// The column, in UTF-8 bytes from 0.
    pub fn column(&self) -> u32 {
        self.column
    }
}

/// Prints `LINE:COLUMN: reason`, with the column from 1 as editors count it.
impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column.saturating_add(1), self.reason)
    }
}

impl Error for SyntaxError {}

/// Two sources are not the same program. Prints a diff of their structure at the first difference.
#[derive(Clone, Debug)]
pub struct TreesDiffer {
    /// The file and the line of the first difference, in each source.
    pub(super) places: [(Option<Arc<str>>, u32); 2],
    pub(super) diff: String,
}

impl fmt::Display for TreesDiffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "the trees differ")?;
        let sides = [("---", "original"), ("+++", "generated")];
        for ((sign, role), (file, line)) in sides.into_iter().zip(&self.places) {
            writeln!(f, "{sign} {}:{line}", file.as_deref().unwrap_or(role))?;
        }
        f.write_str(self.diff.trim_end())
    }
}

impl Error for TreesDiffer {}
