//! The rules about a run as a whole: which traces it has, `cycle` and `unexercised`.

use std::collections::HashSet;

use super::fault::{Breach, listing};
use super::{Audit, Pair, Side};
use crate::annotate::{Reading, Witness};
use crate::finding::{Finding, Row, Rule, Sign, abridged};
use crate::record::Held;
use crate::trace::{Class, Frame, Trace};

impl<'a> Audit<'a> {
    /// Each of the mode's traces with its counterpart in the baseline, the last one last.
    pub(super) fn pair_traces(
        &mut self,
        seen: &Side<'a>,
        base: Option<&Side<'a>>,
    ) -> Vec<Pair<'a>> {
        let (mut seen_traces, mut base_traces) =
            (seen.traces, base.map_or(&[][..], |base| base.traces));
        // A live exception is only the error that ended the program, which text shows last.
        if self.readings.contains(&&Reading::Live) {
            seen_traces = &seen_traces[seen_traces.len() - 1..];
            base_traces = &base_traces[base_traces.len().saturating_sub(1)..];
        }
        let (partners, left) = self.partners(seen_traces, base_traces);
        let mut left = left.into_iter();
        let mut pairs = Vec::new();
        for (index, (seen, partner)) in seen_traces.iter().zip(partners).enumerate() {
            let subject = match seen_traces.len() {
                1 => "the error".to_owned(),
                _ => format!("error {}", index + 1),
            };
            let counterpart = partner.or_else(|| left.next()).map(|index| &base_traces[index]);
            if base.is_some() && counterpart.is_none() {
                let headline = format!("the baseline does not show {subject}: {}", seen.summary());
                self.report(Breach::Added, Finding::new(Rule::Identity, headline));
            }
            pairs.push(Pair { subject, depth: 0, seen, base: counterpart });
        }
        for gone in left.map(|index| &base_traces[index]) {
            let headline = format!("an error that the baseline shows is gone: {}", gone.summary());
            self.report(Breach::Lost, Finding::new(Rule::Identity, headline));
        }
        pairs
    }

    pub(super) fn whole_runs(
        &mut self,
        seen: &Side<'_>,
        base: Option<&Side<'_>>,
        has_no_framework: bool,
    ) {
        let witness = self.witness;
        let unexercised = match base {
            Some(base) => {
                // A reference filter has no switch to fail, and trio always cuts one frame of its own.
                let has_switch = !std::ptr::eq(seen.run, base.run);
                self.still_filtered(base, witness.filter(|_| has_switch))
                    .or_else(|| self.nothing_to_cut(seen, base))
            }
            None => witness.and_then(outside_framework),
        };
        let swallowed =
            base.filter(|base| base.run.has_failed && !seen.run.has_failed).map(|base| {
                let headline = format!(
                    "the error ends the baseline `{}`, and this mode exits with 0",
                    base.mode
                );
                Finding::new(Rule::Identity, headline)
            });
        let findings = [
            (Breach::Changed, swallowed),
            (Breach::Added, base.and_then(|base| cycle(seen, base))),
            (Breach::Changed, unexercised.filter(|_| !has_no_framework)),
        ];
        for (breach, finding) in findings {
            finding.into_iter().for_each(|finding| self.report(breach, finding));
        }
    }

    /// The baseline has to show every internal frame that the witness saw its error pass through.
    fn still_filtered(&self, base: &Side<'_>, witness: Option<&Witness>) -> Option<Finding> {
        let passed = &witness?.passed;
        let shown: HashSet<_> =
            base.run.trace().frames.iter().map(|frame| self.key(frame)).collect();
        let is_cut = |index: &usize| {
            passed[*index].class == Class::Internal && !shown.contains(&self.key(&passed[*index]))
        };
        let cut: Vec<usize> = (0..passed.len()).filter(is_cut).collect();
        let function = passed[*cut.first()?].function_name();
        let headline = format!(
            "the filter was not off in the baseline `{}`: the error passed through `{function}`, which it does not show",
            base.mode
        );
        let finding = Finding::new(Rule::Unexercised, headline)
            .showing(listing("as it was raised:", passed, cut.into_iter(), true))
            .showing(listing("the baseline:", &base.run.trace().frames, [].into_iter(), false));
        Some(finding.helping(
            "mend the baseline's switch, which may hold for one thread only; `baseline = true` needs none",
        ))
    }

    fn nothing_to_cut(&self, seen: &Side<'_>, base: &Side<'_>) -> Option<Finding> {
        let is_mapped =
            |frame: &Frame| frame.site.as_ref().is_some_and(|site| site.origin.is_some());
        let is_translated =
            [seen, base].iter().any(|side| side.run.trace().all_frames().any(is_mapped));
        // Rich and pytest are under test as renderers, whether or not they have frames to cut.
        let is_rendered = self.readings_differ()
            && matches!(&seen.run.reading, Reading::Printed(format) if format != "python");
        let has_frames_to_cut = |error: &Trace| {
            let is_free = self.promises.allow_in_operations
                && error.stack_kind.is_some_and(|kind| kind.is_of_operation());
            error.frames.iter().any(|frame| frame.class == Class::Generated)
                || (!is_free && !self.leaks(&error.frames, None).is_empty())
        };
        let mut errors = base.traces.iter().flat_map(Trace::walk);
        let count = |side: &Side<'_>, is_counted: fn(&Frame) -> bool| {
            side.traces.iter().flat_map(Trace::all_frames).filter(|frame| is_counted(frame)).count()
        };
        let has_fewer = |is_counted| count(seen, is_counted) < count(base, is_counted);
        // A switch has also worked if the framework's frames stay and something else goes: their
        // source under Rich's `suppress`, or std's frames in Rust's short backtrace.
        let cuts_other_things = count(base, |frame| frame.class == Class::Internal) > 0
            && (has_fewer(|frame| frame.class == Class::Runtime)
                || count(seen, is_bare_internal) > count(base, is_bare_internal));
        if is_translated || is_rendered || cuts_other_things || errors.any(has_frames_to_cut) {
            return None;
        }
        let frames = &base.traces.last()?.frames;
        let what = match frames.iter().any(|frame| frame.class == Class::Internal) {
            true => "only internal frames that `allow` lets show, so its filter is not off, or",
            false => "no internal frame, so",
        };
        let headline = format!("the baseline `{}` has {what} this case tests no filter", base.mode);
        let rows = frames.iter().map(|frame| Row::frame(Sign::Context, frame));
        Some(Finding::new(Rule::Unexercised, headline).showing(abridged(rows.collect())))
    }
}

