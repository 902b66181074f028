//! The rules about frames: `leak`, `chain-leak`, `lost-frame`, `extra-frame` and `location`.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::fault::{Culprit, Fault, FrameFault};
use super::{Audit, Pair};
use crate::trace::{Class, Frame, SiteLine, plain_rust_path};

/// Past this, two huge stacks that differ everywhere are aligned coarsely. They fail either way.
const ALIGNMENT_TIME: Duration = Duration::from_secs(2);

/// What makes a frame the same frame in two runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key<'f> {
    file: Cow<'f, str>,
    function: Cow<'f, str>,
    line: Option<u32>,
}

/// A frame, its index in its stack, and its key.
struct Keyed<'f>(usize, &'f Frame, Key<'f>);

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
    culprits.push(Culprit {
        seen,
        base,
        complaint: complaint.into(),
    });
}

impl<'a> Audit<'a> {
    pub(super) fn frames(&mut self, pair: &Pair<'a>) {
        let leak = if pair.depth == 0 {
            "leak"
        } else {
            "chain-leak"
        };
        self.stacks(
            &pair.subject,
            leak,
            &pair.seen.frames,
            pair.base.map(|base| &base.frames[..]),
        );

        let base_stacks = pair.base.map_or(&[][..], |base| &base.embedded);
        for index in 0..pair.seen.embedded.len().max(base_stacks.len()) {
            let seen = pair
                .seen
                .embedded
                .get(index)
                .map_or(&[][..], |stack| &stack.frames);
            let subject = format!("the message of {}", pair.subject);
            self.stacks(
                &subject,
                leak,
                seen,
                base_stacks.get(index).map(|stack| &stack.frames[..]),
            );
        }
    }

    fn stacks(
        &mut self,
        subject: &str,
        leak: &'static str,
        seen: &'a [Frame],
        base: Option<&'a [Frame]>,
    ) {
        let mut culprits = Culprits::default();
        if let Some(base) = base {
            self.compare(seen, base, &mut culprits);
            self.doubled_runtime(seen, base, &mut culprits);
        }
        let blamed: HashSet<usize> = culprits
            .moved
            .iter()
            .chain(&culprits.extra)
            .filter_map(|culprit| culprit.seen)
            .collect();
        for (index, frame) in seen.iter().enumerate() {
            match frame.class {
                Class::Internal if !self.promises.allows(seen, index) => {
                    blame(
                        &mut culprits.leaked,
                        Some(index),
                        None,
                        "is an internal frame, and visible",
                    );
                }
                Class::User if !blamed.contains(&index) => {
                    if let Some(complaint) = disagreement_with_file(frame) {
                        blame(&mut culprits.moved, Some(index), None, complaint);
                    }
                }
                _ => {}
            }
        }
        let Culprits {
            leaked,
            lost,
            extra,
            moved,
        } = culprits;
        for (rule, culprits) in [
            (leak, leaked),
            ("lost-frame", lost),
            ("extra-frame", extra),
            ("location", moved),
        ] {
            if !culprits.is_empty() {
                let (subject, base) = (subject.to_owned(), base.unwrap_or_default());
                self.faults.push(Fault::Frames(FrameFault {
                    rule,
                    subject,
                    seen,
                    base,
                    culprits,
                }));
            }
        }
    }

