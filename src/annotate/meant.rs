//! Works out from the witness's events which error the user meant, and what it looked like.
//!
//! That is the error as Python would print it had the framework only let it pass. What the user's
//! own code did to it on the way counts, such as a note that a handler added.

use crate::record::{Link, Relation, Sighting, State};
use crate::trace::{Class, Frame, MAX_FRAMES, MAX_NESTING, Trace};

/// What the witness saw.
pub(crate) struct Witness {
    /// The error that the user meant, with the user's causes, contexts and members.
    pub(crate) meant: Trace,
    /// The frames that the final error passed through, which an unfiltered traceback shows.
    pub(crate) passed: Vec<Frame>,
}

/// The frames of every event, in the order of the errors and their events, to be annotated.
pub(super) fn frames_of(sightings: &[Sighting]) -> Trace {
    let events = sightings.iter().flat_map(|sighting| &sighting.events);
    let frames = events.flat_map(|event| &event.frames).map(|frame| frame.frame()).collect();
    Trace { frames, ..Trace::default() }
}

/// `frames` are those of `frames_of`, with their classes.
pub(super) fn witness(sightings: &[Sighting], mut frames: &[Frame]) -> Option<Witness> {
    let mut by_event = |sighting: &Sighting| -> Vec<&[Frame]> {
        let counts = sighting.events.iter().map(|event| event.frames.len());
        counts.map(|count| frames.split_off(..count).unwrap_or_default()).collect()
    };
    let frames = sightings.iter().map(&mut by_event).collect();
    let mut history =
        History { sightings, frames, is_taken: vec![false; sightings.len()], size: 0 };
    let passed = history.follow(0, sightings.first()?.events.len(), None).frames;
    Some(Witness { meant: history.trace(0, 0)?, passed })
}

struct History<'a> {
    sightings: &'a [Sighting],
    /// By error, and by event.
    frames: Vec<Vec<&'a [Frame]>>,
    /// An error that is linked to twice is expected once.
    is_taken: Vec<bool>,
    size: usize,
}

/// An error with only the user's changes.
#[derive(Default)]
struct Untouched {
    /// The index of the sighting that has its type.
    error: usize,
    frames: Vec<Frame>,
    message: String,
    notes: Vec<String>,
    /// Each with whether the user's code made the link.
    links: Vec<(Link, bool)>,
}

fn is_users(frame: &Frame) -> bool {
    matches!(frame.class, Class::User | Class::Generated)
}

