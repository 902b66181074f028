//! A breach of a rule, held until `known` has had its say, and its wording.

use crate::finding::{Finding, Row, Rule, Sign, abridged, counted};
use crate::trace::{Class, Frame};

pub(super) enum Fault<'a> {
    Whole(Breach, Finding),
    Frames(FrameFault<'a>),
}

/// The ways to break a rule that is not about frames. A `known` entry excuses one of them, so that
/// an entry for a suffix on the message does not also excuse a new type.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Breach {
    Added,
    Lost,
    Changed,
    Retyped,
    Garbled,
    BrokenPromise,
}

pub(super) struct FrameFault<'a> {
    pub(super) rule: Rule,
    pub(super) subject: String,
    pub(super) seen: &'a [Frame],
    pub(super) base: &'a [Frame],
    /// `base` is the witness's, and not the baseline's.
    pub(super) is_witnessed: bool,
    /// Never empty.
    pub(super) culprits: Vec<Culprit>,
}

/// A frame at fault, by its index in the mode's stack, the baseline's, or both.
pub(super) struct Culprit {
    pub(super) seen: Option<usize>,
    pub(super) base: Option<usize>,
    /// What is wrong with it, as in "is gone".
    pub(super) complaint: String,
}

impl Fault<'_> {
    pub(super) fn rule(&self) -> Rule {
        match self {
            Fault::Whole(_, finding) => finding.rule,
            Fault::Frames(fault) => fault.rule,
        }
    }

    pub(super) fn headline(&self) -> String {
        match self {
            Fault::Whole(_, finding) => finding.headline.clone(),
            Fault::Frames(fault) => fault.finding(None).headline,
        }
    }

    pub(super) fn into_finding(self, baseline: Option<&str>) -> Finding {
        match self {
            Fault::Whole(_, finding) => finding,
            Fault::Frames(fault) => fault.finding(baseline),
        }
    }
}

impl<'a> FrameFault<'a> {
    /// A fault against the frames that were `raised`, whose culprits are yet to be added.
    pub(super) fn witnessed(
        rule: Rule,
        subject: &str,
        seen: &'a [Frame],
        raised: &'a [Frame],
    ) -> Self {
        let subject = subject.to_owned();
        FrameFault { rule, subject, seen, base: raised, is_witnessed: true, culprits: Vec::new() }
    }

    /// The culprit as the mode has it, and as the baseline has it.
    pub(super) fn frames_of(&self, culprit: &Culprit) -> impl Iterator<Item = &'a Frame> + use<'a> {
        let (seen, base) = (self.seen, self.base);
        culprit
            .seen
            .map(|index| &seen[index])
            .into_iter()
            .chain(culprit.base.map(|index| &base[index]))
    }

    fn finding(&self, baseline: Option<&str>) -> Finding {
        let frames: Vec<Frame> = self
            .culprits
            .iter()
            .filter_map(|culprit| self.frames_of(culprit).next().cloned())
            .collect();
        let mut headline = format!(
            "in {}, the {} `{}` {}",
            self.subject,
            match frames[0].class {
                Class::User if self.rule == Rule::ExtraFrame => "frame",
                Class::User => "user's frame",
                Class::Internal => "internal frame",
                Class::Runtime => "runtime frame",
                Class::Generated => "generated frame",
            },
            frames[0].function_name(),
            self.culprits[0].complaint
        );
        if frames.len() > 1 {
            headline += &format!(" (and {} at fault)", counted(frames.len() - 1, "more frame"));
        }
        let (seen, base) = match baseline {
            Some(name) if !self.is_witnessed => ("this mode:", format!("the baseline `{name}`:")),
            Some(_) => ("this mode:", "as it was raised:".to_owned()),
            None => ("as it is printed:", "as it was raised:".to_owned()),
        };
        let marked = self.culprits.iter().filter_map(|culprit| culprit.seen);
        let mut finding =
            Finding::new(self.rule, headline).showing(listing(seen, self.seen, marked, false));
        if baseline.is_some() || self.is_witnessed {
            let marked = self.culprits.iter().filter_map(|culprit| culprit.base);
            finding = finding.showing(listing(&base, self.base, marked, true));
        }
        let help =
            self.help(&frames, baseline.is_some()).map(str::to_owned).or(finding.help.clone());
        Finding { help, frames, ..finding }
    }

    fn help(&self, frames: &[Frame], has_baseline: bool) -> Option<&'static str> {
        Some(match self.rule {
            Rule::Leak | Rule::ChainLeak if frames.iter().all(|frame| frame.hidden) => {
                "`__tracebackhide__` hides a frame only in a mode with `filter = \"tracebackhide\"`; if it is meant to show, list it in `allow`"
            }
            Rule::ChainLeak if has_baseline && self.base.is_empty() => {
                "only this mode has that error; if it is meant to hold the unfiltered stack, name its type in `original`"
            }
            Rule::Leak if frames.iter().any(|frame| frame.class == Class::Generated) => {
                "map it back to the user's line; to accept the leak for now, list it in `known`"
            }
            Rule::LostFrame if frames.iter().all(|frame| frame.class == Class::Generated) => {
                "the message has to name each function that was converted, since the traceback cannot"
            }
            _ => return None,
        })
    }
}

/// A stack with some frames marked. Runs of frames that are not the user's are only counted.
pub(super) fn listing(
    heading: &str,
    frames: &[Frame],
    marked: impl Iterator<Item = usize>,
    fold_internal: bool,
) -> Vec<Row> {
    let mut flagged: Vec<(&Frame, bool)> = frames.iter().map(|frame| (frame, false)).collect();
    marked.for_each(|index| flagged[index].1 = true);
    let fold = |(frame, is_marked): &(&Frame, bool)| match frame.class {
        Class::Internal if fold_internal && !is_marked => Some("internal frame"),
        Class::Runtime if !is_marked => Some("runtime frame"),
        _ => None,
    };
    let mut rows = vec![Row::new(Sign::Heading, heading)];
    for run in flagged.chunk_by(|a, b| fold(a) == fold(b)) {
        match fold(&run[0]) {
            Some(noun) if run.len() > 1 => {
                rows.push(Row::new(Sign::Context, format!("[{}]", counted(run.len(), noun))))
            }
            _ => rows.extend(run.iter().map(|(frame, is_marked)| {
                Row::frame(if *is_marked { Sign::Fault } else { Sign::Context }, frame)
            })),
        }
    }
    if frames.is_empty() {
        rows.push(Row::new(Sign::Context, "(no frames)"));
    }
    abridged(rows)
}
