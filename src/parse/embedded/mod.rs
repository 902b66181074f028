//! Stacks printed inside an exception's message.

pub mod autograph;
mod listed;
pub mod mlir;

use std::borrow::Cow;

use self::autograph::HEADER;
use super::text::unescape;
use crate::trace::{StackKind, Trace};

/// What stands in a message for a stack that was taken out.
const PLACEHOLDER: &str = "[location]";

/// The stacks printed inside an exception's message.
///
/// They come by kind, and within a kind in the order of the text:
///
/// 1. AutoGraph's `in user code:` blocks, and then those inside a `repr`, as a `KeyError` prints.
/// 2. The stacks that TensorFlow prints for a graph's node, with the node as their name.
/// 3. MLIR locations.
///
/// ```
/// let traces = trytrace::parse::embedded("bad layout at loc(\"kernel\"(\"k.py\":14:2))");
/// assert_eq!(traces[0].frames[0].line, Some(14));
/// ```
pub fn embedded(message: &str) -> Vec<Trace> {
    read_message(message, &StackKind::OF_COMPILERS).0
}

/// The stacks of these kinds in `message`, and its own words without them.
///
/// An AutoGraph block leaves its cause, as `Type: message`. Any other stack leaves `[location]`.
pub(crate) fn read_message<'m>(
    message: &'m str,
    kinds: &[StackKind],
) -> (Vec<Trace>, Cow<'m, str>) {
    type Extract = fn(&str) -> Option<(Vec<Trace>, String)>;
    // Each kind is sought in what the last one left, so that a source line is never read as a stack.
    let readers: [(StackKind, Extract); 7] = [
        (StackKind::ConvertedCall, autograph::extract),
        (StackKind::ConvertedCall, extract_quoted_blocks),
        (StackKind::GraphNode, listed::graph_nodes),
        (StackKind::Dynamo, listed::dynamo),
        (StackKind::Traceback, listed::tracebacks),
        (StackKind::Places, listed::jax_places),
        (StackKind::MlirLocation, extract_locations),
    ];
    let (mut stacks, mut words) = (Vec::new(), Cow::Borrowed(message));
    for (kind, extract) in readers.into_iter().filter(|(kind, _)| kinds.contains(kind)) {
        if let Some((found, left)) = extract(&words) {
            stacks.extend(found.into_iter().map(|stack| Trace { stack_kind: Some(kind), ..stack }));
            words = Cow::Owned(left);
        }
    }
    (stacks, words)
}

/// As [`read_message`], for a note. Python libraries quote stacks in notes, and compilers do not.
pub(crate) fn read_note<'n>(note: &'n str, kinds: &[StackKind]) -> (Vec<Trace>, Cow<'n, str>) {
    let quoted = kinds.iter().filter(|kind| !StackKind::OF_COMPILERS.contains(kind));
    read_message(note, &quoted.copied().collect::<Vec<_>>())
}

fn extract_locations(text: &str) -> Option<(Vec<Trace>, String)> {
    let found = mlir::parse(text);
    (!found.is_empty()).then(|| (found, mlir::replace_locations(text, PLACEHOLDER)))
}

/// AutoGraph blocks that went through `repr`, and so stand on one line.
fn extract_quoted_blocks(text: &str) -> Option<(Vec<Trace>, String)> {
    if !text.contains(HEADER) {
        return None;
    }
    let mut traces = Vec::new();
    let mut rest = String::new();
    for line in text.split_inclusive('\n') {
        let (found, left) = autograph::extract_from_lines(&quoted_lines(line), r"\n");
        traces.extend(found);
        rest += &left;
    }
    for trace in &mut traces {
        let frames = trace.frames.iter_mut();
        let texts = frames.flat_map(|frame| [&mut frame.file, &mut frame.source]).flatten();
        for text in texts.chain([&mut trace.message]) {
            *text = unescape(text);
        }
    }
    Some((traces, rest))
}

/// Splits at each `\n` escape, which the `\\n` of a source line is not.
fn quoted_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut start = 0;
    for (at, newline) in text.match_indices(r"\n") {
        let backslashes = at - text[..at].trim_end_matches('\\').len();
        if backslashes.is_multiple_of(2) {
            lines.push(&text[start..at]);
            start = at + newline.len();
        }
    }
    lines.push(&text[start..]);
    lines
}

