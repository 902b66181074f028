//! The rules about frames: `leak`, `chain-leak`, `lost-frame`, `extra-frame` and `location`.

use std::borrow::Cow;
use std::collections::HashSet;

use super::align::{Change, Key, Keyed, align};
use super::fault::{Breach, Culprit, Fault, FrameFault};
use super::site::disagreement_with_file;
use super::{Audit, Pair};
use crate::annotate::Reading;
use crate::finding::{Finding, Rule};
use crate::frameworks::autograph;
use crate::trace::{Class, Frame, StackKind, Trace, plain_rust_path};

/// The culprits of each rule in one pair of stacks.
#[derive(Default)]
struct Culprits {
    lost: Vec<Culprit>,
    extra: Vec<Culprit>,
    moved: Vec<Culprit>,
}

fn blame(
    culprits: &mut Vec<Culprit>,
    seen: Option<usize>,
    base: Option<usize>,
    complaint: impl Into<String>,
) {
    culprits.push(Culprit { seen, base, complaint: complaint.into() });
}

/// Two stacks to compare: those of a pair of errors, or two in their messages.
struct Stacks<'a, 's> {
    subject: &'s str,
    seen: &'a [Frame],
    base: Option<&'a Trace>,
    overflowed: bool,
}

impl<'a> Audit<'a> {
    pub(super) fn frames(&mut self, pair: &Pair<'a>) {
        let Pair { subject, seen, base, .. } = pair;
        let leak = if pair.depth == 0 { Rule::Leak } else { Rule::ChainLeak };
        let unfiltered =
            base.map(|base| &base.frames[..]).or(self.raised.filter(|_| pair.depth == 0));
        let stacks =
            Stacks { subject, seen: &seen.frames, base: *base, overflowed: pair.overflowed() };
        self.stacks(&stacks, leak, self.leaks(&seen.frames, unfiltered));
        self.blamed_place(pair);

        let subject = &format!("the message of {subject}");
        let base_stacks = base.map_or(&[][..], |base| &base.embedded);
        for index in 0..seen.embedded.len().max(base_stacks.len()) {
            let (stack, base) = (seen.embedded.get(index), base_stacks.get(index));
            let seen = stack.map_or(&[][..], |stack| &stack.frames);
            let kind = stack.and_then(|stack| stack.stack_kind);
            let mut leaks = Vec::new();
            if !(self.promises.allow_in_operations && kind.is_some_and(StackKind::is_of_operation))
            {
                leaks = self.leaks(seen, base.map(|base| &base.frames[..]));
            }
            let generated = seen.iter().enumerate().filter(|(_, at)| at.class == Class::Generated);
            leaks.extend(generated.map(|(index, _)| (index, "is visible")));
            self.stacks(&Stacks { subject, seen, base, overflowed: false }, leak, leaks);
            if let Some((now, before)) = stack.zip(base).filter(|(a, b)| self.names_differ(a, b)) {
                let [now, before] = [now, before].map(|it| it.name.as_deref().unwrap_or("none"));
                let headline = format!("{subject} names the operation {now} in place of {before}");
                self.report(Breach::Changed, Finding::new(Rule::Identity, headline));
            }
        }
    }

    fn names_differ(&self, seen: &Trace, base: &Trace) -> bool {
        let name = |stack: &Trace| {
            stack.name.as_ref().map(|name| self.normaliser.between_runs(name).into_owned())
        };
        name(seen) != name(base)
    }

    /// The place that a Rust panic blames, which `#[track_caller]` moves to the user's call.
    fn blamed_place(&mut self, pair: &Pair<'a>) {
        let Some(place) = pair.seen.location.as_deref() else { return };
        let is_at = |frame: &Frame| (&frame.file, frame.line) == (&place.file, place.line);
        let complaint = match pair.base.and_then(|base| base.location.as_deref()) {
            Some(before) if !is_at(before) => format!("is blamed in place of {before}"),
            _ if place.class == Class::Internal => "is blamed, and not the user's call".to_owned(),
            _ => return,
        };
        // The place has no function, which the frame at its line can tell.
        let in_stack = pair.seen.frames.iter().rposition(is_at);
        let seen = in_stack.map_or(std::slice::from_ref(place), |_| &pair.seen.frames);
        let culprits = vec![Culprit { seen: in_stack.or(Some(0)), base: None, complaint }];
        let stacks = Stacks { subject: &pair.subject, seen, base: pair.base, overflowed: false };
        self.blame(&stacks, Rule::Location, culprits);
    }

    fn stacks(&mut self, stacks: &Stacks<'a, '_>, leak: Rule, leaks: Vec<(usize, &str)>) {
        let mut culprits = Culprits::default();
        if let Some(base) = stacks.base {
            self.compare(stacks.seen, base, stacks.overflowed, &mut culprits);
        }
        let blamed = culprits.moved.iter().chain(&culprits.extra);
        let blamed: HashSet<usize> = blamed.filter_map(|culprit| culprit.seen).collect();
        for (index, frame) in stacks.seen.iter().enumerate() {
            if frame.class == Class::User
                && !blamed.contains(&index)
                && let Some(complaint) = disagreement_with_file(frame)
            {
                blame(&mut culprits.moved, Some(index), None, complaint);
            }
        }
        let mut leaked = Vec::new();
        leaks.into_iter().for_each(|(index, why)| blame(&mut leaked, Some(index), None, why));
        self.blame(stacks, leak, leaked);
        self.blame(stacks, Rule::LostFrame, culprits.lost);
        self.blame(stacks, Rule::ExtraFrame, culprits.extra);
        self.blame(stacks, Rule::Location, culprits.moved);
    }

