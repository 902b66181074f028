//! The `snapshots` folder of one suite, which it may share with insta's own and with other suites.
//!
//! A snapshot belongs to the case that the `source` in its header names, whatever its file's name.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use walkdir::WalkDir;

use super::checkout::not_checked_out;
use crate::case::{Root, case_of_snapshot, snapshot_source};
use crate::paths::{shown, slashed};
use crate::problem::Problem;

pub(crate) struct Store {
    root: Root,
    folder: PathBuf,
    /// The same as `folder`, unless `INSTA_PENDING_DIR` is set.
    pending_folder: PathBuf,
    /// The folder that the `source` in a header starts from.
    workspace: PathBuf,
    not_checked_out: OnceLock<HashSet<PathBuf>>,
}

impl Store {
    pub(crate) fn of(root: &Root) -> Store {
        let (folder, workspace) = (root.snapshots(), workspace(root));
        // cargo-insta expects the layout of the workspace under this folder.
        let elsewhere = std::env::var_os("INSTA_PENDING_DIR").and_then(|top| {
            Some(std::path::absolute(top).ok()?.join(folder.strip_prefix(&workspace).ok()?))
        });
        let pending_folder = elsewhere.unwrap_or_else(|| folder.clone());
        let (root, not_checked_out) = (root.clone(), OnceLock::new());
        Store { root, folder, pending_folder, workspace, not_checked_out }
    }

    pub(crate) fn path(&self, case: &str, mode: Option<&str>) -> PathBuf {
        self.folder.join(mode.map_or(format!("{case}.snap"), |mode| format!("{case}@{mode}.snap")))
    }

    pub(super) fn pending_path(&self, snapshot: &Path) -> PathBuf {
        self.pending_folder.join(self.name_of(snapshot)).with_added_extension("new")
    }

    /// The snapshot that a pending file would replace. A snapshot gives itself.
    pub(crate) fn accepted_path(&self, file: &Path) -> PathBuf {
        let name = self.name_of(file);
        self.folder.join(name.strip_suffix(".new").unwrap_or(&name))
    }

    /// The case that a snapshot file, pending or not, is named after.
    pub(crate) fn case_of(&self, file: &Path) -> Option<String> {
        case_of_snapshot(&self.name_of(file)).map(str::to_owned)
    }

    /// The header's name for a case file, by which `cargo insta review` finds it.
    pub(super) fn source_of(&self, case: &Path) -> String {
        slashed(case.strip_prefix(&self.workspace).unwrap_or(case))
    }

    /// This suite's snapshot files, pending ones too, apart from those of the tests in `used`.
    pub(crate) fn others(&self, used: &HashSet<PathBuf>) -> Vec<PathBuf> {
        let is_unused = |file: &PathBuf| !used.contains(&self.accepted_path(file));
        self.files().filter(is_unused).filter(|file| self.owns(file)).collect()
    }

    /// Refuses a snapshot that belongs to one of insta's own tests, or to a case in another suite.
    pub(crate) fn refuse_foreign(&self, file: &Path) -> Result<(), Problem> {
        let (Some(case), Some(source)) = (self.case_of(file), snapshot_source(file)) else {
            return Ok(());
        };
        let has_case = |suite: PathBuf| {
            let case = suite.join(format!("{case}.toml"));
            !is_same(&suite, &self.root.folder) && (case.is_file() || self.is_left_out(&case))
        };
        let owner = match source.as_str() {
            "" => "a test that is no case".to_owned(),
            _ if !source.ends_with(".toml") => format!("a test in {source}"),
            _ if self.suite_in(&source, &case).is_some_and(has_case) => {
                format!("{source} in another suite")
            }
            _ => return Ok(()),
        };
        let file = shown(file).display();
        Err(Problem::new(format!("{file} is the snapshot of {owner}: rename the case `{case}`")))
    }

