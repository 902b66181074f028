//! V8's stacks, with the causes and members that Node prints under them.

use super::stack::{frame, header, header_start, looks_like_frame, sure_header};
use crate::language::NODE;
use crate::parse::formats::tree::{self, Relation, Tree};
use crate::parse::scan::lines::{LONG_MESSAGE, Lines, MAX_GAP, RawLine, UNKNOWN_LINE, find};
use crate::parse::scan::message::{self, is_log_record};
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{dedent, indent, is_blank, trailing_number};
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "v8",
    family: Family::JavaScript,
    anchors: &["  at ", CAUSE, ERRORS],
    locate,
    read: |lines, found| found.extend(read(lines)),
};

const CAUSE: &str = "[cause]: ";
const ERRORS: &str = "[errors]: [";

/// How much further than its header an error's frames are indented.
const FRAME_INDENT: usize = 4;

/// How many lines of text may stand on either side of a stack that a message quotes.
const MAX_QUOTED_TEXT: usize = 10;

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    locate_frames(raw).or_else(|| locate_stackless(raw))
}

fn locate_frames(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let first = raw.lines(find(raw.text, "    at ").or_else(|| find(raw.text, "  at "))?);
    let in_script = frame(first.peek()?)?.file.as_deref().is_some_and(is_script);
    // A header may be indented less than its frames suggest, as in a logged object.
    let (margin, nesting) = first.margin.without_indent();
    let above = Above::new(raw.lines_with(margin, ""), |line| frame(line).is_some());
    let (index, line) = under_banner(&above, |line| sure_header(without_ref(line)).is_some())
        .or_else(|| introduced(&above, nesting))
        .or_else(|| {
            let nearest = nearest_header(&above, in_script)?;
            Some(quoting_header(&above, nearest, first).unwrap_or(nearest))
        })
        .or_else(|| {
            first.left_out(why_headless(&above).filter(|_| in_script)?);
            None
        })?;
    Some(above.raws[index].lines_with(first.margin, line))
}

/// The header of an error whose message quotes the stack that `nearest` heads, as in
/// `new Error("failed:\n" + inner.stack)`. A second stack with no header gives it away.
fn quoting_header<'a>(
    above: &Above<'a>,
    (nearest, line): (usize, &str),
    frames: Lines<'_>,
) -> Option<(usize, &'a str)> {
    let upwards = above.candidates().rev().skip_while(|(index, _)| *index >= nearest);
    let mut near = upwards.take(MAX_QUOTED_TEXT);
    let outer = near.find(|(_, line)| header_start(line) == Some(0))?;
    (!quotes_error(sure_header(line)?.1) && own_frames(frames, 0).is_some()).then_some(outer)
}

/// Whether a line heads a stack that is no error's: a warning's, that of `console.trace`, or the one
/// that Node adds under `Emitted 'error' event at:` or `Thrown at:`.
fn heads_other_stack(line: &str) -> bool {
    line.contains("Warning") || line.contains("Trace") || line.trim_ascii_end().ends_with(" at:")
}

/// Why frames have no header, if they are an error's and not, say, those of a warning.
fn why_headless(above: &Above<'_>) -> Option<&'static str> {
    let own = &above.lines[above.taken..];
    let mut near = own.iter().rev().take(MAX_QUOTED_TEXT);
    if near.any(|line| heads_other_stack(line)) {
        return None;
    }
    let interrupts = above.stop_is_taken
        && (1..=MAX_QUOTED_TEXT).contains(&own.len())
        && !above.lines.iter().any(|line| is_blank(line) || *line == "}");
    interrupts.then_some(UNKNOWN_LINE).or((own.len() == MAX_GAP).then_some(LONG_MESSAGE))
}

/// The lines among which a header is sought, in text order.
#[derive(Default)]
struct Above<'a> {
    raws: Vec<RawLine<'a>>,
    lines: Vec<&'a str>,
    /// How many of the first belong to the trace before. Its message may have taken in a banner,
    /// so they are evidence, but never the header.
    taken: usize,
    /// The line at which the search stopped.
    stop: Option<&'a str>,
    /// That line is the last of the trace before.
    stop_is_taken: bool,
}

