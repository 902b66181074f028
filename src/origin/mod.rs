//! Where a line came from.
//!
//! [`PythonSource`] gives each node of a program its [`Origin`], a [`SourceMap`] takes generated
//! lines back to origins, and [`translate`] takes a whole stack through a map.

mod error;
mod map;
#[cfg_attr(not(feature = "source-map"), allow(dead_code))]
mod path;
mod place;
mod python;
pub mod translate;
mod url;
#[cfg(feature = "source-map")]
mod v3;

#[cfg(feature = "source-map")]
pub use error::BadSourceMap;
pub use error::{SyntaxError, TreesDiffer};
pub use map::SourceMap;
#[cfg(feature = "source-map")]
pub(crate) use path::relative_path;
pub(crate) use path::{slashed, without_dots};
pub use place::Origin;
pub use python::{Node, NodeId, PythonSource};
pub(crate) use url::file_path;

/// Runs the manual's examples.
#[cfg(all(doctest, feature = "source-map"))]
#[doc = include_str!("../../docs/generated-code.md")]
struct Manual;
