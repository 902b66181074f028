//! Finding the locations in a text.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::grammar::{Node, NodeId, Reader, is_identifier_part};

/// What may begin a location.
static OPENING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"loc\(|error: |note: ").expect("the pattern is valid"));

/// One location of a text.
pub(super) struct Location<'a> {
    /// Its bytes, with the `loc(...)` if it has one.
    pub(super) span: Range<usize>,
    pub(super) root: NodeId,
    /// The alias that it defines, without the `#`.
    pub(super) defines: Option<&'a str>,
}

/// The locations of a text, in order, and the nodes that they are made of.
#[derive(Default)]
pub(super) struct Scan<'a> {
    pub(super) nodes: Vec<Node<'a>>,
    pub(super) locations: Vec<Location<'a>>,
}

pub(super) fn scan(text: &str) -> Scan<'_> {
    let mut scan = Scan::default();
    // A broken location may have swallowed a good one, so its text is read again: but only this
    // much in all, which keeps the time linear.
    let mut rereading_left = 4 * text.len();
    let mut at = 0;
    while let Some(opening) = OPENING.find_at(text, at) {
        at = opening.end();
        let before = &text[..opening.start()];
        let is_wrapped = opening.as_str() == "loc(";
        let (start, is_in_place) = match is_wrapped {
            true => (opening.start(), !ends_in_identifier(before)),
            false => (opening.end(), is_line_start(before)),
        };
        if !is_in_place {
            continue;
        }

        let node_count = scan.nodes.len();
        let mut reader = Reader::new(text, start);
        let root = match is_wrapped {
            true => reader.wrapped(&mut scan.nodes),
            false => reader.bare(&mut scan.nodes),
        };
        if let Some(root) = root {
            at = reader.at;
            let defines = alias_being_defined(before).filter(|_| is_wrapped);
            scan.locations.push(Location { span: start..at, root, defines });
        } else {
            scan.nodes.truncate(node_count);
            match rereading_left.checked_sub(reader.at - start) {
                Some(left) => rereading_left = left,
                None => at = at.max(reader.at),
            }
        }
    }
    scan
}

/// Whether `loc(` after this text is the end of a longer name, as in `alloc(` or `table.loc(`.
fn ends_in_identifier(text: &str) -> bool {
    let text = text.strip_suffix('.').unwrap_or(text);
    text.ends_with(|c: char| c.is_alphanumeric() || c == '_')
}

/// Whether only an indent is between the end of this text and the start of its line.
pub(super) fn is_line_start(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t']);
    before.is_empty() || before.ends_with('\n')
}

/// The `x` of a text that ends in `#x = `.
fn alias_being_defined(before: &str) -> Option<&str> {
    let before = before.trim_end().strip_suffix('=')?.trim_end();
    let up_to_name = before.trim_end_matches(is_identifier_part);
    up_to_name.ends_with('#').then(|| &before[up_to_name.len()..])
}