impl<'a> Above<'a> {
    fn new(mut from: Lines<'a>, is_stop: impl Fn(&str) -> bool) -> Self {
        const BANNER_LINES: usize = 5;
        // Well within the text that a stream keeps.
        const REACH: usize = 256 << 10;
        let floor = from.raw.floor;
        from.raw.floor = floor.min(from.raw.start.saturating_sub(REACH));
        let mut above = Above::default();
        for (at, line) in from.above() {
            if above.taken == BANNER_LINES || is_stop(line) {
                above.stop = Some(line);
                above.stop_is_taken = at.raw.start < floor && above.taken == 0;
                break;
            }
            above.taken += usize::from(at.raw.start < floor);
            above.raws.push(RawLine { floor, ..at.raw });
            above.lines.push(line);
        }
        above.raws.reverse();
        above.lines.reverse();
        above
    }

    /// The lines that may be the header, with their places and without their indentation.
    fn candidates(&self) -> impl DoubleEndedIterator<Item = (usize, &'a str)> {
        self.lines.iter().map(|line| line.trim_ascii_start()).enumerate().skip(self.taken)
    }
}

/// The header under the banner of an uncaught error.
fn under_banner<'a>(
    above: &Above<'a>,
    is_header: impl Fn(&str) -> bool,
) -> Option<(usize, &'a str)> {
    // A banner above these was for a process that has ended, or for a value that is no error.
    let is_end = |line: &&str| {
        let line = line.trim_ascii();
        line.starts_with("Node.js v") || line == "Thrown at:"
    };
    let start = above.lines.iter().rposition(is_end).unwrap_or(0);
    // The first banner counts: a later one is a child process's, quoted in the message.
    above.candidates().find(|&(index, line)| {
        index > start && ends_in_banner(&above.lines[..index]) && is_header(line)
    })
}

/// Whether the last lines are a location, a source line and its carets, and perhaps blank ones.
fn ends_in_banner(lines: &[&str]) -> bool {
    (0..=2).any(|blanks| {
        let banner = lines.len().checked_sub(3 + blanks).map(|start| &lines[start..]);
        let Some([place, _, carets, gap @ ..]) = banner else { return false };
        let Some((file, _)) = trailing_number(place.trim_ascii(), ":") else { return false };
        let points = match carets.trim_ascii() {
            // Node draws none at the end of the input, or far along a minified line.
            "" => blanks == 1 && is_script(file),
            carets => carets.bytes().all(|byte| byte == b'^'),
        };
        points && gap.iter().all(|line| is_blank(line))
    })
}

/// The header of a cause, or of an item in a list, whose owner is not being read.
fn introduced<'a>(above: &Above<'a>, nesting: usize) -> Option<(usize, &'a str)> {
    let lines = &above.lines;
    // No line of a nested error is indented less than its header.
    let outer = lines.iter().rposition(|line| indent(line) < nesting && !is_blank(line));
    let start = outer.map_or(0, |outer| outer + 1);
    let own = |index: usize| {
        let line =
            lines.get(index).filter(|line| index >= above.taken && indent(line) == nesting)?;
        Some(&line[nesting..])
    };
    let cause = (start..lines.len()).find_map(|at| Some((at, own(at)?.strip_prefix(CAUSE)?)));
    let ends_item = |line: &str| line.ends_with(',') && indent(line) == nesting + FRAME_INDENT;
    let item = || {
        let line = own(start)?;
        let line = match outer {
            Some(outer) => lines[outer].trim_ascii_end().ends_with('[').then_some(line)?,
            // After a comma, this may as well be a property, with its key in front.
            None => above
                .stop
                .is_some_and(ends_item)
                .then(|| &line[header_start(line).unwrap_or(0)..])?,
        };
        Some((start, line))
    };
    cause.or_else(item).filter(|(_, line)| sure_header(without_ref(line)).is_some())
}

