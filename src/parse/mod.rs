//! Text to traces.

pub mod autograph;
mod embedded;
pub mod mlir;

pub use embedded::embedded;
pub(crate) use embedded::without_stacks;
