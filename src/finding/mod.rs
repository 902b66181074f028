//! What a check has to say, as data for any report to present.

mod environment;
mod failure;
mod outcome;
mod route;
mod rule;

use std::fmt;

use similar::{ChangeTag, TextDiff};

use crate::problem::{Place, Problem};
use crate::trace::{Frame, printable};

pub(crate) use environment::{Environment, TestedPackage};
pub(crate) use failure::Failure;
pub(crate) use outcome::{Identity, Outcome, Status};
pub(crate) use route::{Reach, RouteOutcome, by_entry};
pub(crate) use rule::Rule;

/// Runs of context longer than this lose their middle.
const CONTEXT_ROWS: usize = 12;
/// Evidence stops after this many rows.
const MAX_ROWS: usize = 200;

/// One reason why a test did not pass.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub(crate) rule: Rule,
    /// One line.
    pub(crate) headline: String,
    pub(crate) evidence: Vec<Row>,
    pub(crate) place: Option<Place>,
    pub(crate) help: Option<String>,
    /// The frames that an audit's finding is about.
    pub(crate) frames: Vec<Frame>,
    /// The entry whose routes have this fault.
    pub(crate) entry: Option<String>,
}

/// One line of evidence.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) sign: Sign,
    pub(crate) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sign {
    Heading,
    Context,
    /// Expected, and not there.
    Missing,
    /// There, and not expected.
    Surplus,
    /// Where things went wrong.
    Fault,
}

impl Finding {
    pub(crate) fn new(rule: Rule, headline: impl Into<String>) -> Self {
        Finding {
            rule,
            headline: headline.into(),
            evidence: Vec::new(),
            place: None,
            help: rule.help().map(str::to_owned),
            frames: Vec::new(),
            entry: None,
        }
    }

    /// Something that kept a check from being made. Lines after the first become evidence.
    pub(crate) fn from_problem(rule: Rule, problem: Problem) -> Self {
        let (headline, rest) = problem.message.split_once('\n').unwrap_or((&problem.message, ""));
        let mut finding = Finding::new(rule, headline).showing(Row::lines(Sign::Context, rest));
        finding.place = problem.place;
        finding
    }

    pub(crate) fn at(mut self, place: &Place) -> Self {
        self.place = Some(place.clone());
        self
    }

    pub(crate) fn showing(mut self, rows: impl IntoIterator<Item = Row>) -> Self {
        self.evidence.extend(rows);
        self
    }

    pub(crate) fn helping(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

/// The finding as plain text, without its rule and place.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.headline))?;
        self.evidence.iter().try_for_each(|row| write!(f, "\n{row}"))?;
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {}", printable(help)))
    }
}

impl Row {
    pub(crate) fn new(sign: Sign, text: impl Into<String>) -> Self {
        let text = text.into();
        Row { sign, text }
    }

    pub(crate) fn lines(sign: Sign, text: &str) -> impl Iterator<Item = Row> {
        text.lines().map(move |line| Row::new(sign, line))
    }

    pub(crate) fn frame(sign: Sign, frame: &Frame) -> Self {
        Row::new(sign, describe(frame))
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = match self.sign {
            Sign::Heading => "",
            Sign::Context => "  ",
            Sign::Missing => "- ",
            Sign::Surplus => "+ ",
            Sign::Fault => "> ",
        };
        write!(f, "{sign}{}", printable(&self.text))
    }
}

/// A frame on one line, beginning as its pattern would.
pub(crate) fn describe(frame: &Frame) -> String {
    let mut text = frame.function_name().to_owned();
    if let Some(source) = frame.source.as_deref().filter(|source| !source.is_empty()) {
        text = format!("{text}: {}", clipped(source, 72));
    }
    match (&frame.file, frame.line) {
        (Some(file), Some(line)) => format!("{text}  ({file}:{line})"),
        (Some(file), None) => format!("{text}  ({file})"),
        (None, _) => text,
    }
}

/// The first `width` characters of `text`.
pub(crate) fn clipped(text: &str, width: usize) -> String {
    match text.char_indices().nth(width) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `rows` cut to what a person will read.
pub(crate) fn abridged(rows: Vec<Row>) -> Vec<Row> {
    let omitted = |count: usize| Row::new(Sign::Context, format!("[{count} more lines]"));
    let mut kept = Vec::new();
    for run in rows.chunk_by(|a, b| a.sign == b.sign) {
        let limit = if run[0].sign == Sign::Context { CONTEXT_ROWS } else { MAX_ROWS / 4 };
        if run.len() > limit + 1 {
            kept.extend_from_slice(&run[..limit / 2]);
            kept.push(omitted(run.len() - limit));
            kept.extend_from_slice(&run[run.len() - limit / 2..]);
        } else {
            kept.extend_from_slice(run);
        }
    }
    if kept.len() > MAX_ROWS {
        let beyond = kept.len() - MAX_ROWS;
        kept.truncate(MAX_ROWS);
        kept.push(omitted(beyond));
    }
    kept
}

/// The lines of two texts, such as two snapshots or two messages, marked where they differ.
pub(crate) fn difference(old: &str, new: &str) -> Vec<Row> {
    let (old, new): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
    let diff =
        TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_slices(&old, &new);
    let rows = diff.iter_all_changes().map(|change| match change.tag() {
        ChangeTag::Equal => Row::new(Sign::Context, change.value()),
        ChangeTag::Delete => Row::new(Sign::Missing, change.value()),
        ChangeTag::Insert => Row::new(Sign::Surplus, change.value()),
    });
    abridged(rows.collect())
}

/// `count` and its noun, as in "1 frame" and "2 frames".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