/// The best guess at a header, where nothing above shows which line it is.
fn nearest_header<'a>(above: &Above<'a>, in_script: bool) -> Option<(usize, &'a str)> {
    let kind = |line| header(line).map(|(kind, _)| kind);
    let named = above.candidates().rev().find_map(|(index, line)| {
        // `NotFound [Error]` is a subclass that has not set its name.
        let subclass = || kind(line).filter(|kind| kind.ends_with("Error]")).map(|_| 0);
        Some((index, &line[header_start(line).or_else(subclass)?..]))
    });
    named.or_else(|| {
        // Any name will do for a class of error, if the frame is plainly JavaScript's.
        let (index, line) =
            above.candidates().next_back().filter(|(_, line)| in_script && !is_log_record(line))?;
        // A lone word under more lines than were searched is rather the end of a long message.
        (line.contains(':') || above.lines.len() < MAX_GAP).then_some(())?;
        kind(line).filter(|kind| !kind.ends_with("Warning")).map(|_| (index, line))
    })
}

/// An error with no frames of its own is printed as `[Type: message] {`, above its properties.
fn locate_stackless(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let property = raw.lines_from("  [cause]: ").or_else(|| raw.lines_from("  [errors]: ["))?;
    let is_property = |line: &str| line.contains(CAUSE) || line.contains(ERRORS);
    let mut upwards = property.above().take_while(|(_, line)| !is_property(line));
    let (last, line) = upwards.find(|(_, line)| indent(line) == 0)?;
    line.strip_suffix("] {")?;
    let above = Above::new(last.following(), is_property);
    let opens = |line: &str| without_ref(line).strip_prefix('[').is_some_and(is_stackless);
    let (index, line) = under_banner(&above, opens).or_else(|| {
        let mut upwards = above.candidates().rev();
        let (index, line, word) =
            upwards.find_map(|(index, line)| Some((index, line, header_start(line)?)))?;
        Some((index, line.get(word.checked_sub(1)?..).filter(|start| start.starts_with('['))?))
    })?;
    Some(above.raws[index].lines_with(last.margin, line))
}

fn is_script(file: &str) -> bool {
    NODE.runtime_files.iter().any(|start| file.starts_with(start)) || NODE.has_file(file)
}

/// Skips the `<ref *1> ` of an error that refers to itself.
fn without_ref(text: &str) -> &str {
    let marked = text.strip_prefix("<ref *").and_then(|rest| rest.split_once("> "));
    marked.map_or(text, |(_, text)| text)
}

pub(super) fn read(lines: &mut Lines<'_>) -> Option<Trace> {
    let (root, has_properties) = error(lines.peek()?, lines, 0)?;
    let mut tree = Tree::new(root);
    if has_properties {
        properties(lines, &mut tree);
    }
    Some(tree.finish()).filter(tree::has_frames)
}

/// Reads the error whose header is `text`, on the current line, and says whether properties follow.
fn error<'a>(text: &'a str, lines: &mut Lines<'a>, nesting: usize) -> Option<(Trace, bool)> {
    let text = without_ref(text);
    if let Some(text) = text.strip_prefix('[') {
        return stackless(text, lines, nesting);
    }
    // `undefined,` is some other value in a list.
    let (kind, first) = sure_header(text).filter(|(kind, _)| !kind.ends_with(','))?;
    lines.advance();
    let mut later = Vec::new();
    let (mut may_quote, mut quoted_until) = (quotes_error(first), 0);
    loop {
        let line = lines.peek()?;
        if lines.raw.start >= quoted_until && frame(line).is_some() {
            let Some(own) = may_quote.then(|| own_frames(*lines, nesting)).flatten() else { break };
            quoted_until = own;
        }
        // The value was no error, and this is what comes after it.
        if nesting > 0 && indent(line) < nesting && !is_blank(line) {
            return None;
        }
        if later.len() == MAX_GAP {
            lines.left_out(LONG_MESSAGE);
            return None;
        }
        may_quote = may_quote || quotes_error(line) || ends_in_banner(&later);
        later.push(dedent(line, nesting));
        lines.advance();
    }
    let mut trace = Trace::new(kind, message::join([first].into_iter().chain(later)), Vec::new());
    let has_properties = frames(lines, &mut trace.frames, nesting);
    trace.frames.reverse();
    Some((trace, has_properties))
}

