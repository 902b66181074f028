//! The `snapshots` folder of one suite, which it may share with insta's own and with other suites.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use walkdir::WalkDir;

use super::file;
use crate::case::Root;
use crate::paths::slashed;
use crate::problem::Problem;

pub(crate) struct Store {
    root: Root,
    folder: PathBuf,
    workspace: OnceLock<PathBuf>,
}

impl Store {
    pub(crate) fn of(root: &Root) -> Store {
        Store { folder: root.snapshots(), root: root.clone(), workspace: OnceLock::new() }
    }

    pub(crate) fn path(&self, case: &str, mode: Option<&str>) -> PathBuf {
        self.folder.join(mode.map_or(format!("{case}.snap"), |mode| format!("{case}@{mode}.snap")))
    }

    /// The case that a snapshot file, pending or not, is named after.
    pub(crate) fn case_of(&self, snapshot: &Path) -> Option<String> {
        let path = slashed(snapshot.strip_prefix(&self.folder).ok()?);
        let test = path.strip_suffix(".new").unwrap_or(&path).strip_suffix(".snap")?;
        Some(test.split_once('@').map_or(test, |(case, _)| case).to_owned())
    }

    /// This suite's snapshot files, pending ones too, apart from those of the tests in `expected`.
    pub(crate) fn others(&self, expected: &HashSet<PathBuf>) -> Vec<PathBuf> {
        let files = WalkDir::new(&self.folder)
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .map(walkdir::DirEntry::into_path);
        let is_expected =
            |path: &PathBuf| expected.contains(path) || expected.contains(&path.with_extension(""));
        files
            .filter(|path| self.case_of(path).is_some() && !is_expected(path) && self.owns(path))
            .collect()
    }

    /// Whether a snapshot that no test here uses is still this suite's, and nobody else's.
    fn owns(&self, snapshot: &Path) -> bool {
        let Some(case) = self.case_of(snapshot) else { return false };
        if self.root.case_of_test(&case).is_some() {
            return true;
        }
        let source = file::read(snapshot).ok().flatten().and_then(|stored| stored.source);
        let Some(source) = source.filter(|source| source.ends_with(".toml")) else { return false };
        let was_here = match self.suite_in(&source, &case) {
            Some(suite) => suite == self.root.folder || !suite.is_dir(),
            None => Path::new(&source).iter().any(|part| self.root.folder.ends_with(part)),
        };
        // The case may have moved to a suite beside this one, and kept its snapshot.
        let mut beside = std::fs::read_dir(self.root.parent()).into_iter().flatten().flatten();
        was_here && !beside.any(|folder| folder.path().join(format!("{case}.toml")).is_file())
    }

    /// Whether the snapshot with this `source` is that of a case in a suite beside this one.
    pub(super) fn belongs_to_neighbour(&self, snapshot: &Path, source: &str) -> bool {
        let case = self.case_of(snapshot).unwrap_or_default();
        let suite = self.suite_in(source, &case).filter(|suite| *suite != self.root.folder);
        suite.is_some_and(|suite| suite.join(format!("{case}.toml")).is_file())
    }

    /// The root that `source` gives for `case`. Suites may start their sources from different folders.
    fn suite_in(&self, source: &str, case: &str) -> Option<PathBuf> {
        let root = source.strip_suffix(&format!("/{case}.toml"))?;
        Some(self.root.parent().join(Path::new(root).file_name()?))
    }

    /// The header's name for a case file, by which `cargo insta review` finds it.
    pub(super) fn source_of(&self, case: &Path) -> String {
        slashed(case.strip_prefix(self.workspace()).unwrap_or(case))
    }

    fn workspace(&self) -> &Path {
        let is_workspace = |folder: &&Path| {
            let manifest = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
            manifest.lines().any(|line| line.starts_with("[workspace"))
        };
        let project = self
            .root
            .project
            .ancestors()
            .find(|folder| self.folder.starts_with(folder))
            .unwrap_or(&self.root.project);
        self.workspace
            .get_or_init(|| project.ancestors().find(is_workspace).unwrap_or(project).to_owned())
    }

    /// Tells `cargo insta test --unreferenced` that these snapshots are in use.
    pub(crate) fn record_references<'p>(
        list: &Path,
        snapshots: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<(), Problem> {
        let lines: String = snapshots.map(|path| format!("{}\n", path.display())).collect();
        let list_file = std::fs::File::options().append(true).create(true).open(list);
        let written = list_file.and_then(|mut file| file.write_all(lines.as_bytes()));
        written.map_err(|error| Problem::new(format!("cannot write {}: {error}", list.display())))
    }
}