    pub(super) fn key<'f>(&self, frame: &'f Frame) -> Key<'f> {
        let normalised = |text: Cow<'f, str>| match self.normaliser.between_runs(&text) {
            Cow::Owned(changed) => Cow::Owned(changed),
            Cow::Borrowed(_) => text,
        };
        let file = if frame.class == Class::Generated {
            None
        } else {
            frame.file.as_deref()
        };
        Key {
            file: normalised(file.unwrap_or_default().into()),
            function: normalised(plain_rust_path(frame.function_name())),
            // A framework may take another path through its own functions when it filters.
            line: frame
                .line
                .filter(|_| matches!(frame.class, Class::User | Class::Runtime)),
        }
    }

    /// Aligns the user's and the generated frames of both stacks, and judges what is left over.
    fn compare(&self, seen: &[Frame], base: &[Frame], culprits: &mut Culprits) {
        let (seen, base) = (self.keyed(seen), self.keyed(base));
        let [seen_keys, base_keys] =
            [&seen, &base].map(|stack| stack.iter().map(|keyed| &keyed.2).collect::<Vec<_>>());
        let deadline = Some(Instant::now() + ALIGNMENT_TIME);
        let mut gone: Vec<&Keyed<'_>> = Vec::new();
        let mut added: Vec<&Keyed<'_>> = Vec::new();
        for change in
            capture_diff_slices_deadline(Algorithm::Myers, &base_keys, &seen_keys, deadline)
        {
            let (tag, before, now) = change.as_tag_tuple();
            if tag == DiffTag::Equal {
                seen[now]
                    .iter()
                    .zip(&base[before])
                    .for_each(|(now, before)| self.same_frame(now, before, culprits));
            } else {
                replaced(&seen[now], &base[before], culprits, &mut added, &mut gone);
            }
        }

        let mut gone_by_key: HashMap<&Key<'_>, VecDeque<usize>> = HashMap::new();
        for Keyed(index, _, key) in &gone {
            gone_by_key.entry(key).or_default().push_back(*index);
        }
        let in_base: HashSet<&Key<'_>> = base_keys.into_iter().collect();
        let mut displaced = HashSet::new();
        for Keyed(index, _, key) in added {
            let before = gone_by_key.get_mut(key).and_then(VecDeque::pop_front);
            displaced.extend(before);
            let complaint = match before {
                Some(_) => "is out of order",
                None if in_base.contains(key) => "is doubled",
                None => "is not in the unfiltered stack",
            };
            blame(&mut culprits.extra, Some(*index), before, complaint);
        }
        for Keyed(index, frame, _) in gone {
            let may_go = frame.class == Class::Generated || (frame.hidden && self.honours_flags);
            if !may_go && !displaced.contains(index) {
                let complaint = if self.honours_flags {
                    "is the user's, and gone or hidden"
                } else {
                    "is the user's, and gone"
                };
                blame(&mut culprits.lost, None, Some(*index), complaint);
            }
        }
    }

    fn keyed<'f>(&self, frames: &'f [Frame]) -> Vec<Keyed<'f>> {
        let compared = frames
            .iter()
            .enumerate()
            .filter(|(_, frame)| matches!(frame.class, Class::User | Class::Generated));
        compared
            .map(|(index, frame)| Keyed(index, frame, self.key(frame)))
            .collect()
    }

    fn same_frame(
        &self,
        Keyed(index, now, _): &Keyed<'_>,
        Keyed(base_index, before, _): &Keyed<'_>,
        culprits: &mut Culprits,
    ) {
        let (at_seen, at_base) = (Some(*index), Some(*base_index));
        if now.class != Class::User {
            return;
        }
        if now.hidden && !before.hidden {
            blame(
                &mut culprits.lost,
                at_seen,
                at_base,
                "is the user's, and hidden",
            );
        } else if before.source_printed() && !now.source_printed() {
            blame(
                &mut culprits.lost,
                at_seen,
                at_base,
                "is the user's, and printed without its source",
            );
        }
        if let (Some(from), Some(to)) = (before.column, now.column)
            && from != to
        {
            blame(
                &mut culprits.moved,
                at_seen,
                at_base,
                format!("moved from column {from} to {to}"),
            );
        }
    }

    /// A filter may drop the runtime's frames or call more of them, but not repeat the baseline's.
    fn doubled_runtime(&self, seen: &[Frame], base: &[Frame], culprits: &mut Culprits) {
        let is_counted = |frame: &Frame| frame.class == Class::Runtime && frame.line.is_some();
        let mut left: HashMap<Key<'_>, usize> = HashMap::new();
        for frame in base.iter().filter(|frame| is_counted(frame)) {
            *left.entry(self.key(frame)).or_default() += 1;
        }
        for (index, frame) in seen
            .iter()
            .enumerate()
            .filter(|(_, frame)| is_counted(frame))
        {
            match left.get_mut(&self.key(frame)) {
                Some(0) => blame(&mut culprits.extra, Some(index), None, "is doubled"),
                Some(count) => *count -= 1,
                None => {}
            }
        }
    }
}

