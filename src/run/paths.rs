//! Resolves the files that a trace names, and shortens them to what is the same on every machine.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::classify::{is_install_folder, python_library_part};
use crate::paths::{slashed, without_dots};

pub(super) struct Paths<'a> {
    /// Where relative paths start from: the scratch folder first, and the project last.
    pub(super) bases: &'a [PathBuf],
    /// Where a relative path is looked for if no base has it.
    pub(super) nearby: Vec<PathBuf>,
    pub(super) temp: Option<PathBuf>,
    pub(super) standard_library: Option<&'a Path>,
}

impl Paths<'_> {
    /// The file that `printed` names. Names such as `<string>` and `node:fs` stay as they are.
    pub(super) fn resolve(&self, printed: &str) -> PathBuf {
        let path =
            PathBuf::from(crate::paths::file_path(printed).unwrap_or_else(|| printed.to_owned()));
        if path.is_absolute() {
            return without_dots(&path);
        }
        let home =
            path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let mut candidates = home
            .into_iter()
            .chain(self.bases.iter().chain(&self.nearby).map(|base| base.join(&path)))
            // XLA prints absolute paths without their leading slash.
            .chain(printed.contains('/').then(|| Path::new("/").join(&path)));
        candidates.find(|candidate| candidate.is_file()).map_or(path, |found| without_dots(&found))
    }

    /// `package_base` is the folder above the named package that holds `path`, if one does.
    pub(super) fn shorten(&self, path: &Path, package_base: Option<&Path>) -> String {
        let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
        let after = |index: usize| parts[(index + 1).min(parts.len())..].join("/");
        let within = |base: &Path| path.strip_prefix(base).ok().map(slashed);
        let position = |name: &str| parts.iter().position(|part| part == name);

        if let Some(index) =
            path.iter().collect::<Vec<_>>().into_iter().rposition(is_install_folder)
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
        if let Some(short) = in_cargo_folder(&parts) {
            return short;
        }
        // A link may stand in the project's path, and runtimes differ in whether they resolve it.
        let resolved = || self.bases.iter().find_map(|base| within(&base.canonicalize().ok()?));
        let local = self.bases.iter().find_map(|base| within(base)).or_else(resolved);
        local.or_else(|| within(package_base?)).unwrap_or_else(|| self.beside_project(path))
    }

    /// A file in a sibling of the project, or elsewhere in its repository, moves with the checkout.
    fn beside_project(&self, path: &Path) -> String {
        let is_checkout = |folder: &Path| {
            let marks = [".git", "Cargo.toml", "package.json"];
            marks.iter().any(|mark| folder.join(mark).exists())
        };
        let project = self.bases.last().into_iter();
        let mut above = project.flat_map(|project| project.ancestors().enumerate().skip(1));
        let relative = above.find_map(|(steps, folder)| {
            let rest = path.strip_prefix(folder).ok()?.to_string_lossy();
            (folder.parent().is_some() && (steps == 1 || is_checkout(folder)))
                .then(|| "../".repeat(steps) + &rest.replace('\\', "/"))
        });
        relative.unwrap_or_else(|| path.to_string_lossy().into_owned())
    }
}

/// A file that Cargo downloaded or had generated, without the hashes and versions in its path.
fn in_cargo_folder(parts: &[Cow<'_, str>]) -> Option<String> {
    (2..parts.len()).find_map(|at| {
        let (name, hash) = parts[at].rsplit_once('-')?;
        let is_hash = hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        let (next, rest) = parts[at + 1..].split_first().filter(|_| is_hash)?;
        let rest = rest.join("/");
        match (&*parts[at - 2], &*parts[at - 1], &**next) {
            ("registry", "src", release) => Some(format!("{}/{rest}", without_version(release))),
            ("git", "checkouts", _) => Some(format!("{name}/{rest}")),
            (_, "build", "out") => Some(format!("{name}/[out]/{rest}")),
            _ => None,
        }
    })
}

/// `anyhow-1.0.99` as `anyhow`.
fn without_version(release: &str) -> &str {
    let before_dot = release.split('.').next().unwrap_or(release);
    before_dot.rsplit_once('-').map_or(release, |(name, _)| name)
}

fn is_name(c: char) -> bool {
    c.is_alphanumeric() || "_-".contains(c)
}

/// Replaces `folder` in `text` wherever it is a whole path or the start of one, also in a URL.
pub(crate) fn replace_folder(text: &str, folder: &Path, label: &str) -> String {
    let plain = replace_path(text, folder, label, |_| true);
    let folder = folder.to_string_lossy();
    if folder.len() <= 1 || !plain.contains("file://") {
        return plain;
    }
    let urls = plain.split("file://").enumerate().map(|(index, url)| {
        match after_encoded(url, &folder).filter(|_| index > 0) {
            Some(rest) if !rest.starts_with(|c| is_name(c) || c == '%') => format!("{label}{rest}"),
            _ => url.to_owned(),
        }
    });
    urls.collect::<Vec<_>>().join("file://")
}

/// Replaces `path` wherever no name runs on from it, and `may_precede` the rest of the text.
pub(super) fn replace_path(
    text: &str,
    path: &Path,
    label: &str,
    may_precede: impl Fn(&str) -> bool,
) -> String {
    let path = path.to_string_lossy();
    let mut replaced = String::with_capacity(text.len());
    let mut done = 0;
    for (at, _) in text.match_indices(&*path).filter(|_| path.len() > 1) {
        let end = at + path.len();
        let rest = &text[end..];
        if !text[..at].ends_with(is_name) && !rest.starts_with(is_name) && may_precede(rest) {
            replaced.extend([&text[done..at], label]);
            done = end;
        }
    }
    replaced + &text[done..]
}

/// What follows `path` at the start of `url`. Runtimes differ in which bytes they write as `%XX`.
fn after_encoded<'u>(url: &'u str, path: &str) -> Option<&'u str> {
    let mut at = 0;
    for byte in path.bytes() {
        let hex = url.get(at..at + 3).and_then(|escape| escape.strip_prefix('%'));
        at += match hex.and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
            Some(decoded) if decoded == byte => 3,
            _ if url.as_bytes().get(at) == Some(&byte) => 1,
            _ => return None,
        };
    }
    url.get(at..)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn cargo_folders_lose_their_hashes_and_look_alikes_stay() {
        let paths = Paths {
            bases: &["/code/registry".into()],
            nearby: Vec::new(),
            temp: None,
            standard_library: None,
        };
        for (full, short) in [
            (
                "/c/registry/src/index-0123456789abcdef/sha-1-0.9.0-rc.1/src/lib.rs",
                "sha-1/src/lib.rs",
            ),
            ("/c/git/checkouts/grid-0123456789abcdef/4f2a9c1/src/lib.rs", "grid/src/lib.rs"),
            ("/t/debug/build/grid-0123456789abcdef/out/table.rs", "grid/[out]/table.rs"),
            ("/code/registry/src/store/disk.rs", "src/store/disk.rs"),
        ] {
            assert_eq!(paths.shorten(Path::new(full), None), short);
        }
    }
}
