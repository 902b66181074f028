//! Finds the root of the suite that a path lies in.

use std::io;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use super::{SHARED_SETTINGS, is_case};
use crate::paths::slashed;
use crate::problem::Problem;

/// Files that stand at the top of a project.
const PROJECT_MARKS: &[&str] =
    &["Cargo.toml", "pyproject.toml", "setup.py", "package.json", ".git"];

/// The folder that test names, shared settings and snapshot paths start from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Root {
    pub(crate) folder: PathBuf,
    /// The host project, which programs may import.
    pub(crate) project: PathBuf,
}

impl Root {
    /// The root for a folder or file, and that path in full.
    pub(crate) fn enclosing(given: &Path) -> Result<(Root, PathBuf), Problem> {
        let unreadable = |error| Problem::new(format!("cannot read {}: {error}", given.display()));
        let is_folder = given.metadata().map_err(unreadable)?.is_dir();
        let folder_of = |path: &Path| path.ancestors().nth(usize::from(!is_folder)).map(Into::into);
        let found_from = |path: PathBuf| {
            let start: PathBuf = folder_of(&path)?;
            Some((marked_root(&start)?.to_owned(), path))
        };
        // A link inside a suite keeps the name that it has there. A link from outside is only
        // another way into the suite, and is resolved.
        let path = in_full(given).map_err(unreadable)?;
        let is_way_in = |folder: &Path| {
            folder.is_symlink() && !folder.ends_with("cases") && !has_snapshots(folder)
        };
        let (folder, path) = found_from(path.clone())
            .filter(|(folder, _)| !is_way_in(folder))
            .or_else(|| {
                found_from(path.canonicalize().ok().filter(|_| is_folder || is_case(&path))?)
            })
            .unwrap_or_else(|| (folder_of(&path).unwrap_or_default(), path));

        // A program that is in no suite and no project can import only what lies beside it.
        let is_bare = !is_folder && !is_case(&path) && marked_root(&folder).is_none();
        let fallback = folder.parent().filter(|_| !is_bare).unwrap_or(&folder);
        let mut candidates = folder.ancestors().skip(usize::from(folder.ends_with("cases")));
        let project = candidates.find(|folder| is_project(folder)).unwrap_or(fallback).to_owned();
        Ok((Root { folder, project }, path))
    }

    /// The folder that holds the root and its snapshots.
    pub(crate) fn parent(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    pub(crate) fn snapshots(&self) -> PathBuf {
        self.parent().join("snapshots")
    }

    /// A test for whether a folder under this root is a root of its own.
    pub(super) fn inner_roots(&self) -> impl Fn(&Path) -> bool {
        // This folder may be a root only because it was given, as `.` is in `trytrace run .`.
        let is_only_given = marked_root(&self.folder).is_none();
        let is_project = is_project(&self.folder);
        move |folder| {
            folder.ends_with("cases")
                || (is_only_given && (has_snapshots(folder) || is_project && has_settings(folder)))
        }
    }
}

/// The nearest folder named `cases`, or else the outermost one in the repository that has shared
/// settings or snapshots.
fn marked_root(start: &Path) -> Option<&Path> {
    start.ancestors().find(|folder| folder.ends_with("cases")).or_else(|| {
        let top = start.ancestors().position(|folder| folder.join(".git").is_dir());
        let folders = start.ancestors().take(top.map_or(usize::MAX, |top| top + 1));
        folders.filter(|folder| has_settings(folder) || has_snapshots(folder)).last()
    })
}

fn is_project(folder: &Path) -> bool {
    PROJECT_MARKS.iter().any(|mark| folder.join(mark).exists())
}

fn has_settings(folder: &Path) -> bool {
    folder.join(SHARED_SETTINGS).symlink_metadata().is_ok()
}

/// Whether a case under `folder` has a snapshot that was recorded with `folder` as the root.
fn has_snapshots(folder: &Path) -> bool {
    let (Some(name), snapshots) = (folder.file_name(), folder.with_file_name("snapshots")) else {
        return false;
    };
    let relative = |path: &Path| path.strip_prefix(&snapshots).unwrap_or(path).to_owned();
    // A folder named `snapshots` may hold anything, such as backups, so only the folders that the
    // suite also has are entered.
    let walk = WalkDir::new(&snapshots).follow_links(true).into_iter().filter_entry(|entry| {
        !entry.file_type().is_dir() || folder.join(relative(entry.path())).is_dir()
    });
    walk.flatten().any(|entry| {
        let file = slashed(&relative(entry.path()));
        file.ends_with(".snap")
            && case_of_snapshot(&file).map(|case| format!("{case}.toml")).is_some_and(|case| {
                folder.join(&case).is_file()
                    && snapshot_source(entry.path()).is_some_and(|source| {
                        Path::new(&source).ends_with(Path::new(name).join(case))
                    })
            })
    })
}

/// The case that a snapshot is named after: `jax/scan` for `jax/scan@auto.snap.new`.
pub(crate) fn case_of_snapshot(name: &str) -> Option<&str> {
    let test = name.strip_suffix(".new").unwrap_or(name).strip_suffix(".snap")?;
    test.split('@').next()
}

/// The `source` in a snapshot's header, which is empty if the header has none. `None` if there is
/// no whole header. The rest of the file may be damaged, or binary, or in an old format of insta's.
pub(crate) fn snapshot_source(snapshot: &Path) -> Option<String> {
    let bytes = std::fs::read(snapshot).ok()?;
    let text = String::from_utf8_lossy(&bytes).replace('\r', "");
    let (header, _) =
        text.trim_start_matches('\u{feff}').strip_prefix("---\n")?.split_once("\n---")?;
    let value = header.lines().find_map(|line| line.strip_prefix("source:")).unwrap_or("").trim();
    Some(serde_json::from_str(value).unwrap_or_else(|_| value.trim_matches(['"', '\'']).to_owned()))
}

/// `given` as an absolute path without `..`. Only the links before the last `..` are resolved.
fn in_full(given: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(given)?;
    let climbs = |start: &&Path| start.components().next_back() == Some(Component::ParentDir);
    let full = match path.ancestors().find(climbs) {
        Some(start) => start.canonicalize()?.join(path.strip_prefix(start).unwrap_or(&path)),
        None => path,
    };
    Ok(full.components().collect())
}
