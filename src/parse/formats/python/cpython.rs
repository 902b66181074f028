//! CPython's tracebacks, exception groups, stacks and faulthandler dumps.

use super::chain::{self, DEEP_BOXES, HEADER, MAX_BOXES};
use crate::parse::formats::tree;
use crate::parse::scan::lines::{Lines, RawLine, UNKNOWN_LINE, find};
use crate::parse::scan::margin::Margin;
use crate::parse::scan::message::{self, Step};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{
    self, indent, is_blank, leading_number, sounds_like_error, trailing_number, type_and_message,
};
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "python",
    family: Family::Python,
    anchors: &[RECENT_CALL, "File \"", "+-+-", chain::CAUSE, chain::CONTEXT],
    locate,
    read: |lines, found| found.extend(read(lines)),
};

/// What every header of every Python renderer holds.
pub(super) const RECENT_CALL: &str = "(most recent call";
pub(super) const GROUP_HEADER: &str = "Exception Group Traceback (most recent call last):";
const STACK_HEADER: &str = "Stack (most recent call last):";
const THREAD_HEADER: &str = "(most recent call first):";
const FRAME: &str = "  File ";
/// How a frame's line starts: as printed, with tabs for indentation, and where loguru caught the error.
const FRAMES: [&str; 3] = [FRAME, "\tFile ", "> File "];
const FIRST_BORDER: &str = "  +-+---------------- 1 ";
/// What multiprocessing puts around the traceback that it quotes in a message.
const QUOTES: &str = "\"\"\"";

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    if let Some(lines) = locate_header(raw) {
        let quoted = lines.above().next().filter(|(_, line)| *line == QUOTES);
        let owner = quoted.and_then(|(quotes, _)| quotes.above().next());
        let owner = owner.filter(|(_, line)| type_and_message(line).is_some());
        return Some(owner.map_or(lines, |(owner, _)| owner));
    }
    (raw.lines_from(FRAME).filter(|lines| is_syntax_error(*lines)))
        .or_else(|| locate_unraised_group(raw))
        .or_else(|| {
            chain::locate_unraised(raw, |lines| starts_exception(lines) || is_group_line(lines))
        })
}

/// A header that frames follow. Log text may stand before it, so the margin is the first frame's.
pub(super) fn locate_header(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let text = raw.text.trim_ascii_end();
    let header = [GROUP_HEADER, HEADER, STACK_HEADER, THREAD_HEADER];
    let header = header.into_iter().find(|header| text.ends_with(header))?;
    let mut below = raw.below()?;
    if header == THREAD_HEADER && below.text.ends_with("  Garbage-collecting") {
        below = below.below()?;
    }
    let frame_start = |raw: RawLine<'_>| FRAMES.iter().find_map(|start| find(raw.text, start));
    // loguru and Typer leave a blank line under the header.
    if frame_start(below).is_none()
        && Margin::known(below.text).1.trim_matches([' ', '\t', '|']).is_empty()
    {
        below = below.below()?;
    }
    let (mut lead, frame) = below.text.split_at(frame_start(below)?);
    frame_line(frame)?;
    if header == GROUP_HEADER {
        lead = lead.strip_suffix("  | ")?;
    }
    Some(raw.lines_with(Margin::of(lead), header))
}

/// A group that was never raised has no header, only its `Type: message` above the first box.
fn locate_unraised_group(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let boxed = raw.lines_from(FIRST_BORDER)?.above();
    let (start, line) = boxed.take_while(|(_, line)| line.starts_with("  |")).last()?;
    type_and_message(unbox(line, 1)?).map(|_| start)
}

/// Whether a syntax error starts here, as CPython prints one with no header.
fn is_syntax_error(lines: Lines<'_>) -> bool {
    let place = lines.peek().and_then(frame_line);
    let mut below = lines.below().map(|(_, line)| line);
    place.is_some_and(|frame| frame.function.is_none())
        && below
            .find(|line| !line.starts_with("    ") && !is_blank(line))
            .is_some_and(names_syntax_error)
}

fn names_syntax_error(line: &str) -> bool {
    type_and_message(line)
        .is_some_and(|(kind, _)| matches!(kind, "SyntaxError" | "IndentationError" | "TabError"))
}

