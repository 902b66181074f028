//! The pattern language and its matcher. Nothing here touches the disk.

mod expectation;
mod explain;
mod frame;
mod goals;
mod matcher;
mod public;
mod stack;
mod text;

pub use public::{Match, Mismatch, MismatchKind, Pattern, PatternError};

pub(crate) use expectation::Expectation;
pub(crate) use frame::FramePattern;
pub(crate) use goals::Additions;
pub(crate) use text::{Text, read_glob, read_regex};