impl History<'_> {
    fn trace(&mut self, index: usize, depth: usize) -> Option<Trace> {
        let sighting = self.sightings.get(index)?;
        if std::mem::replace(&mut self.is_taken[index], true)
            || depth > MAX_NESTING
            || self.size > MAX_FRAMES
        {
            return None;
        }
        let meant = self.meant(index, sighting.events.len(), 0);
        self.size += meant.frames.len();
        self.is_taken[meant.error] = true;
        let Untouched { error, frames, message, notes, mut links } = meant;
        let mut trace = Trace { frames, message, notes, ..self.sightings[error].kind.trace() };
        links.sort_by_key(|(link, _)| link.relation != Relation::Member);
        for (link, is_users_link) in links {
            // An error that the framework raised and caught by itself is not the user's to lose,
            // even if Python made it the context of the user's.
            let is_wanted = |linked: &Trace| {
                (is_users_link && link.relation != Relation::Context)
                    || linked.all_frames().any(is_users)
            };
            if let Some(linked) = self.trace(link.error, depth + 1).filter(is_wanted) {
                link.relation.attach(&mut trace, linked);
            }
        }
        Some(trace)
    }

    /// The error at `index` after its first `events`, or the one that it was raised in place of.
    fn meant(&self, index: usize, events: usize, depth: usize) -> Untouched {
        self.follow(index, events, self.replaced(index, depth))
    }

    /// The user's error that the framework was handling when it raised the one at `index`.
    fn replaced(&self, index: usize, depth: usize) -> Option<Untouched> {
        let sighting = &self.sightings[index];
        let handled = sighting.handled.filter(|_| depth < MAX_NESTING)?;
        let earlier = self.sightings.get(handled.error)?;
        let mut seen = earlier.events.iter().zip(&self.frames[handled.error]).take(handled.events);
        let (handler, handler_frames) = seen.rfind(|(_, frames)| !frames.is_empty())?;

        let reached = sighting.events.iter().position(|event| event.frame == handler.frame);
        let below = &self.frames[index][..reached.unwrap_or(sighting.events.len())];
        // The user's `with` block hands an error to the framework, as to a nursery of trio's.
        let is_exit = below.last().and_then(|frames| frames.first()).is_some_and(|frame| {
            frame.class == Class::Internal
                && matches!(frame.function_name(), "__exit__" | "__aexit__")
        });
        let is_frameworks = (handler_frames[0].class == Class::Internal || is_exit)
            && !below.iter().filter_map(|frames| frames.first()).any(is_users);
        let meant = is_frameworks.then(|| self.meant(handled.error, handled.events, depth + 1))?;

        // A cancellation or the end of a loop passes through the user's frames, and is no failure.
        let kind = self.sightings[meant.error].kind.trace();
        let is_failure = kind.bases.iter().flatten().any(|base| base == "builtins.Exception")
            || kind.has_type("Exception");
        let is_signal = !is_failure || kind.has_type("StopAsyncIteration");
        (meant.frames.iter().any(is_users) && !is_signal).then_some(meant)
    }

    /// Goes through the first `count` events of an error, and leaves out what the framework did.
    fn follow(&self, index: usize, count: usize, replaced: Option<Untouched>) -> Untouched {
        let (events, frames) = (&self.sightings[index].events, &self.frames[index]);
        let mut is_users_error = replaced.is_some();
        let mut error = replaced.unwrap_or(Untouched { error: index, ..Untouched::default() });
        // The stacks share their inner parts: each entry is a frame, and the entry under it.
        let mut entries: Vec<(&Frame, Option<usize>)> = Vec::new();
        let mut stacks: Vec<Option<usize>> = Vec::new();
        let (mut last, mut state) = (None::<usize>, None::<&State>);
        for (number, event) in events.iter().enumerate().take(count) {
            let is_next = |before: usize| {
                [events[before].caller, events[before].frame].contains(&event.frame)
            };
            // Whatever has changed since the last event was done by that event's frame.
            let by_framework = last.is_some_and(|last| {
                matches!(frames[last][0].class, Class::Internal | Class::Generated)
            });
            let raised_by_user =
                frames[number].first().is_some_and(is_users) && !last.is_some_and(is_next);

            // `contextlib` throws an error into a generator, and then puts the old traceback back.
            let goes_on_from = event.goes_on_from.filter(|before| *before < number);
            let is_whole = goes_on_from.is_some_and(|from| Some(from) == last || is_next(from));
            // An error that is raised in place of another may be given its traceback.
            let (under, added) =
                match (by_framework && !is_whole) || (number == 0 && error.error != index) {
                    true => (last, frames[number].get(..1).unwrap_or_default()),
                    false => (goes_on_from, frames[number]),
                };
            let mut stack = under.and_then(|event| stacks[event]);
            for frame in added.iter().rev() {
                entries.push((frame, stack));
                stack = Some(entries.len() - 1);
            }
            stacks.push(stack);

            if let Some(now) = &event.state {
                let before = state.replace(now);
                // Until it reaches the user's code, an error is the framework's to change.
                if !is_users_error || (before.is_some() && (!by_framework || raised_by_user)) {
                    let is_users_change = raised_by_user
                        || last.is_some_and(|last| is_users(&frames[last][0]))
                        || added.iter().any(is_users);
                    error.take_change(before, now, is_users_change);
                } else if before.is_none() {
                    // A group that the framework raises in place of an error may hold others too.
                    let members = now.links.iter().filter(|link| link.relation == Relation::Member);
                    error.links.extend(members.map(|link| (*link, false)));
                }
            }
            is_users_error |= added.iter().any(is_users);
            last = Some(number).filter(|_| !frames[number].is_empty()).or(last);
        }
        let outermost = last.and_then(|last| stacks[last]);
        let own = std::iter::successors(outermost, |entry| entries[*entry].1);
        error.frames.splice(..0, own.map(|entry| entries[entry].0.clone()));
        error
    }
}

impl Untouched {
    /// Applies only the difference, since `before` may hold what the framework did.
    fn take_change(&mut self, before: Option<&State>, now: &State, is_users: bool) {
        if before.is_none_or(|before| before.message != now.message) {
            self.message.clone_from(&now.message);
        }
        let notes = before.map_or(&[][..], |before| &before.notes);
        self.notes.retain(|note| now.notes.contains(note) || !notes.contains(note));
        self.notes.extend(now.notes.iter().filter(|note| !notes.contains(note)).cloned());
        let links = before.map_or(&[][..], |before| &before.links);
        if links != now.links {
            self.links.retain(|(link, _)| now.links.contains(link) || !links.contains(link));
            let added = now.links.iter().filter(|link| !links.contains(link));
            self.links.extend(added.map(|link| (*link, is_users)));
        }
    }
}
