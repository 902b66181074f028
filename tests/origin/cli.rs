use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::corpus::{json_lines, list, records, text};

const ORIGINAL: (&str, &str) = ("a.py", "# Steps\ndef f(x): return x  # same\n");
const GENERATED: (&str, &str) = ("gen.py", "def f(x):\n    return (x)\n");

/// Runs the binary among these files, and gives its exit code, its output and its errors.
fn run(args: &str, files: &[(&str, &str)]) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_trytrace"));
    let output = command.args(args.split(' ')).current_dir(&folder).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

#[test]
fn origin_prints_the_rows_of_the_corpus() {
    for record in records("origin.jsonl") {
        let (code, stdout, _) =
            run("origin a.py --format json", &[("a.py", text(&record["source"]))]);
        assert_eq!((code, json_lines(&stdout).as_slice()), (0, list(&record["lines"])));
    }
}

#[test]
fn people_get_tables() {
    assert_eq!(
        run("origin gen.py", &[GENERATED]).1,
        "line:column  function  source\n\
         1:0          f         def f(x):\n\
         2:4          f             return (x)\n"
    );
    assert_eq!(
        run("map a.py gen.py", &[ORIGINAL, GENERATED]).1,
        "generated  original  function  source\n\
         1          2:0       f         def f(x): return x  # same\n\
         2          2:10      f         def f(x): return x  # same\n"
    );
}

#[test]
fn map_prints_a_row_for_each_generated_line() {
    let (code, stdout, _) = run("map a.py gen.py --format json", &[ORIGINAL, GENERATED]);
    let row = |line, column| {
        let source = "def f(x): return x  # same";
        let origin =
            json!({"file": "a.py", "line": 2, "column": column, "function": "f", "source": source});
        json!({"file": "gen.py", "line": line, "origin": origin})
    };
    assert_eq!((code, json_lines(&stdout)), (0, vec![row(1, 0), row(2, 10)]));
}

#[test]
fn map_prints_source_map_v3() {
    let (code, stdout, _) = run("map a.py gen.py --v3", &[ORIGINAL, GENERATED]);
    let expected = json!({
        "version": 3,
        "file": "gen.py",
        "sources": ["a.py"],
        "sourcesContent": [ORIGINAL.1],
        "names": [],
        "mappings": "AACA;AAAU",
    });
    assert_eq!((code, serde_json::from_str::<Value>(&stdout).unwrap()), (0, expected));
}

#[test]
fn trees_that_differ_exit_with_1() {
    let (code, stdout, stderr) =
        run("map a.py gen.py", &[ORIGINAL, ("gen.py", "def f(x): return y")]);
    assert_eq!((code, stdout.as_str()), (1, ""));
    assert!(stderr.contains("--- a.py:2\n+++ gen.py:1\n"), "{stderr}");
}

#[test]
fn a_file_that_cannot_be_checked_exits_with_2() {
    for (args, expected) in [
        ("origin gone.py", "cannot read gone.py"),
        ("origin bad.py", "bad.py:2:2: this bracket is never closed"),
        ("map a.py bad.py", "bad.py:2:2"),
        ("map bad.py a.py", "bad.py:2:2"),
    ] {
        let (code, stdout, stderr) = run(args, &[ORIGINAL, ("bad.py", "a\nf(\n")]);
        assert_eq!((code, stdout.as_str()), (2, ""), "{args}");
        assert!(stderr.contains(expected), "{stderr}");
    }
}
