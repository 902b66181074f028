//! Rust's panics and error reports.

mod color_eyre;
mod panic;

use crate::parse::scan::Builtin;

/// Where two formats would take the same line, the earlier one does.
pub(super) const FORMATS: &[Builtin] = &[color_eyre::FORMAT, panic::FORMAT];
