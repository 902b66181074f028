//! `trytrace parse` as a command: its arguments, exit codes and streaming.

use std::io::{BufRead, BufReader, Write};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{command, json_lines, only, run};

const PYTHON: &str =
    "Traceback (most recent call last):\n  File \"a.py\", line 2, in f\n    g()\nKeyError: 1\n";
const V8: &str = "Error: no route\n    at dispatch (app.js:2:51)\n";

#[test]
fn reads_a_file_or_standard_input() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, PYTHON).unwrap();
    let shown = format!("{}\n", only(PYTHON).to_string().trim_end());
    for output in [run(&[file.path().to_str().unwrap()], ""), run(&["-"], PYTHON), run(&[], PYTHON)]
    {
        assert_eq!(output.status.code(), Some(0));
        assert_eq!(String::from_utf8(output.stdout).unwrap(), shown);
    }
}

#[test]
fn no_trace_exits_with_one() {
    let output = run(&[], "all is well\n");
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(output.stdout, b"");
    assert_eq!(output.stderr, b"no trace found in standard input\n");
}

#[test]
fn trouble_exits_with_two_and_names_its_cause() {
    for (args, cause) in [
        (&["missing.log"][..], "cannot read missing.log"),
        (&["src"], "cannot read src"),
        (&["--from", "cobol"], "color-eyre"),
    ] {
        let output = run(args, PYTHON);
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr).unwrap().contains(cause), "{args:?}");
    }
}

#[test]
fn from_leaves_other_formats_out() {
    let found = json_lines(&run(&["--from", "v8", "--format", "json"], [PYTHON, V8].concat()));
    let frame = json!({"file": "app.js", "line": 2, "function": "dispatch", "column": 51});
    assert_eq!(
        found,
        [json!({"format": "v8", "type": "Error", "message": "no route", "frames": [frame]})]
    );
}

#[test]
fn json_has_the_format_and_all_that_the_text_shows() {
    let text = "t.py:4: in test_it\n    check()\nE   ValueError\n";
    let frame = json!({"file": "t.py", "line": 4, "function": "test_it", "source": "check()"});
    assert_eq!(
        json_lines(&run(&["--format", "json"], text)),
        [json!({"format": "pytest", "type": "ValueError", "message": "", "frames": [frame]})]
    );
}

#[test]
fn bytes_that_are_not_utf8_are_replaced() {
    let found =
        json_lines(&run(&["--format", "json"], b"\xff\0\nError: caf\xe9\n    at f (a.js:1:1)\n"));
    assert_eq!(found[0]["message"], "caf\u{fffd}");
}

#[test]
fn a_trace_is_printed_while_the_pipe_stays_open() {
    let mut child = command(&["--format", "json"]).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let stdout = BufReader::new(child.stdout.take().unwrap());
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
    for (text, kind) in [(PYTHON, "KeyError"), (V8, "Error")] {
        stdin.write_all(text.as_bytes()).unwrap();
        let line = lines.recv_timeout(Duration::from_secs(60)).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["type"], kind);
    }
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_quietly() {
    for args in [&["--format", "json"][..], &[]] {
        let mut child = command(args).spawn().unwrap();
        drop(child.stdout.take());
        // The command may be gone before all of this is written.
        child.stdin.take().unwrap().write_all(V8.repeat(10_000).as_bytes()).ok();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
    }
}
