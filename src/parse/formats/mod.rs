//! The built-in formats. A language with several of them has a folder, and lists them there.

mod blocks;
mod go;
mod java;
mod javascript;
mod python;
mod report;
mod ruby;
mod rust;
mod tree;

use super::scan::Builtin;

/// Where two formats would take the same line, the earlier one does.
const LISTS: &[&[Builtin]] = &[
    // better-panic's header looks like Python's.
    rust::FORMATS,
    python::FORMATS,
    javascript::FORMATS,
    &[java::FORMAT],
    ruby::FORMATS,
    &[go::FORMAT, blocks::AUTOGRAPH, blocks::MLIR],
];

pub(super) fn all() -> impl Iterator<Item = &'static Builtin> {
    LISTS.iter().copied().flatten()
}
