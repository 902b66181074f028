//! Source files on the disk, each read once for as long as it does not change.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

/// A larger file is data, and its frames go without source.
const MAX_SOURCE_BYTES: u64 = 64 << 20;
/// Bounds the memory of a suite in which every case has files of its own.
const CAPACITY: usize = 512;

/// A file's path, time and length, which tell one state of it from another.
type State = (PathBuf, SystemTime, u64);

#[derive(Default)]
pub(crate) struct Sources(Mutex<HashMap<State, Arc<Source>>>);

pub(super) struct Source {
    text: String,
    line_starts: Vec<usize>,
}

impl Sources {
    pub(super) fn read(&self, path: &Path) -> Option<Arc<Source>> {
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        let state = (path.to_owned(), file.modified().ok()?, file.len());
        let cache = || self.0.lock().expect("no work is done under the lock");
        if let Some(source) = cache().get(&state) {
            return Some(Arc::clone(source));
        }
        let bytes = (file.len() <= MAX_SOURCE_BYTES).then(|| std::fs::read(path))?.ok()?;
        let source = Arc::new(Source::new(String::from_utf8_lossy(&bytes).into_owned()));
        let mut cache = cache();
        if cache.len() == CAPACITY {
            cache.clear();
        }
        cache.insert(state, Arc::clone(&source));
        Some(source)
    }
}

impl Source {
    pub(super) fn new(text: String) -> Source {
        let bytes = text.as_bytes();
        let ends_line = |at: &usize| bytes[*at] == b'\n' || bytes.get(at + 1) != Some(&b'\n');
        let after_breaks =
            memchr::memchr2_iter(b'\n', b'\r', bytes).filter(ends_line).map(|at| at + 1);
        let line_starts =
            [0].into_iter().chain(after_breaks).filter(|start| *start < bytes.len()).collect();
        Source { text, line_starts }
    }

    /// The trimmed text of a line, counted from 1.
    pub(super) fn line(&self, number: u32) -> Option<&str> {
        let index = (number as usize).checked_sub(1)?;
        let end = self.line_starts.get(index + 1).copied().unwrap_or(self.text.len());
        Some(self.text[*self.line_starts.get(index)?..end].trim_start_matches('\u{feff}').trim())
    }
}

/// The comment that ends `line`, going by that line alone.
pub(super) fn trailing_comment<'l>(
    line: &'l str,
    marker: &str,
    quotes: &[char],
) -> Option<&'l str> {
    let mut open_quote = None;
    let mut chars = line.char_indices();
    while let Some((at, c)) = chars.next() {
        match open_quote {
            Some(_) if c == '\\' => drop(chars.next()),
            Some(quote) if c == quote => open_quote = None,
            None if line[at..].starts_with(marker) => {
                return Some(line[at + marker.len()..].trim());
            }
            // A quote that never closes opens no string: it is a lifetime, or ends an earlier line's.
            None if quotes.contains(&c) && line[at + 1..].contains(c) => open_quote = Some(c),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_in_a_string_starts_no_comment() {
        let quotes = ['"', '\''];
        assert_eq!(trailing_comment(r#"get("http://a\"//") // boom"#, "//", &quotes), Some("boom"));
        assert_eq!(trailing_comment("get('http://a')", "//", &quotes), None);
    }

    #[test]
    fn lines_end_in_any_style() {
        let source = Source::new("\u{feff}a\r\n b\rc\n".into());
        let lines = [0, 1, 2, 3, 4].map(|number| source.line(number));
        assert_eq!(lines, [None, Some("a"), Some("b"), Some("c"), None]);
    }
}
