//! A filter broken in one way breaks that rule and no other.

use crate::support::Project;
use crate::table::{CALLS, TINY, TINY_MODES, Table, case, only, sabotaged};

const PLAIN: &str = "tiny.run(outer)";
const CAUSE: &str = r#"
def load():
    try:
        tiny.run(outer)
    except ValueError as error:
        raise RuntimeError("cannot load") from error
tiny.run(load)"#;
const CONTEXT: &str = r#"
def load():
    try:
        tiny.run(outer)
    except ValueError:
        raise RuntimeError("cannot load")
tiny.run(load)"#;
const GROUP: &str = r#"tiny.run(tiny.gather, lambda: outer("first"), lambda: outer("second"))"#;
const THREE_LINKS: &str = r#"
def retry(task, kind):
    try:
        tiny.run(task)
    except Exception as error:
        raise kind("gave up") from error
tiny.run(retry, lambda: retry(outer, OSError), RuntimeError)"#;
const NOTED: &str = r#"
def annotate():
    try:
        outer()
    except ValueError as error:
        error.add_note("in row 3")
        error.add_note("of table 4")
        raise
tiny.run(annotate)"#;
const RECURSIVE: &str = r#"
def descend(depth):
    if depth: return descend(depth - 1)
    raise ValueError("bottom")
tiny.run(descend, 30)"#;

/// Each place where an error can hang: a name, a program, and that error as the filter reaches it.
const PLACES: [(&str, &str, &str); 4] = [
    ("error", PLAIN, "error"),
    ("cause", CAUSE, "error.__cause__"),
    ("context", CONTEXT, "error.__context__"),
    ("member", GROUP, "error.exceptions[1]"),
];

/// A name, what becomes of the filtered stack `s`, and the rule that this breaks.
const STACK_FAULTS: [(&str, &str, &str); 14] = [
    ("innermost dropped", "s[:-1]", "lost-frame"),
    ("outermost dropped", "s[1:]", "lost-frame"),
    ("middle dropped", "s[:-2] + s[-1:]", "lost-frame"),
    ("all dropped", "[]", "lost-frame"),
    ("one doubled", "s + s[-1:]", "extra-frame"),
    ("all doubled", "s + s", "extra-frame"),
    ("two swapped", "s[:-2] + [s[-1], s[-2]]", "extra-frame"),
    ("reversed", "s[::-1]", "extra-frame"),
    ("invented", "s + [entry_of('def made_up(): yield', 'nowhere.py')]", "extra-frame"),
    ("one line up", "s[:-1] + [(*s[-1][:2], s[-1][2] - 1)]", "location"),
    ("every line down", "[(f, i, line + 1) for f, i, line in s]", "location"),
    ("line of the def", "[(f, i, f.f_code.co_firstlineno) for f, i, _ in s]", "location"),
    ("line past the end", "s[:-1] + [(*s[-1][:2], 9000)]", "location"),
    ("column", "[(f, 0, line) for f, _, line in s]", "location"),
];

fn broken(mode: &str, program: &str, code: &str) -> String {
    in_mode(mode, program, &sabotaged(code))
}

fn in_mode(mode: &str, program: &str, framework: &str) -> String {
    case(&only(mode), framework, &format!("{CALLS}{program}"))
}

#[track_caller]
fn edited(old: &str, new: &str) -> String {
    assert!(TINY.contains(old));
    TINY.replacen(old, new, 1)
}

#[test]
fn the_unbroken_filter_has_no_finding() {
    let mut table = Table::new();
    for (index, program) in
        [PLAIN, CAUSE, CONTEXT, GROUP, THREE_LINKS, NOTED, RECURSIVE].iter().enumerate()
    {
        table.add(
            &format!("program {index}"),
            &case(TINY_MODES, TINY, &format!("{CALLS}{program}")),
            "",
        );
    }
    table.check();
}

