//! `SourceMap`: from generated lines to origins.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::Origin;
use crate::Frame;

/// The origins of the lines of generated files.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    pub(super) files: BTreeMap<String, GeneratedFile>,
    /// The text of each original file, where it is known.
    pub(super) contents: BTreeMap<Arc<str>, Arc<str>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct GeneratedFile {
    /// The leftmost origin of each line.
    pub(super) lines: BTreeMap<u32, Origin>,
    /// The finer parts of a Source Map v3, sorted. A map by line has none.
    pub(super) segments: Vec<Segment>,
}

/// A part of a generated line, which runs up to the next segment.
#[derive(Clone, Debug)]
pub(super) struct Segment {
    pub(super) line: u32,
    pub(super) column: u32,
    pub(super) origin: Option<Origin>,
    /// The original name of the identifier that starts here, which a minifier has changed.
    pub(super) name: Option<Arc<str>>,
}

impl GeneratedFile {
    pub(super) fn insert(&mut self, line: u32, origin: Origin) {
        match self.lines.entry(line) {
            Entry::Vacant(entry) => _ = entry.insert(origin),
            Entry::Occupied(mut entry) if origin.column < entry.get().column => {
                _ = entry.insert(origin)
            }
            Entry::Occupied(_) => {}
        }
    }
}

impl SourceMap {
    /// A map with no lines.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a generated line an origin. Of several, the leftmost wins, and then the first.
    pub fn insert(&mut self, file: &str, line: u32, origin: Origin) {
        self.files.entry(file.into()).or_default().insert(line, origin);
    }

    /// Adds the files of `other`, in place of any that have the same name.
    pub fn merge(&mut self, other: SourceMap) {
        self.files.extend(other.files);
        self.contents.extend(other.contents);
    }

    /// The origin of a generated line. `file` may be a `file:` URL for the path in the map.
    pub fn get(&self, file: &str, line: u32) -> Option<&Origin> {
        self.file(file)?.lines.get(&line)
    }

    /// The origin of the code at this column, from 0, of a generated line.
    ///
    /// Only a map that was read from Source Map v3 tells the columns of a line apart.
    pub fn get_at(&self, file: &str, line: u32, column: u32) -> Option<&Origin> {
        let file = self.file(file)?;
        let after = file
            .segments
            .partition_point(|segment| (segment.line, segment.column) <= (line, column));
        match file.segments[..after].last() {
            Some(segment) if segment.line == line => segment.origin.as_ref(),
            _ => file.lines.get(&line),
        }
    }

    /// Each generated file and line with its origin, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u32, &Origin)> {
        let files = self.files.iter();
        files.flat_map(|(name, file)| {
            file.lines.iter().map(move |(line, origin)| (name.as_str(), *line, origin))
        })
    }

    /// The frame at its origin, if it has one.
    ///
    /// Through a Source Map v3, columns count from 1 as V8's do, and the frame keeps its function,
    /// which that format does not record. Through a map by line, it loses its column.
    pub fn translate_frame(&self, frame: &Frame) -> Option<Frame> {
        let (file, line) = (frame.file.as_deref()?, frame.line?);
        if self.file(file)?.segments.is_empty() {
            return self.get(file, line).map(Origin::to_frame);
        }
        let origin = self.get_at(file, line, frame.column.unwrap_or(1).saturating_sub(1))?;
        Some(Frame {
            function: frame.function.clone(),
            column: frame.column.map(|_| origin.column.saturating_add(1)),
            ..origin.to_frame()
        })
    }

    pub(super) fn file(&self, name: &str) -> Option<&GeneratedFile> {
        self.files.get(name).or_else(|| self.files.get(&crate::paths::file_path(name)?))
    }
}
