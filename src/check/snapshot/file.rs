//! One snapshot file, in insta's format. The only module that touches insta.

use std::io::{self, Write};
use std::path::Path;

use crate::paths::shown;
use crate::problem::Problem;

/// The versions of the body's layout. Every one is still read, and the last is written.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Format {
    One = 1,
    Two = 2,
}

pub(super) const CURRENT: Format = Format::Two;

pub(crate) struct Stored {
    pub(crate) body: String,
    /// The number of its format, which may be one that only a later release knows.
    pub(super) format: u32,
}

/// `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<Stored>, Problem> {
    let damaged = |why: &dyn std::fmt::Display| {
        Problem::new(format!(
            "cannot use the snapshot {}: {why}\nMend it, or delete it and record it again.",
            shown(path).display()
        ))
    };
    let text = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text.map_err(|error| damaged(&error))?,
    };
    // insta reports none of these faults. It would read such a file as an old format of its own,
    // with an empty body.
    let is_marker = |line: &str| {
        ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker))
    };
    if let Some(index) = text.lines().position(is_marker) {
        return Err(damaged(&format!("it has a merge marker on line {}", index + 1)));
    }
    match text.lines().next().map(str::trim_end) {
        Some("---") => {}
        Some("\u{feff}---") => {
            return Err(damaged(&"it starts with a byte-order mark, which insta does not read"));
        }
        _ if text.trim().is_empty() => return Err(damaged(&"it is empty")),
        _ => return Err(damaged(&"it does not start with `---`")),
    }
    let snapshot = insta::Snapshot::from_file(path).map_err(|error| damaged(&error))?;
    let body = snapshot.as_text().map(ToString::to_string).filter(|body| !body.trim().is_empty());
    let body = body.ok_or_else(|| damaged(&"it is empty below its header"))?;
    let mut header = text.lines().skip(1).take_while(|line| line.trim_end() != "---");
    let format = header.find_map(|line| line.strip_prefix("  format: ")?.trim().parse().ok());
    Ok(Some(Stored { body, format: format.unwrap_or(1) }))
}

pub(super) fn write(path: &Path, source: &str, test: &str, body: &str) -> Result<(), Problem> {
    // insta finds a snapshot only if `source` comes first. A JSON string is a YAML one.
    let (source, test) = (serde_json::Value::from(source), serde_json::Value::from(test));
    let text = format!(
        "---\nsource: {source}\nexpression: {test}\ninfo:\n  format: {}\n---\n{body}\n",
        CURRENT as u32
    );
    // An unchanged file is left alone, or `watch` would take each write for an edit.
    if std::fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    replace(path, text.as_bytes()).map_err(|error| failed("write", path, &error))
}

/// Replaces the file at once, so that no reader and no crash sees half of it.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let create = |path: &Path| std::fs::File::create_new(path);
    let mut staged = tempfile::Builder::new().make_in(folder, create)?;
    staged.write_all(bytes)?;
    staged.persist(path)?;
    Ok(())
}

/// Makes a pending snapshot the real one, unless it is damaged.
#[cfg(feature = "cli")]
pub(crate) fn accept(pending: &Path, snapshot: &Path) -> Result<(), Problem> {
    read(pending)?;
    // No rename, since `INSTA_PENDING_DIR` may be on another disk.
    let copied = std::fs::read(pending).and_then(|bytes| replace(snapshot, &bytes));
    copied.map_err(|error| failed("accept", pending, &error))?;
    remove(pending)
}

#[cfg(feature = "cli")]
pub(crate) fn remove(path: &Path) -> Result<(), Problem> {
    std::fs::remove_file(path).map_err(|error| failed("remove", path, &error))
}

fn failed(verb: &str, path: &Path, error: &io::Error) -> Problem {
    Problem::new(format!("cannot {verb} the snapshot {}: {error}", shown(path).display()))
}
