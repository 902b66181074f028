//! The local files that a binary was built from, so that `watch` follows them into other crates.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const SETTINGS: [&str; 3] = ["Cargo.toml", "Cargo.lock", ".cargo/config.toml"];

/// Goes by the Make rule that Cargo writes beside `executable`. `project` holds only our copies.
pub(super) fn built_from(executable: &Path, project: &Path, suite: &Path) -> Option<Vec<PathBuf>> {
    let rule = std::fs::read_to_string(executable.with_extension("d")).ok()?;
    let (_, sources) = rule.lines().next()?.split_once(": ")?;
    let sources = sources.replace("\\ ", "\0");
    let sources: Vec<PathBuf> = sources
        .split(' ')
        .map(|source| PathBuf::from(source.replace('\0', " ")))
        .filter(|source| !source.starts_with(project))
        .collect();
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
