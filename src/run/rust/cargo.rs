//! Runs Cargo, and reads what it says of a build.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::problem::Problem;
use crate::run::process::cannot_start;
use crate::run::session::Session;

/// What Cargo tells a test about its package. If we passed these on, a dependency whose build
/// script watches one of them, as ring's does, would be built again.
const PACKAGE_VARIABLES: &[&str] = &["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
const OFFLINE: &str = "CARGO_NET_OFFLINE";

/// The variable that lists the folders in which the system looks for shared libraries.
pub(super) const LIBRARY_PATH: &str = if cfg!(windows) {
    "PATH"
} else if cfg!(target_os = "macos") {
    "DYLD_FALLBACK_LIBRARY_PATH"
} else {
    "LD_LIBRARY_PATH"
};

#[derive(Clone, Deserialize)]
pub(super) struct Target {
    pub(super) name: String,
    pub(super) src_path: PathBuf,
    #[serde(default, rename = "required-features")]
    pub(super) required_features: Vec<String>,
    kind: Vec<String>,
}

/// What came of one `cargo build`.
#[derive(Default)]
pub(super) struct Report {
    /// Each library, with one of the files that it was compiled to.
    pub(super) libraries: Vec<(Target, PathBuf)>,
    /// Only what this invocation found up to date or built, so never a stale binary.
    pub(super) executables: HashMap<String, PathBuf>,
    /// The variables that build scripts have set with `rustc-env`.
    pub(super) variables: HashMap<String, String>,
    /// The folders that build scripts have named with `rustc-link-search`.
    link_folders: Vec<PathBuf>,
    /// The compiler's errors, each with its target.
    errors: Vec<(Target, String)>,
    /// Cargo's own words.
    log: String,
}

/// A line of `--message-format=json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    target: Option<Target>,
    executable: Option<PathBuf>,
    filenames: Vec<PathBuf>,
    message: Option<Diagnostic>,
    linked_paths: Vec<String>,
    env: Vec<(String, String)>,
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

/// Runs a `cargo build` command. It goes online only if it cannot do without.
pub(super) fn build(command: &mut Command, session: &Session) -> Result<Report, Problem> {
    command.args(["--quiet", "--message-format=json"]).stdin(Stdio::null());
    session.mark(command);
    let attempt = |command: &mut Command| {
        command.output().map_err(|error| cannot_start(command.get_program(), &error))
    };
    let mut output = attempt(command.env(OFFLINE, "true"))?;
    // Cargo stopped before it compiled anything, so it may lack a download.
    if !output.status.success() && output.stdout.is_empty() {
        match std::env::var_os(OFFLINE) {
            Some(setting) => command.env(OFFLINE, setting),
            None => command.env_remove(OFFLINE),
        };
        output = attempt(command)?;
    }
    let mut report =
        Report { log: String::from_utf8_lossy(&output.stderr).into_owned(), ..Report::default() };
    let lines = output.stdout.split(|byte| *byte == b'\n');
    for message in lines.filter_map(|line| serde_json::from_slice(line).ok()) {
        report.add(message);
    }
    Ok(report)
}

impl Target {
    /// Whether Rust code can depend on it.
    pub(super) fn is_library(&self) -> bool {
        self.is_any(&["lib", "rlib", "dylib", "proc-macro"])
    }

    pub(super) fn is_any(&self, kinds: &[&str]) -> bool {
        self.kind.iter().any(|kind| kinds.contains(&kind.as_str()))
    }
}

impl Report {
    fn add(&mut self, mut message: Message) {
        self.variables.extend(message.env);
        for written in &message.linked_paths {
            // A folder may follow its kind, as in `native=/target/debug/build/z-1f/out`.
            let kinded = written.split_once('=').filter(|(kind, _)| !kind.contains(['/', '\\']));
            self.link_folders.push(kinded.map_or(&**written, |(_, folder)| folder).into());
        }
        let Some(target) = message.target else { return };
        if let Some(diagnostic) = message.message {
            if diagnostic.level.starts_with("error") {
                self.errors.push((target, diagnostic.rendered));
            }
        } else if let Some(executable) = message.executable {
            self.executables.insert(target.name, executable);
        } else if target.is_library() {
            self.libraries.extend(message.filenames.pop().map(|file| (target, file)));
        }
    }

    /// Why the target `name`, which messages call `title`, has no executable.
    pub(super) fn failure(&self, name: &str, title: &str) -> String {
        let errors_of = |picks: &dyn Fn(&Target) -> bool| -> String {
            let picked = self.errors.iter().filter(|(target, _)| picks(target));
            picked.map(|(_, error)| error.as_str()).collect()
        };
        let own = errors_of(&|target| target.name == name && !target.is_library());
        let text = match self.errors.first() {
            _ if !own.is_empty() => format!("{title} does not compile\n{own}"),
            Some((broken, _)) if broken.is_library() => format!(
                "the crate `{}` does not compile\n{}",
                broken.name,
                errors_of(&Target::is_library)
            ),
            _ => format!("cannot build {title}\n{}", self.log),
        };
        text.trim_end().to_owned()
    }

    /// The [`LIBRARY_PATH`] that `cargo run` would give a program built in `profile_folder`, such as
    /// `target/debug`. `standard` holds the shared standard library, and `rest` comes last.
    pub(super) fn library_path(
        &self,
        profile_folder: &Path,
        standard: Option<&Path>,
        rest: Option<OsString>,
    ) -> OsString {
        // As Cargo does, leave out the system's own folders, whose order has to stay as it is.
        let built = self.link_folders.iter().filter(|folder| folder.starts_with(profile_folder));
        let folders = built.cloned().chain([profile_folder.join("deps"), profile_folder.into()]);
        let rest = rest.or_else(|| std::env::var_os(LIBRARY_PATH)).filter(|rest| !rest.is_empty());
        let inherited = rest.iter().flat_map(std::env::split_paths);
        let all = folders.chain(standard.map(Path::to_owned)).chain(inherited);
        // A folder with a `:` in its name cannot be listed.
        std::env::join_paths(all).ok().or(rest).unwrap_or_default()
    }
}