#[cfg(test)]
mod tests {
    use super::{StackKind, embedded, read_message};

    fn without_stacks(message: &str) -> String {
        read_message(message, &StackKind::OF_COMPILERS).1.into_owned()
    }

    const BLOCK: &str = "in user code:\n\n    File \"a.py\", line 3, in f  *\n        loc(\"x\")\n\n    \
                         ValueError: one\n      two\n";

    #[test]
    fn a_block_leaves_its_cause() {
        assert_eq!(without_stacks(BLOCK), "ValueError: one\n  two");
    }

    #[test]
    fn text_around_nested_blocks_stays() {
        let inner = format!("RuntimeError: step: {BLOCK} (giving up)").replace('\n', "\n    ");
        let outer = BLOCK.replace("ValueError: one\n      two", &inner);
        assert_eq!(
            without_stacks(&format!("calling Gate.\n\n<{outer}>\n\nArguments")),
            "calling Gate.\n\n<RuntimeError: step: ValueError: one\n  two (giving up)>\n\nArguments"
        );
    }

    #[test]
    fn a_quoted_block_leaves_a_quoted_cause() {
        let quoted = format!("'{}'", BLOCK.replace('\n', r"\n"));
        assert_eq!(without_stacks(&quoted), r"'ValueError: one\n  two'");
    }

    #[test]
    fn other_stacks_leave_a_placeholder() {
        let header = "Detected at node Add defined at (most recent call last):\n";
        assert_eq!(
            without_stacks(&format!("{header}  File \"a.py\", line 3, in f\n\nbad index")),
            format!("{header}  [location]\nbad index")
        );
        assert_eq!(
            without_stacks("error: \"a.py\":3:4: 2 operands, see loc(\"f\"(\"a.py\":1:1))."),
            "error: [location]: 2 operands, see [location]."
        );
    }

    #[test]
    fn a_node_stack_goes_on_past_blank_lines() {
        let frame = "  File \"a.py\", line 3, in f\n";
        for header in [
            "Detected at node Add defined at (most recent call last):\n",
            "<tf.Tensor 'add:0' shape=() dtype=float32> was defined here:\n",
        ] {
            let message = format!("{header}\n\n{frame}\n\n{frame}\nbad index");
            assert_eq!(embedded(&message)[0].frames.len(), 2);
            assert_eq!(without_stacks(&message), format!("{header}  [location]\nbad index"));
            let no_stack = format!("{header}\n\nbad index");
            assert_eq!(without_stacks(&no_stack), no_stack);
        }
    }

    #[test]
    fn each_listed_kind_is_read_only_on_request() {
        let frames =
            "  File \"a.py\", line 3, in f\n    g(\n    ~^\n  File \"a.py\", line 9, in g\n";
        for (kind, message) in [
            (StackKind::Traceback, format!("Traceback (most recent call last):\n{frames}E: x")),
            (StackKind::Traceback, format!("x\n\nTraceback\n---------\n{frames}")),
            (StackKind::Dynamo, format!("x\nfrom user code:\n{}", frames.replacen("  ", "   ", 1))),
            (
                StackKind::Places,
                "were:\n---\n/my code/a.py:3:4 (f)\n/my code/a.py:9:0 (g)\n---".into(),
            ),
        ] {
            let (stacks, words) = read_message(&message, &[kind]);
            let lines: Vec<_> = stacks[0].frames.iter().map(|frame| frame.line).collect();
            assert_eq!((stacks.len(), lines), (1, vec![Some(3), Some(9)]), "{message}");
            assert!(words.contains("[location]") && !words.contains("a.py"), "{words}");
            assert_eq!(
                read_message(&message, &StackKind::OF_COMPILERS),
                (vec![], (&message).into())
            );
        }
    }

    #[test]
    fn a_message_without_stacks_is_unchanged() {
        let message = "error: unknown flag\r\nin user code:\n\n    see\\n alloc(\"x\")\n";
        assert_eq!(without_stacks(message), message);
    }
}
