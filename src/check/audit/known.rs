//! Sets accepted findings aside, and fails the entries that no longer occur.

use super::fault::{Breach, Fault};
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
    /// For each of its `frames`.
    is_named: Vec<bool>,
}

impl<'k> Uses<'k> {
    pub(crate) fn new(entries: &'k [Known], mode: &str) -> Uses<'k> {
        let applicable = entries.iter().filter(|known| known.applies_to(Some(mode)));
        let unused = |known: &'k Known| Use {
            known,
            has_occurred: false,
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
        let mut taken: Vec<Option<Breach>> = vec![None; entries.len()];
        faults.retain_mut(|fault| {
            let (rule, headline) = (fault.rule(), fault.headline());
            let of_rule =
                entries.iter_mut().zip(&mut taken).filter(|(it, _)| it.known.rule == rule);
            match fault {
                Fault::Whole(breach, finding) => {
                    let text = finding.to_string();
                    let mut fitting: Vec<_> = of_rule
                        .filter(|(entry, taken)| match &entry.known.says {
                            Some(part) => text.contains(part),
                            None => taken.is_none_or(|taken| taken == *breach),
                        })
                        .collect();
                    // An entry that has taken this kind of breach keeps it, and leaves the others free.
                    fitting.sort_by_key(|(entry, taken)| {
                        (entry.known.says.is_none(), taken.is_none())
                    });
                    let Some((entry, taken)) = fitting.first_mut() else { return true };
                    (entry.has_occurred, **taken) = (true, Some(*breach));
                    false
                }
                Fault::Frames(fault) => {
                    let says = |entry: &&mut &mut Use<'_>| {
                        entry.known.says.as_ref().is_none_or(|part| headline.contains(part))
                    };
                    let mut of_rule: Vec<_> =
                        of_rule.map(|(entry, _)| entry).filter(says).collect();
                    let mut culprits = std::mem::take(&mut fault.culprits);
                    culprits.retain(|culprit| {
                        let frames: Vec<&Frame> = fault.frames_of(culprit).collect();
                        let mut is_excused = false;
                        for entry in &mut of_rule {
                            let is_named = entry.mark(&frames);
                            entry.has_occurred |= is_named;
                            is_excused |= is_named;
                        }
                        !is_excused
                    });
                    fault.culprits = culprits;
                    !fault.culprits.is_empty()
                }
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
        for Use { known, has_occurred, is_named } in &self.entries {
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

impl Use<'_> {
    /// Notes which of the entry's `frames` name one of these, and tells whether any does.
    fn mark(&mut self, frames: &[&Frame]) -> bool {
        let names = |selector: &Selector| frames.iter().any(|frame| selector.names(frame));
        let named: Vec<bool> = self.known.frames.iter().map(names).collect();
        self.is_named.iter_mut().zip(&named).for_each(|(ever, now)| *ever |= now);
        named.contains(&true)
    }
}
