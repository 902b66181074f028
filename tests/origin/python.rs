use serde_json::{Value, json};
use trytrace::origin::{Origin, PythonSource};

use crate::corpus::{list, records, splices, text};

fn places(source: &PythonSource) -> Vec<(u32, u32)> {
    source.statements().map(|origin| (origin.line(), origin.column())).collect()
}

fn origin_of(source: &PythonSource, code: &str) -> Origin {
    source.nodes().find(|node| node.text() == code).unwrap().origin().unwrap()
}

#[test]
fn the_corpus_is_exact() {
    for record in [records("origin.jsonl"), records("origin-syntax.jsonl")].concat() {
        let source = PythonSource::parse(text(&record["source"]));
        let row = |origin: Origin| {
            assert_eq!(source.comment_at(origin.line()), origin.comment());
            json!({
                "line": origin.line(),
                "column": origin.column(),
                "function": origin.function(),
                "source": origin.source(),
                "comment": origin.comment(),
            })
        };
        assert_eq!(source.syntax_error(), None, "{}", record["id"]);
        assert_eq!(
            Value::from_iter(source.statements().map(row)),
            record["lines"],
            "{}",
            record["id"]
        );
    }
}

#[test]
fn no_name_that_cpython_gives_is_missing() {
    for record in records("origin-scopes.jsonl") {
        let source = PythonSource::parse(text(&record["source"]));
        for (line, names) in (1..).zip(list(&record["scopes"])) {
            for name in list(names) {
                assert!(
                    source.scopes_at(line).contains(&text(name)),
                    "{}:{line} lacks {name}",
                    record["id"]
                );
            }
        }
    }
}

#[test]
fn a_line_has_only_the_scopes_of_its_code() {
    let lines: [(&str, &[&str]); 12] = [
        ("@cached", &["<module>", "f"]),
        ("def f(", &["<module>", "f"]),
        ("    a=g(),", &["<module>"]),
        ("):", &["<module>"]),
        ("    # no code", &[]),
        ("    x: int = sum(  # a local's annotation is not evaluated", &["<genexpr>", "f"]),
        ("        1 / b", &["<genexpr>"]),
        ("        for b in c)", &["<genexpr>", "f"]),
        ("    class A:", &["A", "f"]),
        ("        y = lambda: [", &["<lambda>", "<listcomp>", "A"]),
        ("            d for d in e]", &["<lambda>", "<listcomp>"]),
        ("f()", &["<module>"]),
    ];
    let source = PythonSource::parse(&lines.map(|(code, _)| code).join("\n"));
    for (line, (code, expected)) in (1..).zip(lines) {
        let mut scopes = source.scopes_at(line);
        scopes.sort_unstable();
        assert_eq!(scopes, expected, "{code}");
    }
    assert!(source.scopes_at(0).is_empty() && source.scopes_at(13).is_empty());
}

#[test]
fn a_node_on_a_continuation_line_has_its_own_origin() {
    let source =
        PythonSource::parse("def f():\n    return (a +\n      g(b))  # here\n").in_file("a.py");
    let origin = origin_of(&source, "g(b)");
    assert_eq!((origin.file(), origin.line(), origin.column()), (Some("a.py"), 3, 6));
    assert_eq!((origin.function(), origin.comment()), (Some("f"), Some("here")));
}

#[test]
fn a_fragment_is_placed_by_its_first_decorator() {
    let dedented = "\n@cached\ndef area(self):\n    return 1  # one\n";
    let indented = "    @cached\n    def area(self):\n        return 1  # one\n";
    for code in [dedented, indented] {
        let fragment = PythonSource::fragment(code, 40, 4);
        assert_eq!(fragment.syntax_error(), None);
        assert_eq!(places(&fragment), [(41, 4), (42, 8)]);
        assert_eq!(origin_of(&fragment, "cached").line(), 40);
        assert_eq!((fragment.scopes_at(42), fragment.comment_at(42)), (vec!["area"], Some("one")));
        assert_eq!(fragment.comment_at(3), None);
    }
}

#[test]
fn a_syntax_error_has_a_place_and_a_reason() {
    for (code, expected) in [
        ("a\nb = = 1\n", "2:5: invalid syntax"),
        ("a =\nb\n", "1:3: invalid syntax"),
        ("print 'a'\n", "1:1: invalid syntax"),
        ("a\nelse:\n  b\n", "2:1: this clause continues no statement"),
        ("if a\n  b\n", "1:5: expected `:`"),
        ("def f():\n  a.\n  b\n", "2:3: invalid syntax"),
        ("a\n  b\n", "2:3: unexpected indent"),
        ("if a:\nb\n", "2:1: expected an indented block"),
        ("a\nif b:\n", "2:1: expected an indented block"),
        ("if a:\n    b\n  c\n", "3:3: the indent matches no outer level"),
        ("a = f(1,\n  2\n", "1:6: this bracket is never closed"),
        ("a = 1)\n", "1:6: this bracket closes nothing"),
        ("a = 'b\nc\n", "1:5: this string is never closed"),
        ("a = '''b\nc\n", "1:5: this string is never closed"),
        ("a = `b`\n", "1:5: invalid character"),
    ] {
        let error = PythonSource::parse(code).syntax_error().map(ToString::to_string);
        assert_eq!(error.as_deref(), Some(expected), "{code:?}");
    }
}

#[test]
fn a_syntax_error_spoils_only_its_own_statement() {
    let source = PythonSource::parse("def f():\n    a = (\ndef g():\n    b  # fine\n");
    assert_eq!(source.syntax_error().unwrap().line(), 2);
    assert_eq!((source.scopes_at(4), source.comment_at(4)), (vec!["g"], Some("fine")));
}

#[test]
fn deep_code_does_not_overflow_the_stack() {
    let depth = 10_000;
    let lambdas =
        format!("x = {}{}1{}", "lambda: ".repeat(depth), "[".repeat(depth), "]".repeat(depth));
    assert_eq!(PythonSource::parse(&lambdas).scopes_at(1), ["<module>", "<lambda>"]);
    let branches = format!("if a: b\n{}", "elif a: b\n".repeat(depth));
    assert_eq!(PythonSource::parse(&branches).statements().count(), depth + 1);
    let blocks: String = (0..1_000).map(|level| " ".repeat(level) + "if a:\n").collect();
    let error = PythonSource::parse(&blocks).syntax_error().unwrap().to_string();
    assert!(error.ends_with("too many levels of indentation"), "{error}");
}

#[test]
fn every_origin_in_broken_code_is_on_its_line() {
    for code in splices("origin-syntax.jsonl", "source") {
        for origin in PythonSource::parse(&code).nodes().filter_map(|node| node.origin()) {
            let line = origin.source().unwrap();
            assert!(code.contains(line) && origin.column() as usize <= line.len() + 1, "{code:?}");
        }
    }
}

#[test]
fn a_source_can_be_shared_between_threads() {
    let source = std::sync::Arc::new(PythonSource::parse("a\nb"));
    assert_eq!(std::thread::spawn(move || places(&source)).join().unwrap(), [(1, 0), (2, 0)]);
}
