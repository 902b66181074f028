//! Lists the case files of a suite.

mod root;

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::paths::{shown, slashed};
use crate::problem::Problem;
pub(crate) use root::{Root, case_of_snapshot, snapshot_source};

pub(super) const SHARED_SETTINGS: &str = "trytrace.toml";
/// TOML files that belong to the programs under test.
const MANIFESTS: &[&str] = &["Cargo.toml", "pyproject.toml"];

#[derive(Clone, Debug)]
pub(crate) struct CaseFile {
    /// The path from the root, with `/` and without `.toml`.
    pub(crate) name: String,
    pub(crate) path: PathBuf,
}

/// The case files at or under one path, all of one suite.
pub(crate) struct Listing {
    pub(crate) root: Root,
    pub(crate) path: PathBuf,
    pub(crate) files: Vec<CaseFile>,
}

impl CaseFile {
    pub(crate) fn refuse_bad_name(&self) -> Result<(), Problem> {
        let why = match is_case(&self.path) {
            false => "a file of this name is no case",
            true if self.name.contains('@') || self.name.contains("::") => {
                "`@` and `::` set off a mode's name"
            }
            true => return Ok(()),
        };
        Err(Problem::new(format!("rename {}: {why}", shown(&self.path).display())))
    }
}

impl Listing {
    /// The cases under `given`, by suite, since a folder in it may be a root of its own.
    /// If there is no case at all, the result is one empty listing.
    pub(crate) fn all_under(given: &Path) -> Result<Vec<Listing>, Problem> {
        let (mut pending, mut listings) = (vec![given.to_owned()], Vec::new());
        while let Some(next) = pending.pop() {
            let (root, path) = Root::enclosing(&next)?;
            let (files, inner_roots) = root.walk(&path)?;
            pending.extend(inner_roots.into_iter().rev());
            if !files.is_empty() || (listings.is_empty() && pending.is_empty()) {
                listings.push(Listing { root, path, files });
            }
        }
        Ok(listings)
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.path == self.root.folder
    }
}

impl Root {
    pub(crate) fn all_cases(&self) -> Result<Vec<CaseFile>, Problem> {
        Ok(self.walk(&self.folder)?.0)
    }

    /// The case files at or under `path` in the order of their names, and the roots under it.
    fn walk(&self, path: &Path) -> Result<(Vec<CaseFile>, Vec<PathBuf>), Problem> {
        if !path.is_dir() && !is_case(path) {
            let hint = "a case is a .toml file; `trytrace audit` takes bare programs";
            return Err(Problem::new(format!("{} is not a case: {hint}", shown(path).display())));
        }
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let (mut cases, mut inner_roots) = (Vec::new(), Vec::new());
        let is_inner_root = self.inner_roots();
        let is_ours = |entry: &DirEntry| match entry.depth() {
            0 => true,
            _ if entry.file_name().as_encoded_bytes().starts_with(b".") => false,
            _ if !entry.file_type().is_dir() => true,
            _ if is_tool_folder(entry.path()) => false,
            _ if is_inner_root(entry.path()) => {
                inner_roots.push(entry.path().to_owned());
                false
            }
            _ => true,
        };
        for entry in walk.filter_entry(is_ours) {
            let error = match entry {
                Ok(entry) => {
                    let holds_case = !entry.file_type().is_dir() && is_case(entry.path());
                    cases.extend(holds_case.then(|| self.case_file(entry.into_path())));
                    continue;
                }
                Err(error) => error,
            };
            // A dangling link to a folder of cases, such as a submodule, must not look like their
            // deletion. Its snapshots tell it from any other dangling link.
            let had_cases = |link: &Path| {
                link.strip_prefix(&self.folder)
                    .is_ok_and(|name| self.snapshots().join(name).is_dir())
            };
            match error.path().filter(|path| path.is_symlink() && !path.exists()) {
                Some(dangling) if is_case(dangling) => {
                    cases.push(self.case_file(dangling.to_owned()))
                }
                Some(dangling) if !had_cases(dangling) => {}
                _ => return Err(Problem::new(format!("cannot list the cases: {error}"))),
            }
        }
        Ok((cases, inner_roots))
    }

    /// The case that a test of this name would come from, found without listing the suite.
    pub(crate) fn case_of_test(&self, test: &str) -> Option<CaseFile> {
        let name = test.split_once("::").map_or(test, |(case, _)| case);
        let path = self.folder.join(format!("{name}.toml"));
        let is_listed = name.split('/').all(|part| {
            !part.is_empty() && !part.starts_with('.') && (part != "cases" || name.ends_with(part))
        });
        (is_listed && is_case(&path) && path.is_file()).then(|| self.case_file(path))
    }

    pub(crate) fn case_file(&self, path: PathBuf) -> CaseFile {
        let relative = path.strip_prefix(&self.folder).unwrap_or(&path).with_extension("");
        CaseFile { name: slashed(&relative), path }
    }
}

#[cfg(feature = "cli")]
pub(crate) fn is_case_or_settings(path: &Path) -> bool {
    is_case(path) || path.ends_with(SHARED_SETTINGS)
}

fn is_case(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".toml")
        && !name.starts_with('.')
        && name != SHARED_SETTINGS
        && !MANIFESTS.contains(&&*name)
}

/// Whether this is a build folder, an environment or `node_modules`.
pub(crate) fn is_tool_folder(path: &Path) -> bool {
    // Cargo's `target` and a virtual environment mark themselves with these two files.
    path.ends_with("node_modules")
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| path.join(mark).exists())
}
