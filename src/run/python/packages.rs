//! Installs a case's `packages` into a cached environment, once for all the processes that ask.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::local::LocalPackage;
use crate::problem::Problem;
use crate::run::cache::cache_folder;
use crate::run::environment::on_path;
use crate::run::process::output_of;
use crate::run::session::{Session, cannot_write, write_file};
use crate::stable_hash::stable_hash;

/// Written last. An environment without it is what an interrupted install left.
const COMPLETE: &str = "trytrace-complete.txt";
/// The state of the local packages' files when they were installed.
const LOCAL_FILES: &str = "trytrace-local.txt";

/// Variables that change what an installer installs, or where. The environment is shared between
/// projects, so only its key may decide that. Those that name an index are left alone.
const STEERING: &[&str] = &[
    "PIP_CONSTRAINT",
    "PIP_NO_DEPS",
    "PIP_PRE",
    "PIP_PREFIX",
    "PIP_REQUIREMENT",
    "PIP_ROOT",
    "PIP_TARGET",
    "PIP_USER",
    "PYTHONPATH",
    "UV_CONSTRAINT",
    "UV_EXCLUDE",
    "UV_EXCLUDE_NEWER",
    "UV_OVERRIDE",
    "UV_PRERELEASE",
    "UV_PROJECT",
    "UV_RESOLUTION",
    "UV_WORKING_DIR",
];

/// The interpreter of the virtual environment in `folder`.
pub(super) fn interpreter_in(folder: &Path) -> PathBuf {
    folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" })
}

/// If this interpreter's environment has local packages, a text that changes with them.
pub(super) fn local_state(interpreter: &Path) -> Option<String> {
    let state = std::fs::read_to_string(interpreter.parent()?.with_file_name(LOCAL_FILES)).ok();
    state.filter(|state| !state.is_empty())
}

/// The interpreter of an environment that holds `packages`, with local ones as they are now.
pub(super) fn environment(
    base: &Path,
    packages: &[String],
    project: &Path,
    session: &Session,
) -> Result<PathBuf, Problem> {
    let indexes = uv_indexes(project);
    let key = describe(base, packages, project, &indexes);
    let cache = cache_folder()?.join("environments");
    let folder = cache.join(format!("{:016x}", stable_hash(&key)));
    let interpreter = interpreter_in(&folder);

    let locals: Vec<_> = packages.iter().filter_map(|one| LocalPackage::of(one, project)).collect();
    let contents: String =
        [key].into_iter().chain(locals.iter().map(LocalPackage::manifest_state)).collect();
    let local_files = || locals.iter().map(|local| local.state(&cache)).collect::<String>();
    let stored = |name| std::fs::read_to_string(folder.join(name)).unwrap_or_default();
    let is_complete = || interpreter.exists() && stored(COMPLETE) == contents;
    let is_current = || is_complete() && stored(LOCAL_FILES) == local_files();
    if is_current() {
        return Ok(interpreter);
    }

    let lock_path = folder.with_extension("lock");
    let lock = std::fs::create_dir_all(&cache).and_then(|()| File::create(&lock_path));
    let _lock = lock
        .and_then(|lock| lock.lock().map(|()| lock))
        .map_err(|error| cannot_write(&lock_path, &error))?;
    if is_current() {
        return Ok(interpreter);
    }
    let installer = Installer::new(&folder, packages, session);
    let reinstall_locals = || {
        let requirements = locals.iter().map(|local| local.requirement.clone());
        installer.install(&["--force-reinstall", "--no-deps"], requirements)
    };
    let before = local_files();
    if is_complete() {
        eprintln!("trytrace: reinstalling the local packages, which have changed");
        write_file(&folder, Path::new(LOCAL_FILES), b"")?;
        reinstall_locals()?;
    } else {
        eprintln!("trytrace: installing {} (first use only)", packages.join(" "));
        installer.create(base, &indexes)?;
        let anchored = |one: &String| {
            LocalPackage::of(one, project).map_or(one.clone(), |local| local.requirement)
        };
        // uv keeps a built folder until its manifest changes.
        let fresh: &[&str] = if locals.is_empty() { &[] } else { &["--force-reinstall"] };
        installer.install(fresh, packages.iter().map(anchored))?;
    }
    // Either somebody saved a file meanwhile, or the build wrote one, as setuptools-scm does.
    if local_files() != before {
        reinstall_locals()?;
    }
    write_file(&folder, Path::new(LOCAL_FILES), local_files().as_bytes())?;
    write_file(&folder, Path::new(COMPLETE), contents.as_bytes())?;
    Ok(interpreter)
}