#[test]
fn frames_are_audited_wherever_the_error_hangs() {
    let mut table = Table::new();
    for (place, program, error) in PLACES {
        for (name, stack, rule) in STACK_FAULTS {
            let code = format!("edit({error}, lambda s: {stack})");
            table.add(&format!("{place}/{name}"), &broken("quiet", program, &code), rule);
        }
        let leak = if place == "error" { "leak" } else { "chain-leak" };
        let code =
            format!("edit({error}, lambda s: s + [entry_of('def made_up(): yield', __file__)])");
        table.add(&format!("{place}/leak"), &broken("quiet", program, &code), leak);
        let flag = |at: &str, value: &str| {
            broken(
                "flag",
                program,
                &format!("entries({error})[{at}][0].f_locals['__tracebackhide__'] = {value}"),
            )
        };
        table.add(&format!("{place}/user flagged"), &flag("-1", "True"), "lost-frame");
        let helper = if place == "member" { "1" } else { "-4" };
        table.add(&format!("{place}/not flagged"), &flag(helper, "False"), leak);
    }
    table.check();
}

/// JAX and Keras rebuild an entry from its frame's last instruction, which a `finally` moves on.
#[test]
fn a_line_that_only_the_traceback_module_prints_wrong_is_a_fault() {
    let code = "edit(error, lambda s: [(f, f.f_lasti, line) for f, _, line in s])";
    let tidy =
        "def tidy():\n    try:\n        outer()\n    finally:\n        print()\ntiny.run(tidy)";
    let mut table = Table::new();
    table.add("finally", &broken("quiet", tidy, code), "location");
    table.add("plain", &broken("quiet", PLAIN, code), "");
    table.check();
}

#[test]
fn type_message_and_notes_are_audited_wherever_the_error_hangs() {
    let mut table = Table::new();
    for (place, program, error) in PLACES {
        for (name, code, rule) in [
            ("message replaced", "e.args = ('something failed',)", "identity"),
            ("message prefixed", "e.args = (f'tiny: {e}',)", "identity"),
            ("message emptied", "e.args = ()", "identity"),
            ("other note", "e.add_note('try again')", "notes"),
            ("note twice", "e.__notes__ = [NOTE, NOTE]", "notes"),
            ("cause invented", "e.__cause__ = OSError('made up')", "chain"),
        ] {
            let code = format!("e = {error}\n{code}");
            table.add(&format!("{place}/{name}"), &broken("quiet", program, &code), rule);
        }
        let own_type = format!("class Own(Exception): pass\nValueError = Own\n{program}");
        let code = format!("{error}.__class__ = Unfiltered");
        table.add(&format!("{place}/type"), &broken("quiet", &own_type, &code), "identity");
    }
    table.check();
}