/// Whether an exception that has frames or members starts here.
pub(super) fn starts_exception(lines: Lines<'_>) -> bool {
    lines.peek().is_some_and(|line| indent(line) <= 2)
        && (is_group_line(lines) || locate_header(lines.raw).is_some() || is_syntax_error(lines))
}

fn is_group_line(lines: Lines<'_>) -> bool {
    lines.peek().is_some_and(|line| line.starts_with("  | "))
}

fn read(lines: &mut Lines<'_>) -> Option<Trace> {
    let reader = ExceptionReader::new(|_, _| false);
    let is_logged = lines.above().next().is_some_and(|(_, line)| message::is_timed(line));
    lines.raw.window.logged.set(is_logged);
    let trace = match lines
        .take(|line| [STACK_HEADER, THREAD_HEADER].into_iter().find(|header| line == *header))
    {
        Some(header) => {
            lines.skip(|line| line == "  Garbage-collecting");
            let mut frames = reader.frames(lines);
            if header == THREAD_HEADER {
                frames.reverse();
            }
            Trace { frames, ..Trace::default() }
        }
        None => reader.chain(lines),
    };
    tree::has_frames(&trace).then_some(trace)
}

/// Reads exceptions that stand in `depth` boxes.
#[derive(Clone, Copy)]
pub(super) struct ExceptionReader {
    depth: usize,
    /// Whether a line belongs to a report that the traceback is part of.
    ends_message: fn(&Lines<'_>, &str) -> bool,
}

impl ExceptionReader {
    pub(super) fn new(ends_message: fn(&Lines<'_>, &str) -> bool) -> Self {
        ExceptionReader { depth: 0, ends_message }
    }

    fn deeper(self) -> Self {
        ExceptionReader { depth: self.depth + 1, ..self }
    }

    /// A line's text. Before 3.13 some lines in a box lack its margin, so only a border has none.
    fn content(self, line: &str) -> Option<&str> {
        unbox(line, self.depth).or_else(|| (!is_border(line)).then_some(line))
    }

    pub(super) fn chain(self, lines: &mut Lines<'_>) -> Trace {
        let unbox = |line| unbox(line, self.depth);
        chain::read(lines, self.depth, unbox, |lines| self.exception(lines))
    }

    /// Reads one exception of a chain, with its members.
    pub(super) fn exception(mut self, lines: &mut Lines<'_>) -> Trace {
        if self.depth > 0 {
            // Typer leaves a blank line under each border.
            lines.skip(is_blank);
        }
        let header = lines.take(|line| {
            let text = self.content(line)?.trim_ascii_end();
            let text = text.strip_prefix("  + ").unwrap_or(text);
            [HEADER, GROUP_HEADER].into_iter().find(|header| text == *header)
        });
        // The outermost group draws a box around itself as well.
        if self.depth == 0 && (header == Some(GROUP_HEADER) || is_group_line(*lines)) {
            self = self.deeper();
        }
        let mut trace = Trace { frames: self.frames(lines), ..Trace::default() };
        let (after_frames, partial) = (*lines, lines.is_partial());
        let named = lines.take(|line| {
            let (kind, first) = type_and_message(self.content(line)?)?;
            (!partial || line.contains(':') || sounds_like_error(kind)).then_some((kind, first))
        });
        if let Some((kind, first)) = named {
            trace.kind = Some(kind.to_owned());
            trace.message = self.message(first, lines);
            if self.depth > 0 {
                trace.members = self.members(lines);
            }
        }
        if !trace.kind.as_deref().is_some_and(sounds_like_error)
            && self.goes_on(after_frames, named.is_some())
        {
            after_frames.left_out(UNKNOWN_LINE);
        }
        trace
    }

    /// Whether the traceback goes on below a line that seemed to end its frames, as it does when
    /// another thread prints in the middle of it.
    fn goes_on(self, from: Lines<'_>, has_type: bool) -> bool {
        const REACH: usize = 20;
        // Looking on from every complete traceback would hold it back on a pipe.
        if from.peek().is_none_or(|line| has_type && is_class_line(self.content(line))) {
            return false;
        }
        let below =
            from.below().take(REACH).map_while(|(at, line)| Some((at, self.content(line)?)));
        let mut own = below.take_while(|(at, line)| {
            !line.contains(RECENT_CALL) && !chain::is_sentence(line) && !starts_exception(*at)
        });
        let names_error =
            |line| type_and_message(line).is_some_and(|(kind, _)| sounds_like_error(kind));
        own.any(|(_, line)| frame_line(line).is_some() || (!has_type && names_error(line)))
    }

    fn frames(self, lines: &mut Lines<'_>) -> Vec<Frame> {
        let mut frames: Vec<Frame> = Vec::new();
        let mut wants_source = false;
        // loguru and Typer put a blank line after the header and after every entry.
        let is_empty = |line| self.content(line).is_some_and(is_blank);
        let is_spaced = lines.peek().is_some_and(is_empty);
        let is_source = |line: &str| {
            line.starts_with("    ") || (line.starts_with('\t') && frame_line(line).is_none())
        };
        while let Some(line) = lines.peek().and_then(|line| self.content(line)) {
            if lines.is_partial() && !(line.ends_with('>') && frame_line(line).is_some()) {
                lines.skip(|_| indent(line) > 0);
                break;
            }
            if is_spaced && is_blank(line) {
                // Nothing to read.
            } else if is_source(line) && !frames.is_empty() {
                if let Some(frame) = frames.last_mut().filter(|_| wants_source && !is_carets(line))
                {
                    frame.source = text::source(line);
                }
                wants_source = false;
            } else if let Some(frame) = frame_line(line) {
                frames.push(frame);
                wants_source = true;
            } else if let Some(times) = repeats(line) {
                repeat_last(&mut frames, times, lines);
                wants_source = false;
            } else if is_blank(line) && !frames.is_empty() {
                // Since 3.13 a statement is printed whole, with any blank line in it.
                let next = lines.following().peek().and_then(|line| self.content(line));
                if !next.is_some_and(|next| next.starts_with("    ") && !is_blank(next)) {
                    break;
                }
                wants_source = false;
            } else {
                break;
            }
            lines.advance();
        }
        frames
    }

    fn message<'a>(self, first: &'a str, lines: &mut Lines<'a>) -> String {
        let (mut quoting, mut ending) = (false, chain::MessageEnd::default());
        message::read(first, lines, |lines, line| {
            let Some(text) = self.content(line) else {
                return Step::Close;
            };
            if text == QUOTES {
                quoting =
                    !quoting && lines.following().peek().is_some_and(|next| next.ends_with(HEADER));
            }
            if quoting {
                Step::Text(text)
            } else if (self.ends_message)(lines, line) || is_outer_box(line, self.depth) {
                Step::Close
            } else if self.depth > 0 && unbox(line, self.depth).is_some() {
                if chain::is_sentence(text) { Step::Close } else { Step::Text(text) }
            } else if is_unittest_rule(lines, text) {
                Step::Close
            } else if is_banner(lines, text) {
                Step::Stop
            } else {
                ending.step(lines, text)
            }
        })
    }

