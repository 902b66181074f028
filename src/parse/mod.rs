//! Text to traces.
//!
#![doc = include_str!("../../docs/formats.md")]

mod embedded;
mod format;
mod formats;
mod omission;
mod regex_format;
mod scan;
mod text;

use std::sync::{Arc, LazyLock};

pub use embedded::{autograph, embedded, mlir};
pub(crate) use embedded::{read_message, read_note};
pub use format::Format;
pub use omission::Omission;
pub use regex_format::{FrameOrder, RegexFormat, RegexFormatError};
pub use scan::{Found, Scanner};
pub(crate) use text::unescape;

use crate::Trace;
use scan::{Builtin, FormatTable};

/// Every trace in `text`, in text order, whatever built-in format each is in.
pub fn find(text: &str) -> Vec<Found> {
    find_with_omissions(text).0
}

/// As [`find`], with what reading the traces left out.
pub(crate) fn find_with_omissions(text: &str) -> (Vec<Found>, Vec<Omission>) {
    Scanner::new().read_all(text)
}

/// Every trace of one format in `text`, in text order.
pub fn find_as(format: &dyn Format, text: &str) -> Vec<Trace> {
    format.parse_raw(text).0
}

/// The built-in format of this name.
pub fn format(name: &str) -> Option<&'static dyn Format> {
    Some(formats::all().find(|format| format.name == name)?)
}

/// The names of the built-in formats.
pub fn format_names() -> impl Iterator<Item = &'static str> {
    formats::all().map(|format| format.name)
}

impl Format for Builtin {
    fn name(&self) -> &str {
        self.name
    }

    fn parse(&self, text: &str) -> Vec<Trace> {
        self.parse_raw(text).0
    }

    /// A built-in format cleans as it reads, which tells a margin from a message more surely.
    fn parse_raw(&self, text: &str) -> (Vec<Trace>, Vec<Omission>) {
        let (found, omissions) = self.scanner().read_all(text);
        (found.into_iter().map(|found| found.trace).collect(), omissions)
    }
}

impl Builtin {
    fn scanner(&self) -> Scanner {
        Scanner::over(Arc::new(FormatTable::new(vec![*self])))
    }
}

impl Scanner {
    /// A scanner that detects the format of each trace.
    pub fn new() -> Self {
        static ALL: LazyLock<Arc<FormatTable>> =
            LazyLock::new(|| Arc::new(FormatTable::new(formats::all().copied().collect())));
        Scanner::over(ALL.clone())
    }

    /// A scanner for one built-in format, or `None` if there is none of that name.
    pub fn only(format: &str) -> Option<Self> {
        formats::all().find(|builtin| builtin.name == format).map(Builtin::scanner)
    }

    fn read_all(mut self, text: &str) -> (Vec<Found>, Vec<Omission>) {
        self.push(text.as_bytes());
        self.close();
        (std::iter::from_fn(|| self.pop()).collect(), self.take_omissions())
    }
}

impl Default for Scanner {
    fn default() -> Self {
        Self::new()
    }
}

impl Trace {
    /// The last trace in `text`, in any built-in format.
    ///
    /// ```
    /// let stderr = "thread 'main' panicked at src/main.rs:2:5:\nno job\n";
    /// assert_eq!(trytrace::Trace::parse(stderr).unwrap().message, "no job");
    /// ```
    pub fn parse(text: &str) -> Option<Trace> {
        find(text).pop().map(|found| found.trace)
    }
}