#[test]
fn links_notes_originals_and_cycles() {
    let mut table = Table::new();
    for (name, mode, program, code, rule) in [
        ("cause erased", "quiet", CAUSE, "error.__cause__ = None", "chain"),
        (
            "cause demoted",
            "quiet",
            CAUSE,
            "error.__cause__ = None\nerror.__suppress_context__ = False",
            "chain",
        ),
        ("context erased", "quiet", CONTEXT, "error.__context__ = None", "chain"),
        ("context suppressed", "quiet", CONTEXT, "error.__suppress_context__ = True", "chain"),
        ("context promoted", "quiet", CONTEXT, "error.__cause__ = error.__context__", "chain"),
        (
            "link skipped",
            "quiet",
            THREE_LINKS,
            "error.__cause__ = error.__cause__.__cause__",
            "chain",
        ),
        ("root erased", "quiet", THREE_LINKS, "error.__cause__.__cause__ = None", "chain"),
        ("wrapper loses cause", "wrap", CAUSE, "error.__cause__.__cause__ = None", "chain"),
        ("wrapper loses context", "wrap", CONTEXT, "error.__cause__.__context__ = None", "chain"),
        (
            "leak under wrapper",
            "wrap",
            CAUSE,
            "edit(error.__cause__.__cause__, lambda s: entries(error.__cause__)[:1] + s)",
            "chain-leak",
        ),
        (
            "wrapper not promised",
            "quiet",
            PLAIN,
            "error.__cause__ = Unfiltered()\nedit(error.__cause__, lambda s: [entry_of('def made_up(): yield', __file__)])",
            "chain-leak",
        ),
        (
            "recursion collapsed",
            "quiet",
            RECURSIVE,
            "edit(error, lambda s: s[:1] + s[-1:])",
            "lost-frame",
        ),
        ("recursion one short", "quiet", RECURSIVE, "edit(error, lambda s: s[1:])", "lost-frame"),
        (
            "recursion one long",
            "quiet",
            RECURSIVE,
            "edit(error, lambda s: s[:1] + s)",
            "extra-frame",
        ),
        (
            "line onto the next frame",
            "quiet",
            RECURSIVE,
            "edit(error, lambda s: [(f, i, line + 1) for f, i, line in s])",
            "location",
        ),
        (
            "overflow collapsed",
            "quiet",
            "def again(): again()\ntiny.run(again)",
            "edit(error, lambda s: s[:5])",
            "lost-frame",
        ),
        (
            "overflow doubled",
            "quiet",
            "def again(): again()\ntiny.run(again)",
            "edit(error, lambda s: s + s)",
            "extra-frame",
        ),
        ("note missing", "quiet", PLAIN, "error.__notes__ = []", "notes"),
        ("note reworded", "quiet", PLAIN, "error.__notes__ = ['frames were cut']", "notes"),
        (
            "note doubled inside",
            "quiet",
            PLAIN,
            "error.__notes__ = [NOTE + chr(10) + NOTE]",
            "notes",
        ),
        (
            "note on the cause",
            "quiet",
            CAUSE,
            "error.__cause__.add_note(error.__notes__.pop())",
            "notes",
        ),
        ("note in the wrong mode", "wrap", PLAIN, "error.add_note(NOTE)", "notes"),
        ("notes replaced", "quiet", NOTED, "error.__notes__ = [NOTE]", "notes"),
        ("notes reordered", "quiet", NOTED, "error.__notes__.reverse()", "notes"),
        ("notes doubled", "wrap", NOTED, "error.__notes__ *= 2", "notes"),
        (
            "notes on the wrapper",
            "wrap",
            NOTED,
            "error.__cause__.__notes__ = error.__dict__.pop('__notes__')",
            "notes",
        ),
        ("original absent", "wrap", PLAIN, "error.__cause__ = None", "original"),
        (
            "original absent over a cause",
            "wrap",
            CAUSE,
            "error.__cause__ = error.__cause__.__cause__",
            "original",
        ),
        ("original empty", "wrap", PLAIN, "error.__cause__.__traceback__ = None", "original"),
        (
            "original filtered",
            "wrap",
            PLAIN,
            "error.__cause__.__traceback__ = error.__traceback__",
            "original",
        ),
        (
            "original cut below",
            "wrap",
            PLAIN,
            "edit(error.__cause__, lambda s: s[:-1])",
            "original",
        ),
        ("original cut above", "wrap", PLAIN, "edit(error.__cause__, lambda s: s[1:])", "original"),
        (
            "original reversed",
            "wrap",
            PLAIN,
            "edit(error.__cause__, lambda s: s[::-1])",
            "original",
        ),
        ("cycle through the error", "quiet", PLAIN, "error.itself = error", "cycle"),
        ("cycle through the wrapper", "wrap", PLAIN, "error.__cause__.filtered = error", "cycle"),
        (
            "cycle of the traceback alone",
            "quiet",
            PLAIN,
            "kept = [error.__traceback__]\nkept.append(kept)",
            "cycle",
        ),
        ("nothing to filter", "quiet", "outer()", "pass", "unexercised"),
    ] {
        table.add(name, &broken(mode, program, code), rule);
    }
    table.check();
}

#[test]
fn faults_in_the_boundary_itself() {
    let is_ours = "at[0].f_globals is not globals()";
    let regrouped = |members: &str| {
        let raising = "    raise ExceptionGroup(";
        edited(raising, &format!("    if MODE != 'off': errors = {members}\n{raising}"))
    };
    let mut table = Table::new();
    for (name, program, framework, rules) in [
        ("helper kept", PLAIN, edited(is_ours, "at[0].f_code.co_name != 'run'"), "leak"),
        ("raised again by name", PLAIN, edited("        raise\n", "        raise error\n"), "leak"),
        ("chain not walked", CAUSE, edited("in _linked(error):", "in [error]:"), "chain-leak"),
        ("members not walked", GROUP, edited("\"exceptions\"", "\"nothing\""), "chain-leak"),
        ("member dropped", GROUP, regrouped("errors[1:]"), "chain"),
        ("member doubled", GROUP, regrouped("errors + errors[:1]"), "chain"),
        ("members reordered", GROUP, regrouped("errors[::-1]"), "chain"),
        (
            "note at every boundary",
            "tiny.run(tiny.run, outer)",
            edited(" and not _is_nested()", ""),
            "notes",
        ),
        (
            "traceback in a local",
            PLAIN,
            edited(
                "            _filter(error)",
                "            kept = error.__traceback__; _filter(error)",
            ),
            "cycle",
        ),
        ("never filters", PLAIN, edited("MODE != \"off\"", "False"), "leak notes"),
        (
            "line of the finally",
            "def tidy():\n    try:\n        outer()\n    finally:\n        print('done')\ntiny.run(tidy)",
            edited("entry.tb_lineno))", "entry.tb_frame.f_lineno))"),
            "location",
        ),
    ] {
        table.add(name, &in_mode("quiet", program, &framework), rules);
    }
    let by_substring = edited(is_ours, "'tiny' not in at[0].f_code.co_filename.split('/')[-1]");
    let helper = "files.'tiny_utils.py' = 'def assist(task): task()'";
    let look_alike =
        in_mode("quiet", "import tiny_utils\ntiny.run(tiny_utils.assist, outer)", &by_substring);
    table.add("look-alike dropped", &(look_alike + helper), "lost-frame");
    table.check();
}

