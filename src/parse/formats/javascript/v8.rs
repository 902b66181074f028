//! V8's stacks, with the causes and members that Node prints under them.

use crate::language::NODE;
use crate::parse::formats::tree::{self, Relation, Tree};
use crate::parse::scan::lines::{Lines, MAX_GAP, RawLine, find};
use crate::parse::scan::message;
use crate::parse::scan::{Builtin, Family};
use crate::parse::text::{
    self, dedent, final_parentheses, indent, is_blank, trailing_number, type_and_message,
};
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

fn locate(raw: RawLine<'_>) -> Option<Lines<'_>> {
    locate_frames(raw).or_else(|| locate_stackless(raw))
}

fn locate_frames(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let first = raw.lines(find(raw.text, "    at ").or_else(|| find(raw.text, "  at "))?);
    let file = frame(first.peek()?)?.file;
    // A header may be indented less than its frames suggest, as in a logged object.
    let (margin, nesting) = first.margin.without_indent();
    let above = Above::new(raw.lines_with(margin, ""), |line| frame(line).is_some());
    let (index, line) = under_banner(&above, |line| sure_header(without_ref(line)).is_some())
        .or_else(|| introduced(&above, nesting))
        .or_else(|| nearest_header(&above, file.as_deref().is_some_and(is_script)))?;
    Some(above.raws[index].lines_with(first.margin, line))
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
        let (index, line) = above.candidates().next_back().filter(|_| in_script)?;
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

/// Where the first word that ends in `Error` or `Exception`, and heads a message, starts.
fn header_start(line: &str) -> Option<usize> {
    let end = memchr::memchr_iter(b'E', line.as_bytes()).find(|&at| {
        let rest =
            line[at..].strip_prefix("Error").or_else(|| line[at..].strip_prefix("Exception"));
        rest.is_some_and(|rest| after_type(after_code(rest)).is_some() || rest == "] {")
    })?;
    let in_word = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '$');
    Some(line[..end].trim_end_matches(in_word).len())
}

/// Skips ` [CODE]`.
fn after_code(text: &str) -> &str {
    let code = text.strip_prefix(" [").and_then(|code| {
        let end = code.bytes().position(|byte| matches!(byte, b']' | b'['))?;
        code[end..].strip_prefix(']')
    });
    code.unwrap_or(text)
}

/// The start of the message, if `text` can follow a type.
fn after_type(text: &str) -> Option<&str> {
    let alone = is_blank(text.strip_prefix(':').unwrap_or(text));
    text.strip_prefix(": ").or(alone.then_some(""))
}

/// Splits `Type [CODE]: message`.
fn header(line: &str) -> Option<(&str, &str)> {
    let word = line.bytes().position(|byte| matches!(byte, b' ' | b':')).unwrap_or(line.len());
    type_and_message(&line[..word])?;
    let rest = after_code(&line[word..]);
    Some((&line[..line.len() - rest.len()], after_type(rest)?))
}

/// Splits a line that is known to be a header, and so may have a name of several words.
fn sure_header(line: &str) -> Option<(&str, &str)> {
    header(line).or_else(|| {
        let (name, rest) = line.split_at(line.find(':')?);
        let is_name = name.starts_with(char::is_alphabetic)
            && name.chars().all(|letter| letter.is_alphanumeric() || letter == ' ');
        is_name.then_some((name, after_type(rest)?))
    })
}

/// Skips the `<ref *1> ` of an error that refers to itself.
fn without_ref(text: &str) -> &str {
    let marked = text.strip_prefix("<ref *").and_then(|rest| rest.split_once("> "));
    marked.map_or(text, |(_, text)| text)
}

fn read(lines: &mut Lines<'_>) -> Option<Trace> {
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
    let (mut may_quote, mut quoted_until) = (false, 0);
    loop {
        let line = lines.peek()?;
        if lines.raw.start >= quoted_until && frame(line).is_some() {
            let Some(own) = may_quote.then(|| own_frames(*lines, nesting)).flatten() else { break };
            quoted_until = own;
        }
        // The value was no error, and this is what comes after it.
        if later.len() == MAX_GAP || (nesting > 0 && indent(line) < nesting && !is_blank(line)) {
            return None;
        }
        may_quote = may_quote || header_start(line).is_some() || ends_in_banner(&later);
        later.push(dedent(line, nesting));
        lines.advance();
    }
    let mut trace = Trace::new(kind, message::join([first].into_iter().chain(later)), Vec::new());
    let has_properties = frames(lines, &mut trace.frames, nesting);
    trace.frames.reverse();
    Some((trace, has_properties))
}

/// Where an error's own frames start, if those at `lines` are quoted in its message.
///
/// A failed command's message ends in its output, so a blank line and no header precede them.
fn own_frames(lines: Lines<'_>, nesting: usize) -> Option<usize> {
    let mut after_blank = false;
    for (at, line) in lines.below() {
        let (depth, text) = (indent(line), line.trim_ascii());
        if after_blank && depth == nesting + FRAME_INDENT && frame(line).is_some() {
            return Some(at.raw.start);
        }
        after_blank = text.is_empty();
        let is_header = || header(text).is_some() || header_start(text).is_some();
        if !after_blank && (depth < nesting || (depth == nesting && is_header())) {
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
            || !(text.starts_with("at ") || text.starts_with("... "))
        {
            break;
        }
        lines.advance();
        if text.ends_with(" {") {
            return true;
        }
    }
    false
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
            let nested = match text.strip_prefix(CAUSE) {
                _ if lists.last() == Some(&nesting) => Some((Relation::Member, text)),
                Some(value) if own => Some((Relation::Cause, value)),
                _ => None,
            };
            if own && text == ERRORS {
                lists.push(nesting + 2);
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

/// Reads `at NAME (LOCATION)` or `at LOCATION`.
fn frame(line: &str) -> Option<Frame> {
    let text = line.trim_ascii().strip_prefix("at ").filter(|_| indent(line) > 0)?;
    let text = text.strip_suffix(" {").or_else(|| text.strip_suffix(',')).unwrap_or(text);
    let text = text.strip_prefix("async ").filter(|rest| !is_parenthesised(rest)).unwrap_or(text);
    if !text.ends_with(')') {
        return location(text);
    }
    // A path with an unbalanced parenthesis leaves only the first ` (` to go by.
    let balanced =
        final_parentheses(text).and_then(|(name, place)| Some((name.strip_suffix(' ')?, place)));
    let (name, place) = balanced.or_else(|| text[..text.len() - 1].split_once(" ("))?;
    let name = name.strip_prefix("new ").unwrap_or(name);
    let alias = name.strip_suffix(']').and_then(|name| name.rsplit_once(" [as "));
    Some(Frame {
        function: Some(alias.map_or(name, |(name, _)| name).to_owned()),
        ..location(place)?
    })
}

fn is_parenthesised(text: &str) -> bool {
    final_parentheses(text).is_some_and(|(before, _)| before.is_empty())
}

fn location(text: &str) -> Option<Frame> {
    let text = match text.strip_prefix("eval at ") {
        Some(origin) => origin.rsplit_once("), ").map_or("<anonymous>", |(_, place)| place),
        None => text,
    };
    let is_index = trailing_number(text, "index ").is_some_and(|(rest, _)| rest.is_empty());
    if is_index || matches!(text, "<anonymous>" | "native") || text.starts_with("wasm://") {
        return Some(Frame::default());
    }
    let frame = text::place(text).filter(|frame| frame.column.is_some())?;
    // `at 10:30:15` is a time of day.
    let hour = frame.file.as_deref()?.rsplit([' ', 'T']).next()?;
    (hour.len() > 2 || text::digits(hour) < hour.len()).then_some(frame)
}