fn is_bare_internal(frame: &Frame) -> bool {
    frame.class == Class::Internal && !frame.source_printed()
}

fn outside_framework(witness: &Witness) -> Option<Finding> {
    let headline = "the error passed through no internal frame, so this tests no filter";
    let rows = witness.passed.iter().map(|frame| Row::frame(Sign::Context, frame));
    let finding = Finding::new(Rule::Unexercised, headline).showing(abridged(rows.collect()));
    let help = "raise the error under the framework, and check that `internal` names the framework";
    (!witness.has_met_framework).then(|| finding.helping(help))
}

fn cycle(seen: &Side<'_>, base: &Side<'_>) -> Option<Finding> {
    let (now, before) = (seen.run.cycles.as_ref()?, base.run.cycles.as_ref()?);
    // A cycle that the program makes in both runs also holds the frames that only this one has.
    let functions: HashSet<&str> =
        base.run.trace().all_frames().map(Frame::function_name).collect();
    let describe = |held: &Held| match held {
        Held::Error => Some("the error".to_owned()),
        Held::Frame { function } if before.is_empty() || functions.contains(&**function) => {
            Some(format!("the frame of `{function}`"))
        }
        Held::Frame { .. } => None,
    };
    let objects = now.difference(before).filter_map(describe);
    let mut rows: Vec<Row> = objects.map(|object| Row::new(Sign::Fault, object)).collect();
    if rows.is_empty() {
        return None;
    }
    rows.insert(0, Row::new(Sign::Heading, "alive until the garbage collector runs:"));
    let finding = Finding::new(Rule::Cycle, "filtering left the traceback in a reference cycle");
    Some(finding.showing(abridged(rows)))
}
