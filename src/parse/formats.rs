//! The table of built-in formats, and the search for lines that may belong to one.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::lines::{Lines, Site};
use super::{blocks, color_eyre, go, ipython, java, pytest, python, rich, rust, v8};
use crate::Trace;

/// A format that the scanner knows.
pub(super) struct Builtin {
    pub(super) name: &'static str,
    /// Every trace has a line near its start that holds one of these. Other lines are never read.
    pub(super) anchors: &'static [&'static str],
    /// Given a line with an anchor, finds the first line of the trace that it belongs to.
    pub(super) locate: for<'a> fn(Site<'a>) -> Option<Lines<'a>>,
    /// Reads from that line, and leaves the position after what it has read.
    pub(super) read: fn(&mut Lines<'_>, &mut Vec<Trace>),
}

/// Where two formats would take the same line, the earlier one does.
pub(super) static ALL: [Builtin; 11] = [
    pytest::FORMAT,
    ipython::FORMAT,
    rich::FORMAT,
    python::FORMAT,
    v8::FORMAT,
    java::FORMAT,
    color_eyre::FORMAT,
    rust::FORMAT,
    go::FORMAT,
    blocks::AUTOGRAPH,
    blocks::MLIR,
];

/// A set of formats, by their places in [`ALL`].
#[derive(Clone, Copy)]
pub(super) struct Selection(u16);

impl Selection {
    pub(super) const ALL: Self = Selection(u16::MAX);

    /// The formats whose traces end a message above them: all but the last two, which are printed
    /// as part of one.
    const STANDALONE: Self = Selection((1 << (ALL.len() - 2)) - 1);

    /// The formats that print Python's chains: the first four.
    pub(super) const PYTHON: Self = Selection(0b1111);

    pub(super) fn is_all(self) -> bool {
        self.0 == Self::ALL.0
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        let index = ALL.iter().position(|format| format.name == name)?;
        Some(Selection(1 << index))
    }

    /// Those of these formats that have an anchor in `line`, with their places.
    pub(super) fn anchored_in(
        self,
        line: &str,
    ) -> impl Iterator<Item = (usize, &'static Builtin)> + use<> {
        let hits = ANCHORS.searcher.find_iter(line);
        let anchored = hits.fold(0, |set, hit| set | ANCHORS.owners[hit.pattern()]) & self.0;
        ALL.iter().enumerate().filter(move |(index, _)| anchored & (1 << index) != 0)
    }
}

struct Anchors {
    searcher: AhoCorasick,
    /// For each anchor, the set of formats that have it.
    owners: Vec<u16>,
}

static ANCHORS: LazyLock<Anchors> = LazyLock::new(|| {
    let mut anchors: Vec<&str> = ALL.iter().flat_map(|format| format.anchors).copied().collect();
    anchors.sort_unstable();
    anchors.dedup();
    let owners = anchors.iter().map(|anchor| {
        let owners = ALL.iter().enumerate().filter(|(_, format)| format.anchors.contains(anchor));
        owners.map(|(index, _)| 1 << index).sum::<u16>()
    });
    let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(&anchors);
    Anchors {
        searcher: searcher.expect("a few short anchors fit any automaton"),
        owners: owners.collect(),
    }
});

/// Where the first anchor in `text` is.
pub(super) fn next_anchor(text: &str) -> Option<usize> {
    ANCHORS.searcher.find(text).map(|hit| hit.start())
}

/// Where a trace starts that has an anchor in this line, and that ends a message above it.
pub(super) fn trace_start(site: Site<'_>) -> Option<usize> {
    start_among(Selection::STANDALONE, site)
}

/// As [`trace_start`], for some formats only.
pub(super) fn start_among(formats: Selection, site: Site<'_>) -> Option<usize> {
    let mut formats = Selection(site.window.formats.0 & formats.0).anchored_in(site.text);
    formats.find_map(|(_, format)| (format.locate)(site)).map(|lines| lines.site.start)
}
