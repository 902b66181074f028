//! The `identity` rule: the error keeps its type and message, but for the mode's `rewrites`.

use super::{Audit, Pair};
use crate::case::Rewrite;
use crate::check::normalise::own_words;
use crate::finding::{Finding, Row, Sign, abridged};
use crate::trace::Trace;

impl Audit<'_> {
    /// Gives the notes that a printed message holds beyond the baseline's.
    pub(super) fn identity(&mut self, pair: &Pair<'_>) -> Vec<String> {
        let Pair { seen, subject, .. } = pair;
        // An embedded stack names the user's error, so a wrong wrapper shows even without a baseline.
        let wrapped = seen.embedded.iter().find(|stack| stack.kind.is_some());
        let mut earlier = wrapped.into_iter().chain(pair.base);
        if let Some(before) = earlier.find(|before| !self.keeps_type(before, seen, pair.base)) {
            let name = |error: &Trace| error.kind.clone().unwrap_or_else(|| "none".to_owned());
            self.report(Finding::new(
                "identity",
                format!(
                    "the type of {subject} changed from {} to {}",
                    name(before),
                    name(seen)
                ),
            ));
        }

        let Some(base) = pair.base else {
            return Vec::new();
        };
        let (before, now) = (self.words(base), self.words(seen));
        if self.keeps_message(&before, &now) {
            return Vec::new();
        }
        let appended = now
            .strip_prefix(&before)
            .filter(|rest| before.is_empty() || rest.starts_with('\n'));
        if let (true, Some(promised), Some(appended)) =
            (self.notes_in_message, &self.promises.note, appended)
        {
            let copies = appended.matches(promised.as_str()).count();
            return if copies == 0 {
                vec![appended.trim().to_owned()]
            } else {
                vec![promised.clone(); copies]
            };
        }
        let rows = Row::lines(Sign::Missing, &before).chain(Row::lines(Sign::Surplus, &now));
        self.report(
            Finding::new("identity", format!("the message of {subject} changed"))
                .showing(abridged(rows.collect())),
        );
        Vec::new()
    }

    /// Whether two errors are the same but for their frames, notes and links.
    pub(super) fn is_same_error(&self, base: &Trace, seen: &Trace) -> bool {
        self.keeps_type(base, seen, None)
            && self.keeps_message(&self.words(base), &self.words(seen))
    }

    pub(super) fn words(&self, error: &Trace) -> String {
        let mut words = own_words(error);
        // A group counts its members in its message, and `chain` answers for those.
        if let Some((own, count)) = words.rsplit_once(" (")
            && count
                .trim_start_matches(char::is_numeric)
                .starts_with(" sub-exception")
        {
            let after = count.split_once(')').map_or("", |(_, after)| after);
            words = format!("{own}{after}");
        }
        if error.has_type("KeyError") {
            words = unquoted(&words).unwrap_or(words);
        }
        self.normaliser.between_runs(&words).trim_end().to_owned()
    }

    /// The type in an embedded stack may also be kept by `base`, which then answers for `now`.
    fn keeps_type(&self, before: &Trace, now: &Trace, base: Option<&Trace>) -> bool {
        let is_wrapped = now.embedded.iter().any(|stack| std::ptr::eq(stack, before));
        // The stack in a message names a type without its module.
        let is_same = |now: &Trace| match (&before.kind, is_wrapped) {
            (Some(kind), true) => now.has_type(kind),
            _ => {
                self.normaliser
                    .between_runs(before.kind.as_deref().unwrap_or_default())
                    == self
                        .normaliser
                        .between_runs(now.kind.as_deref().unwrap_or_default())
            }
        };
        let is_allowed = |now: &Trace| {
            self.promises.rewrites.iter().any(|rewrite| match rewrite {
                Rewrite::Type { from, except, to } => {
                    from.as_ref().is_none_or(|from| from.names_type_of(before))
                        && !except.iter().any(|kept| kept.names_type_of(before))
                        && to.names_type_of(now)
                }
                Rewrite::Wrap(_) => false,
            })
        };
        [now]
            .into_iter()
            .chain(base.filter(|_| is_wrapped))
            .any(|now| is_same(now) || is_allowed(now))
    }

    fn keeps_message(&self, before: &str, now: &str) -> bool {
        let mut layers = std::iter::successors(Some(now), |text| {
            let mut inner = self
                .promises
                .rewrites
                .iter()
                .filter_map(|rewrite| match rewrite {
                    Rewrite::Wrap(regex) => regex.captures(text)?.name("message"),
                    Rewrite::Type { .. } => None,
                });
            inner
                .find(|inner| inner.len() < text.len())
                .map(|inner| inner.as_str())
        });
        layers.any(|text| text.trim_end() == before)
    }
}

/// The string whose `repr` this is. A `KeyError` prints its message that way.
fn unquoted(text: &str) -> Option<String> {
    let quote = text
        .chars()
        .next()
        .filter(|quote| ['\'', '"'].contains(quote))?;
    let mut chars = text[1..].strip_suffix(quote)?.chars();
    let mut plain = String::new();
    while let Some(c) = chars.next() {
        if c != '\\' {
            plain.push(c);
            continue;
        }
        match chars.next()? {
            'n' => plain.push('\n'),
            't' => plain.push('\t'),
            itself @ ('\\' | '\'' | '"') => plain.push(itself),
            other => plain.extend(['\\', other]),
        }
    }
    Some(plain)
}
