//! The temporary folder that holds every run's scratch folder, and the janitor that outlives us.
//!
//! No signal handler can run after `kill -9`, and a library should install none. So a small shell
//! process waits for the harness to end, and cleans up in the same way whatever ended it.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tempfile::TempDir;

use super::group::in_own_group;
use crate::problem::Problem;

/// The variable by which the janitor knows our processes. Its value ends in `/`.
pub(super) const MARK: &str = "TRYTRACE_SCRATCH";

/// A session's folder is named with this, and then so many random letters and digits.
pub(crate) const SESSION_PREFIX: &str = "trytrace-";
const RANDOM_LENGTH: usize = 6;

/// A regex for the names that `is_session` accepts.
pub(crate) fn session_pattern() -> String {
    format!("{SESSION_PREFIX}[0-9a-zA-Z]{{{RANDOM_LENGTH}}}")
}

/// Whether `name` is that of a session's folder, ours or another harness's.
#[cfg(feature = "cli")]
pub(crate) fn is_session(name: &std::ffi::OsStr) -> bool {
    name.to_str().and_then(|name| name.strip_prefix(SESSION_PREFIX)).is_some_and(|random| {
        random.len() == RANDOM_LENGTH && random.chars().all(|c| c.is_ascii_alphanumeric())
    })
}

pub(super) struct Session {
    folder: PathBuf,
    janitor: Option<Child>,
    runs: AtomicU64,
    /// Its one program replaces this process, and so leaves the folder behind.
    pub(super) is_foreground: bool,
    _owner: TempDir,
}

/// The folder of one run, removed when it is dropped.
pub(super) struct Scratch {
    pub(super) number: u64,
    pub(super) folder: PathBuf,
}

impl Session {
    pub(super) fn start() -> Result<Session, Problem> {
        Session::new(false)
    }

    #[cfg(feature = "cli")]
    pub(super) fn in_foreground() -> Result<Session, Problem> {
        Session::new(true)
    }

    fn new(is_foreground: bool) -> Result<Session, Problem> {
        let start = || -> io::Result<Session> {
            let owner = tempfile::Builder::new()
                .prefix(SESSION_PREFIX)
                .rand_bytes(RANDOM_LENGTH)
                .tempdir()?;
            // Programs report resolved paths, and on Windows a resolved path has a prefix that they drop.
            let folder =
                if cfg!(unix) { owner.path().canonicalize()? } else { owner.path().to_owned() };
            let janitor =
                (cfg!(unix) && !is_foreground).then(|| start_janitor(&folder)).transpose()?;
            Ok(Session { folder, janitor, runs: AtomicU64::new(0), is_foreground, _owner: owner })
        };
        start().map_err(|error| cannot_write(&std::env::temp_dir(), &error))
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn next_number(&self) -> u64 {
        self.runs.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn scratch(&self, files: &[(PathBuf, Arc<str>)]) -> Result<Scratch, Problem> {
        let number = self.next_number();
        let scratch = Scratch { number, folder: self.folder.join(number.to_string()) };
        for folder in [&scratch.folder, &scratch.work(), &scratch.temp()] {
            std::fs::create_dir(folder).map_err(|error| cannot_write(folder, &error))?;
        }
        for (name, text) in files {
            write_file(&scratch.work(), name, text.as_bytes())?;
        }
        Ok(scratch)
    }

    /// Has the janitor end `command` and its descendants when the session ends.
    pub(super) fn mark(&self, command: &mut Command) {
        command.env(MARK, self.folder.join(""));
    }

    pub(super) fn group_started(&self, leader: u32) {
        self.order("started", leader);
    }

    pub(super) fn group_ended(&self, leader: u32) {
        self.order("ended", leader);
    }

    /// Ends the processes of a run that have left its group.
    pub(super) fn sweep(&self, scratch: &Scratch) {
        self.order("sweep", scratch.number);
    }

    /// Ends what all runs so far have left, and waits for that, so that no later run is hit.
    #[cfg(feature = "cli")]
    pub(super) fn sweep_runs(&mut self) {
        self.order("sweep-runs", "");
        if let Some(done) = self.janitor.as_mut().and_then(|janitor| janitor.stdout.as_mut()) {
            let _ = io::Read::read_exact(done, &mut [0]);
        }
    }

    fn order(&self, order: &str, subject: impl Display) {
        if let Some(mut pipe) = self.janitor.as_ref().and_then(|janitor| janitor.stdin.as_ref()) {
            // Without a janitor, runs still end their own groups and remove their own folders.
            let _ = pipe.write_all(format!("{order} {subject}\n").as_bytes());
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(janitor) = &mut self.janitor {
            // Waiting closes its input first, which is its cue.
            let _ = janitor.wait();
        }
    }
}

impl Scratch {
    /// The program's current folder.
    pub(super) fn work(&self) -> PathBuf {
        self.folder.join("work")
    }

    /// The program's folder for temporary files.
    pub(super) fn temp(&self) -> PathBuf {
        self.folder.join("tmp")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // The janitor takes whatever resists.
        let _ = std::fs::remove_dir_all(&self.folder);
    }
}

fn start_janitor(folder: &Path) -> io::Result<Child> {
    let mut janitor = Command::new("/bin/sh");
    // It holds our standard error open, so that whoever reads that to its end waits for the cleanup.
    let script = concat!("exec 3>&2 2>/dev/null\n", include_str!("janitor.sh"));
    janitor.args(["-c", script, "trytrace-janitor"]).arg(folder);
    let path = std::env::var("PATH").unwrap_or_default();
    janitor.env("PATH", format!("/usr/bin:/bin:{path}")).env("LC_ALL", "C").current_dir("/");
    // It reads what `ls` and `grep` print.
    janitor.env_remove("QUOTING_STYLE").env_remove("CLICOLOR_FORCE").env_remove("GREP_OPTIONS");
    in_own_group(&mut janitor).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
}

/// Writes `name` under `folder`, making the folders between.
pub(super) fn write_file(folder: &Path, name: &Path, bytes: &[u8]) -> Result<(), Problem> {
    let path = folder.join(name);
    let between = path.parent().filter(|parent| *parent != folder);
    let written =
        between.map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&path, bytes));
    written.map_err(|error| cannot_write(&path, &error))
}

pub(super) fn cannot_write(path: &Path, error: &io::Error) -> Problem {
    Problem::new(format!("cannot write {}: {error}", path.display()))
}
