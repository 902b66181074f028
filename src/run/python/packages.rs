//! Installs a case's `packages` into a cached environment, once for all the processes that ask.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::problem::Problem;
use crate::run::cache::cache_folder;
use crate::run::process::output_of;
use crate::run::session::{Session, cannot_write};
use crate::stable_hash::stable_hash;

/// Written last. An environment without it is what an interrupted install left.
const COMPLETE: &str = "trytrace-complete.txt";

/// The interpreter of an environment that holds `packages`.
pub(super) fn environment(
    base: &Path,
    packages: &[String],
    project: &Path,
    session: &Session,
) -> Result<PathBuf, Problem> {
    let contents = describe(base, packages, project);
    let cache = cache_folder()?.join("environments");
    let folder = cache.join(format!("{:016x}", stable_hash(&contents)));
    let interpreter = folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
    let is_complete = || {
        interpreter.exists()
            && std::fs::read(folder.join(COMPLETE)).is_ok_and(|text| text == contents.as_bytes())
    };
    if is_complete() {
        return Ok(interpreter);
    }

    let lock_path = folder.with_extension("lock");
    let lock = std::fs::create_dir_all(&cache).and_then(|()| File::create(&lock_path));
    let _lock = lock
        .and_then(|lock| lock.lock().map(|()| lock))
        .map_err(|error| cannot_write(&lock_path, &error))?;
    if !is_complete() {
        eprintln!("trytrace: installing {} (first use only)", packages.join(" "));
        // Nothing there is the usual case, and anything that stays fails the install below.
        let _ = std::fs::remove_dir_all(&folder);
        install(base, &folder, &interpreter, packages, project, session)?;
        std::fs::write(folder.join(COMPLETE), &contents)
            .map_err(|error| cannot_write(&folder, &error))?;
    }
    Ok(interpreter)
}

fn install(
    base: &Path,
    folder: &Path,
    interpreter: &Path,
    packages: &[String],
    project: &Path,
    session: &Session,
) -> Result<(), Problem> {
    let has_uv = on_path(Path::new("uv")).is_some();
    let mut create = Command::new(base);
    create.args(["-m", "venv"]).args(has_uv.then_some("--without-pip")).arg(folder);
    let mut install = Command::new(if has_uv { Path::new("uv") } else { interpreter });
    match has_uv {
        true => install.args(["pip", "install", "--compile-bytecode", "--python"]).arg(interpreter),
        false => {
            install.args(["-m", "pip", "install", "--no-input", "--disable-pip-version-check"])
        }
    };
    install.args(packages).current_dir(project).env("TMPDIR", session.folder());
    for step in [&mut create, &mut install] {
        session.mark(step);
        output_of(step, &format!("install {}", packages.join(" ")))?;
    }
    Ok(())
}

/// All that decides what an environment holds, short of starting an interpreter to ask.
fn describe(base: &Path, packages: &[String], project: &Path) -> String {
    let found =
        on_path(base).and_then(|path| path.canonicalize().ok()).unwrap_or_else(|| base.to_owned());
    let mut lines = packages.to_vec();
    lines.sort();
    lines.push(format!("# python: {}", found.display()));
    // A version manager's shim is one file for many interpreters.
    let here = std::env::current_dir().unwrap_or_default();
    let pinned = here
        .ancestors()
        .find_map(|folder| std::fs::read_to_string(folder.join(".python-version")).ok());
    lines.extend(
        std::env::var("PYENV_VERSION")
            .ok()
            .or(pinned)
            .map(|version| format!("# version: {}", version.trim())),
    );
    if packages.iter().any(|package| package.starts_with('.') || package.contains(['/', '\\'])) {
        lines.push(format!("# project: {}", project.display()));
    }
    lines.join("\n")
}

fn on_path(program: &Path) -> Option<PathBuf> {
    let name = program.with_extension(std::env::consts::EXE_EXTENSION);
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(&name))
        .find(|path| path.is_file())
}
