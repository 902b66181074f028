//! Every record of the corpus, through the command line with no format given.

use serde_json::Value;
use trytrace::parse::{find, find_as, format};

use crate::{Record, all_records, json_lines, records, run};

/// Compares only the first line of each message, and any message with an empty one.
fn loosen(found: &mut Value, truth: &mut Value) {
    let first_line = |trace: &Value| trace["message"].as_str()?.lines().next().map(str::to_owned);
    let wanted = first_line(truth);
    found["message"] = first_line(found).filter(|_| wanted.is_some()).into();
    truth["message"] = wanted.into();
    for key in ["cause", "context"] {
        if let (Some(found), Some(truth)) = (found.get_mut(key), truth.get_mut(key)) {
            loosen(found, truth);
        }
    }
}

/// The keys that the truth of a format lacks.
fn unlabelled(format: &str) -> &'static [&'static str] {
    match format {
        "v8" => &["format", "async", "new"],
        "pytest" | "ipython" | "rich" => &["format", "source"],
        "color-eyre" => &["format", "source", "column", "location"],
        "rust" => &["format", "location"],
        _ => &["format"],
    }
}

/// Drops those keys, and any that holds nothing.
fn keep_labelled(value: &mut Value, unlabelled: &[&str]) {
    match value {
        Value::Object(keys) => {
            keys.retain(|key, value| {
                !unlabelled.contains(&&**key) && !value.is_null() && *value != ""
            });
            keys.values_mut().for_each(|value| keep_labelled(value, unlabelled));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| keep_labelled(item, unlabelled)),
        _ => {}
    }
}

fn check(mut record: Record) {
    let output = run(&["--format", "json"], &record.text);
    let mut found = json_lines(&output);
    assert_eq!(output.status.code(), Some(record.traces.is_empty().into()), "{}", record.id);
    for trace in &found {
        assert_eq!(trace["format"], record.format, "{}", record.id);
    }
    assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{}", record.id);
    for trace in found.iter_mut().chain(&mut record.traces) {
        keep_labelled(trace, unlabelled(&record.format));
    }
    if record.has("lookalike") {
        let outermost = &record.traces[0]["frames"][0];
        let holds = |trace: &Value| trace["frames"].as_array().unwrap().contains(outermost);
        assert!(found.iter().any(holds), "{}", record.id);
        return;
    }
    if record.has("open-end") {
        found.iter_mut().zip(&mut record.traces).for_each(|(found, truth)| loosen(found, truth));
    }
    assert_eq!(found, record.traces, "{}", record.id);
}

#[test]
fn printed() {
    records("printed").into_iter().for_each(check);
}

#[test]
fn pasted() {
    records("pasted").into_iter().for_each(check);
}

#[test]
fn edges() {
    records("edges").into_iter().for_each(check);
}

#[test]
fn runners() {
    records("runners").into_iter().for_each(check);
}

#[test]
fn mlir() {
    records("mlir").into_iter().for_each(check);
}

#[test]
fn autograph() {
    records("autograph").into_iter().for_each(check);
}

#[test]
fn naming_the_format_finds_what_detection_does() {
    for record in all_records() {
        let Some(format) = format(&record.format) else {
            assert_eq!(record.format, "none");
            continue;
        };
        let detected: Vec<_> = find(&record.text).into_iter().map(|found| found.trace).collect();
        assert_eq!(find_as(format, &record.text), detected, "{}", record.id);
    }
}
