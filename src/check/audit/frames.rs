//! The rules about frames: `leak`, `chain-leak`, `lost-frame`, `extra-frame` and `location`.

use std::borrow::Cow;
use std::collections::HashSet;

use super::align::{Change, Key, Keyed, align};
use super::fault::{Culprit, Fault, FrameFault};
use super::site::disagreement_with_file;
use super::{Audit, Pair};
use crate::finding::Rule;
use crate::trace::{Class, Frame, StackKind, Trace, plain_rust_path};

/// The culprits of each rule in one pair of stacks.
#[derive(Default)]
struct Culprits {
    leaked: Vec<Culprit>,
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

impl<'a> Audit<'a> {
    pub(super) fn frames(&mut self, pair: &Pair<'a>) {
        let leak = if pair.depth == 0 { Rule::Leak } else { Rule::ChainLeak };
        self.stacks(&pair.subject, Some(leak), &pair.seen.frames, pair.base, pair.overflowed());

        let base_stacks = pair.base.map_or(&[][..], |base| &base.embedded);
        for index in 0..pair.seen.embedded.len().max(base_stacks.len()) {
            let stack = pair.seen.embedded.get(index);
            let seen = stack.map_or(&[][..], |stack| &stack.frames);
            let is_of_operation =
                stack.and_then(|stack| stack.stack_kind).is_some_and(StackKind::is_of_operation);
            let may_leak = is_of_operation && self.promises.allow_in_operations;
            let subject = format!("the message of {}", pair.subject);
            self.stacks(&subject, (!may_leak).then_some(leak), seen, base_stacks.get(index), false);
        }
    }

    fn stacks(
        &mut self,
        subject: &str,
        leak: Option<Rule>,
        seen: &'a [Frame],
        base: Option<&'a Trace>,
        overflowed: bool,
    ) {
        let mut culprits = Culprits::default();
        if let Some(base) = base {
            self.compare(seen, base, overflowed, &mut culprits);
        }
        let blamed: HashSet<usize> = culprits
            .moved
            .iter()
            .chain(&culprits.extra)
            .filter_map(|culprit| culprit.seen)
            .collect();
        for (index, frame) in seen.iter().enumerate() {
            match frame.class {
                _ if self.is_leak(seen, index) => {
                    blame(&mut culprits.leaked, Some(index), None, "is visible");
                }
                Class::User if !blamed.contains(&index) => {
                    if let Some(complaint) = disagreement_with_file(frame) {
                        blame(&mut culprits.moved, Some(index), None, complaint);
                    }
                }
                _ => {}
            }
        }
        let Culprits { leaked, lost, extra, moved } = culprits;
        for (rule, culprits) in leak.map(|leak| (leak, leaked)).into_iter().chain([
            (Rule::LostFrame, lost),
            (Rule::ExtraFrame, extra),
            (Rule::Location, moved),
        ]) {
            if !culprits.is_empty() {
                let (subject, base) =
                    (subject.to_owned(), base.map_or(&[][..], |base| &base.frames));
                self.faults.push(Fault::Frames(FrameFault { rule, subject, seen, base, culprits }));
            }
        }
    }

    pub(super) fn is_leak(&self, frames: &[Frame], index: usize) -> bool {
        frames[index].class == Class::Internal && !self.promises.allows(frames, index)
    }

    pub(super) fn key<'f>(&self, frame: &'f Frame) -> Key<'f> {
        let normalised = |text: Cow<'f, str>| match self.normaliser.between_runs(&text) {
            Cow::Owned(changed) => Cow::Owned(changed),
            Cow::Borrowed(_) => text,
        };
        let file = if frame.class == Class::Generated { None } else { frame.file.as_deref() };
        Key {
            file: normalised(file.unwrap_or_default().into()),
            function: normalised(plain_rust_path(frame.function_name())),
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
        let is_cut_short = crate::frameworks::autograph::has_dropped_traceback(base);
        let (mut seen, mut base) = (self.keyed(seen), self.keyed(&base.frames));
        // Where a stack overflows depends on how many frames the filter itself takes up.
        let shorter = seen.len().min(base.len());
        if overflowed && seen.len() * 4 > base.len() && seen.len() * 2 < base.len() * 3 {
            seen.truncate(shorter.div_ceil(2));
            base.truncate(shorter.div_ceil(2));
        }
        for change in align(&seen, &base) {
            match change {
                Change::Kept(now, before) => same_frame(now, before, culprits),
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
                    if frame.class == Class::Generated || (frame.hidden && self.honours_flags) => {}
                Change::Gone(before) => {
                    let complaint =
                        if self.honours_flags { "is gone or hidden" } else { "is gone" };
                    blame(&mut culprits.lost, None, Some(before.index), complaint);
                }
            }
        }
    }

    fn keyed<'f>(&self, frames: &'f [Frame]) -> Vec<Keyed<'f>> {
        let compared = frames
            .iter()
            .enumerate()
            .filter(|(_, frame)| matches!(frame.class, Class::User | Class::Generated));
        compared.map(|(index, frame)| Keyed { index, frame, key: self.key(frame) }).collect()
    }
}

fn same_frame(now: &Keyed<'_>, before: &Keyed<'_>, culprits: &mut Culprits) {
    let (seen, base) = (Some(now.index), Some(before.index));
    let (now, before) = (now.frame, before.frame);
    if now.class != Class::User {
        return;
    }
    if now.hidden && !before.hidden {
        blame(&mut culprits.lost, seen, base, "is flagged with `__tracebackhide__`");
    } else if before.source_printed() && !now.source_printed() {
        blame(&mut culprits.lost, seen, base, "is printed without its source");
    }
    if let (Some(from), Some(to)) = (before.column, now.column)
        && from != to
    {
        blame(&mut culprits.moved, seen, base, format!("moved from column {from} to {to}"));
    }
}
