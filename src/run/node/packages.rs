//! The host project's packages, and the links that put them in reach of a scratch folder.

use std::collections::BTreeMap;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::symlink as link_folder;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as link_folder;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::problem::Problem;
use crate::run::session::{Session, cannot_write};
use crate::stable_hash::stable_hash;

pub(super) const MODULES: &str = "node_modules";

/// The folder of each package, by the name that imports it.
type Packages = BTreeMap<String, PathBuf>;

pub(super) fn manifest_in(folder: &Path) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(folder.join("package.json")).ok()?).ok()
}

/// The name and folder of the nearest named package at or above `path`.
pub(crate) fn package_around(path: &Path) -> Option<(String, PathBuf)> {
    path.ancestors().find_map(|folder| {
        let name = manifest_in(folder)?["name"].as_str()?.to_owned();
        Some((name, folder.to_owned()))
    })
}

/// What a script in `folder` could import, and the package that it would be part of.
pub(super) fn packages_in_reach(folder: &Path) -> Packages {
    let is_importable = |name: &str| {
        let parts: Vec<&str> = name.split(['/', '\\']).collect();
        parts.len() == 1 + usize::from(name.starts_with('@'))
            && parts.iter().all(|part| part.starts_with(|c| c != '.'))
    };
    let installed = folder.ancestors().flat_map(|above| entries(&above.join(MODULES))).flat_map(
        |(name, path)| match name.starts_with('@') {
            true => entries(&path)
                .into_iter()
                .map(|(inner, path)| (format!("{name}/{inner}"), path))
                .collect(),
            false => vec![(name, path)],
        },
    );
    let mut packages = Packages::new();
    for (name, path) in package_around(folder).into_iter().chain(installed) {
        if is_importable(&name) {
            packages.entry(name).or_insert(path);
        }
    }
    packages
}

/// The folders of the packages in reach of `folder` that are links to a checkout.
#[cfg(feature = "cli")]
pub(crate) fn linked_packages(folder: &Path) -> Vec<PathBuf> {
    let links = packages_in_reach(folder).into_values().filter(|path| path.is_symlink());
    // pnpm links every package, to a copy that nobody edits.
    let is_checkout = |target: &PathBuf| !target.iter().any(|part| part == MODULES);
    links.filter_map(|link| link.canonicalize().ok()).filter(is_checkout).collect()
}

fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let listed = std::fs::read_dir(folder).into_iter().flatten().flatten();
    listed.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path()))).collect()
}

/// Makes `modules` a folder that holds `packages`.
pub(super) fn link(packages: &Packages, modules: &Path, session: &Session) -> Result<(), Problem> {
    linked(packages, session)
        .and_then(|shared| link_folder(shared, modules))
        .map_err(|error| cannot_write(modules, &error))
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
