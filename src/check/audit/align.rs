//! Works out what became of each frame between the baseline's stack and the mode's.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::trace::{Class, Frame};

/// Past this, two huge stacks that differ everywhere are aligned coarsely. They fail either way.
const ALIGNMENT_TIME: Duration = Duration::from_secs(2);
/// A frame's counterpart is looked for only this far on, which keeps the search linear.
const REACH: usize = 64;

/// What makes a frame the same frame in two runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key<'f> {
    pub(super) file: Cow<'f, str>,
    pub(super) function: Cow<'f, str>,
    pub(super) line: Option<u32>,
}

pub(super) struct Keyed<'f> {
    /// The frame's place in its whole stack.
    pub(super) index: usize,
    pub(super) frame: &'f Frame,
    pub(super) key: Key<'f>,
}

/// Where there are two frames, the mode's comes first.
pub(super) enum Change<'k> {
    Kept(&'k Keyed<'k>, &'k Keyed<'k>),
    /// With how it moved, as in "moved from line 3 to 4".
    Moved(&'k Keyed<'k>, &'k Keyed<'k>, String),
    Displaced(&'k Keyed<'k>, &'k Keyed<'k>),
    Doubled(&'k Keyed<'k>),
    Invented(&'k Keyed<'k>),
    Gone(&'k Keyed<'k>),
}

/// A frame that translates a generated one is no change.
pub(super) fn align<'k>(seen: &'k [Keyed<'k>], base: &'k [Keyed<'k>]) -> Vec<Change<'k>> {
    let [seen_keys, base_keys] =
        [seen, base].map(|stack| stack.iter().map(|keyed| &keyed.key).collect::<Vec<_>>());
    // A diff would take a line that moved onto its neighbour's for that neighbour.
    if differ_in_lines_at_most(&seen_keys, &base_keys) {
        let in_place = |(now, before): (&'k Keyed<'k>, &'k Keyed<'k>)| match movement(before, now) {
            Some(how) => Change::Moved(now, before, how),
            None => Change::Kept(now, before),
        };
        return seen.iter().zip(base).map(in_place).collect();
    }

    let mut changes = Vec::new();
    let mut gaps: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    let deadline = Some(Instant::now() + ALIGNMENT_TIME);
    for step in capture_diff_slices_deadline(Algorithm::Myers, &base_keys, &seen_keys, deadline) {
        match step.as_tag_tuple() {
            (DiffTag::Equal, before, now) => {
                let pairs = seen[now].iter().zip(&base[before]);
                changes.extend(pairs.map(|(now, before)| Change::Kept(now, before)));
            }
            (_, before, now) => gaps.push((now, before)),
        }
    }

    // Frames that only changed places come first, so that none is taken for a neighbour that moved.
    let mut missing: HashMap<&Key<'_>, VecDeque<&Keyed<'_>>> = HashMap::new();
    for before in gaps.iter().flat_map(|(_, before)| &base[before.clone()]) {
        missing.entry(&before.key).or_default().push_back(before);
    }
    let (mut placed_now, mut placed_before) = (HashSet::new(), HashSet::new());
    for now in gaps.iter().flat_map(|(now, _)| &seen[now.clone()]) {
        if let Some(before) = missing.get_mut(&now.key).and_then(VecDeque::pop_front) {
            placed_now.insert(now.index);
            placed_before.insert(before.index);
            changes.push(Change::Displaced(now, before));
        }
    }

    let in_base: HashSet<&Key<'_>> = base_keys.into_iter().collect();
    let left = |frames: &'k [Keyed<'k>], placed: &HashSet<usize>| -> Vec<&'k Keyed<'k>> {
        frames.iter().filter(|keyed| !placed.contains(&keyed.index)).collect()
    };
    for (now, before) in gaps {
        let (now, before) = (left(&seen[now], &placed_now), left(&base[before], &placed_before));
        fill_gap(&now, &before, &in_base, &mut changes);
    }
    changes
}

/// Whether the same functions run in the same order, other than by the same frames trading places.
fn differ_in_lines_at_most(seen: &[&Key<'_>], base: &[&Key<'_>]) -> bool {
    let is_reordering = || {
        let [mut now, mut before] = [seen, base].map(<[_]>::to_vec);
        now.sort_unstable();
        before.sort_unstable();
        now == before
    };
    seen.len() == base.len()
        && seen.iter().zip(base).all(|(a, b)| a.function == b.function && a.file == b.file)
        && (seen == base || !is_reordering())
}

/// Pairs up the frames that stand in each other's place.
fn fill_gap<'k>(
    seen: &[&'k Keyed<'k>],
    mut base: &[&'k Keyed<'k>],
    in_base: &HashSet<&Key<'_>>,
    changes: &mut Vec<Change<'k>>,
) {
    for now in seen {
        let near = || base.iter().take(REACH).enumerate();
        let moved = near().find_map(|(at, before)| {
            Some((at, Some(Change::Moved(now, before, movement(before, now)?))))
        });
        let translated = || {
            near().find_map(|(at, before)| {
                (before.frame.class == Class::Generated).then_some((at, None))
            })
        };
        match moved.or_else(translated) {
            Some((at, change)) => {
                changes.extend(base[..at].iter().map(|before| Change::Gone(before)));
                changes.extend(change);
                base = &base[at + 1..];
            }
            None if in_base.contains(&now.key) => changes.push(Change::Doubled(now)),
            None => changes.push(Change::Invented(now)),
        }
    }
    changes.extend(base.iter().map(|before| Change::Gone(before)));
}

/// How a user's frame has moved, if two of its file, function and line say that it is the same.
fn movement(before: &Keyed<'_>, now: &Keyed<'_>) -> Option<String> {
    if [before, now].iter().any(|keyed| keyed.frame.class != Class::User) {
        return None;
    }
    let (before, now) = (&before.key, &now.key);
    let line = |key: &Key<'_>| key.line.map_or("none".to_owned(), |line| line.to_string());
    match (before.file == now.file, before.function == now.function, before.line == now.line) {
        (true, true, false) => Some(format!("moved from line {} to {}", line(before), line(now))),
        (true, false, true) => Some(format!("stands where `{}` was", before.function)),
        (false, true, true) => Some(format!("moved from {} to {}", before.file, now.file)),
        _ => None,
    }
}
