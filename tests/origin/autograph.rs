use trytrace::parse::autograph::parse;
use trytrace::parse::embedded;

use crate::corpus::{assert_parses, lines, splices};

const BLOCK: &str =
    "in user code:\n\n    File \"a.py\", line 3, in f  *\n        g()\n\n    KeyError: 1\n";

#[test]
fn the_corpus_is_exact() {
    assert_parses("autograph.jsonl", parse);
    assert_parses("autograph.jsonl", embedded);
}

#[test]
fn the_corpus_is_exact_with_crlf() {
    assert_parses("autograph.jsonl", |text| parse(&text.replace('\n', "\r\n")));
}

#[test]
fn the_corpus_is_exact_without_trailing_spaces() {
    assert_parses("autograph.jsonl", |text| {
        parse(&text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"))
    });
}

#[test]
fn real_messages_of_tensorflow_and_keras_are_exact() {
    assert_parses("autograph-messages.jsonl", embedded);
}

#[test]
fn blocks_side_by_side_are_separate_traces() {
    let traces = parse(&format!("ValueError: {BLOCK}\nretrying\nValueError: {BLOCK}"));
    assert_eq!(traces, [parse(BLOCK), parse(BLOCK)].concat());
}

#[test]
fn a_header_without_a_stack_is_prose() {
    assert_eq!(parse("the fault is in user code:\n\n    see: the log\n"), []);
}

#[test]
fn a_block_may_have_no_frames() {
    let traces = parse("in user code:\n\n\n    KeyError: 1\n");
    assert_eq!((lines(&traces[0]), traces[0].message.as_str()), (vec![], "1"));
}

#[test]
fn a_block_that_was_cut_off_keeps_its_frames() {
    let traces = parse(BLOCK.strip_suffix("\n    KeyError: 1\n").unwrap());
    assert_eq!((lines(&traces[0]), &traces[0].kind), (vec![3], &None));
}

#[test]
fn a_quoted_block_is_unquoted() {
    let quoted = r#"'in user code:\n\n    File "C:\\new.py", line 3, in f  *\n        g(\'\\n\')\n\n    KeyError: \x1b\n'"#;
    let trace = &embedded(quoted)[0];
    assert_eq!(trace.frames[0].file.as_deref(), Some(r"C:\new.py"));
    assert_eq!(trace.frames[0].source.as_deref(), Some(r"g('\n')"));
    assert_eq!(trace.message, "\x1b");
}

#[test]
fn a_node_stack_may_have_source_lines() {
    let text = "Detected at node 'Add' defined at (most recent call last):\n    \
                File \"a.py\", line 3, in f\n      x + y\nNode: 'Add'";
    let trace = &embedded(text)[0];
    assert_eq!(trace.name.as_deref(), Some("Add"));
    assert_eq!(trace.frames[0].source.as_deref(), Some("x + y"));
}

#[test]
fn broken_text_gives_no_more_frames_than_it_shows() {
    for text in splices("autograph-messages.jsonl", "text") {
        let frames: usize = embedded(&text).iter().map(|trace| trace.frames.len()).sum();
        assert!(frames <= text.matches("File \"").count(), "{text}");
    }
}