/// Runs uv, or else pip, for one environment.
struct Installer<'a> {
    folder: &'a Path,
    has_uv: bool,
    purpose: String,
    session: &'a Session,
}

impl<'a> Installer<'a> {
    fn new(folder: &'a Path, packages: &[String], session: &'a Session) -> Self {
        // pyenv leaves a `uv` on the path for its other Pythons too, and there it only fails.
        let mut uv = Command::new("uv");
        uv.arg("--version").current_dir(folder.parent().unwrap_or(folder));
        let has_uv = output_of(&mut uv, "run uv").is_ok();
        Installer { folder, has_uv, purpose: format!("install {}", packages.join(" ")), session }
    }

    fn create(&self, base: &Path, indexes: &toml::Table) -> Result<(), Problem> {
        // Usually there is nothing to remove, and anything that stays fails the next step.
        let _ = std::fs::remove_dir_all(self.folder);
        let mut venv = Command::new(base);
        venv.args(["-m", "venv"]).args(self.has_uv.then_some("--without-pip"));
        self.run(venv.arg(self.folder))?;
        // uv reads the nearest such file, and so looks no further, even if the cache is in a project.
        write_file(self.folder, Path::new("uv.toml"), indexes.to_string().as_bytes())
    }

    fn install(
        &self,
        flags: &[&str],
        requirements: impl Iterator<Item = String>,
    ) -> Result<(), Problem> {
        let interpreter = interpreter_in(self.folder);
        let mut command = Command::new(if self.has_uv { Path::new("uv") } else { &interpreter });
        match self.has_uv {
            true => {
                command.args(["pip", "install", "--compile-bytecode", "--python"]).arg(&interpreter)
            }
            false => {
                command.args(["-m", "pip", "install", "--no-input", "--disable-pip-version-check"])
            }
        };
        self.run(command.args(flags).args(requirements).current_dir(self.folder))
    }

    fn run(&self, command: &mut Command) -> Result<(), Problem> {
        for name in STEERING {
            command.env_remove(name);
        }
        self.session.mark(command.env("TMPDIR", self.session.folder()));
        output_of(command, &self.purpose).map(drop)
    }
}

/// The part of the project's uv settings that says where packages come from. Without it, the name
/// of a private package would be looked up on PyPI.
fn uv_indexes(project: &Path) -> toml::Table {
    let read = |file: PathBuf| std::fs::read_to_string(file).ok()?.parse::<toml::Table>().ok();
    let settings_in = |folder: &Path| {
        let in_manifest =
            || read(folder.join("pyproject.toml"))?.get("tool")?.get("uv")?.as_table().cloned();
        Some(only_indexes(read(folder.join("uv.toml")).or_else(in_manifest)?, folder))
    };
    project.ancestors().find_map(settings_in).unwrap_or_default()
}

fn only_indexes(mut settings: toml::Table, folder: &Path) -> toml::Table {
    let words = ["index", "find-links", "keyring", "tls", "certs", "insecure", "offline"];
    if let Some(toml::Value::Table(pip)) = settings.remove("pip") {
        settings.extend(pip);
    }
    settings.retain(|key, _| words.iter().any(|word| key.contains(word)));
    let links = settings.get_mut("find-links").and_then(toml::Value::as_array_mut);
    for link in links.into_iter().flatten() {
        if let Some(path) = link.as_str().filter(|link| !link.contains("://")) {
            *link = folder.join(path).to_string_lossy().as_ref().into();
        }
    }
    settings
}

/// All that decides what an environment holds, short of starting an interpreter to ask.
fn describe(base: &Path, packages: &[String], project: &Path, indexes: &toml::Table) -> String {
    let found = on_path(&Command::new(base)).and_then(|path| path.canonicalize().ok());
    let mut lines = packages.to_vec();
    lines.sort();
    lines.push(format!("# python: {}", found.as_deref().unwrap_or(base).display()));
    // pyenv's `python3` is one file for many interpreters.
    let here = std::env::current_dir().unwrap_or_default();
    let pinned = here
        .ancestors()
        .find_map(|folder| std::fs::read_to_string(folder.join(".python-version")).ok());
    let version = std::env::var("PYENV_VERSION").ok().or(pinned);
    lines.extend(version.map(|version| format!("# version: {}", version.trim())));
    if packages.iter().any(|package| LocalPackage::of(package, project).is_some()) {
        lines.push(format!("# project: {}", project.display()));
    }
    if !indexes.is_empty() {
        lines.push(format!("# indexes: {:016x}", stable_hash(&indexes.to_string())));
    }
    lines.join("\n")
}
