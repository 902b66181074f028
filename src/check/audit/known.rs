//! Sets accepted findings aside, and fails the entries that no longer occur.

use super::fault::Fault;
use crate::case::{Known, Selector};
use crate::finding::{Finding, Rule};
use crate::trace::Frame;

/// Removes from `faults` what `entries` accept. Gives a finding for each part of them that is stale.
///
/// An entry that occurs may also name the frames in `flagged`, which hide themselves in this mode
/// only. That lets one entry serve every mode.
pub(super) fn excuse<'k>(
    faults: &mut Vec<Fault<'_>>,
    entries: impl Iterator<Item = &'k Known>,
    flagged: &[&Frame],
) -> Vec<Finding> {
    let entries: Vec<&Known> = entries.collect();
    // Staleness comes first, so that two entries for one frame do not make each other stale.
    let stale = entries.iter().flat_map(|known| stale_parts(known, faults, flagged)).collect();
    faults.retain_mut(|fault| match fault {
        Fault::Whole(finding) => !entries.iter().any(|known| known.rule == finding.rule),
        Fault::Frames(fault) => {
            let selectors = || {
                entries
                    .iter()
                    .filter(|known| known.rule == fault.rule)
                    .flat_map(|known| &known.frames)
            };
            let mut culprits = std::mem::take(&mut fault.culprits);
            culprits.retain(|culprit| {
                !fault
                    .frames_of(culprit)
                    .any(|frame| selectors().any(|selector| selector.names(frame)))
            });
            fault.culprits = culprits;
            !fault.culprits.is_empty()
        }
    });
    stale
}

fn stale_parts(known: &Known, faults: &[Fault<'_>], flagged: &[&Frame]) -> Vec<Finding> {
    let (mut occurs, mut culprits) = (false, Vec::new());
    for fault in faults {
        match fault {
            Fault::Whole(finding) => occurs |= finding.rule == known.rule,
            Fault::Frames(fault) if fault.rule == known.rule => {
                culprits.extend(fault.culprits.iter().flat_map(|culprit| fault.frames_of(culprit)));
            }
            Fault::Frames(_) => {}
        }
    }
    let stale = |what: String, place| {
        Finding::new(Rule::Known, format!("stale entry: {what} no longer occurs in this mode"))
            .at(place)
            .helping("remove it, or list the `modes` in which it still occurs")
    };
    let names_any =
        |selector: &Selector, frames: &[&Frame]| frames.iter().any(|frame| selector.names(frame));
    if !occurs && !known.frames.iter().any(|selector| names_any(selector, &culprits)) {
        return vec![stale(format!("the known `{}`", known.rule), &known.place)];
    }
    let unused = known
        .frames
        .iter()
        .filter(|selector| !names_any(selector, &culprits) && !names_any(selector, flagged));
    let places = unused.filter_map(|selector| selector.place());
    places
        .map(|place| stale(format!("the known `{}` of {}", known.rule, place.quoted()), place))
        .collect()
}