    /// Tells `cargo insta test --unreferenced` to keep the snapshots in `used`, and those of other
    /// cases, which Cargo may never run.
    pub(crate) fn record_references(
        &self,
        list: &Path,
        used: &HashSet<PathBuf>,
    ) -> Result<(), Problem> {
        let is_of_other_case = |file: &PathBuf| {
            !used.contains(file)
                && snapshot_source(file).is_some_and(|source| source.ends_with(".toml"))
                && !self.owns(file)
        };
        let kept = self.files().filter(is_of_other_case).chain(used.iter().cloned());
        let lines: String = kept.map(|path| format!("{}\n", path.display())).collect();
        let list_file = std::fs::File::options().append(true).create(true).open(list);
        let written = list_file.and_then(|mut file| file.write_all(lines.as_bytes()));
        written.map_err(|error| Problem::new(format!("cannot write {}: {error}", list.display())))
    }

    /// Whether a snapshot that no test here uses is still this suite's, and nobody else's.
    fn owns(&self, file: &Path) -> bool {
        let Some(case) = self.case_of(file).filter(|_| self.refuse_foreign(file).is_ok()) else {
            return false;
        };
        if self.root.case_of_test(&case).is_some() {
            return snapshot_source(file).is_some() || is_pending(file);
        }
        let Some(source) = snapshot_source(file) else { return false };
        let case_file = format!("{case}.toml");
        let was_here = match self.suite_in(&source, &case) {
            // A suite that is gone may be this one, under its earlier name.
            Some(suite) => is_same(&suite, &self.root.folder) || !suite.is_dir(),
            // The file was copied or renamed. Or a link gives another's snapshot a second name.
            None => {
                Path::new(&source).iter().any(|part| self.root.folder.ends_with(part))
                    && !self.is_behind_link(file)
            }
        };
        // The case may have moved to a suite beside this one, and kept its snapshot.
        let mut beside = std::fs::read_dir(self.root.parent()).into_iter().flatten().flatten();
        was_here
            && !beside.any(|folder| folder.path().join(&case_file).is_file())
            && !self.is_left_out(&self.root.folder.join(&case_file))
    }

    /// The root that `source` gives for `case`, among those whose snapshots are in this folder.
    /// Suites may start their sources from different folders, so the root's name alone counts too.
    fn suite_in(&self, source: &str, case: &str) -> Option<PathBuf> {
        let root = source.strip_suffix(&format!("/{case}.toml")).map(Path::new);
        let in_full = root.map(|root| self.workspace.join(root));
        let by_name = root.and_then(Path::file_name).map(|name| self.root.parent().join(name));
        let shares = |suite: &PathBuf| is_same(&suite.with_file_name("snapshots"), &self.folder);
        in_full.filter(shares).or(by_name)
    }

    /// Whether a file is missing only because Git has not checked it out.
    fn is_left_out(&self, path: &Path) -> bool {
        let absent = self.not_checked_out.get_or_init(|| not_checked_out(self.root.parent()));
        path.ancestors().any(|path| absent.contains(path))
    }

    fn is_behind_link(&self, file: &Path) -> bool {
        file.ancestors().take(self.name_of(file).split('/').count()).any(Path::is_symlink)
    }

    /// Every snapshot file and pending file, whoever it belongs to.
    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let under = |folder: &Path| {
            let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
            walk.into_iter().flatten().map(walkdir::DirEntry::into_path)
        };
        let accepted = under(&self.folder).filter(|file| !is_pending(file));
        let pending = under(&self.pending_folder).filter(|file| is_pending(file));
        accepted.chain(pending).filter(|file| self.case_of(file).is_some())
    }

    /// The path of a snapshot or a pending file from its top folder.
    fn name_of(&self, file: &Path) -> String {
        let top = if is_pending(file) { &self.pending_folder } else { &self.folder };
        slashed(file.strip_prefix(top).unwrap_or(file))
    }
}

pub(crate) fn is_pending(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "new")
}

fn is_same(left: &Path, right: &Path) -> bool {
    left == right || left.canonicalize().is_ok_and(|left| right.canonicalize().ok() == Some(left))
}

/// The Cargo workspace that holds the suite's snapshots, or else the project.
fn workspace(root: &Root) -> PathBuf {
    let is_workspace = |folder: &&Path| {
        let manifest = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
        manifest.lines().any(|line| line.starts_with("[workspace"))
    };
    let project = if root.project == root.folder { root.parent() } else { &root.project };
    project.ancestors().find(is_workspace).unwrap_or(project).to_owned()
}
