//! The environment that a program runs in: the user's, with whatever changes a trace's look pinned.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Job;
use super::session::{MARK, Scratch};
use crate::case::Program;

const PINNED: &[(&str, &str)] = &[
    ("COLUMNS", "200"),
    ("NO_COLOR", "1"),
    ("PYTHONHASHSEED", "0"),
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHONUTF8", "1"),
    ("PYTHON_COLORS", "0"),
    ("RUST_BACKTRACE", "1"),
];

const REMOVED: &[&str] = &[
    "CLICOLOR_FORCE",
    "COLORBT_SHOW_HIDDEN",
    "FORCE_COLOR",
    "GOTRACEBACK",
    "NODE_OPTIONS",
    "PYTEST_ADDOPTS",
    "PYTHONDEVMODE",
    "PYTHONFAULTHANDLER",
    "PYTHONINSPECT",
    "PYTHONIOENCODING",
    "PYTHONNODEBUGRANGES",
    "PYTHONOPTIMIZE",
    "PYTHONPROFILEIMPORTTIME",
    "PYTHONSAFEPATH",
    "PYTHONTRACEMALLOC",
    "PYTHONVERBOSE",
    "PY_COLORS",
    "RUST_LIB_BACKTRACE",
    "TTY_COMPATIBLE",
];

/// By these, pytest, Jest, Rich and others tell that they run in CI, and then print errors differently.
const SIGNS_OF_CI: &[&str] = &[
    "BUILDKITE",
    "BUILD_ID",
    "BUILD_NUMBER",
    "CI",
    "CIRCLECI",
    "CONTINUOUS_INTEGRATION",
    "GITHUB_ACTIONS",
    "GITLAB_CI",
    "JENKINS_URL",
    "TEAMCITY_VERSION",
    "TF_BUILD",
    "TRAVIS",
];

impl Job<'_> {
    /// A command with the pinned variables and then the case's own.
    pub(super) fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        command_for(program, self.program, self.project())
    }

    /// The same, to be run in `scratch`.
    pub(super) fn command_in(
        &self,
        program: impl AsRef<std::ffi::OsStr>,
        scratch: &Scratch,
    ) -> Command {
        let mut command = self.command(program);
        command.current_dir(scratch.work()).envs(self.run_variables(scratch));
        command
    }

    /// The variables that differ from run to run.
    pub(super) fn run_variables(&self, scratch: &Scratch) -> Vec<(&'static str, OsString)> {
        let temp = ["TMPDIR", "TEMP", "TMP"]
            .into_iter()
            .filter(|name| !self.program.env.contains_key(*name));
        let temp = temp.map(|name| (name, scratch.temp().into()));
        temp.chain([(MARK, scratch.folder.join("").into())]).collect()
    }

    /// The case's `args`, with their placeholders filled in.
    pub(super) fn args(&self, scratch: &Scratch) -> Vec<String> {
        self.program.args.iter().map(|word| self.with_paths(word, scratch)).collect()
    }

    pub(super) fn with_paths(&self, word: &str, scratch: &Scratch) -> String {
        fill(&self.with_project(word), "{program}", &self.entry_path(scratch))
    }

    fn with_project(&self, word: &str) -> String {
        fill(word, "{project}", self.project())
    }
}

/// `Job::command`, for what has to be asked before there is a job.
pub(super) fn command_for(
    executable: impl AsRef<std::ffi::OsStr>,
    program: &Program,
    project: &Path,
) -> Command {
    let mut command = Command::new(executable);
    for name in REMOVED.iter().chain(SIGNS_OF_CI) {
        command.env_remove(name);
    }
    command.envs(PINNED.iter().copied());
    command.envs(program.env.iter().map(|(name, value)| (name, fill(value, "{project}", project))));
    command
}

/// The file that `command` would start, going by the `PATH` that it is given.
pub(super) fn on_path(command: &Command) -> Option<PathBuf> {
    let own = command.get_envs().find_map(|(name, value)| value.filter(|_| name == "PATH"));
    let path = own.map(OsString::from).or_else(|| std::env::var_os("PATH"))?;
    let mut name = command.get_program().to_owned();
    name.push(std::env::consts::EXE_SUFFIX);
    std::env::split_paths(&path).map(|folder| folder.join(&name)).find(|path| path.is_file())
}

pub(super) fn fill(word: &str, placeholder: &str, path: &Path) -> String {
    word.replace(placeholder, &path.to_string_lossy())
}
