//! Which of a stack's internal frames `allow` lets show: each in its place, and once.

use std::collections::{HashMap, HashSet};

use super::Audit;
use super::align::Key;
use crate::trace::{Class, Frame};

/// The user's frames above and below a run of the framework's.
type Gap<'f> = [Option<&'f str>; 2];

impl Audit<'_> {
    /// The internal frames that may not show, by their indices, each with what is wrong with it.
    /// `unfiltered` is the same error's whole stack, if that is known.
    pub(super) fn leaks(
        &self,
        frames: &[Frame],
        unfiltered: Option<&[Frame]>,
    ) -> Vec<(usize, &'static str)> {
        let mut places: HashMap<Option<Key<'_>>, HashSet<(usize, Option<&str>)>> = HashMap::new();
        for (frame, gap) in gaps(unfiltered.unwrap_or_default()).map(|(_, at, gap)| (at, gap)) {
            for key in [Some(self.key(frame)), None] {
                places.entry(key).or_default().extend(gap.into_iter().enumerate());
            }
        }
        let functions: HashSet<&str> =
            unfiltered.into_iter().flatten().map(Frame::function_name).collect();
        // A frame that only the filtering code has may stand wherever the framework has frames.
        let is_in_place = |frame: &Frame, gap: Gap<'_>| {
            let known = places.get(&Some(self.key(frame))).or(places.get(&None));
            // Beside a frame that the filter has translated, as Jinja's does, nothing can be told.
            gap.iter().flatten().any(|neighbour| !functions.contains(neighbour))
                || known.is_none_or(|known| {
                    gap.into_iter().enumerate().any(|side| known.contains(&side))
                })
        };
        let is_innermost = |index: usize| {
            let last = unfiltered.and_then(<[Frame]>::last);
            index + 1 == frames.len()
                && last.is_none_or(|last| self.key(last) == self.key(&frames[index]))
        };

        let mut leaks = Vec::new();
        let mut shown: HashMap<(usize, Key<'_>), usize> = HashMap::new();
        for ((index, gap_start), frame, gap) in gaps(frames) {
            let times = shown.entry((gap_start, self.key(frame))).or_default();
            *times += 1;
            let allowed = self.promises.allow.iter().filter(|allowed| allowed.names(frame)).count();
            leaks.push((
                index,
                match allowed {
                    _ if self.promises.allow_innermost && is_innermost(index) => continue,
                    0 => "is visible",
                    _ if *times > allowed => "is visible more often than `allow` lists it",
                    _ if !is_in_place(frame, gap) => "is allowed, but stands in another place",
                    _ => continue,
                },
            ));
        }
        leaks
    }
}

/// Each internal frame with its index, the index at which its gap starts, and that gap.
fn gaps(frames: &[Frame]) -> impl Iterator<Item = ((usize, usize), &Frame, Gap<'_>)> {
    let is_users = |frame: &Frame| frame.class.is_user_or_generated();
    let mut start = 0;
    frames.split(is_users).flat_map(move |run| {
        let (first, end) = (start, start + run.len());
        start = end + 1;
        let above = first.checked_sub(1).and_then(|above| frames.get(above));
        let gap = [above, frames.get(end)].map(|frame| frame.map(Frame::function_name));
        let internal = run.iter().enumerate().filter(|(_, frame)| frame.class == Class::Internal);
        internal.map(move |(at, frame)| ((first + at, first), frame, gap))
    })
}
