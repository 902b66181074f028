//! `trytrace new` writes a case that passes as it stands.

use crate::command::project;
use crate::support::Project;
use crate::table::CALLS;

#[test]
fn the_case_reads_as_if_written_by_hand() {
    let project = project();
    project.run("new clean.py --preset tiny.toml").exits(0).says("wrote cases/clean.toml");
    let expected = r#"preset = "../tiny.toml"
program = "../clean.py"

[expect]
type = "ValueError"
message = "bad value"
frames = [
  "<module>: tiny.run(outer)",
  "outer: return middle(text)",
  "middle: return leaf(text)",
  "leaf: raise ValueError(text)",
]
"#;
    assert_eq!(project.read("cases/clean.toml"), expected);
    project.run("run").exits(0).says("3 passed");
    project.edit("clean.py", "return middle(", "return leaf(");
    assert_eq!(project.run("run --format json").exits(1).rules(), ["pattern"]);
}

#[test]
fn findings_go_under_known_until_they_are_fixed() {
    let project = project();
    project.run("new leaky.py --preset tiny.toml").exits(0);
    let case = project.read("cases/leaky.toml");
    assert_eq!(case.matches("[[known]]\nrule = \"leak\"").count(), 1, "{case}");
    project.run("run").exits(0);
    project.edit("leaky.py", "tiny.submit", "tiny.run");
    project.run("run").exits(1).says("no longer occurs");
}

#[test]
fn a_known_list_from_above_neither_hides_a_finding_nor_goes_stale() {
    let project = project();
    project.write(
        "cases/trytrace.toml",
        "known = [{ rule = 'leak', frames = ['submit'], why = 'x' }]",
    );
    project.run("new leaky.py --preset tiny.toml").exits(0);
    project.run("new clean.py --preset tiny.toml").exits(0);
    project.run("run").exits(0).says("6 passed");
}

#[test]
fn a_name_that_would_never_run_is_refused() {
    for name in ["a@b.py", "Cargo.py", ".hidden.py", "trytrace.py"] {
        let project = project();
        project.write(name, "1 / 0").run(&format!("new {name}")).exits(2).says("--output");
        assert!(!project.has("cases"));
    }
}

#[test]
fn any_failure_gives_a_case_that_passes_again() {
    let project = project();
    let programs = [
        r#"tiny.run(outer, "quotes ' \" ''' \\ and \t \x1b[1m \x7f \0 é 🙂")  # """ ''' \"#,
        "tiny.run(outer, '\\n\\n  second: line\\nthird')",
        "tiny.run(outer, '')",
        "tiny.run(outer, f'{object()} in {__file__}')",
        "import os, tempfile\ntiny.run(outer, f'no {tempfile.mkdtemp()} or {os.getcwd()}')",
        "tiny.run(lambda: {'...': 1}['a: b'])",
        "def größe():\n\ttiny.run(\n\t\touter,\n\t)\ntiny.run(größe)",
        "def down(n): return down(n - 1) if n else outer()\ntiny.run(down, 50)",
        "def again(): again()\ntiny.run(again)",
        "tiny.run(lambda: [outer() for _ in 'a'])",
        "tiny.run(exec, 'outer()', globals())",
        "import json\ntiny.run(json.loads, '{')",
        "tiny.run(tiny.gather, outer, lambda: tiny.gather(outer, outer))",
        "def noted():\n    error = OSError()\n    error.add_note(f'{object()}')\n    error.add_note('')\n    raise error from KeyError(1)\ntiny.run(noted)",
        "def local():\n    class Own(Exception): pass\n    raise Own('mine')\ntiny.run(local)",
        "outer()",
        "tiny.gather(outer)",
    ];
    for (index, program) in programs.iter().enumerate() {
        project.write(&format!("odd {index}.py"), format!("{CALLS}{program}\n"));
        project.run(&format!("new 'odd {index}.py' --preset tiny.toml")).exits(0);
    }
    project.run("run").exits(0).says(&format!("{} passed", 3 * programs.len()));
}

#[test]
fn a_program_among_cases_takes_their_settings() {
    let project = project();
    project
        .write("cases/deep/trytrace.toml", "preset = '../../tiny.toml'")
        .write("cases/deep/app.py", project.read("clean.py"));
    project.run("new cases/deep/app.py").exits(0);
    assert!(project.read("cases/deep/app.toml").starts_with("program = \"app.py\"\n"));
    project.run("run").exits(0).says("3 passed");
}

#[test]
fn it_needs_no_preset_and_never_overwrites() {
    let project = Project::new();
    project.write("app.py", "1 / 0");
    project.run("new app.py").exits(0);
    project.write("cases/app.toml", "# mine");
    project.run("new app.py").exits(2).says("cases/app.toml already exists");
    assert_eq!(project.read("cases/app.toml"), "# mine");
    project.run("new app.py --output app.txt").exits(2).says(".toml");
    project.run("new app.py --output cases/more/other.toml").exits(0);
    project.run("run cases/more").exits(0).says("1 passed");
}

#[test]
fn nothing_is_written_without_a_failure_to_describe() {
    let project = project();
    project.run("new fine.py").exits(1).says("without raising");
    project.run("new fine.py --output cases/a/b.toml").exits(1);
    project.run("new clean.py --preset jacks").exits(2);
    project.run("new clean.py --preset absent.toml").exits(2);
    assert!(!project.has("cases") && !project.has("snapshots"));
}
