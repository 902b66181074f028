//! A table of formats, and the search for lines that may belong to one of them.

use aho_corasick::{AhoCorasick, MatchKind};

use super::lines::{Family, Formats, Lines, RawLine};
use crate::Trace;

/// A format that the scanner can read.
#[derive(Clone, Copy)]
pub(crate) struct Builtin {
    pub(crate) name: &'static str,
    pub(crate) family: Family,
    /// Every trace has a line near its start that holds one of these. Other lines are never read.
    /// Keep them to four bytes or more, or the search through ordinary log text slows down.
    pub(crate) anchors: &'static [&'static str],
    /// Given a line with an anchor, finds the first line of the trace that it belongs to.
    pub(crate) locate: for<'a> fn(RawLine<'a>) -> Option<Lines<'a>>,
    /// Reads from that line, and leaves the position after what it has read.
    pub(crate) read: fn(&mut Lines<'_>, &mut Vec<Trace>),
}

/// The formats to look for. Where two would take the same line, the earlier one does.
pub(crate) struct FormatTable {
    formats: Vec<Builtin>,
    searcher: AhoCorasick,
    /// For each of the searcher's anchors, the indices of the formats that have it.
    owners: Vec<Vec<usize>>,
}

impl FormatTable {
    pub(crate) fn new(formats: Vec<Builtin>) -> Self {
        let mut anchors: Vec<&str> = formats.iter().flat_map(|it| it.anchors).copied().collect();
        anchors.sort_unstable();
        anchors.dedup();
        // The searcher reports only the longest of the anchors that start at one place, so each
        // anchor also stands for those that it contains.
        let owners = anchors.iter().map(|anchor| {
            let has = |index: &usize| formats[*index].anchors.iter().any(|it| anchor.contains(it));
            (0..formats.len()).filter(has).collect()
        });
        let searcher =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&anchors);
        let searcher = searcher.expect("a few short anchors fit any automaton");
        FormatTable { owners: owners.collect(), searcher, formats }
    }

    /// Where the first anchor in `text` is.
    pub(super) fn next_anchor(&self, text: &str) -> Option<usize> {
        self.searcher.find(text).map(|hit| hit.start())
    }

    /// The formats that have an anchor in `line`, in the table's order.
    pub(super) fn anchored_in(&self, line: &str) -> impl Iterator<Item = &Builtin> + use<'_> {
        let hits = self.searcher.find_iter(line);
        let mut indices: Vec<_> = hits.flat_map(|hit| &self.owners[hit.pattern()]).collect();
        indices.sort_unstable();
        indices.dedup();
        indices.into_iter().map(|index| &self.formats[*index])
    }
}

impl Formats for FormatTable {
    fn start_at(&self, raw: RawLine<'_>, wanted: fn(Family) -> bool) -> Option<usize> {
        let mut formats = self.anchored_in(raw.text).filter(|format| wanted(format.family));
        formats.find_map(|format| (format.locate)(raw)).map(|lines| lines.raw.start)
    }

    fn is_named(&self) -> bool {
        self.formats.len() == 1
    }
}
