//! V8's stacks, as Node and test runners print them.

mod v8;

use crate::parse::scan::Builtin;

/// Where two formats would take the same line, the earlier one does.
pub(super) const FORMATS: &[Builtin] = &[v8::FORMAT];
