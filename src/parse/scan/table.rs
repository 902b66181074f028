//! A table of formats, and the search for lines that may belong to one of them.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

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
    /// Finds the same lines as `searcher`, and a few more, twice as fast.
    skimmer: AhoCorasick,
    /// For each family that was asked about, a search for its own few anchors.
    by_family: [OnceLock<AhoCorasick>; Family::Embedded as usize + 1],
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
        let (searcher, skimmer) =
            (searcher(&anchors), searcher(anchors.iter().map(|it| rare_end(it))));
        FormatTable {
            owners: owners.collect(),
            searcher,
            skimmer,
            by_family: Default::default(),
            formats,
        }
    }

    /// Whether the search through ordinary text runs at its full speed.
    #[cfg(test)]
    pub(crate) fn skims_quickly(&self) -> bool {
        self.skimmer.patterns_len() <= 64 && self.skimmer.min_pattern_len() >= 4
    }

    /// A place in the first line of `text` that may have an anchor.
    pub(super) fn next_anchor(&self, text: &str) -> Option<usize> {
        self.skimmer.find(text).map(|hit| hit.start())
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
    fn start_at(&self, raw: RawLine<'_>, family: Option<Family>) -> Option<usize> {
        // This is asked of every line of a Python message, and nearly always the answer is no.
        if let Some(family) = family {
            let own =
                self.formats.iter().filter(|it| it.family == family).flat_map(|it| it.anchors);
            self.by_family[family as usize].get_or_init(|| searcher(own)).find(raw.text)?;
        }
        let wanted = |own| family.map_or(own != Family::Embedded, |family| own == family);
        let mut formats = self.anchored_in(raw.text).filter(|format| wanted(format.family));
        formats.find_map(|format| (format.locate)(raw)).map(|lines| lines.raw.start)
    }

    fn is_named(&self) -> bool {
        self.formats.len() == 1
    }
}

fn searcher(needles: impl IntoIterator<Item: AsRef<[u8]>>) -> AhoCorasick {
    // The vectorised search does the work, so the automaton is of a kind that is quick to build.
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::ContiguousNFA));
    builder.build(needles).expect("a few short anchors fit any automaton")
}

/// `anchor` from its rarest four bytes on, such as `ode:` for `in user code:`.
///
/// The vectorised search sifts by the first four bytes of each needle. With many that are
/// lower-case words, ordinary text gets through the sieve, and the search is twice as slow.
fn rare_end(anchor: &str) -> &[u8] {
    let is_common = |byte: &&u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b' ');
    let windows = anchor.as_bytes().windows(4).enumerate();
    let rarest = windows.min_by_key(|(_, window)| window.iter().filter(is_common).count());
    &anchor.as_bytes()[rarest.map_or(0, |(start, _)| start)..]
}
