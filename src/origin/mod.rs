//! Where a line came from.
//!
//! [`PythonSource`] gives each node of a program its [`Origin`], a [`SourceMap`] takes generated
//! lines back to origins, and [`translate`] takes a whole stack through a map as
//! TensorFlow's AutoGraph does.
//!
//! `PythonSource` needs the `python-source` feature, and Source Map v3 the `source-map` feature.

mod map;
mod place;
#[cfg(feature = "python-source")]
mod python;
pub mod translate;
#[cfg(feature = "source-map")]
mod v3;

pub use map::SourceMap;
pub use place::Origin;
#[cfg(feature = "python-source")]
pub use python::{Node, NodeId, PythonSource, SyntaxError, TreesDiffer};
#[cfg(feature = "source-map")]
pub use v3::BadSourceMap;

/// Runs the manual's examples.
#[cfg(all(doctest, feature = "python-source", feature = "source-map"))]
#[doc = include_str!("../../docs/generated-code.md")]
struct Manual;
