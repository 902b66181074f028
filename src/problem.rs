//! Why something could not be read or run, and the place in a file that asked for it.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A file that was read, such as a case.
#[derive(Debug)]
pub(crate) struct Document {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

/// A stretch of one document.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    document: Arc<Document>,
    span: Range<usize>,
}

impl Place {
    pub(crate) fn new(document: &Arc<Document>, span: Range<usize>) -> Place {
        Place { document: Arc::clone(document), span }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.document.path
    }

    /// The folder that relative paths written here start from.
    pub(crate) fn folder(&self) -> &Path {
        self.path().parent().unwrap_or(Path::new(""))
    }

    pub(crate) fn document_text(&self) -> &str {
        &self.document.text
    }

    pub(crate) fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// What is written here, on one line.
    pub(crate) fn quoted(&self) -> String {
        let written = self.document.text.get(self.span()).unwrap_or_default();
        written.lines().map(str::trim).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn line(&self) -> usize {
        let before = &self.document.text.as_bytes()[..self.span.start];
        memchr::memchr_iter(b'\n', before).count() + 1
    }

    pub(crate) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem { message: message.into(), place: Some(self.clone()) }
    }

    /// The problem that `name`, written here, is no known `noun`.
    pub(crate) fn unknown(&self, noun: &str, name: &str, known: &[&str]) -> Problem {
        self.problem(unknown(noun, name, known))
    }
}

/// Why something could not be read or run, and where it was asked for.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) message: String,
    pub(crate) place: Option<Place>,
}

impl Problem {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Problem { message: message.into(), place: None }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{}:{}: ", place.path().display(), place.line())?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

/// Says that `name` is no known `noun`, with the name that was probably meant or else all of them.
pub(crate) fn unknown(noun: &str, name: &str, known: &[&str]) -> String {
    match nearest(name, known) {
        Some(meant) => format!("unknown {noun} `{name}`: did you mean `{meant}`?"),
        None if known.is_empty() => format!("unknown {noun} `{name}`: there are none here"),
        None => format!("unknown {noun} `{name}`: expected one of {}", known.join(", ")),
    }
}

/// The known name that `name` looks like a slip for.
pub(crate) fn nearest<'k>(name: &str, known: &[&'k str]) -> Option<&'k str> {
    let lower = name.to_lowercase();
    let distances = known.iter().map(|known| (strsim::osa_distance(&lower, known), *known));
    let (distance, nearest) = distances.min_by_key(|(distance, _)| *distance)?;
    (distance <= nearest.len().div_ceil(4)).then_some(nearest)
}
