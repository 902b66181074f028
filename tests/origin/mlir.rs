use trytrace::parse::mlir::{diagnostic, parse, redact};

use crate::corpus::{assert_parses, lines, records, splices, text};

fn stacks(text: &str) -> Vec<Vec<u32>> {
    parse(text).iter().map(lines).collect()
}

#[test]
fn the_corpus_is_exact() {
    assert_parses("mlir.jsonl", parse);
    assert_parses("mlir.jsonl", trytrace::parse::embedded);
    for record in records("mlir.jsonl") {
        if let Some(redacted) = record["redacted"].as_str() {
            assert_eq!(redact(text(&record["text"])), redacted);
        }
    }
}

#[test]
fn random_locations_read_as_jaxlib_reads_them() {
    assert_parses("mlir-random.jsonl", parse);
}

#[test]
fn redaction_takes_every_line_of_a_location() {
    assert_eq!(redact("a\nb loc(\n\"f\"\n) c\nd\nerror: unknown: e"), "a\nd\n");
}

#[test]
fn short_escapes_are_decoded() {
    assert_eq!(parse(r#"loc("a\"b\n\t\\\q")"#)[0].name.as_deref(), Some("a\"b\n\t\\\\q"));
}

#[test]
fn metadata_may_be_any_attribute() {
    let text = r#"loc(fused<{a = loc("q":1:2), b = (i32) -> tensor<2xi32>, c = affine_set<(d) : (d >= 0)>}>[unknown, "a":7:1])"#;
    assert_eq!(stacks(text), [[7]]);
}

#[test]
fn prose_is_no_location() {
    for text in [
        "error: unknown flag",
        "error: \"x\" is not a file",
        "an error: \"a.py\":1:2: not at the start",
        "table.loc(\"row\") my_loc(unknown) loc(x) loc(\"open",
    ] {
        assert_eq!(parse(text), [], "{text}");
    }
}

#[test]
fn a_number_in_a_diagnostics_text_is_no_position() {
    let traces = parse("error: \"op\": 3 operands\nnote: \"a.py\":7: 2 results");
    assert_eq!(traces[0].name.as_deref(), Some("op"));
    assert_eq!(traces[1].frames[0].column, Some(0));
}

#[test]
fn a_broken_location_does_not_hide_the_next() {
    assert_eq!(stacks(r#"loc(callsite("cut... loc("a.py":4:1)"#), [[4]]);
}

#[test]
fn each_module_of_a_log_has_its_own_aliases() {
    let module = |line| format!("op loc(#b)\n#a = loc(\"a.py\":{line}:0)\n#b = loc(\"f\"(#a))\n");
    assert_eq!(stacks(&(module(1) + &module(2))), [[1], [2]]);
}

#[test]
fn cyclic_and_undefined_aliases_are_unknown() {
    let text = "#a = loc(callsite(#a at \"a.py\":1:0))\nloc(#a) loc(#missing)";
    assert_eq!(stacks(text), [vec![1], vec![]]);
}

#[test]
fn aliases_that_double_are_not_expanded() {
    let doubling = (0..200).map(|n| format!("#a{} = loc(callsite(#a{n} at #a{n}))\n", n + 1));
    let text =
        format!("#a0 = loc(\"a.py\":1:0)\n{}loc(#a200) loc(#a1)", String::from_iter(doubling));
    let traces = parse(&text);
    assert_eq!((lines(&traces[0]), traces[0].notes.len()), (vec![], 1));
    assert_eq!(lines(&traces[1]), [1, 1]);
}

#[test]
fn call_sites_nest_deeply_on_either_side() {
    let depth = 30_000;
    let right = "callsite(\"a\":1:0 at ".repeat(depth) + "\"a\":2:0" + &")".repeat(depth);
    let left = "callsite(".repeat(depth) + "\"a\":1:0" + &" at \"a\":2:0)".repeat(depth);
    for stack in stacks(&format!("loc({right}) loc({left})")) {
        assert_eq!((stack.len(), stack[0], stack[depth]), (depth + 1, 2, 1));
    }
}

#[test]
fn many_unclosed_locations_are_none() {
    assert_eq!(parse(&"loc(fused<".repeat(50_000)), []);
}

#[test]
fn a_diagnostic_and_its_notes_are_one_trace() {
    let text = "Verification failed:\n\
                error: \"op\"(\"f\"(\"a.py\":3:4)): bad shape\nof loc(unknown)\n \
                note: \"op\"(\"f\"(\"a.py\":3:4)): see current operation\n  \
                note: \"a.py\":1:0: defined here\n \
                note: \"a.py\":6:0: called from\n \
                note: \"a.py\":9:0: called from\n\
                error: \"a.py\":20:0: another";
    let trace = diagnostic(text).unwrap();
    assert_eq!(trace.message, "bad shape\nof loc(unknown)");
    assert_eq!(trace.name.as_deref(), Some("op"));
    assert_eq!(lines(&trace), [9, 6, 3]);
    assert_eq!(trace.notes, ["see current operation", "defined here"]);
    assert_eq!(Vec::from_iter(trace.embedded.iter().map(lines)), [[1]]);
}

#[test]
fn a_diagnostic_without_a_place_takes_its_notes() {
    let trace = diagnostic("loc(unknown): error: bad\nloc(\"a.py\":5:0): note: here\n").unwrap();
    assert_eq!((trace.message.as_str(), lines(&trace)), ("bad", vec![5]));
}

#[test]
fn a_text_without_an_error_is_no_diagnostic() {
    assert_eq!(diagnostic("note: \"a.py\":5:0: here\nat loc(\"a.py\":5:0)"), None);
}

#[test]
fn broken_text_is_redacted_exactly_when_it_holds_a_location() {
    for text in splices("mlir.jsonl", "text") {
        let holds_location = !parse(&text).is_empty() || diagnostic(&text).is_some();
        let is_redacted = redact(&text) != text;
        assert!(is_redacted == holds_location || text.contains("= loc("), "{text}");
    }
}
