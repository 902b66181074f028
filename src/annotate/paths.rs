//! Resolves the files that a trace names, and shortens them to what is the same on every machine.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::labels::session_folder;
use crate::frameworks::xla;
use crate::language::is_library_folder;
use crate::paths::{file_path, slashed, without_dots};
use crate::record::Roots;

/// Where relative paths start from: the scratch folder first, and the project last.
pub(super) fn bases(roots: &Roots) -> impl Iterator<Item = &PathBuf> {
    roots.scratch.iter().chain(&roots.bases).chain([&roots.project])
}

/// The file that `printed` names. Names such as `<string>` and `node:fs` stay as they are.
pub(super) fn resolve(printed: &str, roots: &Roots) -> PathBuf {
    let path = PathBuf::from(file_path(printed).unwrap_or_else(|| printed.to_owned()));
    if path.is_absolute() {
        return without_dots(&path);
    }
    let home = path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let mut candidates = home
        .into_iter()
        .chain(bases(roots).chain(&roots.nearby).map(|base| base.join(&path)))
        .chain(xla::full_paths(printed, bases(roots)));
    candidates.find(|candidate| candidate.is_file()).map_or(path, |found| without_dots(&found))
}

/// `package_base` is the folder above the named package that holds `path`, if one does.
pub(super) fn shorten(path: &Path, roots: &Roots, package_base: Option<&Path>) -> String {
    let within = |base: &Path| path.strip_prefix(base).ok().map(slashed);
    if let Some(name) = installed_name(path) {
        return name;
    }
    let is_in_run = bases(roots).any(|base| path.starts_with(base) && *base != roots.project);
    let temp = roots.temp.as_deref().into_iter();
    if let Some(rest) = temp.chain(session_folder(roots).filter(|_| !is_in_run)).find_map(within) {
        // The first name under the temporary folder is random.
        return rest
            .split_once('/')
            .map_or("[temp]".to_owned(), |(_, inner)| format!("[temp]/{inner}"));
    }
    if let Some(rest) = python_library_part(path, roots) {
        return format!("[python]/{}", slashed(rest));
    }
    // A link may stand in the project's path, and runtimes differ in whether they resolve it.
    let resolved = || bases(roots).find_map(|base| within(&base.canonicalize().ok()?));
    let local = bases(roots).find_map(|base| within(base)).or_else(resolved);
    local.or_else(|| within(package_base?)).unwrap_or_else(|| beside_project(path, &roots.project))
}

/// The name of a file that a package manager has installed, from the folder of its package.
pub(super) fn installed_name(path: &Path) -> Option<String> {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    let after = |index: usize| parts[index + 1..].join("/");
    let position = |name: &str| parts.iter().position(|part| part == name);
    if let Some(index) = parts.iter().rposition(|part| is_library_folder(part.as_ref().as_ref())) {
        return Some(after(index));
    }
    let is_rust = path.starts_with("/rustc") || position("rustlib").is_some();
    let of_rust = position("library").filter(|_| is_rust);
    of_rust.map(|index| format!("[rust]/{}", after(index))).or_else(|| in_cargo_folder(&parts))
}

/// A file in a sibling of the project, or elsewhere in its repository, moves with the checkout.
fn beside_project(path: &Path, project: &Path) -> String {
    let is_checkout = |folder: &Path| {
        let marks = [".git", "Cargo.toml", "package.json"];
        marks.iter().any(|mark| folder.join(mark).exists())
    };
    let mut above = project.ancestors().enumerate().skip(1);
    let relative = above.find_map(|(steps, folder)| {
        let rest = path.strip_prefix(folder).ok()?.to_string_lossy();
        (folder.parent().is_some() && (steps == 1 || is_checkout(folder)))
            .then(|| "../".repeat(steps) + &rest.replace('\\', "/"))
    });
    relative.unwrap_or_else(|| path.to_string_lossy().into_owned())
}

/// The part of `path` inside Python's standard library, whose folder is guessed if it is not given.
pub(super) fn python_library_part<'p>(path: &'p Path, roots: &Roots) -> Option<&'p Path> {
    let looks_like_library = |folder: &&Path| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let is_versioned =
            name.strip_prefix("python3.").is_some_and(|minor| minor.starts_with(char::is_numeric));
        is_versioned
            && folder
                .parent()
                .is_some_and(|above| above.ends_with("lib") || above.ends_with("lib64"))
    };
    let library = (roots.standard_library.as_deref())
        .filter(|library| path.starts_with(library))
        .or_else(|| path.ancestors().find(looks_like_library))?;
    path.strip_prefix(library).ok().filter(|rest| !rest.iter().any(is_library_folder))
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

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn cargo_folders_lose_their_hashes_and_look_alikes_stay() {
        let roots = Roots { project: "/code/registry".into(), ..Roots::default() };
        for (full, short) in [
            (
                "/c/registry/src/index-0123456789abcdef/sha-1-0.9.0-rc.1/src/lib.rs",
                "sha-1/src/lib.rs",
            ),
            ("/c/git/checkouts/grid-0123456789abcdef/4f2a9c1/src/lib.rs", "grid/src/lib.rs"),
            ("/t/debug/build/grid-0123456789abcdef/out/table.rs", "grid/[out]/table.rs"),
            ("/code/registry/src/store/disk.rs", "src/store/disk.rs"),
        ] {
            assert_eq!(shorten(Path::new(full), &roots, None), short);
        }
    }
}
