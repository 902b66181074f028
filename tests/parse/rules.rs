//! Rules that the corpus's JSON cannot show, or that need text which no tool prints.

use trytrace::Trace;
use trytrace::parse::{Scanner, find, format, format_names};

use crate::{all_records, functions, only};

const PYTHON: &str =
    "Traceback (most recent call last):\n  File \"a.py\", line 2, in f\n    g()\nKeyError: 1\n";

fn sources(id: &str) -> Vec<String> {
    let record = all_records().into_iter().find(|record| record.id == id).unwrap();
    let frames = Trace::parse(&record.text).unwrap().frames;
    frames.into_iter().map(|frame| frame.source.unwrap_or("-".into())).collect()
}

#[test]
fn a_frame_has_a_source_only_if_the_text_printed_one() {
    for (id, wanted) in [
        ("pytest-short-context", &["write(None)", "close(handle)", "handle.flush()"][..]),
        (
            "pytest-long-fixture-locals",
            &["return connect(\"db:5432\")", "raise ConnectionError(\"refused: \" + url)"],
        ),
        ("ipython-verbose-context", &["total([\"n/a\"])", "return cells[5]"]),
        (
            "ipython-odd-path-context",
            &["main()", r#"exec(compile("1/0", 'a "b", line 3, in c.py', "exec"))"#, "-"],
        ),
        ("rich-suppressed", &["router.serve(index)", "-", "-", "return request.user"]),
        ("rich-beside-locals", &["down(6)", "raise OverflowError(\"bottom\")"]),
    ] {
        assert_eq!(sources(id), wanted, "{id}");
    }
    let eyre = sources("color-eyre-panic-snippets");
    assert_eq!(
        eyre[..5],
        ["-", "-", "Grid.row(4);", "panic!(\"row {n} is outside the grid\");", "-"]
    );
    assert_eq!(only("<string>:1: in f\n    ???\nE   KeyError: 1\n").frames[0].source, None);
}

#[test]
fn every_format_has_records() {
    let records = all_records();
    for name in format_names() {
        assert_eq!(format(name).unwrap().name(), name);
        assert!(records.iter().any(|record| record.format == name), "{name}");
    }
}

#[test]
fn text_that_only_resembles_a_trace_gives_none() {
    for text in [
        "Traceback (most recent call last):\n    ...\nValueError: doctest\n",
        "  File \"a.py\", line 2\n    x\nValueError: not a syntax error\n",
        "KeyError: 1\n\nThe above exception was the direct cause of the following exception:\n\nKeyError: 2\n",
        "Error: late\n    at 10:30:15\n    at 2026-03-14T10:30:15\n",
        "(node:7) DeprecationWarning: old\n    at f (a.js:1:1)\n",
        "Meeting: today\n    at home (floor:2:3)\n",
        "thread 'main' panicked at the disco:\n",
        "Error: disk\nerror: failed to build\n\nCaused by:\n  no such file\n",
        "Error: why\n\nCaused by:\nnobody knows\n",
        "panic: at the disco\n\ngoroutine 1 [running]:\nis how it starts\n",
        "java.lang.Error: no\n\tat home (mostly)\n",
        "______ summary ______\nE   is for error\n",
        "Location:\n   Berlin\n",
        "error: \"config.toml\": not found\n",
        "df.loc(\"a\"), malloc(3), in user code:\n",
    ] {
        assert_eq!(find(text), [], "{text}");
    }
}

#[test]
fn the_last_trace_is_the_one_parsed() {
    let trace = Trace::parse(&format!("{PYTHON}Error: later\n    at f (a.js:1:1)")).unwrap();
    assert_eq!(trace.message, "later");
    assert_eq!(Trace::parse("fine"), None);
}

#[test]
fn a_missing_final_newline_loses_only_what_may_be_cut_short() {
    assert_eq!(only(PYTHON.trim_end()), only(PYTHON));
    assert_eq!(only(&format!("{PYTHON}\nDuring handling of the ab")), only(PYTHON));
    assert_eq!(only(&PYTHON[..PYTHON.len() - "ror: 1\n".len()]).kind, None);
    let panic =
        "thread 'main' panicked at a.rs:1:1:\nno\nstack backtrace:\n   0: a::inner\n   1: a::out";
    assert_eq!(functions(&only(panic)), ["a::inner"]);
}

#[test]
fn a_chain_cut_off_after_its_sentence_keeps_its_link() {
    let trace = only(&format!(
        "{PYTHON}\nThe above exception was the direct cause of the following exception:\n"
    ));
    assert_eq!((trace.kind, trace.cause), (None, Some(Box::new(only(PYTHON)))));
}

#[test]
fn a_message_ends_at_the_next_traces_banner() {
    for banner in
        ["Exception ignored in: <function f>", "Process Process-1:", "Error in sys.excepthook:"]
    {
        assert_eq!(find(&format!("{PYTHON}{banner}\n{PYTHON}"))[0].trace.message, "1");
    }
}

#[test]
fn a_message_ends_where_the_log_resumes_unless_the_trace_goes_on() {
    let log = "INFO one\n2026-03-14 09:26:53 two\n10.0.0.7 - three\n";
    assert_eq!(only(&format!("{PYTHON}hint\n{log}more\n")).message, "1\nhint");
    let panic = only(&format!(
        "thread 'main' panicked at a.rs:1:1:\nit said:\n{log}{PYTHON}stack backtrace:\n   0: f\n"
    ));
    assert_eq!(panic.message, format!("it said:\n{log}{}", PYTHON.trim_end()));
}

#[test]
fn a_stack_in_a_message_is_part_of_the_python_trace() {
    for stack in [
        "at loc(\"k.py\":14:2)",
        "in user code:\n\n    File \"b.py\", line 3, in f  *\n        g()\n\n    KeyError: 2",
    ] {
        assert_eq!(only(&format!("{PYTHON}{stack}\n")).message, format!("1\n{stack}"));
    }
}

#[test]
fn any_prefix_that_every_line_has_is_a_margin() {
    let lines = PYTHON.lines().enumerate();
    let text: String = lines.map(|(n, line)| format!("(Worker pid={}) {line}\n", n * 40)).collect();
    assert_eq!(only(&text), only(PYTHON));
}

#[test]
fn a_prefix_on_the_first_line_alone_is_ignored() {
    for text in [
        PYTHON,
        "Error: x\n    at f (a.js:1:1)\n",
        "thread 'a' panicked at a.rs:1:1:\nno\n",
        "a.BadError: x\n\tat a.B.c(B.java:1)\n",
    ] {
        assert_eq!(only(&format!("2026-03-14T09:26:53Z ERROR request failed: {text}")), only(text));
    }
}

#[test]
fn older_and_rarer_spellings_are_read() {
    for (text, message, wanted) in [
        ("thread 'main' panicked at 'it's over', src/a.rs:2:5\n", "it's over", &["?"][..]),
        (
            "Error: x\n\nStack backtrace:\n   0: a[1f]::f::<&[f32]>\n             at a.rs:1:1\n      a::g\n             at a.rs:2:1\n",
            "x",
            &["a::g", "a::f::<&[f32]>"],
        ),
        (
            "KeyError    Traceback (most recent call last)\n<ipython-input-3-9f2c> in f(x)\n----> 2     g()\n\nKeyError: 1\n",
            "1",
            &["f"],
        ),
        (
            "a.BadError: x\n    at app//a.B$$Lambda$1/0x08.run(Unknown Source) ~[a.jar:1]\n",
            "x",
            &["a.B$$Lambda$1/0x08.run"],
        ),
        (
            "Error: x\n    at async (a.js:1:1)\n    at async new K (a b).js:1:1)\n",
            "x",
            &["K", "async"],
        ),
    ] {
        let trace = only(text);
        assert_eq!((&*trace.message, &*functions(&trace)), (message, wanted));
    }
}

#[test]
fn a_value_in_a_list_of_errors_is_no_member() {
    let text = "AggregateError\n    at a.js:1:1 {\n  [errors]: [\n    undefined,\n    Error: x\n        at a.js:2:1\n  ]\n}\n";
    assert_eq!(only(text).members, [only("Error: x\n    at a.js:2:1\n")]);
}

#[test]
fn modules_that_use_the_same_aliases_are_kept_apart() {
    let module = |line| format!("\"op\"() loc(#loc1)\n#loc1 = loc(\"a.py\":{line}:0)\n");
    let lines: Vec<_> = find(&(1..4).map(module).collect::<String>())
        .iter()
        .map(|found| found.trace.frames[0].line)
        .collect();
    assert_eq!(lines, [Some(1), Some(2), Some(3)]);
}

#[test]
fn a_pause_ends_only_a_trace_that_could_end_there() {
    let (frames, last) = PYTHON.split_at(PYTHON.find("KeyError").unwrap());
    let mut scanner = Scanner::new();
    scanner.push(frames.as_bytes());
    scanner.pause();
    assert_eq!(scanner.pop(), None);
    scanner.push(last.as_bytes());
    assert_eq!(scanner.pop(), None);
    scanner.pause();
    assert_eq!(scanner.pop().unwrap().trace, only(PYTHON));
    assert_eq!(scanner.pop(), None);
}

#[test]
fn text_above_a_trace_is_not_taken_for_its_first_line() {
    let chain = format!(
        "Busy: no\nHint: wait\n\nDuring handling of the above exception, another exception occurred:\n\n{PYTHON}"
    );
    assert_eq!(only(&chain).context.unwrap().kind.unwrap(), "Busy");
    assert_eq!(only(&format!("Status: up\nall is well\nRunning\n{chain}")), only(&chain));
    let java = "a.Busy: no\n\tat a.B.c(B.java:1)\n";
    assert_eq!(only(&format!("java.io.IOException: lone\nINFO retrying\n{java}")), only(java));
}

#[test]
fn a_nested_v8_error_keeps_its_header_when_its_owner_is_cut_off() {
    for (id, start) in [("v8-lines-cause", "  [cause]"), ("v8-lines-members", "  [errors]")] {
        let text = all_records().into_iter().find(|record| record.id == id).unwrap().text;
        let owner = only(&text);
        let nested: Vec<_> = owner.cause.as_deref().into_iter().chain(&owner.members).collect();
        let found = find(&text[text.find(start).unwrap()..]);
        assert_eq!(found.iter().map(|found| &found.trace).collect::<Vec<_>>(), nested, "{id}");
    }
}

#[test]
fn a_v8_banner_needs_no_blank_line_and_ends_with_its_process() {
    let banner = "/app/a.js:1\nthrow e\n^\n";
    let error = "RangeError: a\nTypeError: b\n    at f (a.js:1:1)\n";
    assert_eq!(only(&format!("{banner}{error}")).message, "a\nTypeError: b");
    assert_eq!(only(&format!("{banner}oops\n\nNode.js v20.20.2\n{error}")).message, "b");
    assert_eq!(find(&format!("{banner}oops\nThrown at:\n    at a.js:1:1\n")), []);
}

#[test]
fn a_v8_message_that_ends_in_a_blank_line_keeps_its_frames_from_the_error_above() {
    let first = "a.js:1\nthrow e\n^\n\nError: a\nError: b\n    at f (a.js:1:1)\n";
    let found = find(&format!("{first}Error: c\n\n    at g (a.js:2:1)\n"));
    let names: Vec<_> = found.iter().map(|found| functions(&found.trace)).collect();
    assert_eq!(names, [["f"], ["g"]]);
}