    fn blame(&mut self, stacks: &Stacks<'a, '_>, rule: Rule, culprits: Vec<Culprit>) {
        if !culprits.is_empty() {
            let (subject, seen) = (stacks.subject.to_owned(), stacks.seen);
            let base = stacks.base.map_or(&[][..], |base| &base.frames);
            let fault = FrameFault { rule, subject, seen, base, culprits, is_witnessed: false };
            self.faults.push(Fault::Frames(fault));
        }
    }

    pub(super) fn key<'f>(&self, frame: &'f Frame) -> Key<'f> {
        let normalised = |text: Cow<'f, str>| match self.normaliser.between_runs(&text) {
            Cow::Owned(changed) => Cow::Owned(changed),
            Cow::Borrowed(_) => text,
        };
        let file = if frame.class == Class::Generated { None } else { frame.file.as_deref() };
        Key {
            file: normalised(file.unwrap_or_default().into()),
            function: match frame.class {
                // pytest's long style names only a `def`, and no lambda, class body or `exec`. The
                // line still tells frames apart, and `location` holds a name against the file.
                Class::User if self.readings.iter().any(|it| it.is_pytest()) => "".into(),
                _ => normalised(plain_rust_path(frame.function_name())),
            },
            // A framework may take another path through its own functions when it filters.
            line: frame.line.filter(|_| matches!(frame.class, Class::User | Class::Runtime)),
        }
    }

    /// Judges what became of each of the user's and the generated frames.
    fn compare(&self, seen: &[Frame], base: &Trace, overflowed: bool, culprits: &mut Culprits) {
        let told: HashSet<Key<'_>> = base
            .embedded
            .iter()
            .flat_map(|stack| &stack.frames)
            .map(|frame| self.key(frame))
            .collect();
        let is_cut_short = autograph::has_dropped_traceback(base);
        let (mut seen, mut base) = (self.keyed(seen), self.keyed(&base.frames));
        // Where a stack overflows depends on how many frames the filter itself takes up.
        let shorter = seen.len().min(base.len());
        if overflowed && seen.len() * 4 > base.len() && seen.len() * 2 < base.len() * 3 {
            seen.truncate(shorter.div_ceil(2));
            base.truncate(shorter.div_ceil(2));
        }
        for change in align(&seen, &base) {
            match change {
                Change::Kept(now, before) => self.same_frame(now, before, culprits),
                Change::Moved(now, before, how) => {
                    blame(&mut culprits.moved, Some(now.index), Some(before.index), how);
                }
                Change::Displaced(now, before) => {
                    blame(
                        &mut culprits.extra,
                        Some(now.index),
                        Some(before.index),
                        "is out of order",
                    );
                }
                Change::Doubled(now) => {
                    blame(&mut culprits.extra, Some(now.index), None, "is doubled")
                }
                Change::Invented(now) if self.promises.may_add(now.frame) => {}
                Change::Invented(now)
                    if is_cut_short
                        && (now.frame.class == Class::Generated || told.contains(&now.key)) => {}
                Change::Invented(now) => {
                    blame(
                        &mut culprits.extra,
                        Some(now.index),
                        None,
                        "is not in the unfiltered stack",
                    );
                }
                Change::Gone(Keyed { frame, .. })
                    if frame.class == Class::Generated || self.may_go(frame) => {}
                Change::Gone(before) => {
                    let complaint =
                        if self.honours_flags { "is gone or hidden" } else { "is gone" };
                    blame(&mut culprits.lost, None, Some(before.index), complaint);
                }
            }
        }
    }

    fn keyed<'f>(&self, frames: &'f [Frame]) -> Vec<Keyed<'f>> {
        let compared =
            frames.iter().enumerate().filter(|(_, frame)| frame.class.is_user_or_generated());
        compared.map(|(index, frame)| Keyed { index, frame, key: self.key(frame) }).collect()
    }

    /// Whether the mode is free to leave out this frame of the user's.
    pub(super) fn may_go(&self, frame: &Frame) -> bool {
        (frame.hidden && self.honours_flags) || self.promises.may_drop(frame)
    }

    fn same_frame(&self, now: &Keyed<'_>, before: &Keyed<'_>, culprits: &mut Culprits) {
        let (seen, base) = (Some(now.index), Some(before.index));
        let (now, before) = (now.frame, before.frame);
        if now.class != Class::User {
            return;
        }
        let has_lost_source = match self.readings[0] {
            Reading::Live => before.source.is_some() && now.source.is_none(),
            Reading::Printed(_) => before.source_printed() && !now.source_printed(),
        };
        if now.hidden && !before.hidden && !self.readings_differ() {
            blame(&mut culprits.lost, seen, base, "is flagged with `__tracebackhide__`");
        } else if has_lost_source {
            blame(&mut culprits.lost, seen, base, "is printed without its source");
        }
        if let (Some(from), Some(to)) = (before.column, now.column)
            && from != to
        {
            blame(&mut culprits.moved, seen, base, format!("moved from column {from} to {to}"));
        }
    }
}
