//! `trytrace audit`, on programs that have no case file.

use crate::support::Project;
use crate::table::{CALLS, TINY, TINY_MODES};

/// A project that holds the framework, its preset `tiny.toml`, and three programs.
pub(crate) fn project() -> Project {
    let project = Project::new();
    project
        .write("tiny.py", format!("{TINY}\ndef submit(task):\n    return run(task)\n"))
        .write("tiny.toml", TINY_MODES)
        .write("clean.py", format!("{CALLS}tiny.run(outer)"))
        .write("leaky.py", format!("{CALLS}tiny.submit(outer)"))
        .write("fine.py", "print('no error')");
    project
}

#[test]
fn a_clean_program_passes_and_leaves_no_file() {
    let project = project();
    project.run("audit clean.py --preset tiny.toml").exits(0).says("3 passed");
    assert!(!project.has("snapshots") && !project.has("cases"));
}

#[test]
fn a_finding_fails_and_says_how_to_see_it_again() {
    project()
        .run("audit leaky.py --preset tiny.toml --jobs 1")
        .exits(1)
        .says("the internal frame `submit` is visible")
        .says("trytrace audit leaky.py --preset tiny.toml");
}

#[test]
fn json_has_a_line_for_each_program_and_mode() {
    let ran = project().run("audit clean.py leaky.py --preset tiny.toml --format json");
    let tests = ran.exits(1).tests();
    let verdicts: Vec<String> = tests
        .iter()
        .map(|test| format!("{} {}", test["test"], test["status"]).replace('"', ""))
        .collect();
    assert_eq!(
        verdicts,
        [
            "clean::flag passed",
            "clean::quiet passed",
            "clean::wrap passed",
            "leaky::flag failed",
            "leaky::quiet failed",
            "leaky::wrap failed"
        ]
    );
    assert_eq!(ran.rules(), ["leak"]);
    assert_eq!(tests[0]["trace"]["type"], "ValueError");
}

#[test]
fn a_program_that_does_not_fail_fails_the_audit() {
    let ran = project().run("audit fine.py --preset tiny.toml --format json");
    assert_eq!(ran.exits(1).rules(), ["no-trace"]);
}

#[test]
fn internal_names_the_framework_for_the_reference_filters() {
    let project = Project::new();
    project
        .write("jobs.py", "def run(task): task()")
        .write("app.py", "import jobs\njobs.run(lambda: 1 / 0)");
    let tests =
        project.run("audit app.py --preset python --internal jobs --format json").exits(1).tests();
    let statuses: Vec<_> = tests.iter().map(|test| &test["status"]).collect();
    // The framework flags no frame, so `tracebackhide` hides none.
    assert_eq!(statuses, ["passed", "passed", "failed"]);
    assert_eq!(
        project.run("audit app.py --preset python --format json").exits(1).rules(),
        ["unexercised"]
    );
}

#[test]
fn what_cannot_be_audited_is_an_error() {
    let project = project();
    for (words, reason) in [
        ("clean.py", "nothing to audit against"),
        ("clean.py --preset node", "nothing to audit against"),
        ("clean.py --preset jacks", "jacks"),
        ("absent.py --preset tiny.toml", "absent.py"),
        ("tiny.toml --preset tiny.toml", "not a program"),
        ("clean.py --preset tiny.toml --python ./no-python", "no-python"),
    ] {
        project.run(&format!("audit {words}")).exits(2).says(reason);
    }
}
