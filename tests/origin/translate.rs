use serde_json::to_value;
use trytrace::origin::translate::{self, Rewrite};
use trytrace::origin::{Origin, SourceMap};
use trytrace::{Frame, Trace};

use crate::corpus::{essence, frame, list, number, records, text};

#[test]
fn the_corpus_is_exact() {
    for record in records("translate.jsonl") {
        let mut map = SourceMap::new();
        for row in list(&record["source_map"]) {
            let place = &row["origin"];
            let origin =
                Origin::new(text(&place["file"]), number(&place["line"]), number(&place["column"]))
                    .in_function(text(&place["function"]))
                    .with_source(text(&place["source"]));
            map.insert(text(&row["file"]), number(&row["line"]), origin);
        }
        let stacks = list(&record["stacks"]).iter();
        let stacks: Vec<Vec<Frame>> =
            stacks.map(|stack| list(stack).iter().map(frame).collect()).collect();

        let frames = translate::chain(&stacks, &map, text(&record["converter_file"]));
        assert_eq!(
            essence(&to_value(&frames).unwrap()),
            essence(&record["expected_frames"]),
            "{}",
            record["id"]
        );
        let message = translate::message(&frames, text(&record["cause_message"]));
        assert_eq!(message, record["expected_message"], "{}", record["id"]);
        assert_eq!(trytrace::parse::autograph::parse(&message)[0].frames, frames);
    }
}

#[test]
fn a_stack_of_only_the_converter_adds_nothing() {
    let (user, converter) = (Frame::new("f", "a.py", 1), Frame::new("call", "api.py", 2));
    let stacks = [vec![user.clone()], vec![converter]];
    assert_eq!(translate::chain(&stacks, &SourceMap::new(), "api.py"), [user]);
}

#[test]
fn a_frame_without_a_function_or_a_source_survives_the_message() {
    let mut frame = Frame::new("", "a.py", 1);
    frame.function = None;
    let trace = Trace::new("KeyError", "a\n\nb\n", vec![frame]);
    let message = translate::message(&trace.frames, "KeyError: a\n\nb\n");
    assert_eq!(trytrace::parse::autograph::parse(&message), [trace]);
}

#[test]
fn each_type_is_rewritten_as_tensorflow_does_it() {
    for record in records("autograph-types.jsonl") {
        let kind = text(&record["id"]);
        let is_plain_exception = matches!(kind, "Plain" | "SubPlain");
        assert_eq!(Rewrite::of(kind, is_plain_exception).apply(kind), record["raised"]);
        assert!(Rewrite::allows(kind, text(&record["raised"])), "{kind}");
    }
}

#[test]
fn no_other_change_of_type_is_allowed() {
    let staging = Rewrite::Staging.apply("");
    let multiline = Rewrite::MultilineKeyError.apply("");
    for (from, to) in [
        ("ValueError", staging),
        ("KeyError", staging),
        ("IndexError", multiline),
        ("Halt", "TypeError"),
    ] {
        assert!(!Rewrite::allows(from, to), "{from} to {to}");
    }
}
