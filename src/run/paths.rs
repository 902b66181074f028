//! Resolves the files that a trace names, and shortens them to what is the same on every machine.

use std::path::{Component, Path, PathBuf};

use super::classify::{is_install_folder, python_library_part};

pub(super) struct Paths<'a> {
    /// Where relative paths start from: the scratch folder first, and the project last.
    pub(super) bases: &'a [PathBuf],
    pub(super) temp: Option<PathBuf>,
    pub(super) standard_library: Option<&'a Path>,
}

impl Paths<'_> {
    /// The file that `printed` names. Names such as `<string>` and `node:fs` stay as they are.
    pub(super) fn resolve(&self, printed: &str) -> PathBuf {
        let path =
            PathBuf::from(crate::origin::file_path(printed).unwrap_or_else(|| printed.to_owned()));
        if path.is_absolute() {
            return without_dots(&path);
        }
        let home = path
            .strip_prefix("~")
            .ok()
            .and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let mut candidates = home
            .into_iter()
            .chain(self.bases.iter().map(|base| base.join(&path)));
        candidates
            .find(|candidate| candidate.is_file())
            .map_or(path, |found| without_dots(&found))
    }

    /// `package_base` is the folder above the named package that holds `path`, if one does.
    pub(super) fn shorten(&self, path: &Path, package_base: Option<&Path>) -> String {
        let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
        let after = |index: usize| parts[(index + 1).min(parts.len())..].join("/");
        let slashed = |rest: &Path| {
            rest.iter()
                .map(|part| part.to_string_lossy())
                .collect::<Vec<_>>()
                .join("/")
        };
        let within = |base: &Path| path.strip_prefix(base).ok().map(slashed);
        let position = |name: &str| parts.iter().position(|part| part == name);

        if let Some(index) = path
            .iter()
            .collect::<Vec<_>>()
            .into_iter()
            .rposition(is_install_folder)
        {
            return after(index);
        }
        if let Some(rest) = self.temp.as_deref().and_then(within) {
            // The first name under the temporary folder is random.
            return rest
                .split_once('/')
                .map_or("[temp]".to_owned(), |(_, inner)| format!("[temp]/{inner}"));
        }
        if let Some(rest) = python_library_part(path, self.standard_library) {
            return format!("[python]/{}", slashed(rest));
        }
        if let Some(index) = position("library")
            .filter(|_| path.starts_with("/rustc") || position("rustlib").is_some())
        {
            return format!("[rust]/{}", after(index));
        }
        if let Some(index) = position("registry")
            .filter(|index| parts.get(index + 1).is_some_and(|part| part == "src"))
        {
            return without_crate_version(&after(index + 2));
        }
        // A link may stand in the project's path, and runtimes differ in whether they resolve it.
        let resolved = || {
            self.bases
                .iter()
                .find_map(|base| within(&base.canonicalize().ok()?))
        };
        let local = self
            .bases
            .iter()
            .find_map(|base| within(base))
            .or_else(resolved);
        local
            .or_else(|| within(package_base?))
            .unwrap_or_else(|| self.beside_project(path))
    }

    /// A file in a sibling of the project, such as a path dependency, moves with the checkout.
    fn beside_project(&self, path: &Path) -> String {
        let above = self
            .bases
            .last()
            .and_then(|project| project.parent())
            .filter(|above| above.parent().is_some());
        match above.and_then(|above| path.strip_prefix(above).ok()) {
            Some(rest) => format!("../{}", rest.to_string_lossy().replace('\\', "/")),
            None => path.to_string_lossy().into_owned(),
        }
    }
}

/// `anyhow-1.0.99/src/lib.rs` as `anyhow/src/lib.rs`.
fn without_crate_version(path: &str) -> String {
    let (folder, rest) = path.split_once('/').unwrap_or((path, ""));
    let before_dot = folder.split('.').next().unwrap_or(folder);
    format!(
        "{}/{rest}",
        before_dot.rsplit_once('-').map_or(folder, |(name, _)| name)
    )
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}

/// Replaces `folder` in `text` wherever it is a whole path or the start of one.
pub(crate) fn replace_folder(text: &str, folder: &Path, label: &str) -> String {
    let folder = folder.to_string_lossy();
    let is_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let mut replaced = String::with_capacity(text.len());
    let mut done = 0;
    for (at, _) in text.match_indices(&*folder).filter(|_| folder.len() > 1) {
        let end = at + folder.len();
        if !text[..at].ends_with(is_name) && !text[end..].starts_with(is_name) {
            replaced.extend([&text[done..at], label]);
            done = end;
        }
    }
    replaced + &text[done..]
}