fn quotes_error(message: &str) -> bool {
    header_start(message).is_some()
}

/// Where an error's own frames start, if those at `lines` are quoted in its message.
///
/// No header precedes them. They follow more of the message, such as the blank line that ends a
/// failed command's output, or else the frame with which Node starts every stack.
fn own_frames(mut lines: Lines<'_>, nesting: usize) -> Option<usize> {
    let is_own = |line: &str| indent(line) == nesting + FRAME_INDENT && frame(line).is_some();
    let mut run: Vec<(usize, &str)> = Vec::new();
    while let Some(line) = lines.peek().filter(|line| is_own(line) && run.len() < MAX_GAP) {
        run.push((lines.raw.start, line.trim_ascii().trim_end_matches([' ', '{', ','])));
        lines.advance();
    }
    // A stack that starts in the event loop, or in an ES module, starts in one of these files.
    const ENTRIES: [&str; 3] = ["node:internal/process/", "node:internal/timers", "/run_main:"];
    let is_bottom = |text: &str| {
        text.contains("node:internal/main/")
            || (ENTRIES.iter().any(|entry| text.contains(entry))
                && run.last().is_some_and(|(_, last)| text == *last))
    };
    if let Some(pair) = run.windows(2).rev().find(|pair| is_bottom(pair[0].1)) {
        return Some(pair[1].0);
    }
    let (mut after_blank, mut may_go_on) = (false, true);
    let below = lines.peek().map(|line| (lines, line)).into_iter().chain(lines.below());
    for (count, (at, line)) in below.enumerate() {
        let (depth, text) = (indent(line), line.trim_ascii());
        if (after_blank || (may_go_on && count > 0)) && is_own(line) {
            return Some(at.raw.start);
        }
        after_blank = text.is_empty();
        may_go_on &= count < MAX_QUOTED_TEXT
            && depth <= nesting
            && !(text.starts_with("Node.js v") || heads_other_stack(text) || is_log_record(text));
        let is_header = || header(text).is_some() || header_start(text).is_some();
        // A lone word has the shape of a header too.
        let is_word = may_go_on && !text.contains(':') && !quotes_error(text);
        if !after_blank && (depth < nesting || (depth == nesting && is_header() && !is_word)) {
            break;
        }
    }
    None
}

/// Whether the text after a `[` is an error, and not a value such as `[Function: f]`.
fn is_stackless(text: &str) -> bool {
    const VALUES: [&str; 8] =
        ["Function", "Getter", "Setter", "Number", "String", "Boolean", "Symbol", "BigInt"];
    text.split([']', ':']).next().and_then(header_start) == Some(0)
        || header(text).is_some_and(|(kind, message)| {
            !(message.is_empty()
                || message.starts_with("null prototype]")
                || VALUES.iter().any(|value| kind.ends_with(value)))
        })
}

