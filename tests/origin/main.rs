//! Generated code: origins, source maps, translation, and the stacks that messages hold.

mod autograph;
#[cfg(feature = "cli")]
mod cli;
mod corpus;
mod map;
mod mlir;
mod python;
mod translate;
#[cfg(feature = "source-map")]
mod v3;
