//! The Python package, under the real pytest and against the built binary.
//!
//! `PLUGIN_TEST_PYTHON` names another interpreter to try, which needs the `PACKAGES` in any version.

#![cfg(feature = "cli")]

mod audit;
mod cases;
mod injection;
mod manual;
mod raises;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use support::{PYTHON, Project, REPOSITORY, Ran};

const PACKAGES: [&str; 4] = ["pytest==9.2.0", "pytest-xdist", "pytest-cov", "absl-py"];

static WITH_PYTEST: LazyLock<PathBuf> = LazyLock::new(|| {
    let chosen = std::env::var_os("PLUGIN_TEST_PYTHON");
    chosen.map_or_else(|| environment("pytest-9", &PACKAGES), PathBuf::from)
});

/// The interpreter of an environment with `packages`, which is kept for later runs.
fn environment(name: &str, packages: &[&str]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let lock = std::fs::File::create(folder.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    let (python, mark) = (folder.join("bin/python"), folder.join(packages.join(" ")));
    if !mark.exists() || !python.exists() {
        Ran::of(Command::new(&*PYTHON).args(["-m", "venv", "--clear"]).arg(&folder)).exits(0);
        Ran::of(Command::new(&python).args(["-m", "pip", "install"]).args(packages)).exits(0);
        std::fs::write(mark, "").unwrap();
    }
    python
}

const PRESET: &str = r#"
internal = ["jobs"]
baseline = "off"
allow = ["boundary"]
mode.off.switch = "import jobs; jobs.state.is_on = False"
mode.on.switch = "import jobs; jobs.state.is_on = True"
"#;

/// A project with the framework `jobs`, its preset `jobs.toml`, and these tests.
fn suite(tests: &str) -> Project {
    let project = Project::new();
    let start = "import unittest, pytest, trytrace, jobs\n\n\
                 def fail():\n    raise ValueError('bad job')\n";
    project.write("jobs.py", include_str!("jobs.py")).write("jobs.toml", PRESET);
    project.write("pytest.ini", "").write("test_jobs.py", format!("{start}{tests}"));
    project
}

fn python_with(project: &Project, interpreter: &Path, words: &str) -> Command {
    let mut command = project.tool(interpreter);
    command.args(shlex::split(words).unwrap()).env("COLUMNS", "200");
    command.env("TRYTRACE_BINARY", env!("CARGO_BIN_EXE_trytrace"));
    command.env("PYTHONPATH", Path::new(REPOSITORY).join("python"));
    command.env("PYTEST_PLUGINS", "trytrace.plugin").env_remove("PYTEST_ADDOPTS");
    // Without bytecode, each run would compile pytest's plugins again.
    command.env_remove("PYTHONDONTWRITEBYTECODE");
    command
}

fn pytest_command(project: &Project, words: &str) -> Command {
    python_with(project, &WITH_PYTEST, &format!("-m pytest -W error {words}"))
}

fn pytest(project: &Project, words: &str) -> Ran {
    Ran::of(&mut pytest_command(project, words))
}

/// Each line of `out.json` as its test's name, its route, and its rules or else its status.
fn verdicts(project: &Project) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let verdict = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        let mut words = vec![text(&line["test"]).rsplit("::").next().unwrap().to_owned()];
        let route = line.get("route").into_iter();
        words.extend(route.flat_map(|it| ["entry", "callback", "error"].map(|key| text(&it[key]))));
        let findings = line["findings"].as_array().unwrap();
        words.extend(findings.iter().map(|finding| text(&finding["rule"])));
        words.extend(findings.is_empty().then(|| text(&line["status"])));
        words.join(" ")
    };
    let mut verdicts: Vec<String> = project.read("out.json").lines().map(verdict).collect();
    verdicts.sort();
    verdicts
}
