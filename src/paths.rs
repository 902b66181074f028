//! Working with paths and URLs by their names alone.

use std::path::{Component, Path, PathBuf};

/// `path` with `/` between its parts on every system.
pub(crate) fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Takes out `.` and `..` as a URL does, without looking at the disk.
pub(crate) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            _ => plain.push(component),
        }
    }
    plain
}

/// `target` as the file `from` would name it, with `/` between its parts.
///
/// Both must be absolute and without dots.
#[cfg(feature = "source-map")]
pub(crate) fn relative_path(target: &Path, from: &Path) -> String {
    let folder = from.parent().unwrap_or(from);
    let shared = folder.iter().zip(target).take_while(|(left, right)| left == right).count();
    let up = folder.iter().skip(shared).map(|_| "..".into());
    let down = target.iter().skip(shared).map(|name| name.to_string_lossy());
    up.chain(down).collect::<Vec<_>>().join("/")
}

/// `path` as short as the current folder lets it be.
pub(crate) fn shown(path: &Path) -> &Path {
    let here = std::env::current_dir().unwrap_or_default();
    match path.strip_prefix(here) {
        Ok(relative) if relative.as_os_str().is_empty() => Path::new("."),
        Ok(relative) => relative,
        Err(_) => path,
    }
}

/// The path that a `file:` URL names.
pub(crate) fn file_path(url: &str) -> Option<String> {
    let path = without_query(url.strip_prefix("file://")?);
    let has_drive = cfg!(windows) && path.as_bytes().get(2) == Some(&b':');
    Some(percent_decode(path.get(usize::from(has_drive)..)?))
}

pub(crate) fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

pub(crate) fn percent_decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}
