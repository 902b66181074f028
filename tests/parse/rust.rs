//! Rust's reporting crates: their real output, against what the live error and the unwinder said.

use serde::Deserialize;
use trytrace::parse::find;
use trytrace::{Frame, Trace};

use crate::{functions, only, run};

#[derive(Deserialize)]
struct Row {
    id: String,
    format: String,
    text: String,
    errors: Vec<LiveError>,
}

#[derive(Deserialize)]
struct LiveError {
    #[serde(rename = "type")]
    kind: Option<String>,
    /// The error's own, and then those of its causes.
    messages: Vec<String>,
    notes: Option<Vec<String>>,
    location: Option<Frame>,
    /// Outermost first, as [`entry`] spells a frame. Empty where no backtrace was asked for.
    stack: Vec<String>,
}

/// `FILE:LINE`, and for a frame of the sample's own, its function.
fn entry(frame: &Frame) -> String {
    let file = frame.file.as_deref().unwrap_or_default();
    let place = format!("{}:{}", file.rsplit('/').next().unwrap(), frame.line.unwrap_or(0));
    match ["/app/src", "./src/", "src/"].iter().any(|own| file.starts_with(own)) {
        true => format!("{place} {}", frame.function.as_deref().unwrap_or("?")),
        false => place,
    }
}

fn check(id: &str, found: &Trace, live: &LiveError) {
    let chain = std::iter::successors(Some(found), |error| error.cause.as_deref());
    let messages = Vec::from_iter(chain.map(|error| error.message.as_str()));
    if id.starts_with("snafu-debug") || id.starts_with("snafu-pretty") {
        // The message is the whole `Debug` text, but for the backtrace.
        let quoted = |message| found.message.contains(&format!("{message:?}"));
        assert!(live.messages.iter().all(quoted), "{id}");
        assert!(found.message.contains("Backtrace [..]") && found.message.ends_with('}'), "{id}");
    } else {
        assert_eq!(messages, live.messages, "{id}");
    }
    assert!(live.kind.is_none() || found.kind == live.kind, "{id}");
    assert_eq!(live.notes.as_ref().unwrap_or(&found.notes), &found.notes, "{id}");
    let place = |frame: &Frame| (frame.file.clone(), frame.line);
    assert_eq!(found.location.as_deref().map(place), live.location.as_ref().map(place), "{id}");

    if live.stack.is_empty() {
        return assert_eq!(
            found.frames,
            Vec::from_iter(found.location.as_deref().cloned()),
            "{id}"
        );
    }
    // A tool may cut the stack at either end, but prints all from `main` to the failure.
    let is_own = |entry: &String| entry.contains(' ');
    let last = live.stack.iter().rposition(is_own).unwrap();
    let wanted = &live.stack[live.stack.iter().position(is_own).unwrap()..=last];
    let entries = found.frames.iter().map(entry).skip_while(|entry| !is_own(entry));
    assert_eq!(Vec::from_iter(entries.take(wanted.len())), wanted, "{id}");
    for name in functions(found) {
        let is_marked = ["::h", "0x", "]::"].iter().any(|mark| {
            name.split(mark)
                .skip(1)
                .any(|rest| rest.bytes().take(8).all(|it| it.is_ascii_hexdigit()))
        });
        assert!(!is_marked && !name.contains("std["), "{id}: {name}");
    }
}

#[test]
fn each_tool_is_read_as_the_live_error_was() {
    for line in include_str!("../corpus/rust.jsonl").lines() {
        let row: Row = serde_json::from_str(line).unwrap();
        let found = find(&row.text);
        assert_eq!(found.len(), row.errors.len(), "{}", row.id);
        for (found, live) in found.iter().zip(&row.errors) {
            assert_eq!(found.format, row.format, "{}", row.id);
            check(&row.id, &found.trace, live);
        }
    }
}

const BACKTRACE: &str = "   0: app::load\n             at ./src/main.rs:4:9\n   1: app::main\n";