/// Sorts the frames that stand in each other's place into moved, translated, added and gone ones.
fn replaced<'k, 'f>(
    now: &'k [Keyed<'f>],
    before: &'k [Keyed<'f>],
    culprits: &mut Culprits,
    added: &mut Vec<&'k Keyed<'f>>,
    gone: &mut Vec<&'k Keyed<'f>>,
) {
    /// A frame's counterpart is looked for only this far on, which keeps the search linear.
    const REACH: usize = 64;
    let mut rest = before;
    for seen @ Keyed(index, frame, key) in now {
        let near = &rest[..rest.len().min(REACH)];
        let moved = near
            .iter()
            .enumerate()
            .find_map(|(at, before)| Some((at, Some(movement(&before.2, key)?))));
        let translated = || {
            near.iter()
                .position(|before| before.1.class == Class::Generated)
                .map(|at| (at, None))
        };
        let Some((at, complaint)) = moved
            .filter(|_| frame.class == Class::User)
            .or_else(translated)
        else {
            added.push(seen);
            continue;
        };
        if let Some(complaint) = complaint {
            blame(
                &mut culprits.moved,
                Some(*index),
                Some(rest[at].0),
                complaint,
            );
        }
        gone.extend(&rest[..at]);
        rest = &rest[at + 1..];
    }
    gone.extend(rest);
}

/// How a frame has moved, if two of its file, function and line say that it is the same frame.
fn movement(before: &Key<'_>, now: &Key<'_>) -> Option<String> {
    let line = |key: &Key<'_>| key.line.map_or("none".to_owned(), |line| line.to_string());
    match (
        before.file == now.file,
        before.function == now.function,
        before.line == now.line,
    ) {
        (true, true, false) => Some(format!("moved from line {} to {}", line(before), line(now))),
        (true, false, true) => Some(format!("stands where `{}` was", before.function)),
        (false, true, true) => Some(format!("moved from {} to {}", before.file, now.file)),
        _ => None,
    }
}

fn disagreement_with_file(frame: &Frame) -> Option<String> {
    let (site, line) = (frame.site.as_ref()?, frame.line?);
    let text = match &site.line {
        SiteLine::Unknown => return None,
        SiteLine::OutsideFile => {
            return Some(format!("is at line {line}, which its file does not have"));
        }
        SiteLine::Text(text) => text,
    };
    if let Some(printed) = frame.source.as_ref().filter(|_| site.source_printed) {
        // Renderers cut long lines and join continued ones, so one need only start the other.
        let squeezed = |text: &str| {
            text.trim_end_matches(['\\', '…'])
                .split_whitespace()
                .collect::<String>()
        };
        let (printed, actual) = (squeezed(printed), squeezed(text));
        if !actual.starts_with(&printed) && (actual.is_empty() || !printed.starts_with(&actual)) {
            return Some(format!(
                "is printed with another source than line {line} has: `{text}`"
            ));
        }
    }
    let (scopes, function) = (site.scopes.as_ref()?, frame.function.as_deref()?);
    let unqualified = function.rsplit('.').next().unwrap_or(function);
    // Python normalises the Unicode in names, and the file is read as it is spelled.
    let agrees = scopes
        .iter()
        .any(|scope| scope == unqualified || !scope.is_ascii());
    (!agrees).then(|| match scopes.last() {
        Some(scope) => format!("is at line {line}, which belongs to `{scope}`"),
        None => format!("is at line {line}, which holds no code"),
    })
}
