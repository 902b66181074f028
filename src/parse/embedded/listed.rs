//! Stacks that a message lists under a heading, with a line for each frame.

use super::PLACEHOLDER;
use super::autograph::{frame_line, indent_of};
use crate::parse::text::is_blank;
use crate::trace::{Frame, Trace};

const NODE_HEADER_START: &str = "Detected at node ";
const NODE_HEADER_END: &str = " defined at (most recent call last):";
/// The same stack has no node's name when XLA rejects the node, or its tensor is out of scope.
const NAMELESS_HEADERS: [&str; 2] = ["The op is created at:", "> was defined here:"];

/// TensorFlow's stacks that made the nodes at which a graph failed, each with its node's name.
pub(super) fn graph_nodes(text: &str) -> Option<(Vec<Trace>, String)> {
    under_headings(text, false, |heading| {
        let start = heading.strip_suffix(NODE_HEADER_END);
        let node = start.and_then(|start| start.rsplit_once(NODE_HEADER_START));
        let name = node.map(|(_, node)| node.trim_matches('\'').to_owned());
        (name.is_some() || NAMELESS_HEADERS.iter().any(|end| heading.ends_with(end)))
            .then_some(name)
    })
}

/// Quoted Python tracebacks. Dask's stands under `Traceback` and a line of dashes.
pub(super) fn tracebacks(text: &str) -> Option<(Vec<Trace>, String)> {
    under_headings(text, true, |heading| {
        let is_rule = heading.len() > 2 && heading.bytes().all(|byte| byte == b'-');
        (is_rule || heading.ends_with("Traceback (most recent call last):")).then_some(None)
    })
}

pub(super) fn dynamo(text: &str) -> Option<(Vec<Trace>, String)> {
    under_headings(text, true, |heading| heading.ends_with("from user code:").then_some(None))
}

/// `name_in` tells whether a line is a heading, and gives the stack's name if it has one.
fn under_headings(
    text: &str,
    is_from_python: bool,
    name_in: fn(&str) -> Option<Option<String>>,
) -> Option<(Vec<Trace>, String)> {
    if !text.contains("File \"") {
        return None;
    }
    let mut traces = Vec::new();
    let mut rest = String::new();
    let mut lines = text.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        rest += line;
        let Some(name) = name_in(line.trim_end()) else { continue };
        // Each frame that TensorFlow took out of the stack has left its blank line.
        let mut past_blanks = lines.clone();
        while past_blanks.next_if(|line| is_blank(line)).is_some() {}
        if past_blanks.peek().and_then(|line| frame_line(line)).is_some() {
            lines = past_blanks;
        }

        let mut trace = Trace { name, ..Trace::default() };
        while let Some(mut frame) = lines.peek().and_then(|line| frame_line(line)) {
            let indent = lines.next().map_or("", indent_of);
            let deeper = if is_from_python { " " } else { "  " };
            let is_source = |line: &&str| {
                line.strip_prefix(indent).is_some_and(|rest| rest.starts_with(deeper))
                    && frame_line(line).is_none()
            };
            frame.source = lines.next_if(is_source).map(|line| line.trim().into());
            // Python goes on with the statement's other lines, and underlines them.
            while lines.next_if(|line| is_from_python && is_source(line)).is_some() {}
            let repeats = lines.next_if(|line| repeats_in(line).is_some()).and_then(repeats_in);
            while lines.next_if(|line| is_blank(line)).is_some() {}
            trace.frames.extend(std::iter::repeat_n(frame, 1 + repeats.unwrap_or(0)));
        }
        if !trace.frames.is_empty() {
            rest.extend(["  ", PLACEHOLDER, "\n"]);
            traces.push(trace);
        }
    }
    Some((traces, rest))
}

/// The count in `[Previous line repeated 7 more times]`, if a stack could be so deep.
fn repeats_in(line: &str) -> Option<usize> {
    let count = line.trim_start().strip_prefix("[Previous line repeated ")?.split(' ').next()?;
    count.parse().ok().filter(|count| *count < 10_000)
}

/// JAX's places, such as `/code/train.py:5:8 (step)`: a list of them, or one after `on line`.
pub(super) fn jax_places(text: &str) -> Option<(Vec<Trace>, String)> {
    let mut traces: Vec<Trace> = Vec::new();
    let (mut rest, mut is_in_list) = (String::new(), false);
    for line in text.contains(".py:").then(|| text.split_inclusive('\n'))? {
        let Some((before, frame, after)) = place_in(line) else {
            (rest, is_in_list) = (rest + line, false);
            continue;
        };
        let is_alone = is_blank(before) && is_blank(after);
        match traces.last_mut().filter(|_| is_in_list && is_alone) {
            Some(list) => list.frames.push(frame),
            None => {
                traces.push(Trace { frames: vec![frame], ..Trace::default() });
                rest.extend([before, PLACEHOLDER, after]);
            }
        }
        is_in_list = is_alone;
    }
    Some((traces, rest))
}

fn place_in(line: &str) -> Option<(&str, Frame, &str)> {
    let (head, tail) = line.split_once(".py:")?;
    let start = head.rfind("line ").map_or(indent_of(head).len(), |at| at + "line ".len());
    let (numbers, tail) = tail.split_once(" (")?;
    let (number, column) = numbers.split_once(':').unwrap_or((numbers, "0"));
    let (function, after) = tail.split_once(')')?;
    let mut frame = Frame::new(function, format!("{}.py", &head[start..]), number.parse().ok()?);
    frame.column = Some(column.parse().ok()?);
    let is_path = !head[start..].contains(' ') || head[start..].starts_with('/');
    is_path.then_some((&head[..start], frame, after))
}
