//! Python's tracebacks, as CPython and other tools print them.

mod chain;
mod cpython;
mod ipython;
mod pytest;
mod rich;
mod unittest;

use crate::parse::scan::Builtin;

/// Where two formats would take the same line, the earlier one does.
pub(super) const FORMATS: &[Builtin] =
    &[pytest::FORMAT, unittest::FORMAT, ipython::FORMAT, rich::FORMAT, cpython::FORMAT];