#[test]
fn printed_traces_are_audited_too() {
    let printer = |change: &str| {
        format!(
            "{TINY}\nimport traceback\n\
             def show(kind, error, stack):\n    \
                 text = ''.join(traceback.format_exception(error))\n    \
                 sys.stderr.write({change})\n\
             if MODE != 'off': sys.excepthook = show"
        )
    };
    let mut table = Table::new();
    for (name, program, change, rule) in [
        ("unbroken", CAUSE, "text", ""),
        ("unbroken recursion", RECURSIVE, "text", ""),
        (
            "repeats miscounted",
            RECURSIVE,
            "text.replace('repeated 27', 'repeated 26')",
            "lost-frame",
        ),
        (
            "source left out",
            PLAIN,
            "text.replace('    raise ValueError(text)' + chr(10), '')",
            "lost-frame",
        ),
        (
            "source of another line",
            PLAIN,
            "text.replace('raise ValueError(text)', 'return 0')",
            "location",
        ),
        ("line moved", PLAIN, "text.replace('line 4,', 'line 3,')", "location"),
        ("cause left out", CAUSE, "text[text.rindex('Traceback'):]", "chain"),
        ("type renamed", PLAIN, "text.replace('ValueError: ', 'TinyError: ')", "identity"),
        ("note left out", PLAIN, "text.replace(NOTE, '')", "notes"),
        ("note twice", PLAIN, "text + NOTE", "notes"),
    ] {
        table.add(
            name,
            &(in_mode("quiet", program, &printer(change)) + "capture = 'stderr'"),
            rule,
        );
    }
    table.check();
}

#[test]
fn a_filter_that_crashes_is_seen_to_change_the_error() {
    let project = Project::with_case(&broken("quiet", "tiny.run(int, 'x')", "entries(error)[0]"));
    project.run("run").exits(1).says("changed from ValueError to IndexError");
}

#[test]
fn a_filter_that_hangs_on_a_cyclic_chain_fails_its_test() {
    let program = "def knot():\n    a, b = OSError(), KeyError()\n    b.__cause__ = a\n    raise a from b\ntiny.run(knot)";
    let case = broken("quiet", program, "while error: error = error.__cause__");
    let ran = Project::with_case(&case.replace("mode.quiet = {", "mode.quiet = { timeout = '1s',"))
        .run("run --format json");
    assert_eq!(ran.exits(1).rules(), ["timeout"]);
}

#[test]
fn a_finding_shows_the_frame_beside_the_baseline() {
    let project =
        Project::with_case(&broken("quiet", PLAIN, "edit(error, lambda s: s[:1] + s[2:])"));
    let tests = project.run("run --format json").exits(1).tests();
    let expected = "\
in the error, the user's frame `middle` is gone
this mode:
  <module>: tiny.run(outer)  (main.py:12)
  outer: return middle(text)  (main.py:10)
  leaf: raise ValueError(text)  (main.py:4)
the baseline `off`:
  <module>: tiny.run(outer)  (main.py:12)
  [2 internal frames]
  outer: return middle(text)  (main.py:10)
> middle: return leaf(text)  (main.py:7)
  leaf: raise ValueError(text)  (main.py:4)
help: if it is the framework's, add it to `internal`, or to `generated` if it may also stay";
    assert_eq!(tests[0]["findings"][0]["message"], expected);
}
