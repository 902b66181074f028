//! Working with paths by their names alone.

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
pub(crate) fn relative_path(target: &Path, from: &Path) -> String {
    let folder = from.parent().unwrap_or(from);
    let shared = folder.iter().zip(target).take_while(|(left, right)| left == right).count();
    let up = folder.iter().skip(shared).map(|_| "..".into());
    let down = target.iter().skip(shared).map(|name| name.to_string_lossy());
    up.chain(down).collect::<Vec<_>>().join("/")
}
