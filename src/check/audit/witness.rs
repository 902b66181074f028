//! Holds a trace against the error as it was raised. The framework may add, but not lose.
//!
//! It may wrap the error, add a note or add a cause, as long as a reader of the printed traceback
//! still finds the user's frames in order and at their lines, the type, the message, the notes and
//! the chain.

use std::collections::{HashMap, HashSet};

use super::align::Key;
use super::fault::{Breach, Culprit, Fault, FrameFault};
use super::printed::{Shown, links_of, squeezed};
use super::site::borrows_its_place;
use super::{Audit, subject_under};
use crate::finding::{Finding, Row, Rule, Sign, difference};
use crate::trace::{Class, Frame, Trace};

struct Loss<'a> {
    fault: Fault<'a>,
    /// How many links lie between the error that was meant and the one that has the loss.
    depth: usize,
}

impl Loss<'_> {
    /// Whether a finding of the comparison with the baseline, under `rule`, is about this loss.
    fn is_told_by(&self, rule: Rule) -> bool {
        match (rule, self.fault.rule()) {
            (Rule::Leak | Rule::ChainLeak | Rule::Cycle, _) => false,
            (Rule::Chain, Rule::Identity) => false,
            // A link that is gone explains what is lost further down, but not what the meant error
            // itself has lost. Keras raises `from` an error in a loss function, and erases that cause.
            (Rule::Chain | Rule::Original, lost) if self.depth > 0 || lost == rule => true,
            // In text, a note or a quoted cause is part of the message.
            (Rule::Identity, Rule::Chain | Rule::Notes) => true,
            (told, lost) => told == lost || (told.is_about_frames() && lost.is_about_frames()),
        }
    }
}

