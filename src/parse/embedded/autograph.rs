//! AutoGraph's `in user code:` blocks.
//!
//! A block is a header, a blank line, the frames, a blank line and the cause. Frames and cause are
//! indented, and the cause may hold another block, indented further.

use crate::{Frame, Mark, Trace};

pub(crate) const HEADER: &str = "in user code:";
/// What a block prints for a frame with no source line.
pub(crate) const NO_SOURCE: &str = "<source unavailable>";
/// What a block prints for a frame outside any `def`, as a lambda's may be.
pub(crate) const NO_FUNCTION: &str = "None";

/// What follows the function of a frame with this mark.
pub(crate) fn suffix(mark: Mark) -> &'static str {
    match mark {
        Mark::Converted => "  *",
        Mark::Allowlisted => "  **",
    }
}

/// One trace for each `in user code:` block in `text`.
///
/// The trace's type and message are those of the cause under the frames. A block inside that cause
/// continues the same trace. Colour codes in the cause are part of its message.
///
/// ```
/// let text = "in user code:\n\n    File \"a.py\", line 3, in f  *\n        g()\n\n    KeyError: 1\n";
/// let traces = trytrace::parse::autograph::parse(text);
/// assert_eq!(traces[0].kind.as_deref(), Some("KeyError"));
/// assert_eq!(traces[0].frames[0].mark, Some(trytrace::Mark::Converted));
/// ```
pub fn parse(text: &str) -> Vec<Trace> {
    extract(text).map(|(traces, _)| traces).unwrap_or_default()
}

/// The traces in `text`, and the text with each block replaced by its cause.
pub(super) fn extract(text: &str) -> Option<(Vec<Trace>, String)> {
    let header_end = text.find(HEADER)? + HEADER.len();
    // In a text with LF line ends, a CR is the cause's own.
    let newline = if text[header_end..].starts_with('\r') { "\r\n" } else { "\n" };
    Some(extract_from_lines(&text.split(newline).collect::<Vec<_>>(), newline))
}

/// As [`extract`], for a text that was split at each `newline`.
pub(super) fn extract_from_lines(lines: &[&str], newline: &str) -> (Vec<Trace>, String) {
    let mut traces: Vec<Trace> = Vec::new();
    let mut rest = String::new();
    // The indents of the blocks that the line is in, outermost first.
    let mut indents: Vec<&str> = Vec::new();
    // The lines of the innermost cause so far, until its block ends.
    let mut cause: Option<Vec<&str>> = None;
    let mut separator = "";
    let mut next_text = 0;
    let mut at = 0;

    while let Some(&line) = lines.get(at) {
        // Editors strip the indent from a blank line, so the next line with text decides for it.
        next_text = next_text.max(at);
        while lines.get(next_text).is_some_and(|line| line.is_empty()) {
            next_text += 1;
        }
        let decider = lines.get(next_text).unwrap_or(&"");
        while indents.pop_if(|indent| !decider.starts_with(*indent)).is_some() {
            set_cause(traces.last_mut(), cause.take());
            // The newline that ends a block is the block's own.
            separator = "";
        }

        let outer_indent = indents.last().map_or(0, |indent| indent.len());
        let line = line.get(outer_indent..).unwrap_or_default();
        rest += separator;
        at += 1;
        if let Some(before) = line.strip_suffix(HEADER)
            && let Some(stack) = read_stack(&lines[at..], outer_indent)
        {
            rest += before;
            separator = "";
            match traces.last_mut() {
                Some(outer) if !indents.is_empty() => outer.frames.extend(stack.frames),
                _ => traces.push(Trace { frames: stack.frames, ..Trace::default() }),
            }
            indents.push(stack.indent);
            cause = Some(Vec::new());
            at += stack.line_count;
        } else {
            rest += line;
            separator = newline;
            if let Some(cause) = &mut cause {
                cause.push(line);
            }
        }
    }
    set_cause(traces.last_mut(), cause);
    (traces, rest)
}

fn set_cause(trace: Option<&mut Trace>, lines: Option<Vec<&str>>) {
    let Some((trace, lines)) = trace.zip(lines) else {
        return;
    };
    let cause = lines.join("\n");
    // An empty message leaves a space at the end of the line, which may have been stripped.
    let split = cause.split_once(": ").or_else(|| cause.split_once(':'));
    let (kind, message) = split.unzip();
    trace.kind = kind.map(String::from);
    trace.message = message.unwrap_or(&cause).into();
}

/// What stands between a header and its cause.
struct Stack<'a> {
    frames: Vec<Frame>,
    indent: &'a str,
    line_count: usize,
}

/// Reads the lines after a header. `None` means that the header was only prose.
fn read_stack<'a>(lines: &[&'a str], outer_indent: usize) -> Option<Stack<'a>> {
    let is_blank = |at: usize| lines.get(at).is_some_and(|line| line.trim().is_empty());
    let frame_at = |at: usize| frame_line(lines.get(at)?);
    if !is_blank(0) {
        return None;
    }
    // TensorFlow's filter may have taken every frame out, which leaves two blank lines.
    let first = lines.get(if is_blank(1) { 2 } else { 1 })?;
    let indent = indent_of(first);
    if indent.len() <= outer_indent {
        return None;
    }

    let mut frames = Vec::new();
    let mut at = 1;
    while let Some(mut frame) = frame_at(at) {
        at += 1;
        let is_stripped_source = is_blank(at) && (is_blank(at + 1) || frame_at(at + 1).is_some());
        if let Some(line) = lines.get(at)
            && (indent_of(line).len() > indent.len() || is_stripped_source)
        {
            frame.source =
                Some(line.trim()).filter(|source| *source != NO_SOURCE).map(String::from);
            at += 1;
        }
        frames.push(frame);
    }
    if frames.is_empty() && !(is_blank(1) && first.contains(": ")) {
        return None;
    }
    // A text that was cut off has no cause, and so no line before it.
    let has_cause = is_blank(at) && at + 1 < lines.len();
    Some(Stack { frames, indent, line_count: at + usize::from(has_cause) })
}

pub(in crate::parse) fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Reads `File "F", line N, in NAME`, with or without a mark.
pub(in crate::parse) fn frame_line(line: &str) -> Option<Frame> {
    let (file, rest) = line.trim().strip_prefix("File \"")?.rsplit_once("\", line ")?;
    let (number, rest) = rest.split_once(", in")?;
    let marked = [Mark::Converted, Mark::Allowlisted]
        .into_iter()
        .find_map(|mark| Some((rest.strip_suffix(suffix(mark))?, mark)));
    let (function, mark) = marked.unzip();
    let function = function.unwrap_or(rest).trim_start();
    Some(Frame {
        file: Some(file.into()),
        line: number.parse().ok(),
        function: (!["", NO_FUNCTION].contains(&function)).then(|| function.into()),
        mark,
        ..Frame::default()
    })
}
