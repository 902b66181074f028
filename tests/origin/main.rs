//! Generated code: origins, source maps, translation, and the stacks that messages hold.

mod autograph;
#[cfg(feature = "cli")]
mod cli;
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
mod corpus;
#[cfg(feature = "python-source")]
mod map;
mod mlir;
#[cfg(feature = "python-source")]
mod python;
#[cfg(feature = "python-source")]
mod translate;
#[cfg(all(feature = "python-source", feature = "source-map"))]
mod v3;
