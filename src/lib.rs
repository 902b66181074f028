//! A test harness and assertion framework for traceback filtering.
//!
//! A case file holds a failing program, its filter modes and the frames expected:
//!
//! ```toml
//! # cases/scan.toml
//! preset = "jax"
//! source = '''
//! from jax import lax
//!
//! def step(carry, x):
//!     raise ValueError("bad step")
//!
//! lax.scan(step, 0, None, length=3)
//! '''
//!
//! [expect]
//! type = "ValueError"
//! frames = ["<module>: lax.scan(step", "step: raise ValueError"]
//! ```
//!
//! A [`Suite`] runs each case once for each mode, under `cargo test` or nextest. It checks the
//! trace against the patterns, against the run with filtering off, and against an insta snapshot.
//!
//! Without case files, [`assert_trace!`] holds any text against the same patterns, and
//! [`Trace::parse`] and [`parse`] turn text into frames. [`filter`] has reference filters, and
//! [`origin`] follows frames through generated code.

mod annotate;
mod assert;
mod case;
mod check;
mod engine;
mod finding;
mod frameworks;
mod keys;
mod language;
mod paths;
mod pattern;
mod problem;
mod record;
mod report;
mod run;
mod share;
mod stable_hash;
mod suite;
mod toml;
mod trace;

#[cfg(any(feature = "python-source", feature = "source-map"))]
pub mod origin;
pub mod parse;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use check::filter;
pub use pattern::{Match, Mismatch, MismatchKind, Pattern, PatternError};
pub use suite::Suite;
pub use trace::{Class, Frame, Mark, Trace};

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use crate::assert::{Subject, assert_trace, literal, pattern};
}

/// Runs the manual's Rust examples.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/commands.md")]
#[doc = include_str!("../docs/patterns.md")]
struct Manual;
