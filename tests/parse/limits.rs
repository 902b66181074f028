//! Text that is too deep, too long or broken.

use fastrand::Rng;
use trytrace::Trace;
use trytrace::parse::find;

use crate::{all_records, only, stream};

const TRACEBACK: &str =
    "Traceback (most recent call last):\n  File \"a.py\", line 2, in f\n    f()\n";

fn depth(trace: &Trace) -> usize {
    let links = std::iter::successors(Some(trace), |trace| {
        (trace.cause.as_deref().or(trace.context.as_deref())).or(trace.members.first())
    });
    links.count()
}

#[test]
fn long_chains_keep_the_error_raised_last_and_the_nearest_thousand() {
    let numbered = |item: fn(usize) -> String| (0..5_000).map(item).collect::<String>();
    let python = numbered(|_| {
        format!(
            "{TRACEBACK}KeyError: 1\n\nDuring handling of the above exception, another exception occurred:\n\n"
        )
    });
    let v8 =
        (1..1_200).map(|n| format!("{0}[cause]: Error\n{0}    at a.js:1:1 {{\n", "  ".repeat(n)));
    for text in [
        format!("{python}{TRACEBACK}KeyError: last\n"),
        format!("Error: last\n    at a.js:1:1 {{\n{}", v8.collect::<String>()),
        format!("Error: last\n\nCaused by:\n{}", numbered(|n| format!("{n:5}: why\n"))),
        format!(
            "a.BadError: last\n{}",
            numbered(|_| "\tat a.B.c(B.java:1)\nCaused by: a.BadError\n".into())
        ),
        format!(
            "panic: first\n{}\tpanic: last\n\ngoroutine 1 [running]:\nmain.f()\n\ta.go:1\n",
            "\tpanic: again\n".repeat(1_500)
        ),
    ] {
        let trace = only(&text);
        assert_eq!((depth(&trace), &*trace.message), (1_000, "last"), "{}", &text[..40]);
    }
}

#[test]
fn boxes_are_read_a_hundred_deep() {
    let mut text = "  + Exception Group Traceback (most recent call last):\n  |   File \"a.py\", line 1, in f\n".to_owned();
    for level in 1..500 {
        let indent = "  ".repeat(level);
        text += &format!(
            "{indent}| ExceptionGroup: g\n{indent}+-+---------------- 1 ----------------\n"
        );
    }
    assert_eq!(depth(&only(&text)), 100);
}

#[test]
fn a_huge_count_of_repeats_is_cut() {
    let text = format!(
        "{TRACEBACK}  [Previous line repeated 9999999999 more times]\nRecursionError: deep\n"
    );
    assert!((100_000..200_000).contains(&only(&text).frames.len()));
    let frames: usize = find(&text.repeat(100)).iter().map(|found| found.trace.frames.len()).sum();
    assert!(frames < 400_000, "{frames}");
}

#[test]
fn ordinary_repeats_are_never_cut() {
    let text =
        format!("{TRACEBACK}  [Previous line repeated 999 more times]\nRecursionError: deep\n");
    let found = find(&text.repeat(400));
    assert_eq!(found.len(), 400);
    assert!(found.iter().all(|found| found.trace.frames.len() == 1_000));
}

#[test]
fn a_long_stack_is_whole_however_it_arrives() {
    let text = format!("Error: deep\n{}", "    at f (a.js:1:1)\n".repeat(100_000));
    assert_eq!(stream(text.as_bytes(), || 100)[0].trace.frames.len(), 100_000);
}

#[test]
fn a_long_line_loses_its_end_and_nothing_else() {
    let text = format!("{TRACEBACK}Error: {}\nnote\n", "x".repeat(9 << 20));
    let found = find(&text);
    assert_eq!(found[0].trace.message.len(), (4 << 20) - "Error: ".len() + "\nnote".len());
    assert!(stream(text.as_bytes(), || 70_000) == found);
}

#[test]
fn a_message_with_no_end_is_cut() {
    let trace = only(&format!("{TRACEBACK}KeyError: 1\n{}", "tick\n".repeat(10_000)));
    assert_eq!(trace.message.lines().count(), 2_001);
}

#[test]
fn shuffled_and_broken_lines_stream_as_they_parse() {
    let mut rng = Rng::with_seed(6);
    let records = all_records();
    let lines: Vec<&str> =
        records.iter().flat_map(|record| record.text.split_inclusive('\n')).collect();
    for _ in 0..1_500 {
        let mut text = String::new();
        for _ in 0..6 {
            let start = rng.usize(..lines.len());
            text.extend(lines[start..].iter().take(rng.usize(1..12)).copied());
            if rng.u8(..4) == 0 {
                text.truncate(text.floor_char_boundary(text.len().saturating_sub(rng.usize(..30))));
            }
        }
        assert_eq!(stream(text.as_bytes(), || rng.usize(1..120)), find(&text), "{text}");
    }
}
