//! The pattern language through the public API, and against a matcher too simple to be wrong.

use std::collections::BTreeMap;

use fastrand::Rng;
use trytrace::{Frame, MismatchKind, Pattern, assert_trace, pattern};

fn stack(functions: &str) -> Vec<Frame> {
    functions.split_whitespace().map(|function| Frame::new(function, "app.py", 1)).collect()
}

enum Item {
    Gap,
    Named(char, usize, Option<usize>),
    /// Any one frame, whose function is bound to this name.
    Bind(char),
    Any(Vec<Vec<Item>>),
}

fn random_items(rng: &mut Rng, depth: usize) -> Vec<Item> {
    let item = |rng: &mut Rng| match rng.u8(..10) {
        0..2 => Item::Gap,
        2..5 => Item::Named(rng.char('a'..='c'), 1, Some(1)),
        5 => {
            let least = rng.usize(..4);
            Item::Named(rng.char('a'..='c'), least, rng.bool().then(|| least + rng.usize(..3)))
        }
        8.. if depth < 2 => {
            Item::Any((0..rng.usize(1..4)).map(|_| random_items(rng, depth + 1)).collect())
        }
        _ => Item::Bind(rng.char('x'..='y')),
    };
    (0..rng.usize(..5 - depth)).map(|_| item(rng)).collect()
}

