//! Comparing two trees, and showing how they differ.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use similar::TextDiff;

use super::tree::Tree;

/// How much of each tree a diff covers, in nodes. It bounds the time that the diff takes.
const WINDOW: usize = 300;
const CONTEXT: usize = 3;
const MAX_INDENT: usize = 40;
const MAX_VALUE: usize = 60;

/// The index of the first node at which the trees differ.
pub(super) fn first_difference(left: &Tree, right: &Tree) -> Option<usize> {
    let count = left.nodes.len().max(right.nodes.len());
    (0..count).find(|&index| identity(left, index) != identity(right, index))
}

fn identity(tree: &Tree, index: usize) -> Option<(u32, &str, &str)> {
    let entry = tree.nodes.get(index)?;
    Some((entry.depth, entry.kind, tree.value(index)))
}

/// The first hunk of a diff between the trees' outlines, which agree before `first`.
pub(super) fn diff(left: &Tree, right: &Tree, first: usize) -> String {
    let sides = [left, right]
        .map(|tree| (tree, first.saturating_sub(CONTEXT)..tree.nodes.len().min(first + WINDOW)));
    let nodes = sides.iter().flat_map(|(tree, window)| &tree.nodes[window.clone()]);
    let margin = nodes.map(|entry| entry.depth).min().unwrap_or(0);
    let [left, right] = sides.map(|(tree, window)| outline(tree, window, margin));

    let diff = TextDiff::from_lines(&left, &right);
    let mut unified = diff.unified_diff();
    let hunk = unified.context_radius(CONTEXT).iter_hunks().next();
    let changes = hunk.iter().flat_map(|hunk| hunk.iter_changes());
    changes.map(|change| format!("{} {}", change.tag(), change.value())).collect()
}

fn outline(tree: &Tree, window: Range<usize>, margin: u32) -> String {
    let line = |index: usize| {
        let entry = &tree.nodes[index];
        let depth = (entry.depth - margin) as usize;
        let value = tree.value(index);
        let shown = &value[..value.floor_char_boundary(MAX_VALUE)];
        // Two nodes that differ must give lines that differ. So a clipped indent shows its depth,
        // and a clipped value a hash.
        let indent = match depth {
            0..=MAX_INDENT => "  ".repeat(depth),
            _ => format!("{:>width$} ", depth, width = 2 * MAX_INDENT),
        };
        let rest = match value.len() - shown.len() {
            0 => String::new(),
            _ => format!(
                "... ({:08x})",
                BuildHasherDefault::<DefaultHasher>::new().hash_one(value) as u32
            ),
        };
        let line = format!("{indent}{} {}{rest}", entry.kind, shown.escape_debug());
        format!("{}\n", line.trim_end())
    };
    window.map(line).collect()
}
