//! What is not read is reported.

use trytrace::parse::Scanner;

use crate::{json_lines, run};

const FRAMES: &str = "Traceback (most recent call last):\n  File \"a.py\", line 2, in f\n    f()\n";
const CAUSE: &str = "\nThe above exception was the direct cause of the following exception:\n\n";

fn omissions(text: &str) -> Vec<String> {
    let mut scanner = Scanner::new();
    scanner.push(text.as_bytes());
    scanner.close();
    while scanner.pop().is_some() {}
    scanner.take_omissions().iter().map(ToString::to_string).collect()
}

#[track_caller]
fn assert_left_out(text: &str, reason: &str) {
    let omissions = omissions(text);
    assert!(
        omissions.iter().any(|it| it.contains(reason)),
        "{reason}: {omissions:?} in {text:.200}"
    );
}

#[test]
fn a_line_among_the_frames_that_is_none() {
    for text in [
        &format!("{FRAMES}worker 2 is ready\n  File \"a.py\", line 3, in g\nKeyError: 1\n"),
        &format!("{FRAMES}INFO: ready\n  File \"a.py\", line 3, in g\nKeyError: 1\n"),
        &format!("{FRAMES}0  1  2\nKeyError: 1\n"),
        "Error: x\n    at f (a.js:1:1)\n    at g (somewhere)\n    at h (a.js:3:1)\n",
        "Error: x\n    at f (a.js:1:1)\nworker 2 is ready\n    at h (a.js:3:1)\n",
        "  1) adds:\n     Error: x\n      at f (a.js:1:1)\n      at g (somewhere)\n",
        "  ● adds\n\n    x\n\n      at f (a.js:1:1)\n      at g (somewhere)\n      at h (a.js:3:1)\n",
        "  ● adds\n\n    x\n\n      at f (a.js:1:1)\n      at g (somewhere)\n\nTest Suites: 1 failed\n",
        " FAIL  a.js > adds\nError: x\n ❯ f a.js:1:1\n ❯ somewhere\n",
        "not ok 1 - adds\n  ---\n  duration_ms: 1\n  stack: |-\n    f (a.js:1:1)\n    somewhere\n  ...\n",
        "a.rb:1:in 'f': x (KeyError)\n\tfrom somewhere\n\tfrom a.rb:3:in 'h'\n",
        "a.rb:1:in 'f': x [KeyError]\n\tfrom a.rb:3:in 'h'\n",
        "  Failure/Error: f\n    x\n  # somewhere\n  # ./a.rb:3:in 'h'\n",
        "  1) Error:\nT#test_f:\nKeyError: x\n    a.rb:1:in 'f'\n    somewhere\n",
        "a.BadError: x\n\tat a.B.c(B.java:1)\n\tat somewhere\n\tat a.B.d(B.java:2)\n",
    ] {
        assert_left_out(text, "was not understood");
    }
}

#[test]
fn a_trace_past_a_limit() {
    let rows = "row\n".repeat(2_500);
    for (text, reason) in [
        (format!("{FRAMES}KeyError: 1\n{rows}{CAUSE}{FRAMES}KeyError: 2\n"), "2,000 lines"),
        (format!("Error: {}\n    at f (a.js:1:1)\n", "x".repeat(2 << 20)), "1 MiB above"),
        (format!("Error: x\n{rows}    at f (a.js:1:1)\n"), "2,000 lines"),
        (
            format!("a.BadError: x\n{}\tat a.B.c(B.java:1)\n", "a row\n".repeat(2_500)),
            "2,000 lines",
        ),
        (
            format!("panic: x\n{rows}\ngoroutine 1 [running]:\nmain.f()\n\ta.go:1 +0x1\n"),
            "2,000 lines",
        ),
        (format!("  1 failing\n\n  1) adds:\n     Error: x\n{rows}"), "2,000 lines"),
        (format!("{FRAMES}KeyError: {}\n", "x".repeat(5 << 20)), "a line is longer"),
        (format!("{FRAMES}KeyError: 1\n{CAUSE}").repeat(1_100), "nested 1,000 deep"),
        (format!("{FRAMES}  [Previous line repeated 9999999 more times]\nKeyError\n"), "too often"),
    ] {
        assert_left_out(&text, reason);
    }
}

#[test]
fn a_chain_whose_start_is_missing() {
    assert_left_out(&format!("{CAUSE}{FRAMES}KeyError: 2\n"), "the exception that led to it");
}

#[test]
fn a_cause_that_node_does_not_print() {
    let text = "Error: a\n    at a.js:1:1 {\n  [cause]: Error: b\n      at a.js:1:1 {\n    \
                [cause]: Error: c\n        at a.js:1:1 {\n      [cause]: [Error]\n    }\n  }\n}\n";
    assert_left_out(text, "only the name of an error");
    assert!(crate::only(text).cause.unwrap().cause.unwrap().cause.is_none());
}

#[test]
fn other_stacks_and_text_that_is_cut_off_are_not_omissions() {
    let error = "Error: x\n    at f (a.js:1:1)\n";
    for text in [
        format!("{error}(node:7) DeprecationWarning: old\n    at g (a.js:2:1)\n"),
        format!("{error}Emitted 'error' event at:\n    at g (a.js:2:1)\n"),
        format!("{error}    at g (a.j"),
        format!("{FRAMES}the job was stopped\n"),
        format!("{FRAMES}KeyError: 1\n{}", "INFO tick\n".repeat(2_500)),
    ] {
        assert_eq!(omissions(&text), [""; 0], "{text}");
    }
}

#[test]
fn parse_warns_and_prints_the_rest() {
    let output = run(&["--format", "json"], "Error: x\n    at f (a.js:1:1)\n    at g (\u{7}?)\n");
    assert_eq!(json_lines(&output)[0]["message"], "x");
    assert_eq!(
        String::from_utf8(output.stderr).unwrap(),
        "warning: a trace in the `v8` format was read only in part: a line among its frames was \
         not understood, at `at g (\\u{7}?)`\n"
    );
}
