//! Works out from the witness's events which error the user meant, and what it looked like.
//!
//! That is the error as Python would print it had the framework only let it pass. What the user's
//! own code did to it on the way counts, such as a note that a handler added.

use std::collections::HashSet;
use std::path::Path;

use crate::language::is_library_folder;
use crate::record::{Link, Relation, Sighting, State};
use crate::trace::{Class, Frame, MAX_FRAMES, MAX_NESTING, Trace};

/// What the witness saw.
pub(crate) struct Witness {
    /// The error that the user meant, with the user's causes, contexts and members.
    pub(crate) meant: Trace,
    /// The frames that the final error passed through, which an unfiltered traceback shows.
    pub(crate) passed: Vec<Frame>,
    /// Whether any of the errors reached a frame of the framework's, even one that was cut since.
    pub(crate) has_met_framework: bool,
    /// How often the framework raised a new error in place of the one that was meant.
    pub(crate) replacements: usize,
}

/// The frames of every event, in the order of the errors and their events, to be annotated.
pub(super) fn frames_of(sightings: &[Sighting]) -> Trace {
    let events = sightings.iter().flat_map(|sighting| &sighting.events);
    let frames = events.flat_map(|event| &event.frames).map(|frame| frame.frame()).collect();
    Trace { frames, ..Trace::default() }
}

/// `frames` are those of `frames_of`, with their classes.
pub(super) fn witness(sightings: &[Sighting], mut frames: &[Frame]) -> Option<Witness> {
    let has_met_framework = frames.iter().any(|frame| frame.class == Class::Internal);
    let mut by_event = |sighting: &Sighting| -> Vec<&[Frame]> {
        let counts = sighting.events.iter().map(|event| event.frames.len());
        counts.map(|count| frames.split_off(..count).unwrap_or_default()).collect()
    };
    let frames = sightings.iter().map(&mut by_event).collect();
    let mut history =
        History { sightings, frames, is_taken: vec![false; sightings.len()], size: 0 };
    let events = sightings.first()?.events.len();
    let passed = history.follow(0, events, None).frames;
    let replacements = history.meant(0, events, 0).replacements;
    Some(Witness { meant: history.trace(0, 0)?, passed, has_met_framework, replacements })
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
    replacements: usize,
}

fn is_users(frame: &Frame) -> bool {
    frame.class.is_user_or_generated()
}

/// Generated code is both: the user wrote what it does, and the framework how it handles errors.
fn is_frameworks(frame: &Frame) -> bool {
    matches!(frame.class, Class::Internal | Class::Generated)
}

/// Whether the error came to one event straight from another, and was not stored or thrown between.
fn follows(sighting: &Sighting, event: usize, before: usize) -> bool {
    let (event, before) = (&sighting.events[event], &sighting.events[before]);
    [before.caller, before.frame].contains(&event.frame)
}

fn is_exit(frame: &Frame) -> bool {
    matches!(frame.function_name(), "__exit__" | "__aexit__")
}

