//! A test harness and assertion framework for traceback filtering.

mod trace;

pub mod parse;

pub mod origin;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use trace::{Class, Frame, Mark, Trace};
