//! Source files, each read and parsed once for as long as it does not change.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use crate::origin::PythonSource;

/// A larger file is data, and its frames go without source.
const MAX_SOURCE_BYTES: u64 = 64 << 20;
/// Bounds the memory of a suite in which every case has files of its own.
const CAPACITY: usize = 512;

/// Tells one state of a file from another without reading it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Stamp(Option<(SystemTime, u64)>);

impl Stamp {
    fn of(path: &Path) -> Stamp {
        let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file);
        Stamp(metadata.and_then(|metadata| Some((metadata.modified().ok()?, metadata.len()))))
    }
}

#[derive(Default)]
pub(super) struct Sources {
    by_path: Mutex<HashMap<(PathBuf, Stamp), Arc<Source>>>,
    /// Every mode gets a fresh copy of a case's files, and these need parsing only once.
    by_text: Mutex<HashMap<Arc<str>, Arc<Source>>>,
}

pub(super) struct Source {
    text: Arc<str>,
    line_starts: Vec<usize>,
    python: OnceLock<PythonSource>,
}

impl Sources {
    pub(super) fn read(&self, path: &Path, is_scratch: bool) -> Option<Arc<Source>> {
        let stamp = Stamp::of(path);
        stamp.0.filter(|(_, length)| *length <= MAX_SOURCE_BYTES)?;
        let text = || Some(Arc::<str>::from(String::from_utf8_lossy(&std::fs::read(path).ok()?)));
        if is_scratch {
            let text = text()?;
            cached(&self.by_text, Arc::clone(&text), || Some(text))
        } else {
            cached(&self.by_path, (path.to_owned(), stamp), text)
        }
    }
}

fn cached<K: Eq + std::hash::Hash>(
    cache: &Mutex<HashMap<K, Arc<Source>>>,
    key: K,
    text: impl FnOnce() -> Option<Arc<str>>,
) -> Option<Arc<Source>> {
    let lock = || cache.lock().expect("no work is done under the lock");
    if let Some(source) = lock().get(&key) {
        return Some(Arc::clone(source));
    }
    let source = Arc::new(Source::new(text()?));
    let mut cache = lock();
    if cache.len() == CAPACITY {
        cache.clear();
    }
    cache.insert(key, Arc::clone(&source));
    Some(source)
}

impl Source {
    fn new(text: Arc<str>) -> Source {
        let bytes = text.as_bytes();
        let ends_line = |at: &usize| bytes[*at] == b'\n' || bytes.get(at + 1) != Some(&b'\n');
        let after_breaks =
            memchr::memchr2_iter(b'\n', b'\r', bytes).filter(ends_line).map(|at| at + 1);
        let line_starts =
            [0].into_iter().chain(after_breaks).filter(|start| *start < bytes.len()).collect();
        Source { text, line_starts, python: OnceLock::new() }
    }

    /// The trimmed text of a line, counted from 1.
    pub(super) fn line(&self, number: u32) -> Option<&str> {
        let index = (number as usize).checked_sub(1)?;
        let end = self.line_starts.get(index + 1).copied().unwrap_or(self.text.len());
        Some(self.text[*self.line_starts.get(index)?..end].trim_start_matches('\u{feff}').trim())
    }

    pub(super) fn as_python(&self) -> &PythonSource {
        self.python.get_or_init(|| PythonSource::parse(&self.text))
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
