//! Cleans a whole text for a format of the user's own.
//!
//! The built-in formats learn each trace's margin from a line that they know. Here no line is known,
//! so a prefix counts as a margin where two lines in a row have it.

use std::collections::HashMap;

use super::input::Input;
use super::margin::{Fit, Margin};
use crate::parse::text::{dedent, indent, is_blank};

/// `text` without colour codes, carriage returns and margins. The lines of each writer of a shared
/// log come together.
pub(crate) fn clean(text: &str) -> String {
    let mut input = Input::default();
    input.push(text.as_bytes());
    input.close();
    let lines: Vec<&str> = input.text().split_terminator('\n').collect();
    let mut writers = HashMap::new();
    let mut stripped: Vec<(usize, &str)> = (0..lines.len())
        .map(|index| {
            let (writer, line) = strip_margin(&lines, index);
            let count = writers.len();
            (*writers.entry(writer).or_insert(count), line)
        })
        .collect();
    stripped.sort_by_key(|(writer, _)| *writer);

    let indents =
        || stripped.iter().filter(|(_, line)| !is_blank(line)).map(|(_, line)| indent(line));
    // Lines that are all indented alike are more likely frames than a quotation.
    let shared = indents().min().filter(|least| indents().any(|other| other > *least));
    let mut cleaned = String::with_capacity(input.text().len());
    for (_, line) in &stripped {
        cleaned.push_str(dedent(line, shared.unwrap_or(0)));
        cleaned.push('\n');
    }
    if !input.text().ends_with('\n') {
        cleaned.pop();
    }
    cleaned
}

/// A line's writer, and its text without the longest margin that a neighbour shares.
fn strip_margin<'a>(lines: &[&'a str], index: usize) -> (Option<&'a str>, &'a str) {
    let line = lines[index];
    let neighbours = [index.wrapping_sub(1), index + 1].map(|index| lines.get(index).copied());
    let neighbours = || neighbours.into_iter().flatten().filter(|other| !is_blank(other));
    let shared = Margin::known(line)
        .0
        .starts()
        .find(|margin| neighbours().any(|other| !matches!(margin.strip(other), Fit::Outside)));
    match shared.map(|margin| (margin.writer(), margin.strip(line))) {
        Some((writer, Fit::Inside(text))) => (writer, text),
        _ => (None, line),
    }
}
