//! The rules about what a mode adds to an error: `notes` and `original`.

use std::collections::HashSet;

use super::fault::{Breach, listing};
use super::{Audit, Pair, has_internal_frames};
use crate::check::visible::without_overflow;
use crate::finding::{Finding, Row, Rule, Sign, abridged};
use crate::trace::{Class, Frame, Trace};

impl Audit<'_> {
    /// `printed` are the notes that were found at the end of the message.
    pub(super) fn notes(&mut self, pair: &Pair<'_>, printed: &[String]) {
        let Some(base) = pair.base else { return self.promises_alone(pair) };
        let additions = self.promises.additions();
        // Where notes are compared as part of the message, `identity` has done so.
        let apart =
            |error: &'_ Trace| if self.notes_are_in_message() { 0 } else { error.notes.len() };
        let split = |notes: &mut dyn Iterator<Item = &String>| {
            let (promised, own): (Vec<_>, Vec<_>) =
                notes.partition(|note| additions.is_promised(note));
            let copies: usize = promised
                .iter()
                .map(|note| copies_in(note, additions.note.unwrap_or_default()))
                .sum();
            let own: Vec<String> = own.iter().map(|note| self.note_words(note)).collect();
            (copies, own)
        };
        let (copies_before, before) = split(&mut base.notes.iter().take(apart(base)));
        let (copies, now) =
            split(&mut pair.seen.notes.iter().take(apart(pair.seen)).chain(printed));
        let subject = &pair.subject;

        if before != now {
            let [before_set, now_set] =
                [&before, &now].map(|notes| notes.iter().collect::<HashSet<_>>());
            let what = match (before_set.is_subset(&now_set), now_set.is_subset(&before_set)) {
                (false, _) => "a note of the user's is lost from",
                (true, false) => "a note that the baseline lacks has appeared on",
                (true, true) => "the user's notes are repeated, thinned or reordered on",
            };
            let lines = |sign, notes: &[String]| {
                notes.iter().flat_map(|note| Row::lines(sign, note)).collect::<Vec<_>>()
            };
            let rows = [lines(Sign::Missing, &before), lines(Sign::Surplus, &now)].concat();
            let finding =
                Finding::new(Rule::Notes, format!("{what} {subject}")).showing(abridged(rows));
            self.report(
                if before_set.is_subset(&now_set) { Breach::Added } else { Breach::Lost },
                match additions.note.is_none()
                    && before_set.is_subset(&now_set)
                    && now_set.len() > before_set.len()
                {
                    true => finding.helping(
                        "if this mode is meant to add that note, put a part of its text in `note`",
                    ),
                    false => finding,
                },
            );
        }

        let Some(note) = additions.note else { return };
        let top_has_it =
            self.top.notes.iter().chain([&self.top.message]).any(|text| text.contains(note));
        let headline = match copies.saturating_sub(copies_before) {
            0 if owes_promise(pair, base, top_has_it) && !self.promises.note_is_optional => {
                format!("the promised note is missing from {subject}")
            }
            1 if pair.depth > 0 && !has_internal_frames(base) => {
                format!("the promised note is on {subject}, which had nothing to cut")
            }
            0 | 1 => return,
            copies => format!("the promised note is on {subject} {copies} times"),
        };
        self.report(
            Breach::BrokenPromise,
            Finding::new(Rule::Notes, headline).showing(Row::lines(Sign::Context, note)),
        );
    }

    /// With no baseline, the promises bind for the error on top, which the witness has seen.
    fn promises_alone(&mut self, pair: &Pair<'_>) {
        if let Some(raised) = self.raised.filter(|_| pair.depth == 0) {
            let notes =
                pair.seen.notes.iter().filter(|note| !self.promises.additions().is_promised(note));
            let base = Trace {
                frames: raised.to_vec(),
                notes: notes.cloned().collect(),
                ..Trace::default()
            };
            let pair = Pair { base: Some(&base), ..pair.clone() };
            self.notes(&pair, &[]);
            self.original(&pair);
        }
    }

    pub(super) fn original(&mut self, pair: &Pair<'_>) {
        let additions = self.promises.additions();
        let (Some(kind), Some(base)) = (additions.original, pair.base) else {
            return;
        };
        let subject = &pair.subject;
        let Some(wrapper) = additions.original_of(pair.seen) else {
            if owes_promise(pair, base, additions.original_of(self.top).is_some()) {
                self.report(
                    Breach::BrokenPromise,
                    Finding::new(
                        Rule::Original,
                        format!(
                            "{subject} has no cause of type {kind} to hold its unfiltered stack"
                        ),
                    ),
                );
            }
            return;
        };
        // Two runs overflow at different depths.
        let whole = without_overflow(base).unwrap_or(&base.frames);
        let missing = self.missing_from(&wrapper.frames, whole, &pair.seen.frames);
        if let Some(first) = missing.first() {
            let function = base.frames[*first].function_name();
            let finding = Finding::new(
                Rule::Original,
                format!("the {kind} of {subject} is incomplete: it lacks `{function}`"),
            )
            .showing(listing("what it holds:", &wrapper.frames, [].into_iter(), true))
            .showing(listing("the baseline:", &base.frames, missing.into_iter(), true));
            self.report(Breach::Lost, finding);
        }
    }

    /// The indices of the baseline's frames that the original should hold, in order, and does not.
    fn missing_from(&self, original: &[Frame], base: &[Frame], seen: &[Frame]) -> Vec<usize> {
        // The original begins where the error was filtered, which is below any frame that leaked.
        let leaked: HashSet<_> = seen
            .iter()
            .filter(|frame| frame.class == Class::Internal)
            .map(|frame| self.key(frame))
            .collect();
        let is_cut =
            |frame: &Frame| frame.class == Class::Internal && !leaked.contains(&self.key(frame));
        let last_internal = || base.iter().rposition(|frame| frame.class == Class::Internal);
        let Some(first_cut) = base.iter().position(is_cut).or_else(last_internal) else {
            return Vec::new();
        };
        let has_caller = self.promises.original_has_callers
            && first_cut > 0
            && base[first_cut - 1].class == Class::User;

        let held: Vec<_> = original.iter().map(|frame| self.key(frame)).collect();
        let anywhere: HashSet<_> = held.iter().collect();
        let (mut rest, mut missing) = (&held[..], Vec::new());
        for (index, frame) in base.iter().enumerate().skip(first_cut - usize::from(has_caller)) {
            let key = self.key(frame);
            // With filtering off, the framework may raise again from a frame, which lists it twice.
            let is_repeat =
                frame.class == Class::Internal && index > 0 && self.key(&base[index - 1]) == key;
            // A printed syntax error ends in the place of the bad text, which is no call.
            let is_place = frame.function.is_none() && index + 1 == base.len();
            if frame.class == Class::Runtime || is_repeat || is_place {
                continue;
            }
            match anywhere.contains(&key).then(|| rest.iter().position(|held| *held == key)) {
                Some(Some(at)) => rest = &rest[at + 1..],
                // Out of order, and whatever follows would be searched for in vain.
                Some(None) => return [missing, vec![index]].concat(),
                None => missing.push(index),
            }
        }
        missing
    }
}

/// Whether an error has to carry what the mode promises. One further down the chain has to only if
/// it was filtered, and the error on top does not say so for the whole chain.
fn owes_promise(pair: &Pair<'_>, base: &Trace, top_has_it: bool) -> bool {
    has_internal_frames(base)
        && (pair.depth == 0 || (!top_has_it && !has_internal_frames(pair.seen)))
}

/// How often one note says the promised text. A sentence may well use the words twice, so only a
/// repeated line counts.
fn copies_in(note: &str, promised: &str) -> usize {
    let first = note.lines().find(|line| line.contains(promised));
    note.lines().filter(|line| Some(*line) == first).count().max(1)
}
