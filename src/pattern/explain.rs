//! Puts the matcher's attempts into words, with patterns and frames side by side.

use super::matcher::{Attempt, STEP_LIMIT, Stop};
use super::stack::{Action, StackPattern};
use crate::finding::{Finding, Row, Rule, Sign, abridged, clipped, counted, describe};
use crate::problem::Place;
use crate::trace::Frame;

const PATTERN_WIDTH: usize = 44;

pub(super) fn out_of_steps(place: &Place) -> Finding {
    Finding::new(Rule::Pattern, format!("matching gave up after its limit of {STEP_LIMIT} steps"))
        .at(place)
        .helping("named groups and conditions are tried in every split of the stack: use fewer, or fewer \"...\"")
}

pub(super) struct Explained<'a> {
    pub(super) pattern: &'a StackPattern,
    pub(super) frames: &'a [Frame],
    pub(super) attempt: &'a Attempt,
}

impl Explained<'_> {
    /// `subject` names the list in the case, such as `cause.frames`.
    pub(super) fn finding(&self, subject: &str) -> Finding {
        Finding::new(Rule::Pattern, format!("{subject}: {}", self.reason()))
            .at(self.place())
            .showing(self.table())
    }

    /// The attempt as `--explain` lists it.
    pub(super) fn rows(&self, subject: &str, number: usize) -> Vec<Row> {
        let standing = match self.attempt.stop {
            Stop::Matched => "success",
            Stop::Refused(_) => "condition refused",
            _ => "no match",
        };
        let matched = counted(self.attempt.matched, "frame");
        let heading = format!(
            "{subject}, attempt {number}: {standing}, {matched} matched: {}",
            self.reason()
        );
        let bindings = self.attempt.bound.all().iter().map(|binding| {
            Row::new(Sign::Context, format!("`{}` is bound to {:?}", binding.name, binding.value))
        });
        [Row::new(Sign::Heading, heading)].into_iter().chain(self.table()).chain(bindings).collect()
    }

    fn place(&self) -> &Place {
        self.step_place(self.attempt.step).unwrap_or(&self.pattern.place)
    }

    fn step_place(&self, step: usize) -> Option<&Place> {
        match &self.pattern.steps.get(step)?.action {
            Action::Frames(pattern, _) => Some(&pattern.place),
            _ => None,
        }
    }

    fn reason(&self) -> String {
        let Attempt { taken_by, step, stop, .. } = self.attempt;
        let position = taken_by.len();
        let wanted = || self.place().quoted();
        let after_gap = taken_by.last().is_some_and(|step| self.step_place(*step).is_none());
        match (stop, self.pattern.steps.get(*step).map(|step| &step.action)) {
            (Stop::WrongFrame(miss), Some(Action::Frames(pattern, _))) => {
                let why = pattern.explain(&self.frames[position], miss);
                format!("frame {} does not match {}: {why}", position + 1, wanted())
            }
            (Stop::NoPatternLeft, _) => {
                let surplus = counted(self.frames.len() - position, "frame");
                let next = self.frames[position].function_name();
                format!("the stack goes on for {surplus} after the last pattern, from `{next}`")
            }
            (Stop::Refused(reason), _) => {
                format!("the frames match, but the condition refused: {reason}")
            }
            (Stop::Matched, _) => "every frame and pattern is used".to_owned(),
            _ if after_gap => format!("no frame from the \"...\" on matches {}", wanted()),
            _ => format!("the stack ends where {} was expected", wanted()),
        }
    }

    fn table(&self) -> Vec<Row> {
        let Attempt { taken_by, step, stop, .. } = self.attempt;
        let written = |place: &Place| clipped(&place.quoted(), PATTERN_WIDTH);
        let mut cells: Vec<(Sign, String, String)> = Vec::new();
        for (step, frame) in taken_by.iter().zip(self.frames) {
            let pattern = self.step_place(*step).map_or("\"...\"".to_owned(), written);
            cells.push((Sign::Context, pattern, describe(frame)));
        }
        let mut frames = self.frames[taken_by.len()..].iter().map(describe);
        if let Some(failed) = self.pattern.steps.get(*step) {
            let frame = frames.next().unwrap_or_else(|| "(no frame)".to_owned());
            cells.push((Sign::Fault, written(self.place()), frame));
            for later in &self.pattern.items[failed.item + 1..] {
                cells.push((Sign::Context, written(later), frames.next().unwrap_or_default()));
            }
        }
        let surplus = matches!(stop, Stop::NoPatternLeft);
        let (sign, label) =
            if surplus { (Sign::Fault, "(no pattern)") } else { (Sign::Context, "") };
        cells.extend(frames.map(|frame| (sign, label.to_owned(), frame)));

        let widths = cells.iter().map(|(_, pattern, _)| pattern.chars().count());
        let width = widths.max().unwrap_or(0).max("expected".len());
        let heading = Row::new(Sign::Heading, format!("  {:width$}  actual", "expected"));
        let rows = cells.into_iter().map(|(sign, pattern, frame)| {
            Row::new(sign, format!("{pattern:width$}  {frame}").trim_end())
        });
        abridged([heading].into_iter().chain(rows).collect())
    }
}
