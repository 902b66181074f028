//! One program as a Cargo target: the names that it is built under, and the way back from them.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Arc;

use regex::Regex;

use crate::case::{Program, ProgramFile, Root};
use crate::paths::shown;
use crate::stable_hash::stable_hash;

/// Equal for the modes of a case that differ only in how the program is run.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    project: PathBuf,
    case: PathBuf,
    entry: PathBuf,
    files: Vec<(PathBuf, Arc<str>)>,
}

#[derive(Clone)]
pub(super) struct Unit {
    pub(super) key: Key,
    /// The name of the target and of its crate. It stays the same after an edit, so that the new
    /// binary replaces the old.
    pub(super) name: String,
    /// The project's subfolder for `files`. Its name is a hash of them, so Cargo sees an edit even
    /// if the files' times do not change.
    pub(super) folder: String,
    pub(super) files: Vec<(PathBuf, Arc<str>)>,
    /// The crate's root: in full, or else one of `files`.
    entry: PathBuf,
}

impl Key {
    pub(super) fn of(program: &Program, root: &Root) -> Key {
        Key {
            project: root.project.clone(),
            case: program.case.clone(),
            entry: match &program.entry {
                Some(ProgramFile::Scratch(path) | ProgramFile::OnDisk(path)) => path.clone(),
                None => PathBuf::new(),
            },
            files: program.files.clone(),
        }
    }

    /// Whether both are the same program of the same case, whatever its files hold.
    pub(super) fn has_place_of(&self, other: &Key) -> bool {
        let same = |ours: &Path, theirs: &Path| ours.as_os_str() == theirs.as_os_str();
        same(&self.case, &other.case) && same(&self.entry, &other.entry)
    }
}

impl Unit {
    /// `variant` tells apart the programs of one case, whose modes may each have their own.
    pub(super) fn new(key: Key, variant: usize) -> Unit {
        let (mut entry, mut files) = (key.entry.clone(), key.files.clone());
        if let Some((name, text)) = copy_beside_modules(&entry, &files) {
            entry.clone_from(&name);
            files.push((name, text));
        }
        let identity = stable_hash(&format!("{:?} {:?} {variant}", key.case, key.entry));
        Unit {
            key,
            name: format!("trytrace_{identity:016x}"),
            folder: format!("files-{:016x}", stable_hash(&format!("{files:?}"))),
            files,
            entry,
        }
    }

    /// How a message speaks of the program.
    pub(super) fn title(&self) -> String {
        match self.on_disk() {
            Some(program) => shown(&program).display().to_string(),
            None => format!("the program of {}", shown(&self.key.case).display()),
        }
    }

    /// The program's file, unless it is one of `files`.
    pub(super) fn on_disk(&self) -> Option<PathBuf> {
        Some(self.key.entry.clone()).filter(|entry| entry.is_absolute())
    }

    /// The crate's root, from the project's folder.
    pub(super) fn path(&self) -> PathBuf {
        Path::new(&self.folder).join(&self.entry)
    }

    /// `text` from the program or its compiler, without the generated project's names: the crate
    /// `trytrace_1f2e` reads as `crate`, and `files-9c0d/main.rs` as `main.rs` in `home`.
    pub(super) fn as_written(&self, text: &str, project: &Path, home: &Path) -> String {
        let spelled = |path: &Path| path.to_string_lossy().into_owned();
        let mut renamings = Vec::new();
        if self.entry != self.key.entry {
            for copy in [project.join(self.path()), self.path()] {
                renamings.push((spelled(&copy), spelled(&self.key.entry)));
            }
        }
        renamings.extend([
            (spelled(&project.join(&self.folder)), spelled(home)),
            (format!("{}{MAIN_SEPARATOR}", self.folder), String::new()),
            (self.name.clone(), "crate".to_owned()),
        ]);
        // miette wraps long lines, also after a `/` or a `-` in a path.
        let may_be_wrapped = text.contains("─▶");
        let rename = |text: String, (from, to): &(String, String)| {
            if !may_be_wrapped {
                return text.replace(from, to);
            }
            let pieces = Vec::from_iter(from.split_inclusive(['/', '-']).map(regex::escape));
            let wrapped = Regex::new(&pieces.join(r"(?:\n +(?:│ +)?)?")).expect("a valid regex");
            wrapped.replace_all(&text, regex::NoExpand(to)).into_owned()
        };
        renamings.iter().fold(text.to_owned(), rename)
    }
}

/// The name and text of a program on disk that declares a module from `files`, which the compiler
/// looks for only beside it.
fn copy_beside_modules(entry: &Path, files: &[(PathBuf, Arc<str>)]) -> Option<(PathBuf, Arc<str>)> {
    let is_listed = |name: &Path| files.iter().any(|(path, _)| path == name);
    let name = Path::new(entry.file_name()?);
    if entry.is_relative() || files.is_empty() || is_listed(name) {
        return None;
    }
    let text = std::fs::read_to_string(entry).ok()?;
    let declaration = Regex::new(r"(?-u)\bmod\s+(\w+)\s*;").expect("a valid regex");
    let needs_files = declaration.captures_iter(&text).any(|found| {
        let module = Path::new(&found[1]);
        is_listed(&module.with_extension("rs")) || is_listed(&module.join("mod.rs"))
    });
    needs_files.then(|| (name.to_owned(), text.into()))
}