/// Reads `[Type: message]`, from after its bracket.
fn stackless<'a>(text: &'a str, lines: &mut Lines<'a>, nesting: usize) -> Option<(Trace, bool)> {
    if !is_stackless(text) {
        return None;
    }
    let mut texts = Vec::new();
    let later = lines.below().map(|(at, line)| (at, dedent(line, nesting)));
    for (at, line) in [(*lines, text)].into_iter().chain(later) {
        let line = line.trim_ascii_end();
        let closed =
            line.strip_suffix([',', '{']).unwrap_or(line).trim_ascii_end().strip_suffix(']');
        // Properties that fit on the line follow the bracket.
        let closed = closed.or_else(|| Some(line.split_once("] { ")?.0));
        texts.push(closed.unwrap_or(line));
        if closed.is_some() {
            let (kind, first) = header(texts[0])?;
            texts[0] = first;
            *lines = at.following();
            return Some((Trace::new(kind, message::join(texts), Vec::new()), line.ends_with('{')));
        }
        if texts.len() > 1 && line.trim_ascii_start().starts_with('[') {
            break;
        }
    }
    None
}

/// Reads a run of frames, and says whether the last one opens the error's properties.
fn frames(lines: &mut Lines<'_>, frames: &mut Vec<Frame>, nesting: usize) -> bool {
    while let Some(line) = lines.peek() {
        let text = line.trim_ascii();
        if let Some(frame) = frame(line) {
            frames.push(frame);
        } else if indent(line) < nesting + FRAME_INDENT
            || !(looks_like_frame(line) || text.starts_with("... "))
        {
            break;
        } else if looks_like_frame(line) {
            lines.left_out(UNKNOWN_LINE);
        }
        lines.advance();
        if text.ends_with(" {") {
            return true;
        }
    }
    false
}

/// From this indentation on, Node may print `[TypeError]` or `[Array]` in place of a value.
const STUB_NESTING: usize = 6;

fn is_stub(value: &str) -> bool {
    let value = value.trim_start_matches(['[', ' ']);
    let name = value.split_once(']').map_or("", |(name, _)| name);
    name == "Array" || (name.ends_with("Error") && !name.contains([' ', ':']))
}

/// Reads up to the brace that closes the root's properties. Nesting shows in the indentation alone.
fn properties(lines: &mut Lines<'_>, tree: &mut Tree) {
    // The indentation of the items of each `[errors]` list that is open.
    let mut lists: Vec<usize> = Vec::new();
    while let Some(line) = lines.peek() {
        let (nesting, text) = (indent(line), line.trim_ascii());
        if nesting == 0 && !text.is_empty() {
            lines.skip(|_| matches!(text, "}" | "},"));
            return;
        }
        let before = lines.raw.start;
        if !text.is_empty() {
            tree.close(nesting);
            lists.truncate(lists.partition_point(|items| *items <= nesting));
            let own = nesting == tree.indent() + 2;
            // Node leaves the brackets off a property that was assigned, as in `error.cause = inner`.
            let value_of = |keys: [&str; 2]| {
                keys.iter().find_map(|key| text.strip_prefix(key)).filter(|_| own)
            };
            let errors = value_of(["[errors]: ", "errors: "]);
            let nested = match value_of([CAUSE, "cause: "]) {
                _ if lists.last() == Some(&nesting) => Some((Relation::Member, text)),
                Some(value) => Some((Relation::Cause, value)),
                _ => None,
            };
            let is_stub = |value: &str| nesting >= STUB_NESTING && is_stub(value);
            if errors == Some("[") {
                lists.push(nesting + 2);
            } else if nested.map(|(_, value)| value).or(errors).is_some_and(is_stub) {
                lines.left_out("Node printed only the name of an error that is nested this deep");
            } else if errors.is_some_and(|list| list.starts_with("[ [") && list.contains("Error")) {
                lines.left_out("a list of errors on one line was not understood");
            } else if let Some((link, value)) = nested
                && let Some((error, _)) = error(value, lines, nesting)
            {
                tree.open(link, nesting, error);
            }
        }
        if lines.raw.start == before {
            lines.advance();
        }
    }
    lines.expect_more();
}
