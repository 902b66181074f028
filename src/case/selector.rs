//! One item of a list that picks out frames, such as `internal` or `allow`.

use std::sync::Arc;

use globset::GlobMatcher;

use crate::pattern::{FramePattern, read_glob};
use crate::problem::{Place, Problem};
use crate::toml::Node;
use crate::trace::Frame;

#[derive(Clone)]
pub(crate) enum Selector {
    /// A package; where there is none of this name, a file or a function.
    Name(String),
    Glob(Arc<GlobMatcher>, Place),
    Frame(FramePattern),
}

impl Selector {
    pub(super) fn read(node: &Node) -> Result<Selector, Problem> {
        let is_name = |text: &str| {
            let unscoped = text
                .strip_prefix('@')
                .map_or(text.to_owned(), |scoped| scoped.replacen('/', "-", 1));
            text.starts_with(|c: char| c.is_alphanumeric() || "_@".contains(c))
                && unscoped.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
        };
        match node.as_text() {
            // `<prelude>` may be a file, and `<module>` is a function.
            Some(name) if is_name(name) || (name.starts_with('<') && name.ends_with('>')) => {
                Ok(Selector::Name(name.to_string()))
            }
            _ => Selector::read_frames(node),
        }
    }

    /// Reads an item in which a bare name is a function.
    pub(super) fn read_frames(node: &Node) -> Result<Selector, Problem> {
        let is_path = |text: &&Arc<str>| {
            text.contains(['/', '*']) && !text.contains(": ") && !text.contains("::")
        };
        if let Some(path) = node.as_text().filter(is_path) {
            let glob = path.trim_start_matches("./").trim_end_matches('/');
            return Ok(Selector::Glob(read_glob(glob, &node.place)?, node.place.clone()));
        }
        let pattern = FramePattern::read(node)?;
        match pattern.matches_anything() {
            true => Err(node.place.problem("an empty table names no particular frame")),
            false => Ok(Selector::Frame(pattern)),
        }
    }

    /// Whether this picks out `frame`, going by the frame alone. A folder stands for all in it.
    pub(crate) fn names(&self, frame: &Frame) -> bool {
        match self {
            Selector::Name(name) => frame.has_function(name) || frame.is_in_file(name),
            Selector::Frame(pattern) => pattern.matches(frame),
            Selector::Glob(glob, place) => {
                let full = frame.site.as_ref().map(|site| std::path::Path::new(&site.path));
                let beside = full.and_then(|path| path.strip_prefix(place.folder()).ok());
                let paths = frame
                    .file
                    .as_deref()
                    .map(std::path::Path::new)
                    .into_iter()
                    .chain(full)
                    .chain(beside);
                let is_folder = !glob.glob().glob().contains('*');
                let mut candidates = paths
                    .flat_map(|path| path.ancestors().take(if is_folder { usize::MAX } else { 1 }));
                candidates.any(|path| glob.is_match(path))
            }
        }
    }

    pub(crate) fn place(&self) -> Option<&Place> {
        match self {
            Selector::Name(_) => None,
            Selector::Glob(_, place) => Some(place),
            Selector::Frame(pattern) => Some(&pattern.place),
        }
    }
}
