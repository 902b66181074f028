//! Has Cargo build the generated project, and reads what came of each program.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use super::host::{Host, Target};
use super::project::Project;
use super::unit::Unit;
use crate::problem::Problem;
use crate::run::process::cannot_start;
use crate::run::session::Session;

/// What Cargo tells a test about its package. A build script that watches one would run again.
const PACKAGE_VARIABLES: &[&str] = &["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
const OFFLINE: &str = "CARGO_NET_OFFLINE";

#[derive(Default)]
pub(super) struct Report {
    /// The folder of each library's sources, by the name of its crate.
    pub(super) crates: HashMap<String, Vec<PathBuf>>,
    /// Only what this invocation found up to date or built, so never a stale binary.
    executables: HashMap<String, PathBuf>,
    /// The compiler's errors, each with its target.
    errors: Vec<(Target, String)>,
    /// Cargo's own words.
    log: String,
}

#[derive(Deserialize)]
struct Message {
    target: Target,
    executable: Option<PathBuf>,
    message: Option<Diagnostic>,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    rendered: String,
}

/// Cargo, with the configuration and the toolchain that hold in `folder`.
pub(super) fn command(folder: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    for (name, _) in std::env::vars_os() {
        let spelled = name.to_string_lossy();
        if PACKAGE_VARIABLES.iter().any(|own| spelled.starts_with(own)) {
            command.env_remove(&name);
        }
    }
    command.current_dir(folder).arg("--color=never");
    command
}

pub(super) fn build(
    project: &Project,
    host: Option<&Host>,
    folder: &Path,
    session: &Session,
) -> Result<Report, Problem> {
    let mut command = command(folder);
    command
        .args(["build", "--examples", "--profile=test", "--keep-going"])
        .args(["--quiet", "--message-format=json", "--manifest-path"])
        .arg(project.folder.join("Cargo.toml"))
        .arg("--target-dir")
        .arg(&project.target);
    if let Some(features) = host.and_then(Host::features_under_test) {
        command.args(["--no-default-features", "--features", &features.join(",")]);
    }
    session.mark(&mut command);
    let attempt = |command: &mut Command| {
        let output = command.stdin(Stdio::null()).output();
        output.map_err(|error| cannot_start(command.get_program(), &error))
    };
    let mut output = attempt(command.env(OFFLINE, "true"))?;
    // Cargo stopped before it compiled anything, so it may lack a download.
    if !output.status.success() && output.stdout.is_empty() {
        match std::env::var_os(OFFLINE) {
            Some(setting) => command.env(OFFLINE, setting),
            None => command.env_remove(OFFLINE),
        };
        output = attempt(&mut command)?;
    }
    let mut report =
        Report { log: String::from_utf8_lossy(&output.stderr).into_owned(), ..Report::default() };
    let lines = output.stdout.split(|byte| *byte == b'\n');
    for message in lines.filter_map(|line| serde_json::from_slice(line).ok()) {
        report.add(message);
    }
    Ok(report)
}

impl Report {
    fn add(&mut self, message: Message) {
        let target = message.target;
        if let Some(diagnostic) = message.message {
            if diagnostic.level.starts_with("error") {
                self.errors.push((target, diagnostic.rendered));
            }
        } else if let Some(executable) = message.executable {
            self.executables.insert(target.name, executable);
        } else if target.is_library() {
            let folders = self.crates.entry(target.name.replace('-', "_"));
            let sources = target.src_path.parent().map(Path::to_owned);
            folders.or_default().extend(sources);
        }
    }

    pub(super) fn executable(&self, unit: &Unit, project: &Path) -> Result<&Path, Problem> {
        if let Some(executable) = self.executables.get(&unit.name) {
            return Ok(executable);
        }
        let errors_of = |picks: &dyn Fn(&Target) -> bool| -> String {
            let picked = self.errors.iter().filter(|(target, _)| picks(target));
            picked.map(|(_, error)| error.as_str()).collect()
        };
        let program = unit.title();
        let own = errors_of(&|target| target.name == unit.name);
        let text = match self.errors.first() {
            _ if !own.is_empty() => format!("{program} does not compile\n{own}"),
            Some((broken, _)) if broken.is_library() => format!(
                "the crate `{}` does not compile\n{}",
                broken.name,
                errors_of(&Target::is_library)
            ),
            _ => format!("cannot build {program}\n{}", self.log),
        };
        let mut text = unit.as_written(text.trim_end(), project, Path::new("."));
        if let Ok(here) = std::env::current_dir() {
            text = text.replace(&format!("--> {}", here.join("").display()), "--> ");
        }
        Err(Problem::new(text))
    }
}
