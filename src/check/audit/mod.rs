//! Compares a mode with the unfiltered run, which needs no expectation.

mod align;
mod chain;
mod fault;
mod frames;
mod identity;
mod known;
mod promises;
mod runs;
mod site;
#[cfg(test)]
mod tests;

use super::normalise::Normaliser;
use super::visible::without_overflow;
use crate::annotate::Run;
use crate::case::{Filter, Promises, Settings};
use crate::finding::Finding;
use crate::trace::{Class, Frame, Trace};
use fault::Fault;

/// One side of the comparison.
pub(super) struct Side<'a> {
    pub(super) mode: &'a str,
    pub(super) run: &'a Run,
    /// After the mode's reference filter.
    pub(super) trace: &'a Trace,
}

struct Audit<'a> {
    promises: &'a Promises,
    normaliser: &'a Normaliser<'a>,
    /// The mode hides flagged frames, so the user's own flagged ones may go.
    honours_flags: bool,
    /// Notes are the last lines of the message, as in any printed trace.
    notes_in_message: bool,
    top: &'a Trace,
    faults: Vec<Fault<'a>>,
}

/// An error of the mode, with the baseline's error in the same place.
#[derive(Clone)]
struct Pair<'a> {
    /// How findings speak of it: "the error", "the error's cause".
    subject: String,
    depth: usize,
    seen: &'a Trace,
    /// `None` if only the mode has this error.
    base: Option<&'a Trace>,
}

pub(super) fn audit(
    seen: &Side<'_>,
    base: &Side<'_>,
    settings: &Settings,
    normaliser: &Normaliser<'_>,
) -> Vec<Finding> {
    let mut audit = Audit {
        promises: &settings.promises,
        normaliser,
        honours_flags: settings.filter == Some(Filter::Tracebackhide),
        notes_in_message: !seen.run.is_live(),
        top: seen.trace,
        faults: Vec::new(),
    };
    let mut pending = vec![Pair {
        subject: "the error".to_owned(),
        depth: 0,
        seen: seen.trace,
        base: Some(base.trace),
    }];
    while let Some(pair) = pending.pop() {
        audit.frames(&pair);
        let printed_notes = audit.identity(&pair);
        audit.notes(&pair, &printed_notes);
        audit.original(&pair);
        pending.extend(audit.links(&pair).into_iter().rev());
    }

    audit.faults.extend(
        [runs::cycle(seen, base), runs::unexercised(seen, base)]
            .into_iter()
            .flatten()
            .map(Fault::Whole),
    );

    let applicable = settings.known.iter().filter(|known| known.applies_to(Some(seen.mode)));
    let frames = base.trace.walk().flat_map(|error| &error.frames);
    let flagged: Vec<&Frame> = frames.filter(|frame| frame.hidden && audit.honours_flags).collect();
    let stale = known::excuse(&mut audit.faults, applicable, &flagged);
    audit.faults.into_iter().map(|fault| fault.into_finding(base.mode)).chain(stale).collect()
}

impl Pair<'_> {
    fn overflowed(&self) -> bool {
        self.base.is_some_and(|base| {
            [self.seen, base].into_iter().all(|error| without_overflow(error).is_some())
        })
    }
}

impl Audit<'_> {
    fn report(&mut self, finding: Finding) {
        self.faults.push(Fault::Whole(finding));
    }
}

fn has_internal_frames(error: &Trace) -> bool {
    error.frames.iter().any(|frame| frame.class == Class::Internal)
}
