//! error-stack's reports: a tree of errors, and under it their backtraces, by number.
//!
//! ```text
//! Error: cannot save
//! ├╴at src/main.rs:9:12
//! │
//! ╰─▶ disk full
//!     ├╴at src/main.rs:4:9
//!     ╰╴backtrace (1)
//!
//! ━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━
//!
//! backtrace no. 1
//!    0: app::save
//! ```

use std::collections::HashMap;

use super::{blaming, frames, header};
use crate::parse::formats::tree::{Relation, Tree, untyped};
use crate::parse::scan::lines::{LONG_MESSAGE, Lines, MAX_GAP, RawLine};
use crate::parse::scan::{Builtin, Family, message};
use crate::parse::text::{self, is_blank, leading_number};
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin =
    Builtin { name: "error-stack", family: Family::Rust, anchors: &PLACES, locate, read };

/// How the place of an outermost error starts. Every error has a place, right under its message.
const PLACES: [&str; 2] = ["├╴at ", "╰╴at "];
const BRANCHES: [char; 6] = [' ', '│', '├', '╰', '─', '┬'];

/// One error of the tree, as it is printed.
struct Printed<'a> {
    /// What it is to the error above, and the column of its arrow. `None` for an outermost error.
    arrow: Option<(Relation, usize)>,
    /// The lines of its message, and then those of each attachment.
    texts: Vec<Vec<&'a str>>,
}

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let lines = PLACES.into_iter().find_map(|place| raw.lines_from(place))?;
    text::place(lines.peek()?.trim_ascii_end())?;
    header::above(lines, |_| false)
}

fn read(lines: &mut Lines<'_>, found: &mut Vec<Trace>) {
    let kind = header::take_type(lines);
    let mut printed = Vec::new();
    read_tree(lines, &mut printed);
    // A `Report<[C]>` has several outermost errors, with a blank line between them.
    while let Some(next) = next_tree(lines) {
        *lines = next;
        read_tree(lines, &mut printed);
    }
    let mut backtraces = backtraces(lines);

    /// How an error hangs under the one at this index.
    type Under = Option<(Relation, usize)>;
    let mut errors: Vec<(Under, Trace)> = Vec::new();
    // As in anyhow's reports, a backtrace is that of the whole chain, and so of its outermost error.
    let mut outermost = 0;
    for Printed { arrow, texts } in printed {
        if !matches!(arrow, Some((Relation::Cause, _))) {
            outermost = errors.len();
        }
        let mut texts = texts.into_iter().map(message::join);
        errors.push((arrow, untyped(texts.next().unwrap_or_default())));
        let own = errors.len() - 1;
        for text in texts {
            let number = text.strip_prefix("backtrace (").and_then(leading_number);
            let place = text.strip_prefix("at ").and_then(text::place);
            if let Some((number, ")")) = number {
                let owner = if errors[outermost].1.frames.is_empty() { outermost } else { own };
                errors[owner].1.frames = backtraces.remove(&number).unwrap_or_default();
            } else if place.is_some() && errors[own].1.location.is_none() {
                errors[own].1.location = place.map(Box::new);
            } else {
                errors[own].1.notes.push(text);
            }
        }
    }

    if !backtraces.is_empty() {
        lines.left_out("a backtrace belongs to none of its errors");
    }

    let mut trees: Vec<Tree> = Vec::new();
    for (arrow, mut error) in errors {
        let place = error.location.take().map(|place| *place);
        let error = blaming(error, place);
        match arrow.zip(trees.last_mut()) {
            Some(((relation, column), tree)) => {
                if relation == Relation::Member {
                    tree.close(column);
                }
                tree.open(relation, column, error);
            }
            None => trees.push(Tree::new(Trace { kind: kind.clone(), ..error })),
        }
    }
    found.extend(trees.into_iter().map(Tree::finish));
}

/// Reads an outermost error and all that hangs under it.
fn read_tree<'a>(lines: &mut Lines<'a>, printed: &mut Vec<Printed<'a>>) {
    let mut error = Printed { arrow: None, texts: vec![Vec::new()] };
    // How many characters of the drawing stand before the text at hand.
    let mut width = 0;
    while let Some(line) = lines.peek() {
        let rest = line.trim_start_matches(BRANCHES);
        let drawing = &line[..line.len() - rest.len()];
        let drawn = drawing.chars().count();
        if let Some(text) = rest.strip_prefix('╴') {
            width = drawn + 1;
            error.texts.push(vec![text]);
        } else if let Some(text) = rest.strip_prefix("▶ ").filter(|_| drawn > 0) {
            width = drawn + 2;
            let arrow = match drawing.ends_with('─') {
                true => (Relation::Cause, drawn.saturating_sub(2)),
                false => (Relation::Member, drawn - 1),
            };
            let next = Printed { arrow: Some(arrow), texts: vec![vec![text]] };
            printed.push(std::mem::replace(&mut error, next));
        } else {
            let is_indented = |line: &str| line.chars().take(width).all(|c| BRANCHES.contains(&c));
            let continues = match is_blank(line) && error.texts.len() > 1 {
                true => lines.following().peek().is_some_and(|it| !is_blank(it) && is_indented(it)),
                false => is_indented(line),
            };
            let Some(texts) = error.texts.last_mut().filter(|it| continues && it.len() < MAX_GAP)
            else {
                if continues {
                    lines.left_out(LONG_MESSAGE);
                }
                break;
            };
            texts.push(line.char_indices().nth(width).map_or("", |(at, _)| &line[at..]));
        }
        lines.advance();
    }
    printed.push(error);
}

/// The next outermost error of the same report.
fn next_tree<'a>(lines: &Lines<'a>) -> Option<Lines<'a>> {
    lines.peek().filter(|line| is_blank(line))?;
    let next = lines.following();
    next.peek().filter(|line| !is_blank(line) && header::after_error(line).is_none())?;
    let is_place = |line: &str| PLACES.iter().any(|place| line.starts_with(place));
    let is_end =
        |line: &str| is_place(line) || is_blank(line) || header::after_error(line).is_some();
    next.below().find(|(_, line)| is_end(line)).filter(|(_, line)| is_place(line)).map(|_| next)
}

/// Reads the backtraces under the tree, by their numbers.
fn backtraces(lines: &mut Lines<'_>) -> HashMap<u32, Vec<Frame>> {
    let mut backtraces = HashMap::new();
    let mut ahead = lines.past_blanks();
    if ahead.skip(|line| line.starts_with("━━━━")) {
        let number = |line: &str| Some(leading_number(line.strip_prefix("backtrace no. ")?)?.0);
        loop {
            ahead = ahead.past_blanks();
            let Some(number) = ahead.take(number) else { break };
            backtraces.insert(number, frames::read(&mut ahead));
            *lines = ahead;
        }
    }
    backtraces
}
