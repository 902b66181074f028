//! Reading the corpus, and comparing with it.

use std::path::{Path, PathBuf};

use serde_json::Value;
use trytrace::{Frame, Trace};

/// `scripts/compare_stdlib.py` sets `ORIGIN_CORPUS` to a folder of larger files of the same names.
fn path(name: &str) -> PathBuf {
    let larger = std::env::var_os("ORIGIN_CORPUS").map(|folder| Path::new(&folder).join(name));
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus").join(name);
    larger.filter(|path| path.exists()).unwrap_or(sample)
}

pub(crate) fn records(name: &str) -> Vec<Value> {
    let records = json_lines(&std::fs::read_to_string(path(name)).unwrap());
    assert!(!records.is_empty(), "{name} is empty");
    records
}

pub(crate) fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub(crate) fn number(value: &Value) -> u32 {
    value.as_u64().unwrap().try_into().unwrap()
}

pub(crate) fn frame(value: &Value) -> Frame {
    let mut frame = Frame::new("", text(&value["file"]), number(&value["line"]));
    frame.function = value["function"].as_str().map(String::from);
    frame.source = value["source"].as_str().map(String::from);
    frame.column = value.get("column").map(number);
    frame
}

/// `value` without the keys that say nothing, which some files write and others leave out.
pub(crate) fn essence(value: &Value) -> Value {
    let says_something = |(key, value): &(&String, &Value)| {
        !(value.is_null() || (*key == "message" && *value == ""))
    };
    match value {
        Value::Array(items) => items.iter().map(essence).collect(),
        Value::Object(entries) => {
            let entries = entries.iter().filter(says_something);
            entries.map(|(key, value)| (key.clone(), essence(value))).collect()
        }
        other => other.clone(),
    }
}

/// Checks that `parse` turns the `text` of each record into its `traces`.
pub(crate) fn assert_parses(name: &str, parse: impl Fn(&str) -> Vec<Trace>) {
    for record in records(name) {
        let traces = serde_json::to_value(parse(text(&record["text"]))).unwrap();
        assert_eq!(essence(&traces), essence(&record["traces"]), "{}", record["id"]);
    }
}

/// Each frame's line, which is enough to tell the frames of a test apart.
pub(crate) fn lines(trace: &Trace) -> Vec<u32> {
    trace.frames.iter().map(|frame| frame.line.unwrap()).collect()
}

/// Seeded splices of the texts under `key`: broken input that is close to the real thing.
pub(crate) fn splices(name: &str, key: &str) -> Vec<String> {
    let texts: Vec<Vec<char>> =
        records(name).iter().map(|record| text(&record[key]).chars().collect()).collect();
    let mut rng = fastrand::Rng::with_seed(5);
    let mut piece = || {
        let text = rng.choice(&texts).unwrap();
        let end = rng.usize(..=text.len());
        let start = if rng.bool() { 0 } else { rng.usize(..=end) };
        String::from_iter(&text[start..end]) + rng.choice(["", "é", "\\", "\n"]).unwrap()
    };
    (0..500).map(|_| piece() + &piece() + &piece()).collect()
}