/// A frame of an installed package that is not the framework, as JAX's are when Flax is audited.
fn is_other_librarys(frame: &Frame) -> bool {
    let path = frame.site.as_ref().map_or("", |site| &site.path);
    frame.class == Class::User && Path::new(path).iter().any(is_library_folder)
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
        let Untouched { error, frames, message, notes, mut links, .. } = meant;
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
        if self.holds(index, handled.error) {
            return None;
        }
        let holder = self.holders(handled.error, handled.events).pop()??;
        let (handler, handler_frames) =
            (&earlier.events[holder], self.frames[handled.error][holder]);

        let reached = sighting.events.iter().position(|event| event.frame == handler.frame);
        let below = &self.frames[index][..reached.unwrap_or(sighting.events.len())];
        // The user's `with` block hands an error to the framework, as to a nursery of trio's.
        let outermost = below.last().and_then(|frames| frames.first());
        let is_handed = outermost.is_some_and(|it| it.class == Class::Internal && is_exit(it));
        let by_framework = (handler_frames[0].class == Class::Internal || is_handed)
            && !below.iter().filter_map(|frames| frames.first()).any(is_users);
        let meant = by_framework.then(|| self.meant(handled.error, handled.events, depth + 1))?;

        // A cancellation or the end of a loop passes through the user's frames, and is no failure.
        let kind = self.sightings[meant.error].kind.trace();
        let is_failure = kind.bases.iter().flatten().any(|base| base == "builtins.Exception")
            || kind.has_type("Exception");
        let is_signal = !is_failure || kind.has_type("StopAsyncIteration");
        (meant.frames.iter().any(is_users) && !is_signal).then_some(meant)
    }

    /// Whether `error` is a member of `group`, which then wraps it and does not replace it.
    fn holds(&self, group: usize, error: usize) -> bool {
        // trio takes the cancellations out of a group, and so passes on a copy with the same members.
        let inside: HashSet<usize> = self.members(error).collect();
        let is_copy = |member| self.members(member).any(|inner| inside.contains(&inner));
        self.members(group).any(|member| member == error || is_copy(member))
    }

    fn members(&self, group: usize) -> impl Iterator<Item = usize> {
        let first = self.sightings.get(group).and_then(|sighting| sighting.events.first());
        let links = first.into_iter().flat_map(|event| &event.state).flat_map(|state| &state.links);
        links.filter(|link| link.relation == Relation::Member).map(|link| link.error)
    }

    /// Before each of an error's first `count` events and after the last: the event of the frame
    /// that holds the error.
    fn holders(&self, index: usize, count: usize) -> Vec<Option<usize>> {
        let (mut holders, mut holder, mut before_throw) = (vec![None], None::<usize>, None);
        for (number, frames) in self.frames[index].iter().enumerate().take(count) {
            if let Some(frame) = frames.first() {
                if !holder.is_some_and(|holder| follows(&self.sightings[index], number, holder)) {
                    before_throw = holder;
                }
                // `contextlib` throws the error into a generator, catches it again, and gives it back
                // to the frame of the `with` with its old traceback. No event tells of that last step.
                let is_given_back = frame.class == Class::Runtime && is_exit(frame);
                holder = before_throw.filter(|_| is_given_back).or(Some(number));
            }
            holders.push(holder);
        }
        holders
    }

    /// Goes through the first `count` events of an error, and leaves out what the framework did.
    fn follow(&self, index: usize, count: usize, replaced: Option<Untouched>) -> Untouched {
        let (events, frames) = (&self.sightings[index].events, &self.frames[index]);
        let stands_in = replaced.is_some();
        let mut error = replaced.unwrap_or(Untouched { error: index, ..Untouched::default() });
        error.replacements += usize::from(stands_in);
        let (mut is_users_error, mut is_cut_by_library) = (stands_in, false);
        let (mut stacks, mut is_cleared) = (Stacks::default(), false);
        let (holders, mut state) = (self.holders(index, count), None::<&State>);
        for (number, event) in events.iter().enumerate().take(count) {
            // Whatever has changed since the last event was done by the frame that held the error.
            let last = holders[number];
            let is_next = |before: usize| follows(&self.sightings[index], number, before);
            let actor = last.map(|last| &frames[last][0]);
            let by_framework = actor.is_some_and(is_frameworks);
            let raised_by_user =
                frames[number].first().is_some_and(is_users) && !last.is_some_and(is_next);

            let goes_on_from = event.goes_on_from.filter(|before| *before < number);
            let is_whole = goes_on_from.is_some_and(|from| Some(from) == last || is_next(from));
            // Flax has no filter of its own, and registers its files with JAX's.
            let by_library = actor.is_some_and(is_other_librarys)
                && goes_on_from.is_none()
                && last.is_some_and(is_next);
            is_cut_by_library |= by_library;
            // An error that is raised in place of another may be given that one's traceback.
            let is_rebuilt =
                (by_framework && !is_whole) || by_library || (number == 0 && stands_in);
            let (under, added) = match is_rebuilt {
                true => (last, frames[number].get(..1).unwrap_or_default()),
                false => (goes_on_from, frames[number]),
            };
            stacks.push(added, under);
            // As in `raise Failed from error.with_traceback(None)`.
            let is_empty = frames[number].is_empty();
            is_cleared =
                is_empty && (is_cleared || (goes_on_from.is_none() && actor.is_some_and(is_users)));

            if let Some(now) = &event.state {
                let before = state.replace(now);
                // Until it reaches the user's code, an error is the framework's to change.
                if !is_users_error || (before.is_some() && (!by_framework || raised_by_user)) {
                    let is_users_change =
                        raised_by_user || actor.is_some_and(is_users) || added.iter().any(is_users);
                    error.take_change(before, now, is_users_change);
                } else if before.is_none() {
                    // A group that the framework raises in place of an error may hold others too.
                    let members = now.links.iter().filter(|link| link.relation == Relation::Member);
                    error.links.extend(members.map(|link| (*link, false)));
                }
            }
            is_users_error |= added.iter().any(is_users);
        }
        error.frames.splice(..0, stacks.after(holders.last().copied().flatten()).cloned());
        error.frames.retain(|_| !is_cleared);
        // A library's filter is free to cut the frames of libraries, but not those of the program.
        error.frames.retain(|frame| !(is_cut_by_library && is_other_librarys(frame)));
        // A library that keeps an error may cut the frames in which it caught it, as trio does.
        let own = error.frames.iter().position(|frame| !is_other_librarys(frame));
        error.frames.drain(..own.unwrap_or(0));
        error
    }
}

/// An error's stack after each of its events. The stacks share their inner parts.
#[derive(Default)]
struct Stacks<'a> {
    /// Each is a frame, and the index of the entry under it.
    entries: Vec<(&'a Frame, Option<usize>)>,
    /// The outermost entry, by event.
    outermost: Vec<Option<usize>>,
}

impl<'a> Stacks<'a> {
    /// Adds the next event's stack, which is `added` above the stack of the event `under`.
    fn push(&mut self, added: &'a [Frame], under: Option<usize>) {
        let mut outermost = under.and_then(|event| self.outermost[event]);
        for frame in added.iter().rev() {
            self.entries.push((frame, outermost));
            outermost = Some(self.entries.len() - 1);
        }
        self.outermost.push(outermost);
    }

    fn after(&self, event: Option<usize>) -> impl Iterator<Item = &'a Frame> {
        let outermost = event.and_then(|event| self.outermost[event]);
        let entries = std::iter::successors(outermost, |entry| self.entries[*entry].1);
        entries.map(|entry| self.entries[entry].0)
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