#[test]
fn a_backtrace_is_read_under_any_words() {
    for (above, kind, message) in [
        ("", None, ""),
        ("     Running `target/debug/app`\nbad port\n", None, "bad port"),
        ("starting\n\nbad\nport\n\nbacktrace:\n", None, "bad\nport"),
        ("INFO starting\nERROR bad port\n", None, "ERROR bad port"),
        ("starting\nError: bad\n\nport\n", Some("Error"), "bad\n\nport"),
        ("starting\nbad port: ", None, "bad port:"),
        ("thread 'main' panicked at a.rs:1:2:\nbad port\nBacktrace:\n", Some("panic"), "bad port"),
        ("[app] panicked at a.rs:1:2:\nbad port", Some("panic"), "bad port"),
    ] {
        let trace = only(&format!("{above}{BACKTRACE}"));
        assert_eq!((trace.kind.as_deref(), &*trace.message), (kind, message), "{above:?}");
        assert_eq!(functions(&trace), ["app::main", "app::load"], "{above:?}");
    }
}

#[test]
fn a_backtrace_in_a_message_stays_there() {
    let inner = format!("bad port\n\nStack backtrace:\n{BACKTRACE}");
    for text in [
        format!("thread 'main' panicked at a.rs:1:2:\n{inner}stack backtrace:\n   0: outer\n"),
        format!(
            "Traceback (most recent call last):\n  File \"a.py\", line 1, in outer\nOSError: {inner}"
        ),
    ] {
        let trace = only(&text);
        assert_eq!((&*trace.message, functions(&trace)), (inner.trim_end(), vec!["outer"]));
    }
}

#[test]
fn lists_and_crosses_of_other_tools_are_no_traces() {
    for text in [
        "Steps:\n   0: fetch the index\n   1: build it\n",
        "   0: alpha\n   1: beta\n",
        "  × Failed to build `x`\n  ╰─▶ The build backend returned an error\n",
        "def f():\n\n  x = 1\n",
        "Location:\n    src/main.rs:4:9\n",
    ] {
        assert_eq!(find(text), [], "{text}");
    }
}

#[test]
fn a_symbol_reads_the_same_in_the_full_and_the_short_backtrace() {
    for (full, short) in [
        ("0x5f - <[u8; 2usize] as app[9c1f]::Key>::check", "<[u8; 2] as app::Key>::check"),
        ("app[9c1f]::scale::<-3i32, &[f32], u8>", "app::scale::<-3, &[f32], u8>"),
        ("app:0x0001f3a0 - app::v2u::run::h79b5174d33de4225", "app::v2u::run"),
    ] {
        let trace = only(&format!("   0: {full}\n        at a.rs:1:1\n"));
        assert_eq!(functions(&trace), [short]);
    }
}

#[test]
fn a_backtrace_that_is_interrupted_is_reported_as_half_read() {
    let text = format!("Error: bad port\n{BACKTRACE}tick\n   2: std::rt::lang_start\n");
    let output = run(&[], text);
    assert!(String::from_utf8_lossy(&output.stderr).contains("not understood"), "{output:?}");
    assert_eq!(run(&[], format!("Error: bad port\n{BACKTRACE}tick\n")).stderr, b"");
}

/// The shapes that error-stack 0.8 prints for a `Report<[C]>`, with and without a context around it.
#[test]
fn error_stack_s_groups_are_members_or_traces_of_their_own() {
    let group = "Error: cannot sync\n├╴at a.rs:9:1\n│\n╰┬▶ no route\n │  ├╴at a.rs:2:1\n │  │\n │  ╰─▶ timed out\n \
                 │      ╰╴at a.rs:1:1\n │\n ╰▶ disk full\n    ├╴at a.rs:3:1\n    ╰╴while saving\n";
    let trace = only(group);
    let [first, second] = &trace.members[..] else { panic!("{trace:#?}") };
    assert_eq!(
        (&*first.message, &*first.cause.as_ref().unwrap().message),
        ("no route", "timed out")
    );
    assert_eq!(
        (&*second.message, &second.notes[..]),
        ("disk full", &["while saving".to_owned()][..])
    );

    let both = find("Error: no route\n╰╴at a.rs:2:1\n\ndisk full\n╰╴at a.rs:3:1\n");
    assert_eq!(Vec::from_iter(both.iter().map(|it| &*it.trace.message)), ["no route", "disk full"]);
}
