//! Throwaway projects in which tests drive the real binary.

#![allow(dead_code, reason = "each test binary uses its own part")]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// The interpreter behind `python3`, since a version manager's shim is slow to start.
pub(crate) static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
    let ask = ["-c", "import sys; print(sys.executable)"];
    let output = Command::new("python3").args(ask).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().into()
});

#[track_caller]
pub(crate) fn eventually(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "never true: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Needs Linux.
pub(crate) fn has_ended(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

pub(crate) struct Project {
    folder: TempDir,
}

/// A command that has ended.
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Project {
    pub(crate) fn new() -> Project {
        let project = Project { folder: tempfile::tempdir().unwrap() };
        std::fs::create_dir(project.temp()).unwrap();
        std::fs::create_dir(project.root()).unwrap();
        project
    }

    /// A project with the one case `cases/case.toml`.
    pub(crate) fn with_case(case: &str) -> Project {
        let project = Project::new();
        project.write("cases/case.toml", case);
        project
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join("project")
    }

    /// The temporary folder of the project's commands, which they should leave empty.
    pub(crate) fn temp(&self) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join("temp")
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Project {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    /// Copies a file of this repository to the same place in the project.
    pub(crate) fn copy(&self, name: &str) -> &Project {
        self.write(name, std::fs::read(Path::new(REPOSITORY).join(name)).unwrap())
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    #[track_caller]
    pub(crate) fn edit(&self, name: &str, old: &str, new: &str) -> &Project {
        let text = self.read(name);
        assert!(text.contains(old), "{name} does not hold {old:?}");
        self.write(name, text.replacen(old, new, 1))
    }

    /// Any program, run in the project as on a developer's machine.
    pub(crate) fn tool(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars() {
            let steers = [
                "INSTA_",
                "NEXTEST",
                "GITHUB_",
                "TRYTRACE_PYTHON",
                "TRYTRACE_SHARE",
                "TRYTRACE_DENY_SKIPS",
                "TF_BUILD",
            ];
            if name == "CI" || steers.iter().any(|start| name.starts_with(start)) {
                command.env_remove(name);
            }
        }
        command.current_dir(self.root()).env("TMPDIR", self.temp()).env("NO_COLOR", "1");
        command
    }

    /// `trytrace` with these words, choosing its interpreter as the cases say.
    pub(crate) fn command_with_packages(&self, words: &str) -> Command {
        let mut command = self.tool(env!("CARGO_BIN_EXE_trytrace"));
        command.args(shlex::split(words).unwrap());
        command
    }

    /// `trytrace` with these words, on the plain interpreter.
    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = self.command_with_packages(words);
        command.env("TRYTRACE_PYTHON", &*PYTHON);
        command
    }

    pub(crate) fn run(&self, words: &str) -> Ran {
        Ran::of(&mut self.command(words))
    }
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Ran {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn exits(&self, code: i32) -> &Ran {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream holds `text`.
    #[track_caller]
    pub(crate) fn says(&self, text: &str) -> &Ran {
        let all = format!("{}\n{}", self.stdout, self.stderr);
        assert!(all.contains(text), "{text:?} is not in:\n{all}");
        self
    }

    #[track_caller]
    pub(crate) fn does_not_say(&self, text: &str) -> &Ran {
        let all = format!("{}\n{}", self.stdout, self.stderr);
        assert!(!all.contains(text), "{text:?} is in:\n{all}");
        self
    }

    /// The lines of `--format json`, by the names of their tests.
    pub(crate) fn tests(&self) -> Vec<Value> {
        let mut tests: Vec<Value> =
            self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        tests.sort_by_key(|test| test["test"].as_str().map(str::to_owned));
        tests
    }

    /// The distinct rules of all the findings in `--format json`, sorted.
    pub(crate) fn rules(&self) -> Vec<String> {
        let tests = self.tests();
        let findings = tests.iter().flat_map(|test| test["findings"].as_array().unwrap());
        let mut rules: Vec<String> =
            findings.map(|finding| finding["rule"].as_str().unwrap().to_owned()).collect();
        rules.sort();
        rules.dedup();
        rules
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        Ran {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

/// The default interpreter, and each other one that `TRYTRACE_TEST_PYTHONS` lists as `PATH` does.
/// The probe watches in one way up to Python 3.11, and in another from 3.12.
pub(crate) fn pythons() -> Vec<PathBuf> {
    let others = std::env::var_os("TRYTRACE_TEST_PYTHONS").filter(|list| !list.is_empty());
    [PYTHON.clone()].into_iter().chain(others.iter().flat_map(std::env::split_paths)).collect()
}