impl<'a> Audit<'a> {
    /// Adds the losses that the comparison with the `baseline` has not reported in its own words.
    pub(super) fn against_witness(
        &mut self,
        meant: &'a Trace,
        top: &'a Trace,
        baseline: Option<&'a Trace>,
    ) {
        let compared = std::mem::take(&mut self.faults);
        let losses = self.losses(meant, top);
        // No comparison of two runs shows a loss that both have.
        let in_baseline = baseline.filter(|_| !losses.is_empty()).map(|it| self.losses(meant, it));
        let shared: HashSet<String> =
            in_baseline.iter().flatten().map(|loss| loss.fault.headline()).collect();
        let told: HashSet<String> = compared.iter().map(Fault::headline).collect();
        let rules: Vec<Rule> = compared.iter().map(Fault::rule).collect();
        let is_new = |loss: &Loss<'_>| {
            let headline = loss.fault.headline();
            match baseline.is_none() || shared.contains(&headline) {
                true => !told.contains(&headline),
                false => !rules.iter().any(|rule| loss.is_told_by(*rule)),
            }
        };
        self.faults = compared;
        self.faults.extend(losses.into_iter().filter(is_new).map(|loss| loss.fault));
    }

    /// What a reader of `top` does not find of `meant`. `self.faults` has to be empty, and stays so.
    fn losses(&mut self, meant: &'a Trace, top: &'a Trace) -> Vec<Loss<'a>> {
        let mut losses = Vec::new();
        let mut printed = self.printed(top);
        let mut pending = vec![(meant, "the error".to_owned(), 0, None)];
        while let Some((meant, subject, depth, under)) = pending.pop() {
            let Some(index) = self.find(meant, under, &mut printed) else {
                if let Some((_, name)) = under {
                    let headline = format!("a {name} of {subject} is gone: {}", meant.summary());
                    let row = Row::new(Sign::Missing, meant.summary());
                    let finding = Finding::new(Rule::Chain, headline).showing([row]);
                    losses.push(Loss { fault: Fault::Whole(Breach::Lost, finding), depth });
                }
                continue;
            };
            let own =
                under.map_or(subject.clone(), |(_, name)| subject_under(&subject, depth - 1, name));
            let path = printed.path_to(index);
            self.text_losses(meant, &own, &path);
            let errors: Vec<&'a Trace> = path.iter().map(|shown| shown.error).collect();
            self.frame_losses(meant, &own, &errors);
            self.converted_calls(meant, &own, &errors);
            self.named_callers(meant, &own, &errors);
            losses.extend(self.faults.drain(..).map(|fault| Loss { fault, depth }));
            printed.take(index);
            let links: Vec<_> = links_of(meant).collect();
            pending.extend(
                links
                    .into_iter()
                    .rev()
                    .map(|(name, link)| (link, own.clone(), depth + 1, Some((index, name)))),
            );
        }
        losses
    }

    /// `path` leads down to the error that stands for `meant`, through those that wrap it.
    fn text_losses(&mut self, meant: &Trace, subject: &str, path: &[&Shown<'a>]) {
        let shown = path[path.len() - 1];
        if !path.iter().any(|shown| self.shows_type(meant, shown)) {
            let [before, now] = [meant, shown.error].map(|it| it.kind.as_deref().unwrap_or("none"));
            let headline = format!("the type of {subject} changed from {before} to {now}");
            let help = "nothing that is printed names the type that was raised";
            self.report(Breach::Retyped, Finding::new(Rule::Identity, headline).helping(help));
        }
        if self.shows_message(meant, &shown.text) {
            self.printed_form(subject, &meant.message, shown.error);
        } else {
            let rows = difference(&self.words(meant), &self.words(shown.error));
            let headline = format!("the message of {subject} changed");
            self.report(Breach::Lost, Finding::new(Rule::Identity, headline).showing(rows));
        }
        let is_lost = |note: &&String| {
            let text = squeezed(&self.note_words(note));
            !self.promises.additions().is_promised(note)
                && !path.iter().any(|shown| shown.text.contains(&text))
        };
        let lost = meant.notes.iter().filter(is_lost);
        let rows: Vec<Row> = lost.flat_map(|note| Row::lines(Sign::Missing, note)).collect();
        if !rows.is_empty() {
            let headline = format!("a note of the user's is lost from {subject}");
            self.report(Breach::Lost, Finding::new(Rule::Notes, headline).showing(rows));
        }
    }

    fn frame_losses(&mut self, meant: &'a Trace, subject: &str, path: &[&'a Trace]) {
        let missing = self.missing_frames(meant, path);
        let printed: Vec<Key<'_>> = frames_read(path)
            .filter(|_| !missing.is_empty())
            .map(|frame| self.key(frame))
            .collect();
        let mut left: HashMap<&Key<'_>, isize> = HashMap::new();
        printed.iter().for_each(|key| *left.entry(key).or_default() += 1);
        let raised: Vec<Key<'_>> = meant.frames.iter().map(|frame| self.key(frame)).collect();
        raised.iter().for_each(|key| *left.entry(key).or_default() -= 1);
        let surplus: Vec<&Key<'_>> =
            left.iter().filter(|(_, count)| **count > 0).map(|(key, _)| *key).collect();

        let mut faults: Vec<FrameFault<'a>> = Vec::new();
        for index in missing {
            let key = &raised[index];
            let moved = surplus
                .iter()
                .filter(|other| other.file == key.file && other.function == key.function);
            let (rule, complaint) = match moved.filter_map(|other| other.line).min() {
                _ if left[key] >= 0 => (Rule::ExtraFrame, "is out of order".to_owned()),
                Some(line) => {
                    (Rule::Location, format!("moved from line {} to {line}", key.line.unwrap_or(0)))
                }
                None => (Rule::LostFrame, "is gone".to_owned()),
            };
            if faults.iter().all(|fault| fault.rule != rule) {
                faults.push(FrameFault::witnessed(
                    rule,
                    subject,
                    &path[path.len() - 1].frames,
                    &meant.frames,
                ));
            }
            let fault =
                faults.iter_mut().find(|fault| fault.rule == rule).expect("it was just added");
            fault.culprits.push(Culprit { seen: None, base: Some(index), complaint });
        }
        self.faults.extend(faults.into_iter().map(Fault::Frames));
    }

    /// The indices of the user's frames in `meant` that a reader of `path` does not find in order.
    pub(super) fn missing_frames(&self, meant: &Trace, path: &[&Trace]) -> Vec<usize> {
        let mut places: HashMap<Key<'_>, Vec<usize>> = HashMap::new();
        let mut files = HashSet::new();
        for (at, frame) in frames_read(path).enumerate() {
            places.entry(self.key(frame)).or_default().push(at);
            files.insert(&frame.file);
        }
        let (mut next, mut missing) = (0, Vec::new());
        for (index, frame) in meant.frames.iter().enumerate() {
            if frame.class != Class::User || self.may_go(frame) {
                continue;
            }
            let places = places.get(&self.key(frame)).map_or(&[][..], Vec::as_slice);
            match places.get(places.partition_point(|at| *at < next)) {
                Some(at) => next = at + 1,
                None if borrows_its_place(frame) && files.contains(&frame.file) => {}
                None => missing.push(index),
            }
        }
        missing
    }
}

/// The frames in the order in which the calls were made, as far as these errors print them.
fn frames_read<'t>(path: &[&'t Trace]) -> impl Iterator<Item = &'t Frame> {
    path.iter().flat_map(|error| {
        let is_of_calls =
            |stack: &&Trace| !stack.stack_kind.is_some_and(|kind| kind.is_of_operation());
        let in_message = error.embedded.iter().filter(is_of_calls).flat_map(|stack| &stack.frames);
        error.frames.iter().chain(in_message)
    })
}
