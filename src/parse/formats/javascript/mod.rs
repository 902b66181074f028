//! V8's stacks, as Node and test runners print them.

mod jest;
mod mocha;
mod node_test;
mod stack;
mod v8;
mod vitest;

use crate::parse::scan::Builtin;

/// Where two formats would take the same line, the earlier one does.
pub(super) const FORMATS: &[Builtin] =
    &[jest::FORMAT, vitest::FORMAT, node_test::FORMAT, mocha::FORMAT, v8::FORMAT];
