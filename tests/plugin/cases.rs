//! Case files as pytest's tests.

use super::*;

const CASE: &str = r#"
preset = "../jobs.toml"
preload = ["jobs", "counted"]
snapshot = false
modes = ["on", "also"]
mode.also.switch = "import jobs; jobs.state.is_on = True"
source = "import jobs; jobs.run(lambda: 1 / 0)"
"#;

fn with_cases() -> Project {
    let project = suite("");
    let count = format!("open({:?}, 'a').write('.')", project.path("imports"));
    project.write("counted.py", count).write("cases/run.toml", CASE);
    project.write("cases/leaky.toml", CASE.replace("jobs.run", "jobs.leaky"));
    project
}

#[test]
fn each_case_and_mode_is_a_test_on_one_warm_interpreter() {
    let sharing = if cfg!(target_os = "linux") { &["", "-n2"][..] } else { &[""] };
    for more in sharing {
        let project = with_cases();
        let ran = pytest(&project, &format!("cases --trytrace-json=out.json {more}"));
        ran.exits(1).says("2 failed, 2 passed").says("rerun: pytest cases/leaky.toml::on");
        assert_eq!(verdicts(&project), ["also leak", "also passed", "on leak", "on passed"]);
        assert_eq!(project.read("imports"), ".", "with {more}");
    }
}

#[test]
fn pytest_selects_among_cases() {
    let project = with_cases();
    pytest(&project, "-x").exits(1).says("1 failed in");
    pytest(&project, "--lf").exits(1).says("1 failed").does_not_say("passed");
    pytest(&project, "-k 'run and also'").exits(0).says("1 passed, 3 deselected");
    pytest(&project, "cases/run.toml::on --trytrace=jobs.toml").exits(0).says("1 passed");
}

#[test]
fn snapshots_skips_and_mistakes_are_reported() {
    let project = Project::with_case("source = 'raise KeyError'");
    pytest(&project, "cases").exits(1).says("INSTA_UPDATE=always pytest cases/case.toml::case");
    Ran::of(pytest_command(&project, "cases").env("INSTA_UPDATE", "always")).exits(0);
    project.write("cases/later.toml", "source = ''\nrequires = ['python>=4']");
    pytest(&project, "-rs").exits(0).says("1 passed, 1 skipped").says("later.toml:1: requires");
    Ran::of(pytest_command(&project, "").env("TRYTRACE_DENY_SKIPS", "1")).exits(1);
    project.write("cases/typo.toml", "sorce = ''\n[expect]").write("cases/cut.toml", "source = '");
    pytest(&project, "").exits(1).says("2 failed").says("did you mean `source`?");
}

#[test]
fn other_toml_files_are_left_alone() {
    let project = Project::new();
    project.write("test_it.py", "def test_it(): pass");
    project.write("tests/cases/input.toml", "source = 'a.txt'\nexpect = 'b.txt'");
    project.write("tests/cases/task.toml", "command = ['false']");
    project.write("deploy.toml", "source = 'dist'");
    pytest(&project, "").exits(0).says("1 passed in");

    let project = with_cases();
    project.write("trytrace.toml", "").write("ruff.toml", "line-length = 100");
    project.write("cases/preset.toml", PRESET).write("cases/empty.toml", "");
    project.write("cases/data.toml", "name = 'a'\nsize = 1\nsource = 'b'");
    pytest(&project, "--collect-only").exits(0).says("4 tests collected");
}
