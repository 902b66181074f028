//! Ruby's backtraces, as the interpreter and test runners print them.

mod backtrace;
mod interpreter;
mod minitest;
mod rspec;

use crate::parse::scan::Builtin;

/// Where two formats would take the same line, the earlier one does.
pub(super) const FORMATS: &[Builtin] = &[rspec::FORMAT, minitest::FORMAT, interpreter::FORMAT];