fn written(items: &[Item]) -> String {
    let items = items.iter().map(|item| match item {
        Item::Gap => "'...'".to_owned(),
        Item::Named(name, 1, Some(1)) => format!("'{name}'"),
        Item::Named(name, least, None) => format!("{{ function = '{name}', times = '{least}..' }}"),
        Item::Named(name, least, Some(most)) => {
            format!("{{ function = '{name}', times = '{least}..={most}' }}")
        }
        Item::Bind(name) => format!("{{ function = {{ regex = '(?<{name}>.)' }} }}"),
        Item::Any(sequences) => {
            let sequences: Vec<String> =
                sequences.iter().map(|sequence| written(sequence)).collect();
            format!("{{ any = [{}] }}", sequences.join(", "))
        }
    });
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

fn naive(items: &[&Item], frames: &[char], bound: &BTreeMap<char, char>) -> bool {
    let Some((item, rest)) = items.split_first() else {
        return frames.is_empty();
    };
    match item {
        Item::Gap => (0..=frames.len()).any(|skip| naive(rest, &frames[skip..], bound)),
        Item::Named(name, least, most) => (*least..=most.unwrap_or(usize::MAX).min(frames.len()))
            .any(|count| {
                frames[..count].iter().all(|frame| frame == name)
                    && naive(rest, &frames[count..], bound)
            }),
        Item::Bind(name) => frames.split_first().is_some_and(|(frame, later)| {
            let mut bound = bound.clone();
            *bound.entry(*name).or_insert(*frame) == *frame && naive(rest, later, &bound)
        }),
        Item::Any(sequences) => sequences.iter().any(|sequence| {
            let items: Vec<&Item> = sequence.iter().chain(rest.iter().copied()).collect();
            naive(&items, frames, bound)
        }),
    }
}

#[test]
fn the_matcher_agrees_with_a_naive_one() {
    let mut rng = Rng::with_seed(7);
    let mut matches = 0;
    for _ in 0..1_500 {
        let items = random_items(&mut rng, 0);
        let pattern = Pattern::parse(&written(&items)).unwrap();
        for _ in 0..8 {
            let functions: Vec<char> = (0..rng.usize(..7)).map(|_| rng.char('a'..='c')).collect();
            let frames: Vec<Frame> =
                functions.iter().map(|name| Frame::new(*name, "app.py", 1)).collect();
            let expected = naive(&items.iter().collect::<Vec<_>>(), &functions, &BTreeMap::new());
            let result = pattern.check(&frames);
            assert_eq!(result.is_ok(), expected, "{pattern:?} on {functions:?}");
            if let Ok(found) = result {
                let taken: Vec<Frame> =
                    (0..items.len()).flat_map(|item| found.frames(item).to_vec()).collect();
                assert_eq!(taken, frames, "{pattern:?}");
                matches += 1;
            }
        }
    }
    assert!((1_000..11_000).contains(&matches), "{matches} matches test only one side");
}

#[test]
fn thirty_gaps_against_a_deep_recursion_answer() {
    let frames = stack(&"descend ".repeat(1_000));
    let gaps = "'...', 'descend', ".repeat(30);
    assert!(Pattern::parse(&format!("[{gaps}]")).unwrap().check(&frames).is_ok());
    let mismatch =
        Pattern::parse(&format!("[{gaps} '...', 'leaf']")).unwrap().check(&frames).unwrap_err();
    assert_eq!((mismatch.kind(), mismatch.frames_matched()), (MismatchKind::NoMatch, 30));
}

#[test]
fn a_large_count_after_a_gap_answers() {
    let frames = stack(&"descend ".repeat(60_000));
    let pattern = pattern!(["...", { function = "descend", times = 30_000 }]);
    assert_eq!(pattern.check(&frames).unwrap().frames(0).len(), 30_000);
    assert_eq!(pattern.check(&frames[..29_999]).unwrap_err().frames_matched(), 29_999);
}

#[test]
fn bindings_stop_at_the_step_limit() {
    let names: Vec<String> = (0..200).map(|index| format!("f{index}")).collect();
    let groups: String = (0..6)
        .map(|index| format!("'...', {{ function = {{ regex = '(?<g{index}>.+)' }} }}, "))
        .collect();
    let mismatch = Pattern::parse(&format!("[{groups} 'leaf']"))
        .unwrap()
        .check(&stack(&names.join(" ")))
        .unwrap_err();
    assert_eq!(mismatch.kind(), MismatchKind::StepLimit);
    assert!(mismatch.to_string().contains("limit of 2000000 steps"));
}

#[test]
fn an_abandoned_alternative_leaves_no_binding() {
    let pattern = pattern!([{
        any = [
            [{ function = { regex = "(?<first>a)" } }, "x"],
            ["a", { function = { regex = "(?<second>b)" } }],
        ]
    }]);
    let frames = stack("a b");
    assert_eq!(pattern.check(&frames).unwrap().bindings().collect::<Vec<_>>(), [("second", "b")]);
}

#[test]
fn a_conflict_shows_both_values_and_their_patterns() {
    let pattern = pattern!([{ function = { regex = "^load_(?<kind>.+)" } }, {
        function = { regex = "^parse_(?<kind>.+)" }
    }]);
    let report = pattern.check(&stack("load_yaml parse_json")).unwrap_err().to_string();
    assert!(
        report.contains(
            r#"`kind` is "json" by "^parse_(?<kind>.+)" (line 1), but "yaml" by "^load_"#
        ),
        "{report}"
    );
}

#[test]
fn a_condition_sends_the_matcher_on_to_other_splits() {
    let frames = stack("a b a b a");
    let after = |wanted: usize| {
        pattern!(["...", "a", "..."]).when(move |found| match found.frames(0).len() {
            before if before == wanted => Ok(()),
            before => Err(format!("{before} frames come first")),
        })
    };
    assert_eq!(after(2).check(&frames).unwrap().frames(2).len(), 2);
    let mismatch = after(3).check(&frames).unwrap_err();
    assert_eq!(mismatch.kind(), MismatchKind::Refused);
    assert!(mismatch.to_string().contains("the condition refused: 0 frames come first"));
}

#[test]
fn the_report_is_of_the_attempt_that_got_furthest() {
    let mismatch = pattern!([{ any = [["a", "x"], ["a", "b", "c", "y"], ["z"]] }])
        .check(&stack("a b c d"))
        .unwrap_err();
    assert_eq!(mismatch.frames_matched(), 3);
    assert!(
        mismatch
            .to_string()
            .starts_with(r#"frames: frame 4 does not match "y": the frame's function is `d`"#)
    );
}

#[test]
fn each_field_can_fail() {
    let mut frame = Frame::new("step", "/srv/app/train.py", 12);
    (frame.source, frame.column, frame.comment) =
        (Some("raise Halt  # noqa # boom".into()), Some(4), Some("noqa # boom".into()));
    let frames = [frame];
    for (right, wrong) in [
        ("'step'", "'ste'"),
        ("'step: raise H'", "'step: Halt'"),
        ("{ file = 'app/train.py' }", "{ file = 'pp/train.py' }"),
        ("{ file = 'app/*.py' }", "{ file = 'lib/*.py' }"),
        ("'step:raise'", "'step:return'"),
        ("{ file = './app/train.py' }", "{ file = './pp/train.py' }"),
        ("{ line = 12 }", "{ line = 1 }"),
        ("{ column = 4 }", "{ column = 0 }"),
        ("{ comment = 'boom' }", "{ comment = 'oom' }"),
        ("{ mark = 'none' }", "{ mark = 'converted' }"),
        ("{ hidden = false }", "{ hidden = true }"),
        ("{ printed-source = true }", "{ printed-source = false }"),
        ("{ regex = '^step: raise' }", "{ regex = '^raise' }"),
        ("{ function = 'step', times = '..2' }", "{ function = 'step', times = '..1' }"),
    ] {
        assert!(Pattern::parse(&format!("[{right}]")).unwrap().check(&frames).is_ok(), "{right}");
        assert!(Pattern::parse(&format!("[{wrong}]")).unwrap().check(&frames).is_err(), "{wrong}");
    }
}

#[test]
fn a_bad_pattern_is_an_error_that_quotes_it() {
    let error = |list| Pattern::parse(list).unwrap_err().to_string();
    assert_eq!(
        error("[{ functon = 'f' }]"),
        "unknown key `functon`: did you mean `function`? (at `functon`)"
    );
    assert!(
        error("[{ function = 'f', times = '3..2' }]").contains("`times` is a count or a range")
    );
    assert!(error("[{ any = [] }]").contains("at least one sequence"));
}

fn own_backtrace() -> String {
    format!("Error: no port\n\nStack backtrace:\n{}", std::backtrace::Backtrace::force_capture())
}

#[test]
fn assert_trace_reads_source_lines_and_leaves_the_runtime_out() {
    let text = own_backtrace();
    let trace = assert_trace!(
        text,
        [
            "{{closure}}",
            "assert_trace_reads_source_lines_and_leaves_the_runtime_out: let text = own_backtrace()",
            { function = "own_backtrace", file = "tests/matcher.rs" },
        ]
    );
    assert_eq!(trace.message, "no port");
    assert_trace!(text.into_bytes(), ["...", "own_backtrace"]);
    assert_trace!(trace, pattern!(["...", "own_backtrace"]));
}

#[test]
#[should_panic(expected = "no frame from the \"...\" on matches \"parse_config\"")]
fn assert_trace_fails_with_the_report() {
    assert_trace!(own_backtrace(), ["...", "parse_config"]);
}

#[test]
#[should_panic(expected = "there is no trace in this text")]
fn assert_trace_fails_without_a_trace() {
    assert_trace!("ValueError: alone", ["..."]);
}
