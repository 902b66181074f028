//! What the reports of test runners share: a list of failures, each a message above its frames.

use crate::parse::scan::lines::{LONG_MESSAGE, Lines, MAX_GAP};
use crate::parse::text::{indent, is_blank, leading_number};
use crate::{Frame, Trace};

/// The indentation and the title of a heading such as `  2) adds up`.
pub(super) fn numbered_heading(line: &str) -> Option<(usize, &str)> {
    let (_, rest) = leading_number(line.trim_ascii_start())?;
    Some((indent(line), rest.strip_prefix(") ")?))
}

/// Reads the lines before the first that `is_end`, without the blank ones that end them.
///
/// It gives up after [`MAX_GAP`] lines in a row of which none `is_frame`. A last line that the
/// text cuts short is dropped.
pub(super) fn section<'a>(
    lines: &mut Lines<'a>,
    is_frame: impl Fn(&str) -> bool,
    mut is_end: impl FnMut(&Lines<'a>, &'a str) -> bool,
) -> Vec<&'a str> {
    let (mut texts, mut gap) = (Vec::new(), 0);
    while let Some(line) = lines.peek().filter(|line| !is_end(lines, line)) {
        let is_frame = is_frame(line);
        gap = if is_frame { 0 } else { gap + 1 };
        if gap > MAX_GAP {
            lines.left_out(LONG_MESSAGE);
            break;
        }
        if is_frame || !lines.is_partial() {
            texts.push(line);
        }
        lines.advance();
    }
    texts.truncate(without_blank_end(&texts).len());
    texts
}

pub(super) fn without_blank_end<'a, 'b>(lines: &'b [&'a str]) -> &'b [&'a str] {
    &lines[..lines.iter().rposition(|line| !is_blank(line)).map_or(0, |last| last + 1)]
}

/// Splits off the frames that end `lines`, where they are printed innermost first.
pub(super) fn split_frames<'a, 'b>(
    lines: &'b [&'a str],
    frame: impl Fn(&str) -> Option<Frame>,
) -> (&'b [&'a str], Vec<Frame>) {
    let lines = without_blank_end(lines);
    let frames: Vec<Frame> = lines.iter().rev().map_while(|line| frame(line)).collect();
    (without_blank_end(&lines[..lines.len() - frames.len()]), frames)
}

/// How a runner that may print its failures again at the end of a run lays them out.
pub(super) struct Layout {
    /// Reads a failure if the current line is its heading, and says whether it was.
    pub(super) failure: fn(&mut Lines<'_>, &mut Vec<Trace>) -> bool,
    /// The title of the second list.
    pub(super) recap: &'static str,
    /// How the runner's other lines start, of those that are not indented.
    pub(super) between: &'static [&'static str],
    /// How the line starts that ends a run. Only the second list may follow it.
    pub(super) footer: &'static str,
}

impl Layout {
    /// Reads the failures of one run, each of them once.
    pub(super) fn read(&self, lines: &mut Lines<'_>, found: &mut Vec<Trace>) {
        let (mut ahead, mut gap) = (*lines, 0);
        let (mut is_over, mut in_recap, mut repeated) = (false, false, 0);
        while let Some(line) = ahead.peek().filter(|_| gap < MAX_GAP) {
            let text = line.trim_ascii();
            if !is_over && (self.failure)(&mut ahead, found) {
                found.drain(..std::mem::take(&mut repeated));
                (*lines, gap) = (ahead, 0);
                continue;
            }
            let is_between = self.between.iter().any(|start| text.starts_with(start));
            if text == self.recap && !in_recap {
                (is_over, in_recap, repeated) = (false, true, found.len());
            } else if in_recap && !text.is_empty() && !is_between {
                break;
            } else if text.starts_with(self.footer) {
                is_over = true;
            } else if !(text.is_empty() || is_between || (indent(line) > 0 && !is_over)) {
                break;
            }
            ahead.advance();
            gap += 1;
        }
    }
}
