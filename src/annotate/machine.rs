//! Takes out of a snapshot the folders that are elsewhere on another machine.
//!
//! Patterns and the audit still see these folders, so this is a step of its own after `annotate`.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::labels::{replace_folder, replace_path};
use super::paths::installed_name;
use crate::language::PYTHON;
use crate::paths::slashed;

/// Files that stand at the top of a package in another language than Python.
const MANIFESTS: &[&str] = &["Cargo.toml", "package.json", "go.mod"];

/// `text` with `[project]` for the project's folder, with its links resolved or not.
pub(crate) fn without_project(text: String, project: &Path) -> String {
    if !text.contains(['/', '\\']) {
        return text;
    }
    spellings(project).iter().fold(text, |text, folder| replace_folder(&text, folder, "[project]"))
}

/// `text` with labels for the packages, the repository around the project, and the home folder.
pub(crate) fn without_machine(text: &str, project: &Path) -> String {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r#"(?<before>^|[ \t\n"'`(\[=,]|file://)(?<path>(\[project\])?/[^ \t\n"'`()\[\]=:,]+)"#;
        Regex::new(pattern).expect("a valid regex")
    });
    if !text.contains(['/', '\\']) {
        return text.to_owned();
    }
    let text = PATH.replace_all(text, |found: &Captures<'_>| {
        let path = Path::new(&found["path"]);
        match installed_name(path).or_else(|| python_name(path)) {
            Some(name) if name.starts_with('[') => format!("{}{name}", &found["before"]),
            Some(name) => format!("{}[packages]/{name}", &found["before"]),
            None => found[0].to_owned(),
        }
    });
    let home = std::env::home_dir();
    let mut above = project.ancestors().take_while(|folder| Some(*folder) != home.as_deref());
    let repository = above.find(|folder| folder.join(".git").exists());
    // Every machine labels `/root`, or a message that happens to name it would differ between a
    // container, where that is the home folder, and a desk.
    let homes = home.as_deref().into_iter().chain([Path::new("/root")]);
    let labels = repository.map(|top| (top, "[repository]")).into_iter();
    let starts_path = |before: &str, _: &str| !before.ends_with(['<', '.', ']', '}', ')', '~']);
    let mut text = text.into_owned();
    for (folder, label) in labels.chain(homes.map(|home| (home, "[home]"))) {
        for folder in spellings(folder) {
            text = replace_path(&text, &folder, label, starts_path);
        }
    }
    text
}

/// The name of a frame's file that lies outside the project, at `path`, and is shown as `shown`.
pub(crate) fn outside_name(shown: &str, path: &Path, project: &Path) -> String {
    let in_package = || {
        let is_top = |top: &&Path| MANIFESTS.iter().any(|name| top.join(name).is_file());
        let top = path.ancestors().find(is_top).or(path.parent())?;
        Some(format!("[outside]/{}", slashed(path.strip_prefix(top).ok()?)))
    };
    // A name such as `../core/src/lib.rs` moves with the checkout, and one that is no file at all
    // was made up by the program.
    let is_local = Path::new(shown).is_absolute() && path.is_file();
    let name = python_name(path).or_else(|| is_local.then(in_package).flatten());
    name.unwrap_or_else(|| without_machine(shown, project))
}

/// A Python module, or a file in a Python package, under the name that it would have in
/// `site-packages`. An editable install then gives the same snapshot as a wheel.
fn python_name(path: &Path) -> Option<String> {
    let is_package = |folder: &&Path| path.is_absolute() && folder.join("__init__.py").is_file();
    let top =
        path.ancestors().skip_while(|folder| !is_package(folder)).take_while(is_package).last();
    let top =
        top.or((path.is_absolute() && PYTHON.has_file(path) && path.is_file()).then_some(path))?;
    Some(slashed(path.strip_prefix(top.parent()?).ok()?))
}

/// A folder as it is written and with its links resolved. The longer comes first, in case the
/// other is a part of it.
fn spellings(folder: &Path) -> [PathBuf; 2] {
    let mut spellings = [folder.to_owned(), folder.canonicalize().unwrap_or_default()];
    spellings.sort_by_key(|path| Reverse(path.as_os_str().len()));
    spellings
}
