//! V8's stacks, with the causes and members that Node prints under them.

use super::formats::Builtin;
use super::lines::{Lines, MAX_GAP, Site, find};
use super::message;
use super::text::{
    self, dedent, final_parentheses, indent, is_blank, trailing_number, type_and_message,
};
use super::tree::{self, Link, Tree};
use crate::{Frame, Trace};

pub(super) const FORMAT: Builtin = Builtin {
    name: "v8",
    anchors: &["  at ", CAUSE, ERRORS],
    locate,
    read: |lines, found| found.extend(read(lines)),
};

const CAUSE: &str = "[cause]: ";
const ERRORS: &str = "[errors]: [";

/// How much further than its header an error's frames are indented.
const FRAME_INDENT: usize = 4;

fn locate(site: Site<'_>) -> Option<Lines<'_>> {
    locate_frames(site).or_else(|| locate_stackless(site))
}

fn locate_frames(site: Site<'_>) -> Option<Lines<'_>> {
    let first = site.lines(find(site.text, "    at ").or_else(|| find(site.text, "  at "))?);
    let file = frame(first.peek()?)?.file;
    // A header may be indented less than its frames suggest, as in a logged object.
    let above = site.lines_with(first.margin.without_indent().0, "").above();
    let mut above = above.take_while(|(_, line)| frame(line).is_none()).peekable();
    let nearest = above.peek().copied();
    let (at, line) =
        above.find_map(|(at, line)| Some((at, &line[header_start(line)?..]))).or_else(|| {
            // Any name will do for a class of error, if the frame is plainly JavaScript's.
            let (at, line) = nearest.filter(|_| file.as_deref().is_some_and(is_script))?;
            let line = line.trim_ascii_start();
            header(line).filter(|(kind, _)| !kind.ends_with("Warning")).map(|_| (at, line))
        })?;
    Some(at.site.lines_with(first.margin, line))
}

/// An error with no frames of its own is printed as `[Type: message] {`, above its properties.
fn locate_stackless(site: Site<'_>) -> Option<Lines<'_>> {
    let property = site.lines_from("  [cause]: ").or_else(|| site.lines_from("  [errors]: ["))?;
    let mut above =
        property.above().take_while(|(_, line)| !line.contains(CAUSE) && !line.contains(ERRORS));
    let (last, line) = above.find(|(_, line)| indent(line) == 0)?;
    let mut message = [(last, line)].into_iter().chain(above);
    line.strip_suffix("] {")?;
    let (at, line, word) = message.find_map(|(at, line)| Some((at, line, header_start(line)?)))?;
    let start = line.get(word.checked_sub(1)?..)?;
    start.starts_with('[').then(|| at.site.lines_with(at.margin, start))
}

fn is_script(file: &str) -> bool {
    let extension = file.rsplit('.').next().unwrap_or("");
    file.starts_with("node:")
        || matches!(extension, "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx")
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
    let text = text
        .strip_prefix("<ref *")
        .and_then(|rest| rest.split_once("> "))
        .map_or(text, |(_, text)| text);
    if let Some(text) = text.strip_prefix('[') {
        return stackless(text, lines, nesting);
    }
    // `undefined,` is some other value in a list.
    let (kind, first) = header(text).filter(|(kind, _)| !kind.ends_with(','))?;
    lines.advance();
    let mut later = Vec::new();
    while let Some(line) = Some(lines.peek()?).filter(|line| frame(line).is_none()) {
        // The value was no error, and this is what comes after it.
        if later.len() == MAX_GAP || (nesting > 0 && indent(line) < nesting && !is_blank(line)) {
            return None;
        }
        later.push(dedent(line, nesting));
        lines.advance();
    }
    let mut trace = Trace::new(kind, message::join([first].into_iter().chain(later)), Vec::new());
    let has_properties = frames(lines, &mut trace.frames, nesting);
    trace.frames.reverse();
    Some((trace, has_properties))
}

/// Reads `[Type: message]`, from after its bracket.
fn stackless<'a>(text: &'a str, lines: &mut Lines<'a>, nesting: usize) -> Option<(Trace, bool)> {
    header_start(text.split([']', ':']).next()?).filter(|start| *start == 0)?;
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
        let before = lines.site.start;
        if !text.is_empty() {
            tree.close(nesting);
            lists.truncate(lists.partition_point(|items| *items <= nesting));
            let own = nesting == tree.indent() + 2;
            let nested = match text.strip_prefix(CAUSE) {
                _ if lists.last() == Some(&nesting) => Some((Link::Member, text)),
                Some(value) if own => Some((Link::Cause, value)),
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
        if lines.site.start == before {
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
