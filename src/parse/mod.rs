//! Text to traces.
//!
#![doc = include_str!("../../docs/formats.md")]

mod blocks;
mod chain;
mod clean;
mod color_eyre;
mod embedded;
mod formats;
mod go;
mod input;
mod ipython;
mod java;
mod lines;
mod margin;
mod message;
mod pytest;
mod python;
mod regex_format;
mod rich;
mod rust;
mod scanner;
mod text;
mod tree;
mod v8;

pub(crate) use embedded::without_stacks;
pub use embedded::{autograph, embedded, mlir};
pub use regex_format::{RegexFormat, RegexFormatError};
pub use scanner::Scanner;
pub(crate) use text::unescape;

use crate::Trace;
use formats::Builtin;

/// A way of printing traces. Implement it to read one that trytrace does not know.
pub trait Format: Send + Sync {
    /// What the format is called.
    fn name(&self) -> &str;

    /// The traces in `text`, in text order, each with its frames outermost first.
    ///
    /// [`find_as`] undoes colour codes, CRLF, a byte order mark and log prefixes before it calls this.
    fn parse(&self, text: &str) -> Vec<Trace>;
}

/// A trace, and the format that it was printed in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found {
    /// One of [`format_names`].
    pub format: &'static str,
    /// The error finally raised, with those that led to it.
    pub trace: Trace,
}

/// Every trace in `text`, in text order, whatever built-in format each is in.
pub fn find(text: &str) -> Vec<Found> {
    scan(Scanner::new(), text)
}

/// Every trace of one format in `text`, in text order.
pub fn find_as(format: &dyn Format, text: &str) -> Vec<Trace> {
    // The built-in formats clean as they read, which tells a margin from a message more surely.
    if formats::ALL.iter().any(|builtin| std::ptr::addr_eq(builtin, format)) {
        format.parse(text)
    } else {
        format.parse(&clean::clean(text))
    }
}

/// The built-in format of this name.
pub fn format(name: &str) -> Option<&'static dyn Format> {
    Some(formats::ALL.iter().find(|format| format.name == name)?)
}

/// The names of the built-in formats.
pub fn format_names() -> impl Iterator<Item = &'static str> {
    formats::ALL.iter().map(|format| format.name)
}

impl Format for Builtin {
    fn name(&self) -> &str {
        self.name
    }

    fn parse(&self, text: &str) -> Vec<Trace> {
        let found = Scanner::only(self.name).into_iter().flat_map(|scanner| scan(scanner, text));
        found.map(|found| found.trace).collect()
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

fn scan(mut scanner: Scanner, text: &str) -> Vec<Found> {
    scanner.push(text.as_bytes());
    scanner.close();
    std::iter::from_fn(|| scanner.pop()).collect()
}
