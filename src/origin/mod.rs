//! Where a line came from.
//!
//! [`PythonSource`] gives each node of a program its [`Origin`], a [`SourceMap`] takes generated
//! lines back to origins, and [`translate`] takes a whole stack through a map as
//! TensorFlow's AutoGraph does.

mod map;
mod place;
mod python;
pub mod translate;
#[cfg(feature = "source-map")]
mod v3;

pub use map::SourceMap;
pub use place::Origin;
pub use python::{Node, NodeId, PythonSource, SyntaxError, TreesDiffer};
#[cfg(feature = "source-map")]
pub use v3::BadSourceMap;

/// Runs the manual's examples.
#[cfg(all(doctest, feature = "source-map"))]
#[doc = include_str!("../../docs/generated-code.md")]
struct Manual;
