//! An item of `packages` that names a folder or an archive on this machine.
//!
//! It is installed as a copy, and again when its files change. An editable install would miss
//! changes to compiled code, and would put the checkout's paths into snapshots.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::stable_hash::stable_hash;

const MANIFESTS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"];
const ARCHIVES: [&str; 3] = [".whl", ".tar.gz", ".zip"];

pub(super) struct LocalPackage {
    path: PathBuf,
    /// As the case wrote it, but with the path in full.
    pub(super) requirement: String,
}

impl LocalPackage {
    /// Understands `./fw`, `libs/fw[extra]`, `fw-1.0.tar.gz` and `fw @ file:///code/fw`.
    pub(super) fn of(written: &str, project: &Path) -> Option<LocalPackage> {
        let unmarked = written.split(';').next()?.trim_end();
        let named = unmarked.split_once('@').filter(|(name, _)| !name.contains(['/', '\\', ':']));
        let target = named.map_or(unmarked, |(_, target)| target.trim_start());
        if let Some(url) = target.strip_prefix("file://") {
            let path = percent_encoding::percent_decode_str(url).decode_utf8_lossy();
            return Some(LocalPackage { path: path.as_ref().into(), requirement: written.into() });
        }
        let extras = target.rfind('[').filter(|_| target.ends_with(']'));
        let relative = &target[..extras.unwrap_or(target.len())];
        let is_path = relative.starts_with('.')
            || relative.contains(['/', '\\'])
            || ARCHIVES.iter().any(|ending| relative.ends_with(ending));
        let path: PathBuf = project.join(relative).components().collect();
        let (before, after) = written.split_at(unmarked.len() - target.len());
        let requirement = format!("{before}{}{}", path.display(), &after[relative.len()..]);
        (is_path && !target.contains("://")).then_some(LocalPackage { path, requirement })
    }

    /// Changes when the package may need other packages than before.
    pub(super) fn manifest_state(&self) -> String {
        let read = |name| std::fs::read_to_string(self.path.join(name)).unwrap_or_default();
        let state = match self.path.is_dir() {
            true => MANIFESTS.map(read).concat(),
            false => state_of(&self.path),
        };
        format!("\n# manifest: {:016x}", stable_hash(&state))
    }

    /// Changes when any file of the package does. `cache` holds the environments.
    pub(super) fn state(&self, cache: &Path) -> String {
        let walk = WalkDir::new(&self.path).follow_links(true).sort_by_file_name().into_iter();
        let sources = walk.filter_entry(|entry| entry.path() != cache && is_source(entry));
        let files = sources.flatten().filter(|entry| entry.file_type().is_file());
        let states: String = files.map(|file| state_of(file.path())).collect();
        format!("{:016x}\n", stable_hash(&states))
    }
}

fn state_of(file: &Path) -> String {
    let facts = file.metadata().ok().map(|facts| (facts.len(), facts.modified().ok()));
    format!("{file:?} {facts:?}\n")
}

/// Leaves out what builds and tests write, which would have every run install the package again.
fn is_source(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let has = |file| entry.file_type().is_dir() && entry.path().join(file).exists();
    let is_output = ["build", "dist", "cases", "snapshots", "node_modules"].contains(&&*name)
        && !has("__init__.py");
    let is_other = name.starts_with('.')
        || name == "__pycache__"
        || name.ends_with(".egg-info")
        || has("pyvenv.cfg")
        || has("CACHEDIR.TAG");
    entry.depth() == 0 || !(is_output || is_other)
}
