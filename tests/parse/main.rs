//! The text parsers, through the library and through `trytrace parse`.
#![cfg(feature = "cli")]

mod cli;
mod corpus;
mod limits;
mod logs;
mod omissions;
mod own_formats;
mod reformatted;
mod rules;
mod runners;
mod rust;

use std::io::Write;
use std::process::{Command, Output, Stdio};

use serde::Deserialize;
use serde_json::Value;
use trytrace::Trace;
use trytrace::parse::{Found, Scanner, find};

/// One line of a corpus file.
#[derive(Deserialize)]
struct Record {
    id: String,
    format: String,
    #[serde(default)]
    tags: Vec<String>,
    text: String,
    #[serde(default)]
    traces: Vec<Value>,
}

impl Record {
    fn has(&self, tag: &str) -> bool {
        self.tags.iter().any(|own| own == tag)
    }
}

fn records(name: &str) -> Vec<Record> {
    let path = format!("{}/tests/corpus/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    let records: Vec<Record> =
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!records.is_empty());
    records
}

fn all_records() -> Vec<Record> {
    ["printed", "pasted", "edges", "rust", "runners", "mlir", "autograph"]
        .into_iter()
        .flat_map(records)
        .collect()
}

fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_trytrace"));
    command.arg("parse").args(args);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn run(args: &[&str], input: impl AsRef<[u8]>) -> Output {
    let mut child = command(args).spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    std::thread::scope(|scope| {
        // A command that refuses its arguments reads nothing.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().unwrap()
    })
}

fn json_lines(output: &Output) -> Vec<Value> {
    let lines = str::from_utf8(&output.stdout).unwrap().lines();
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The one trace in a text.
#[track_caller]
fn only(text: &str) -> Trace {
    let mut found = find(text);
    assert_eq!(found.len(), 1, "{found:#?}");
    found.remove(0).trace
}

fn functions(trace: &Trace) -> Vec<&str> {
    trace.frames.iter().map(|frame| frame.function.as_deref().unwrap_or("?")).collect()
}

/// What a scanner finds in a text that arrives in pieces of these sizes.
fn stream(mut text: &[u8], mut size: impl FnMut() -> usize) -> Vec<Found> {
    let mut scanner = Scanner::new();
    let mut found = Vec::new();
    while !text.is_empty() {
        let (piece, rest) = text.split_at(size().min(text.len()));
        scanner.push(piece);
        found.extend(std::iter::from_fn(|| scanner.pop()));
        text = rest;
    }
    scanner.close();
    found.extend(std::iter::from_fn(|| scanner.pop()));
    found
}
