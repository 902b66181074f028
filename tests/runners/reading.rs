//! Cases whose trace is read from a report.

use crate::support::Project;

/// A case that prints `report`, in a format whose header stands on the line of its first frame.
fn printing(report: &str) -> Project {
    Project::with_case(&format!(
        r#"
        command = ["cat", "report"]
        capture = "stdout"
        snapshot = false
        files.report = {report:?}
        format.frame = '^(  from )?(?<file>\w+):(?<line>\d+)'
        format.header = '^\w+:\d+: (?<message>.*) \((?<type>\w+)\)$'
        format.order = "innermost-first"
        expect.frames = [{{ file = "main" }}, {{ file = "shop" }}]
        "#
    ))
}

#[test]
fn a_header_may_share_the_line_of_the_first_frame() {
    let project = printing("shop:2: no price (KeyError)\n  from main:4\n");
    let tests = project.run("run --format json").exits(0).tests();
    assert_eq!(tests[0]["trace"]["type"], "KeyError");
}

#[test]
fn a_header_that_never_matches_is_an_error() {
    let project = printing("shop:2: no price [KeyError]\n  from main:4\n");
    project.run("run").exits(2).says("the `header` regex matches no line");
}

#[test]
fn a_trace_past_a_limit_is_an_error_and_leaves_no_snapshot() {
    let project = Project::with_case(
        r#"
        capture = "stderr"
        source = 'raise RuntimeError("check failed") from ValueError("row\n" * 2500)'
        "#,
    );
    project.run("run --update").exits(2).says("read only in part");
    assert!(!project.has("snapshots"));
}

#[test]
fn the_unittest_preset_finds_a_dropped_callback_with_no_pattern() {
    let case = include_str!("../../cases/unittest/callback.toml");
    let (case, _known) = case.split_once("[[known]]").unwrap();
    // A call of `unittest.main()` may be there or not.
    for case in [case, &case.replace("withdraw, 0)\n", "withdraw, 0)\nunittest.main()\n")] {
        let project = Project::with_case(&format!("preset = 'unittest'\nsnapshot = false\n{case}"));
        assert_eq!(project.run("run --format json").exits(1).rules(), ["lost-frame"]);
    }
}
