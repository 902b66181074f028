use trytrace::Frame;
use trytrace::origin::{Origin, PythonSource, SourceMap, TreesDiffer};

use crate::corpus::{records, text};

pub(crate) fn between(original: &str, generated: &str) -> Result<SourceMap, TreesDiffer> {
    let [original, generated] = [(original, "a.py"), (generated, "gen.py")].map(|(code, file)| {
        let source = PythonSource::parse(code).in_file(file);
        assert_eq!(source.syntax_error(), None, "{code}");
        source
    });
    SourceMap::between(&original, &generated)
}

/// Each generated line, with the line and column of its origin.
pub(crate) fn rows(map: &SourceMap) -> Vec<(u32, u32, u32)> {
    map.iter().map(|(_, line, origin)| (line, origin.line(), origin.column())).collect()
}

#[test]
fn each_line_on_which_a_node_starts_is_mapped() {
    let map = between(
        "if a: b = f(1, c)\nelse: d\n",
        "# made\nif a:\n  b = f(\n    1,\n    c,\n  )\nelse:\n  d\n",
    );
    assert_eq!(rows(&map.unwrap()), [(2, 1, 0), (3, 1, 6), (4, 1, 12), (5, 1, 15), (8, 2, 6)]);
}

#[test]
fn the_leftmost_origin_wins_and_then_the_first() {
    assert_eq!(rows(&between("a; b\nc\nd\n", "a\nb; c; d\n").unwrap()), [(1, 1, 0), (2, 2, 0)]);
}

#[test]
fn code_maps_onto_what_cpython_prints_for_it() {
    for record in records("origin-syntax.jsonl").iter().filter(|row| !row["unparsed"].is_null()) {
        if let Err(difference) = between(text(&record["source"]), text(&record["unparsed"])) {
            panic!("{}: {difference}", record["id"]);
        }
    }
}

#[test]
fn spelling_makes_no_difference() {
    for (left, right) in [
        ("x = 0xFFFF_FFFF_FF, 1e3, 0J", "x = (1099511627775, 1000.0, 0.0j)"),
        (r#"x = 'a\x62' "\143" r'\n'"#, r#"x = """abc\\n""""#),
        ("f'{x=}' '{'", "f'x={x!r}{{'"),
        ("if a: b\nelif c: d\nelse: e", "if a: b\nelse:\n  if c: d\n  else: e"),
        ("class A(): f((x for x in y))", "class A: f(x for x in y)"),
        ("f(a=1, *b)[c, d:e:]", "f(*b, a=1)[c, d:e]"),
        ("with (a or b) as c: del d,", "with a or b as c: del d"),
        ("x: (A[b] | C | D) = (*e.f(), g)", "x: A[b] | C | D = *e.f(), g"),
        ("if a: pass\n[b] = c", "if a:\n  pass\n[b] = c"),
    ] {
        assert_eq!(between(left, right).err().map(|error| error.to_string()), None, "{left}");
    }
}

#[test]
fn any_change_of_meaning_is_a_difference() {
    for (left, right) in [
        ("a", "b"),
        ("a", "a\nb"),
        ("1", "1.0"),
        ("'a'", "b'a'"),
        ("f'{a}'", "f'{a!r}'"),
        ("f'{a:b}'", "f'{a:c}'"),
        ("a + b", "a - b"),
        ("a + b * c", "(a + b) * c"),
        ("a[b]", "a[b,]"),
        ("a[b:]", "a[:b]"),
        ("a = b", "a: b"),
        ("f(a)", "f(*a)"),
        ("f(*(a))", "f(~(a))"),
        ("yield a", "yield from a"),
        ("with a as b: c", "with a, b: c"),
        ("def f(): a", "async def f(): a"),
        ("from . import a", "from .. import a"),
        ("if a:\n  b\n  c", "if a:\n  b\nc"),
        ("try: a\nexcept A: b", "try: a\nexcept* A: b"),
        ("match a:\n  case 1: b", "match a:\n  case -1: b"),
    ] {
        assert!(between(left, right).is_err() && between(right, left).is_err(), "{left}");
    }
}

#[test]
fn a_difference_is_shown_in_the_structure() {
    let error =
        between("def f(x):\n    return x + 1\n", "\ndef f(x):\n    return g(x)\n").unwrap_err();
    let expected = "\
the trees differ
--- a.py:2
+++ gen.py:3
    identifier x
  block
    return_statement
-     binary_operator +
+     call
+       identifier g
        identifier x
-       integer 1";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn only_generated_nodes_that_were_given_an_origin_are_mapped() {
    let mut annotated = PythonSource::generated("setup(); result = call(f, x)");
    let call = annotated.nodes().find(|node| node.text() == "call(f, x)").unwrap();
    assert_eq!(call.origin(), None);
    annotated.set_origin(call.id(), &Origin::new("a.py", 7, 4).in_function("step"));

    let printed = PythonSource::parse("setup()\nresult = call(\n  f, x)\n").in_file("gen.py");
    let map = SourceMap::between(&annotated, &printed).unwrap();
    assert_eq!(rows(&map), [(2, 7, 4), (3, 7, 4)]);
    assert_eq!(
        map.translate_frame(&Frame::new("tf__step", "gen.py", 3)),
        Some(Frame::new("step", "a.py", 7))
    );
    assert_eq!(map.translate_frame(&Frame::new("tf__step", "gen.py", 1)), None);
    assert_eq!(map.translate_frame(&Frame::new("tf__step", "other.py", 3)), None);
}

#[test]
fn merged_maps_keep_their_files_apart() {
    let (mut map, mut other) = (between("a", "a").unwrap(), SourceMap::new());
    other.insert("other.py", 1, Origin::new("b.py", 9, 0));
    map.merge(other);
    assert_eq!(["gen.py", "other.py"].map(|file| map.get(file, 1).unwrap().line()), [1, 9]);
}
