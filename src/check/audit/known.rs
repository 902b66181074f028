//! Sets accepted findings aside, and fails the entries that no longer occur.

use super::fault::{Breach, Fault, FrameFault};
use crate::case::{Known, Selector};
use crate::finding::{Finding, Rule};
use crate::trace::Frame;

/// The `known` entries of one test, and what they have excused in its audits so far. A test has one
/// audit, or with `inject` one for each route and error.
pub(crate) struct Uses<'k> {
    entries: Vec<Use<'k>>,
    /// The entry of the route that is being audited.
    pub(crate) route_entry: Option<String>,
}

struct Use<'k> {
    known: &'k Known,
    has_occurred: bool,
    /// The kind of breach that it has excused in the current audit.
    breach: Option<Breach>,
    /// For each of its `frames`.
    is_named: Vec<bool>,
}

impl<'k> Uses<'k> {
    pub(crate) fn new(entries: &'k [Known], mode: &str) -> Uses<'k> {
        let applicable = entries.iter().filter(|known| known.applies_to(Some(mode)));
        let unused = |known: &'k Known| Use {
            known,
            has_occurred: false,
            breach: None,
            is_named: vec![false; known.frames.len()],
        };
        Uses { entries: applicable.map(unused).collect(), route_entry: None }
    }

    /// Removes from `faults` what the entries accept.
    ///
    /// An entry may also name the frames in `flagged`, which `__tracebackhide__` hides in this mode
    /// only. That lets one entry serve every mode.
    pub(super) fn excuse(&mut self, faults: &mut Vec<Fault<'_>>, flagged: &[&Frame]) {
        let route_entry = &self.route_entry;
        let applies =
            |it: &&mut Use<'_>| it.known.entry.is_none() || it.known.entry == *route_entry;
        let mut entries: Vec<&mut Use<'k>> = self.entries.iter_mut().filter(applies).collect();
        entries.iter_mut().for_each(|entry| entry.breach = None);
        faults.retain_mut(|fault| {
            let rule = fault.rule();
            let text = match &*fault {
                Fault::Whole(_, finding) => finding.to_string(),
                Fault::Frames(_) => fault.headline(),
            };
            let fits = |entry: &&mut Use<'_>| {
                entry.known.rule == rule
                    && entry.known.says.as_ref().is_none_or(|part| text.contains(part))
            };
            let fitting = entries.iter_mut().map(|entry| &mut **entry).filter(fits).collect();
            !match fault {
                Fault::Whole(breach, _) => excuse_breach(*breach, fitting),
                Fault::Frames(fault) => excuse_frames(fault, fitting),
            }
        });
        entries.iter_mut().for_each(|entry| _ = entry.mark(flagged));
    }

    /// A finding for each entry, and each frame of one, that has excused nothing.
    pub(crate) fn stale(&self) -> Vec<Finding> {
        let stale = |what: String, place| {
            let headline = format!("stale entry: {what} no longer occurs in this mode");
            Finding::new(Rule::Known, headline).at(place)
        };
        let mut findings = Vec::new();
        for Use { known, has_occurred, is_named, .. } in &self.entries {
            if !has_occurred {
                findings.push(stale(format!("the known `{}`", known.rule), &known.place));
                continue;
            }
            let unused = known.frames.iter().zip(is_named).filter(|(_, is_named)| !**is_named);
            for place in unused.filter_map(|(selector, _)| selector.place()) {
                findings.push(stale(
                    format!("the known `{}` of {}", known.rule, place.quoted()),
                    place,
                ));
            }
        }
        findings
    }
}

/// Whether one of `entries` accepts the breach. One with no `says` keeps to the first kind that it meets.
fn excuse_breach(breach: Breach, entries: Vec<&mut Use<'_>>) -> bool {
    let is_open = |entry: &&mut Use<'_>| {
        entry.known.says.is_some() || entry.breach.is_none_or(|taken| taken == breach)
    };
    // The narrowest entry is used, which leaves the others free for another kind.
    let breadth = |entry: &&mut Use<'_>| (entry.known.says.is_none(), entry.breach.is_none());
    let Some(entry) = entries.into_iter().filter(is_open).min_by_key(breadth) else { return false };
    (entry.has_occurred, entry.breach) = (true, Some(breach));
    true
}

/// Takes the frames that `entries` name out of the fault, and tells whether that was all of them.
fn excuse_frames(fault: &mut FrameFault<'_>, mut entries: Vec<&mut Use<'_>>) -> bool {
    let mut culprits = std::mem::take(&mut fault.culprits);
    culprits.retain(|culprit| {
        let frames: Vec<&Frame> = fault.frames_of(culprit).collect();
        let mut is_excused = false;
        for entry in &mut entries {
            let is_named = entry.mark(&frames);
            entry.has_occurred |= is_named;
            is_excused |= is_named;
        }
        !is_excused
    });
    fault.culprits = culprits;
    fault.culprits.is_empty()
}

impl Use<'_> {
    /// Notes which of the entry's `frames` name one of these, and tells whether any does.
    fn mark(&mut self, frames: &[&Frame]) -> bool {
        let names = |selector: &Selector| frames.iter().any(|frame| selector.names(frame));
        let named: Vec<bool> = self.known.frames.iter().map(names).collect();
        self.is_named.iter_mut().zip(&named).for_each(|(ever, now)| *ever |= now);
        named.contains(&true)
    }
}
