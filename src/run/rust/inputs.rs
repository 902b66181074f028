//! The source files that a binary or a library was built from, as the compiler lists them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::cargo::Target;
use crate::paths::without_dots;

const SETTINGS: [&str; 3] = ["Cargo.toml", "Cargo.lock", ".cargo/config.toml"];

/// The local files behind `executable`, so that `watch` follows them into other crates. Those in
/// `project` are left out, since they are only our copies.
pub(super) fn built_from(executable: &Path, project: &Path, suite: &Path) -> Option<Vec<PathBuf>> {
    let mut sources = prerequisites(&executable.with_extension("d"))?;
    sources.retain(|source| !source.starts_with(project));
    // A build script may name a whole folder, and Cargo may be set to write relative paths.
    let is_plain = |source: &PathBuf| source.is_absolute() && source.is_file();
    if !sources.iter().all(is_plain) {
        return None;
    }
    let folders: BTreeSet<&Path> =
        sources.iter().flat_map(|source| source.ancestors()).chain(suite.ancestors()).collect();
    let settings: Vec<PathBuf> = folders
        .into_iter()
        .flat_map(|folder| SETTINGS.map(|name| folder.join(name)))
        .filter(|path| path.is_file())
        .collect();
    Some([sources, settings].concat())
}

/// The folder of a library's sources, and each file that it takes from elsewhere, such as one that
/// its build script wrote. `compiled` is a file such as `deps/libgrid-1f2e.rlib`.
pub(super) fn places_of(library: &Target, compiled: &Path) -> Vec<PathBuf> {
    let folder = library.src_path.parent().unwrap_or(&library.src_path);
    let name = compiled.file_stem().unwrap_or_default().to_string_lossy();
    let rule = compiled.with_file_name(format!("{}.d", name.strip_prefix("lib").unwrap_or(&name)));
    let sources = prerequisites(&rule).into_iter().flatten().map(|source| without_dots(&source));
    let elsewhere = sources.filter(|source| source.is_absolute() && !source.starts_with(folder));
    [folder.to_owned()].into_iter().chain(elsewhere).collect()
}

/// The files after the colon in a `.d` file, which holds a rule for Make.
fn prerequisites(rule: &Path) -> Option<Vec<PathBuf>> {
    let rule = std::fs::read_to_string(rule).ok()?;
    let (_, sources) = rule.lines().next()?.split_once(": ")?;
    let sources = sources.replace("\\ ", "\0");
    Some(sources.split(' ').map(|source| source.replace('\0', " ").into()).collect())
}
