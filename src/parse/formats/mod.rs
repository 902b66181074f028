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

#[cfg(test)]
mod tests {
    use crate::parse::scan::FormatTable;

    /// If this fails, give a new format an anchor that another has already.
    #[test]
    fn the_anchors_are_few_and_long_enough_for_the_fast_search() {
        assert!(FormatTable::new(super::all().copied().collect()).skims_quickly());
    }
}
