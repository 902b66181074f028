//! What a failure looks like, in each format.

use crate::support::{PYTHON, Project, Ran};
use crate::{PASSING, case};

const NESTED: &str =
    "def inner():\n    raise ValueError('bad step')\ndef outer():\n    inner()\nouter()";

/// The report, without the summary's time and the interpreter.
fn report(project: &Project) -> String {
    let stdout = project.run("run --jobs 1").stdout;
    let lines = stdout.rsplit_once(" in ").unwrap().0.split_inclusive('\n');
    lines.filter(|line| !line.starts_with("tested with")).collect()
}

#[test]
fn a_wrong_pattern() {
    let expect = "[mode.quiet]\n\n[expect]\ntype = \"KeyError\"\nframes = [\"<module>: outer()\", \"inner: raise\"]";
    insta::assert_snapshot!(report(&Project::with_case(&case(NESTED, expect))));
}

#[test]
fn a_changed_snapshot_and_a_broken_case() {
    let project = Project::with_case(&format!("source = '''\n{NESTED}'''"));
    project.run("run --update").exits(0);
    project
        .edit("cases/case.toml", "bad step", "worse step")
        .write("cases/typo.toml", "source = '1 / 0'\n[expect]\nfrmes = []");
    insta::assert_snapshot!(report(&project));
}

#[test]
fn a_program_that_does_not_fail() {
    insta::assert_snapshot!(report(&Project::with_case("source = 'print(\"all is well\")'")));
}

#[test]
fn the_rerun_command_selects_just_that_test() {
    for root in ["cases", "suite"] {
        let project = Project::new();
        project.write(
            &format!("{root}/sub/it's $x.toml"),
            format!("mode = {{ a = {{}}, ab.expect.type = 'X', abc = {{}} }}\n{PASSING}"),
        );
        let ran = project.run(&format!("run {root}"));
        let rerun = ran
            .exits(1)
            .stdout
            .lines()
            .find_map(|line| line.strip_prefix("rerun: trytrace "))
            .unwrap();
        project.run(rerun).exits(1).says("sub/it's $x::ab\n").says("0 passed, 1 failed");
    }
}

fn hostile() -> Project {
    let source = r#"raise ValueError("]]></failure><x a='\x00\ufffe'>&amp; 100%0A\n::error::forged\r::warning::forged\x1b[2J ##[add-mask]x")"#;
    let project = Project::new();
    project.write("cases/a,b <c>.toml", case(source, "expect.message = 'other'"));
    project.write("cases/passing.toml", PASSING).write("cases/broken.toml", "oops");
    project.write("cases/skipped.toml", format!("requires = ['python<3']\n{PASSING}"));
    project
}

#[test]
fn junit_keeps_users_text_as_text() {
    let project = hostile();
    project.run("run --junit out/report.xml").exits(2).says("1 passed, 1 failed");
    project.write("piped.xml", project.run("run --format junit").stdout);
    let read = "import sys, xml.etree.ElementTree as x\nfor t in x.parse(sys.argv[1]).iter('testcase'): print(t.get('name'), [(c.tag, '&amp; 100%' in (c.text or '')) for c in t])";
    for file in ["out/report.xml", "piped.xml"] {
        let ran = Ran::of(project.tool(&*PYTHON).args(["-c", read, file]));
        let expected = "a,b <c> [('failure', True)]\nbroken [('error', False)]\npassing []\nskipped [('skipped', False)]\n";
        assert_eq!(ran.exits(0).stdout, expected);
    }
}

#[test]
fn no_report_lets_users_text_forge_a_workflow_command() {
    let project = hostile();
    let commands = |ran: &Ran| -> Vec<String> {
        let lines = ran
            .stdout
            .split(['\n', '\r'])
            .map(str::trim_start)
            .filter(|line| line.starts_with("::"));
        lines.map(|line| line.split(",title").next().unwrap().to_owned()).collect()
    };
    let github = project.run("run --format github --jobs 1");
    let expected = [
        "::error file=cases/a%2Cb <c>.toml,line=5",
        "::error file=cases/broken.toml,line=1",
        "::notice file=cases/skipped.toml,line=1",
    ];
    assert_eq!(commands(github.exits(2).says("100%250A")), expected);
    for format in ["human", "github", "json", "junit"] {
        project.run(&format!("run --format {format}")).says("add-mask]").does_not_say("##[");
    }
    let message = &project.run("run --format json").tests()[0]["trace"]["message"];
    assert!(message.as_str().unwrap().ends_with("##[add-mask]x"));
    let human = project.run("run");
    assert_eq!(commands(human.says("forged").does_not_say("\x1b")), [""; 0]);
}

#[test]
fn a_long_annotation_keeps_its_start_and_its_rerun_command() {
    let project = Project::with_case("source = 'raise ValueError((\"😀\" * 200 + \"\\n\") * 40)'");
    let stdout = project.run("run --format github").stdout;
    let message = stdout.lines().next().unwrap().split("::").nth(2).unwrap().replace("%0A", "\n");
    assert!((4000..=4096).contains(&message.encode_utf16().count()));
    assert!(message.starts_with("the snapshot") && message.ends_with("run cases/case.toml"));
}

#[test]
fn a_run_that_does_not_finish_leaves_no_green_report() {
    let project = Project::with_case(PASSING);
    for mistake in ["--junit r.xml missing", "--filter x --junit=r.xml", "--oops --junit r.xml"] {
        project.run("run --junit r.xml").exits(0);
        assert!(!project.read("r.xml").contains("<error"));
        project.run(&format!("run {mistake}")).exits(2);
        assert!(project.read("r.xml").contains("<error"), "{mistake}");
    }
}

#[test]
fn a_failure_shows_what_the_program_printed() {
    let source = "import sys\nprint('x is', 7)\nprint('y is', 8, file=sys.stderr)\n1 / 0";
    let project = Project::with_case(&case(source, "expect.type = 'KeyError'"));
    for format in ["human", "github", "json", "junit"] {
        project.run(&format!("run --format {format}")).exits(1).says("x is 7").says("y is 8");
    }
    project.edit("cases/case.toml", "KeyError", "ZeroDivisionError");
    project.run("run").exits(0).does_not_say("x is 7");
}

#[test]
fn a_run_says_once_what_it_tested() {
    let project = Project::with_case(PASSING);
    project.write("cases/other.toml", PASSING);
    assert_eq!(project.run("run").stdout.matches("tested with Python 3.").count(), 1);
    let environment = &project.run("run --format json").tests()[0]["environment"];
    assert_eq!(environment["interpreter"], PYTHON.to_str().unwrap());
}

#[test]
fn json_has_a_line_for_each_test() {
    let tests = hostile().run("run --format json").tests();
    let statuses: Vec<_> = tests.iter().map(|test| test["status"].as_str().unwrap()).collect();
    assert_eq!(statuses, ["failed", "error", "passed", "skipped"]);
    assert_eq!(tests[0]["findings"][0]["rule"], "pattern");
    assert_eq!(tests[2]["trace"]["frames"][1]["function"], "step");
    assert_eq!(tests[2]["trace"]["type"], "ValueError");
}

#[test]
fn completions_name_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        Project::new()
            .run(&format!("completions {shell}"))
            .exits(0)
            .says("deny-skips")
            .says("prune");
    }
}
