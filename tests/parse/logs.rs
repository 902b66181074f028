//! Logs that encode or pack what a program printed give the same traces as plain text.

use serde_json::json;
use trytrace::parse::find;

use crate::{Record, all_records, only, run, stream};

const PYTHON: &str =
    "Traceback (most recent call last):\n  File \"a.py\", line 2, in f\n    g()\nKeyError: 1\n";

/// Two records of each format, as its tool printed them.
fn samples() -> Vec<Record> {
    let mut records = all_records();
    records.retain(|it| it.tags.iter().all(|tag| !["reformatted", "open-end"].contains(&&**tag)));
    records.retain(|it| !it.text.contains('\x1b') && it.text.ends_with('\n'));
    records.sort_by(|a, b| a.format.cmp(&b.format));
    let mut seen = std::collections::HashMap::new();
    records.retain(|it| *seen.entry(it.format.clone()).and_modify(|n| *n += 1).or_insert(1) <= 2);
    records
}

fn each_line(text: &str, record: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| record(line) + "\n").collect()
}

#[test]
fn packed_lines_are_unpacked() {
    type Pack = fn(&str) -> String;
    let packs: [(&str, Pack); 7] = [
        ("docker", |text| {
            each_line(text, |line| {
                let other = json!({"log": "tick\n", "stream": "stdout"});
                format!("{}\n{other}", json!({"log": format!("{line}\n"), "stream": "stderr"}))
            })
        }),
        ("journald", |text| {
            each_line(text, |line| json!({"MESSAGE": line, "_PID": "7"}).to_string())
        }),
        ("field", |text| {
            let record = json!({"level": 50, "msg": "failed", "err": {"stack": text}});
            format!("starting\n{record}\n{}\n", json!({"level": 30, "msg": "done"}))
        }),
        ("compose", |text| {
            format!("web-1  | {}\n", json!({"levelname": "ERROR", "exc_info": text}))
        }),
        ("record in docker", |text| {
            let record = json!({"level": "error", "exception": text});
            format!("{}\n", json!({"log": format!("{record}\n"), "stream": "stdout"}))
        }),
        ("web page", |text| text.replace(' ', "\u{a0}")),
        ("indented web page", |text| {
            each_line(text, |line| {
                let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
                indent.to_owned() + &rest.replace(' ', "\u{a0}")
            })
        }),
    ];
    for record in samples() {
        let wanted = find(&record.text);
        for (name, pack) in packs {
            let log = pack(&record.text);
            assert_eq!(find(&log), wanted, "{} as {name}", record.id);
            assert_eq!(stream(log.as_bytes(), || 50), wanted, "{} as {name}", record.id);
        }
    }
}

#[test]
fn syslogs_escapes_are_undone() {
    for text in [PYTHON, "a.BadError: x\n\tat a.B.c(B.java:1)\n"] {
        let packed = text.trim_end().replace('\n', "#012").replace('\t', "#011");
        let log = format!(
            "Mar 14 09:26:10 web1 shop[812]: {packed}\nMar 14 09:26:11 web1 shop[812]: up\n"
        );
        assert_eq!(only(&log), only(text));
    }
}

#[test]
fn what_only_resembles_packing_stays_in_a_message() {
    for line in [
        r#"{"message": "not found"}"#,
        r#"{"level": "info", "message": "not found"}"#,
        r#"{"stack": "Error: x\n    at f (a.js:1:1)"}"#,
        "09:26:10 order #012 is late",
        "it costs 10\u{a0}€",
    ] {
        assert_eq!(only(&format!("{PYTHON}{line}\n")).message, format!("1\n{line}"));
    }
}

#[test]
fn powershells_block_is_passed_over() {
    let block = "At line:1 char:1\n+ python a.py 2> err.txt\n+ ~~~~~~~~~~~~~~~~~~~~~~\n    \
        + CategoryInfo          : NotSpecified: (Traceback (most recent call last)::String) [], Remote\n   \
        Exception\n    + FullyQualifiedErrorId : NativeCommandError\n \n";
    let chain = format!(
        "{PYTHON}\nDuring handling of the above exception, another exception occurred:\n\n{PYTHON}"
    );
    for text in [&*chain, "Error: x\n    at f (a.js:1:1)\n"] {
        let (first, rest) = text.split_once('\n').unwrap();
        assert_eq!(only(&format!("python : {first}\n{block}{rest}")), only(text));
    }
}

#[test]
fn python_may_be_indented_with_tabs() {
    assert_eq!(only(&PYTHON.replace("  ", "\t")), only(PYTHON));
    assert_eq!(only(&PYTHON.replace("    ", "\t")), only(PYTHON));
}

#[test]
fn utf_16_is_read_by_its_byte_order_mark() {
    let text = PYTHON.replace(": 1", ": größe 😀");
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wanted = run(&[], &text).stdout;
    assert!(str::from_utf8(&wanted).unwrap().contains("größe 😀"));
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = marked.encode_utf16().flat_map(order).collect();
        assert_eq!(run(&[], bytes).stdout, wanted);
    }
}
