//! Generated code: origins, source maps, translation, and the stacks that messages hold.

mod autograph;
mod corpus;
mod mlir;