    fn members(self, lines: &mut Lines<'_>) -> Vec<Trace> {
        let mut members = Vec::new();
        let inner = self.deeper();
        let mut opened = lines.skip(|line| border(line, self.depth, "+-+-"));
        if opened && self.depth == MAX_BOXES {
            lines.left_out(DEEP_BOXES);
            return members;
        }
        while opened {
            let member = inner.chain(lines);
            if member.kind.is_some() || tree::has_frames(&member) {
                members.push(member);
            }
            // `and 4 more exceptions`, or boxes too deep to read.
            lines.skip_while(|line| {
                indent(line) >= 2 * inner.depth
                    && is_boxed(line)
                    && !border(line, inner.depth, "+--")
            });
            let Some(numbered) = lines.take(|line| {
                border(line, inner.depth, "+--").then(|| line.trim_ascii().contains(' '))
            }) else {
                break;
            };
            opened = numbered;
        }
        members
    }
}

/// The text of a line in `depth` boxes.
fn unbox(line: &str, depth: usize) -> Option<&str> {
    if depth == 0 {
        return Some(line);
    }
    let text = line.trim_ascii_start().strip_prefix('|')?;
    (indent(line) == 2 * depth).then(|| text.strip_prefix(' ').unwrap_or(text))
}

fn border(line: &str, depth: usize, start: &str) -> bool {
    indent(line) == 2 * depth && line.trim_ascii_start().starts_with(start)
}

fn is_border(line: &str) -> bool {
    let text = line.trim_ascii_start();
    indent(line) >= 2
        && (text.starts_with("+----------------") || text.starts_with("+-+----------------"))
}

fn is_boxed(line: &str) -> bool {
    line.trim_ascii_start().starts_with('|') || is_border(line)
}

/// CPython leaves some boxes open, and goes on in the one around them.
fn is_outer_box(line: &str, depth: usize) -> bool {
    (2..2 * depth).contains(&indent(line)) && is_boxed(line)
}

/// Whether a line starts with a name that is spelled as a class's is, and not as `INFO` or `dtype`.
fn is_class_line(line: Option<&str>) -> bool {
    line.and_then(type_and_message).is_some_and(|(kind, _)| {
        kind.contains('.')
            || (kind.starts_with(char::is_uppercase) && kind.contains(char::is_lowercase))
    })
}

/// Whether a line is the rule that unittest draws above its next failure, or above `Ran 2 tests`.
pub(super) fn is_unittest_rule(lines: &Lines<'_>, line: &str) -> bool {
    let next_starts = |starts: &[&str]| {
        lines.following().peek().is_some_and(|next| starts.iter().any(|it| next.starts_with(it)))
    };
    (is_rule(line, b'=') && next_starts(&["FAIL: ", "ERROR: ", "UNEXPECTED SUCCESS: "]))
        || (is_rule(line, b'-') && next_starts(&["Ran "]))
}

/// Whether a line is one of unittest's rules, drawn with `fill`.
pub(super) fn is_rule(line: &str, fill: u8) -> bool {
    let line = line.trim_ascii_end();
    line.len() == 70 && line.bytes().all(|byte| byte == fill)
}

/// Whether a line announces the traceback under it.
fn is_banner(lines: &Lines<'_>, line: &str) -> bool {
    const BANNERS: [&str; 6] = [
        "Exception in thread ",
        "Exception ignored ",
        "Process ",
        "Error in ",
        "Original exception was:",
        "Timeout (",
    ];
    line.starts_with("Fatal Python error: ")
        || (BANNERS.iter().any(|banner| line.starts_with(banner))
            && locate_header(lines.following().raw).is_some())
}

/// Reads `  File "F", line N, in NAME`, a syntax error's with no name, or faulthandler's with no comma.
pub(super) fn frame_line(line: &str) -> Option<Frame> {
    const LINE: &str = "\", line ";
    let text = FRAMES
        .iter()
        .find_map(|start| line.strip_prefix(start))?
        .strip_prefix('"')?
        .trim_ascii_end();
    memchr::memrchr_iter(b'"', text.as_bytes()).find_map(|end| {
        let rest = text[end..].strip_prefix(LINE)?;
        let (number, rest) = match leading_number(rest) {
            Some((number, rest)) => (Some(number), rest),
            None => {
                (None, ["None", "-1", "???"].iter().find_map(|unknown| rest.strip_prefix(unknown))?)
            }
        };
        let function = match rest {
            "" => None,
            _ => Some(rest.strip_prefix(',').unwrap_or(rest).strip_prefix(" in ")?),
        };
        Some(text::frame(Some(&text[..end]), number, function))
    })
}

pub(super) fn is_carets(line: &str) -> bool {
    line.trim_ascii().bytes().all(|byte| matches!(byte, b'^' | b'~'))
}

/// The count in `[Previous line repeated N more times]`.
fn repeats(line: &str) -> Option<usize> {
    let text = line.strip_prefix("  [Previous line repeated")?.trim_ascii_end();
    let count = text.strip_suffix(" more times]").or_else(|| text.strip_suffix(" more time]"))?;
    Some(trailing_number(count, " ").map_or(usize::MAX, |(_, count)| count as usize))
}

/// Adds copies of the last frame, as many of `times` as the allowance pays for.
fn repeat_last(frames: &mut Vec<Frame>, times: usize, lines: &Lines<'_>) {
    let Some(frame) = frames.last().cloned() else {
        return;
    };
    let texts = [&frame.file, &frame.function, &frame.source].into_iter().flatten();
    // An allocation costs some bytes beyond those asked for.
    let cost = size_of::<Frame>() + texts.map(|text| text.len() + 24).sum::<usize>();
    let allowance = &lines.raw.window.allowance;
    if times > allowance.get() / cost {
        lines.left_out("a frame is repeated too often to hold every copy");
    }
    let times = times.min(allowance.get() / cost);
    allowance.set(allowance.get() - times * cost);
    frames.extend(std::iter::repeat_n(frame, times));
}
