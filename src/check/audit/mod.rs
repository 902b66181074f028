//! Compares a mode with the unfiltered run and with the witness, which needs no expectation.

mod align;
mod allow;
mod chain;
mod converted;
mod fault;
mod frames;
mod identity;
mod known;
mod printed;
mod promises;
mod runs;
mod site;
#[cfg(test)]
mod tests;
mod witness;
mod wrapping;

use super::normalise::Normaliser;
use super::visible::without_overflow;
use crate::annotate::{Reading, Run, Witness};
use crate::case::{Filter, Promises, Settings};
use crate::finding::{Finding, Rule};
use crate::trace::{Class, Frame, StackKind, Trace};
use fault::{Breach, Fault};

pub(crate) use known::Uses;

/// One side of the comparison.
pub(super) struct Side<'a> {
    pub(super) mode: &'a str,
    pub(super) run: &'a Run,
    /// After the mode's reference filter.
    pub(super) traces: &'a [Trace],
}

struct Audit<'a> {
    promises: &'a Promises,
    normaliser: &'a Normaliser<'a>,
    /// The kinds of stack that are read in messages and notes.
    stack_kinds: &'a [StackKind],
    /// The mode hides flagged frames, so the user's own flagged ones may go.
    honours_flags: bool,
    /// How the mode's traces were read, and the baseline's.
    readings: [&'a Reading; 2],
    top: &'a Trace,
    /// What the witness saw of the last error, in the baseline's run if there is one.
    witness: Option<&'a Witness>,
    /// With no baseline, the frames that the error on top passed through.
    raised: Option<&'a [Frame]>,
    faults: Vec<Fault<'a>>,
}

/// An error of the mode, with the baseline's error in the same place.
#[derive(Clone)]
struct Pair<'a> {
    /// How findings speak of it: "the error", "the error's cause".
    subject: String,
    depth: usize,
    seen: &'a Trace,
    /// `None` if only the mode has this error, or there is no baseline.
    base: Option<&'a Trace>,
}

/// With no `base`, the witness of the mode's own run is all that there is to compare with.
///
/// Notes in `uses` which `known` entries have excused something.
pub(super) fn audit(
    seen: &Side<'_>,
    base: Option<&Side<'_>>,
    settings: &Settings,
    uses: &mut Uses<'_>,
) -> Vec<Finding> {
    let unfiltered = base.unwrap_or(seen);
    let top = seen.traces.last().expect("a run has a trace");
    // An overflow also takes the stack that the witness needs.
    let witness = unfiltered.run.witness.as_ref().filter(|_| without_overflow(top).is_none());
    let mut audit = Audit {
        promises: &settings.promises,
        normaliser: &Normaliser::new(settings, &seen.run.project),
        stack_kinds: &settings.classes.stacks,
        honours_flags: settings.filter == Some(Filter::Tracebackhide)
            || seen.run.reading.is_pytest(),
        readings: [&seen.run.reading, &unfiltered.run.reading],
        top,
        witness,
        raised: witness.filter(|_| base.is_none()).map(|witness| &witness.meant.frames[..]),
        faults: Vec::new(),
    };
    for pair in audit.pair_traces(seen, base) {
        audit.top = pair.seen;
        let mut pending = vec![pair];
        while let Some(pair) = pending.pop() {
            audit.frames(&pair);
            let printed_notes = audit.identity(&pair);
            audit.notes(&pair, &printed_notes);
            audit.original(&pair);
            pending.extend(audit.links(&pair).into_iter().rev());
        }
    }
    if let Some(witness) = witness.filter(|_| seen.run.is_live()) {
        audit.against_witness(&witness.meant, top, base.and_then(|base| base.traces.last()));
    }
    audit.whole_runs(seen, base, settings.has_no_framework);

    // JAX flags its frames only in the mode's own run.
    let frames = unfiltered.traces.iter().chain(&seen.run.traces).flat_map(Trace::all_frames);
    let flagged: Vec<&Frame> = frames.filter(|frame| frame.hidden && audit.honours_flags).collect();
    uses.excuse(&mut audit.faults, &flagged);
    let baseline = base.map(|base| base.mode);
    let mut findings: Vec<Finding> =
        audit.faults.into_iter().map(|fault| fault.into_finding(baseline)).collect();
    let is_blind = match base {
        Some(base) => base.run.has_lost_witness && without_overflow(top).is_none(),
        None => witness.is_none(),
    };
    if is_blind {
        findings.push(Finding::new(Rule::CannotCheck, "the witness did not see the error being raised").helping(
            "it cannot follow a stack overflow, or a program that takes `sys.settrace` for itself under a profiler",
        ));
    }
    findings
}

impl Pair<'_> {
    fn overflowed(&self) -> bool {
        self.base.is_some_and(|base| {
            [self.seen, base].into_iter().all(|error| without_overflow(error).is_some())
        })
    }
}

impl Audit<'_> {
    fn report(&mut self, breach: Breach, finding: Finding) {
        self.faults.push(Fault::Whole(breach, finding));
    }

    /// Whether one run was read live and the other from Rich's text, say. Then only what both can
    /// show is compared.
    fn readings_differ(&self) -> bool {
        self.readings[0] != self.readings[1]
    }
}

/// How findings speak of the error that hangs under `above`, `depth` links down, as its `name`.
fn subject_under(above: &str, depth: usize, name: &str) -> String {
    // Spelling out a long chain in every finding would take quadratic room.
    match depth {
        0..3 => format!("{above}'s {name}"),
        depth => format!("the {name} {} links down", depth + 1),
    }
}

fn has_internal_frames(error: &Trace) -> bool {
    error.frames.iter().any(|frame| frame.class == Class::Internal)
}
