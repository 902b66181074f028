//! Formats of the user's own: the trait, and the table of regexes.

use trytrace::parse::{Format, FrameOrder, RegexFormat, find_as};
use trytrace::{Frame, Trace};

use crate::functions;

const FRAME: &str = r"^  in (?<function>\w+) \((?<file>[^:]+):(?<line>\d+)(:(?<column>\d+))?\)$";
const HEADER: &str = r"^(?<type>\w+Fault): (?<message>.*)$";

fn outline(format: &RegexFormat, text: &str) -> Vec<String> {
    let line = |trace: &Trace| format!("{}: {}", trace.message, functions(trace).join(" "));
    find_as(format, text).iter().map(line).collect()
}

/// Returns the text that it is given, as a message.
struct Echo;

impl Format for Echo {
    fn name(&self) -> &str {
        "python"
    }

    fn parse(&self, text: &str) -> Vec<Trace> {
        vec![Trace::new("Echo", text, Vec::new())]
    }
}

#[test]
fn a_format_is_given_clean_text() {
    for (text, clean) in [
        ("\u{feff}\x1b[31ma\x1b[0m\r\n  b\r\n", "a\n  b\n"),
        (
            "2026-03-14T09:26:53Z > a\n2026-03-14T09:26:54Z >\n2026-03-14T09:26:55Z >   b",
            "a\n\n  b",
        ),
        ("web | a\ndb  | x\nweb |   b\n", "a\n  b\nx\n"),
        ("\ta\n\t  b\n", "a\n  b\n"),
        ("  at a\n  at b\n", "  at a\n  at b\n"),
        ("a\n> quoted\nb\n", "a\n> quoted\nb\n"),
    ] {
        assert_eq!(find_as(&Echo, text)[0].message, clean);
    }
}

#[test]
fn every_group_is_read() {
    let format = RegexFormat::new(
        &format!(r"{FRAME}(\n    (?<source>.*))?"),
        Some(HEADER),
        FrameOrder::InnermostFirst,
    )
    .unwrap();
    let mut inner = Frame::new("step", "a.toy", 4);
    (inner.column, inner.source) = (Some(7), Some("div(1, 0)".into()));
    assert_eq!(
        find_as(
            &format,
            "MathFault: by zero\n  in step (a.toy:4:7)\n    div(1, 0)\n  in main (a.toy:9)\n"
        ),
        [Trace::new("MathFault", "by zero", vec![Frame::new("main", "a.toy", 9), inner])]
    );
}

#[test]
fn the_header_may_stand_above_or_below() {
    let format = RegexFormat::new(FRAME, Some(HEADER), FrameOrder::OutermostFirst).unwrap();
    let (a, b, c) = ("  in a (x:1)\n", "  in b (x:2)\n", "  in c (x:3)\n");
    for text in [
        format!("AFault: one\n{a}{b}log\nBFault: two\n{c}"),
        format!("{a}{b}AFault: one\nlog\n{c}BFault: two\n"),
        format!("LoneFault: no\n\n{a}{b}AFault: one\n\n{c}BFault: two\n"),
    ] {
        assert_eq!(outline(&format, &text), ["one: a b", "two: c"], "{text}");
    }
}

#[test]
fn without_a_header_other_text_parts_the_traces() {
    let format = RegexFormat::new(FRAME, None, FrameOrder::OutermostFirst).unwrap();
    let text = "  in a (x:1)\n    source\n  in b (x:2)\nlog\n  in c (x:3)\n";
    assert_eq!(outline(&format, text), [": a b", ": c"]);
}

#[test]
fn a_loose_header_does_not_take_frames() {
    let format =
        RegexFormat::new(FRAME, Some("^(?<message>.+)$"), FrameOrder::OutermostFirst).unwrap();
    assert_eq!(outline(&format, "oops\n  in a (x:1)\n  in b (x:2)\n"), ["oops: a b"]);
    assert!(outline(&format, "oops\n").is_empty());
}

#[test]
fn a_bad_regex_is_named_with_its_fault() {
    for (frame, header, error) in [
        ("(", None, "the `frame` regex is invalid: "),
        (FRAME, Some("["), "the `header` regex is invalid: "),
        ("at (.*)", None, "the `frame` regex names no group; it needs one of file, line,"),
        ("(?<func>.*)", None, "the `frame` regex has a group `func`, which is not one of file,"),
        (
            FRAME,
            Some("(?<file>.*)"),
            "the `header` regex has a group `file`, which is not one of type, message",
        ),
    ] {
        let found =
            RegexFormat::new(frame, header, FrameOrder::OutermostFirst).unwrap_err().to_string();
        assert!(found.starts_with(error), "{found}");
    }
}
