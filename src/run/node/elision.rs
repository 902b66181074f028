//! Puts back the frames that Node leaves out of an error because its cause has them too.
//!
//! No filter cut them, and which ones go depends on the number of Node's own frames.

const MARKER: &str = " lines matching cause stack trace ...";

pub(super) fn restore(text: &str) -> String {
    if !text.contains(MARKER) {
        return text.to_owned();
    }
    // Last line first, since a cause stands below its error and may have a gap of its own.
    let mut below: Vec<String> = Vec::new();
    let mut lines = text.lines().rev().peekable();
    while let Some(line) = lines.next() {
        match lines.peek().and_then(|above| left_out(above, line, &below)) {
            Some(frames) => below.extend(frames),
            None => below.push(line.to_owned()),
        }
    }
    below.iter().rev().flat_map(|line| [line, "\n"]).collect()
}

/// The frames that `line` stands for, if it is a gap: those after `above` in the cause's stack.
/// Both they and `below` run from the last line up.
fn left_out(above: &str, line: &str, below: &[String]) -> Option<Vec<String>> {
    let (indent, count) = line.strip_suffix(MARKER)?.split_once("... ")?;
    let count: usize = count.parse().ok()?;
    // A cause that was assigned, as in `error.cause = inner`, has no brackets.
    let outer = indent.get(2..)?;
    let is_cause = |line: &str| {
        line.strip_prefix(outer)
            .is_some_and(|it| it.starts_with("[cause]: ") || it.starts_with("cause: "))
    };
    let is_frame = |line: &&str| line.starts_with("at ");
    let shared: Vec<&str> = below
        .iter()
        .rev()
        .skip_while(|line| !is_cause(line))
        .map(|line| line.trim().trim_end_matches([',', '{', ' ']))
        .skip_while(|line| !is_frame(line))
        .take_while(is_frame)
        .skip_while(|frame| *frame != above.trim())
        .skip(1)
        .take(count)
        .collect();
    let frames = shared.iter().rev().map(|frame| format!("{indent}{frame}"));
    (shared.len() == count).then(|| frames.collect())
}
