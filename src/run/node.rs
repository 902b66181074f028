//! Runs a program with Node, with the host project's packages in its reach.
//!
//! Packages are reached through links. A loader would do too, but its frames would show.

use std::collections::BTreeMap;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::symlink as link_folder;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as link_folder;
use std::path::{Path, PathBuf};

use super::session::{Scratch, Session, cannot_write};
use super::{Job, Ran, process};
use crate::document::Problem;
use crate::stable_hash::stable_hash;

pub(super) const SCRIPTS: &[&str] = &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
const MODULES: &str = "node_modules";

/// The folder of each package, by the name that imports it.
type Packages = BTreeMap<String, PathBuf>;

pub(super) fn run(job: Job<'_>, scratch: &Scratch, session: &Session) -> Result<Ran, Problem> {
    let mut command = job.command_in("node", scratch);
    command
        .arg("--stack-trace-limit=1000000")
        .arg(job.entry_path(scratch))
        .args(job.args(scratch));
    let packages = packages_in_reach(job.program.folder());
    if !packages.is_empty() {
        // One level above the program, so that a `node_modules` among its `files` comes first.
        let modules = scratch.folder.join(MODULES);
        linked(&packages, session)
            .and_then(|shared| link_folder(shared, &modules))
            .map_err(|error| cannot_write(&modules, &error))?;
        // A program on disk is not under that folder.
        if !job.program.env.contains_key("NODE_PATH") {
            let inherited = std::env::var_os("NODE_PATH");
            let folders = inherited.iter().flat_map(std::env::split_paths);
            let path = std::env::join_paths([modules].into_iter().chain(folders));
            command.envs(path.map(|path| ("NODE_PATH", path)));
        }
    }
    let folder_of = |name: &str| {
        let among_files = Some(scratch.work().join(MODULES).join(name)).filter(|own| own.exists());
        let folder = among_files.or_else(|| packages.get(name).cloned())?;
        Some((name.to_owned(), vec![folder]))
    };
    Ok(Ran {
        packages: job.classes.package_names().filter_map(folder_of).collect(),
        ..process::run(command, job.program.timeout, scratch, session)?.into()
    })
}

/// The name and folder of the nearest named package at or above `path`.
pub(super) fn package_around(path: &Path) -> Option<(String, PathBuf)> {
    path.ancestors().find_map(|folder| {
        let manifest: serde_json::Value =
            serde_json::from_slice(&std::fs::read(folder.join("package.json")).ok()?).ok()?;
        Some((manifest["name"].as_str()?.to_owned(), folder.to_owned()))
    })
}

/// What a script in `folder` could import, and the package that it would be part of.
fn packages_in_reach(folder: &Path) -> Packages {
    let is_importable = |name: &str| {
        let parts: Vec<&str> = name.split(['/', '\\']).collect();
        parts.len() == 1 + usize::from(name.starts_with('@'))
            && parts.iter().all(|part| part.starts_with(|c| c != '.'))
    };
    let installed = folder
        .ancestors()
        .flat_map(|above| entries(&above.join(MODULES)))
        .flat_map(|(name, path)| match name.starts_with('@') {
            true => entries(&path)
                .into_iter()
                .map(|(inner, path)| (format!("{name}/{inner}"), path))
                .collect(),
            false => vec![(name, path)],
        });
    let mut packages = Packages::new();
    for (name, path) in package_around(folder).into_iter().chain(installed) {
        if is_importable(&name) {
            packages.entry(name).or_insert(path);
        }
    }
    packages
}

fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let listed = std::fs::read_dir(folder).into_iter().flatten().flatten();
    listed
        .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
        .collect()
}

/// A folder of links to `packages`, made once for all the runs that have the same ones.
fn linked(packages: &Packages, session: &Session) -> io::Result<PathBuf> {
    let name = format!("modules-{:016x}", stable_hash(&format!("{packages:?}")));
    let shared = session.folder().join(name);
    if shared.exists() {
        return Ok(shared);
    }
    let draft = tempfile::tempdir_in(session.folder())?;
    for (name, folder) in packages {
        if let Some((scope, _)) = name.split_once('/') {
            std::fs::create_dir_all(draft.path().join(scope))?;
        }
        link_folder(folder, draft.path().join(name))?;
    }
    match std::fs::rename(draft.path(), &shared) {
        // Another run may have made it meanwhile.
        Err(error) if !shared.exists() => Err(error),
        _ => Ok(shared),
    }
}
