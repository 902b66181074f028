//! The `identity` rule: the error keeps its type and message, but for the mode's `rewrites`.

use std::collections::HashSet;

use super::fault::Breach;
use super::{Audit, Pair, has_internal_frames};
use crate::annotate::{Reading, Witness};
use crate::case::Rewrite;
use crate::check::visible::{own_words, without_overflow};
use crate::finding::{Finding, Rule, difference};
use crate::frameworks::autograph::{after_type, named_error, wrapped_error};
use crate::parse::{read_note, unescape};
use crate::pattern::Text;
use crate::trace::Trace;

impl Audit<'_> {
    /// Gives the notes that a printed message holds beyond the baseline's.
    pub(super) fn identity(&mut self, pair: &Pair<'_>) -> Vec<String> {
        let Pair { seen, subject, .. } = pair;
        if let Some((before, now)) = self.wrong_type(pair) {
            let name = |error: &Trace| error.kind.clone().unwrap_or_else(|| "none".to_owned());
            self.report(
                Breach::Retyped,
                Finding::new(
                    Rule::Identity,
                    format!("the type of {subject} changed from {} to {}", name(before), name(now)),
                ),
            );
        }

        let Some(base) = pair.base else {
            return Vec::new();
        };
        let (before, now) = (self.words(base), self.words(seen));
        if self.keeps_message(base, &before, &now) {
            self.printed_form(subject, &base.message, seen);
            return Vec::new();
        }
        let appended =
            now.strip_prefix(&before).filter(|rest| before.is_empty() || rest.starts_with('\n'));
        if let Some(appended) =
            appended.filter(|_| self.notes_are_in_message() && self.promises.note.is_some())
        {
            // Text does not show where one note ends and the next begins.
            return vec![appended.trim().to_owned()];
        }
        let (breach, headline) = match !before.is_empty() && now.contains(&before) {
            true => {
                (Breach::Added, format!("the message of {subject} changed: it has gained text"))
            }
            false => (Breach::Lost, format!("the message of {subject} changed")),
        };
        self.report(
            breach,
            Finding::new(Rule::Identity, headline).showing(difference(&before, &now)),
        );
        Vec::new()
    }

    /// Text has no notes apart from the message, so a run that is compared with text has none either.
    pub(super) fn notes_are_in_message(&self) -> bool {
        self.readings.iter().any(|reading| **reading != Reading::Live)
    }

    /// Whether two errors are the same but for their frames, notes and links.
    pub(super) fn is_same_error(&self, base: &Trace, seen: &Trace) -> bool {
        self.changed_type(base, seen).is_none()
            && self.keeps_message(base, &self.words(base), &self.words(seen))
    }

    pub(super) fn words(&self, error: &Trace) -> String {
        let mut words = own_words(error).to_owned();
        // What Python adds to these words depends on which call was one too many.
        if without_overflow(error).is_some() {
            words.truncate(words.find(" while ").or(words.find(" in ")).unwrap_or(words.len()));
        }
        // A group counts its members in its message, and `chain` answers for those.
        if let Some((own, count)) = words.rsplit_once(" (")
            && count.trim_start_matches(char::is_numeric).starts_with(" sub-exception")
        {
            let after = count.split_once(')').map_or("", |(_, after)| after);
            words = format!("{own}{after}");
        }
        if self.notes_are_in_message() {
            words.extend(error.notes.iter().map(|note| format!("\n{}", self.note_words(note))));
        }
        if self.readings_differ() {
            // Rich marks a note, and pytest and Rich both indent as they like.
            let lines = words.lines().map(|line| line.trim().trim_start_matches("[NOTE] "));
            words = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        }
        self.normaliser.between_runs(&words).trim_end().to_owned()
    }

    /// A note without the stacks in it, which the rules about frames answer for.
    pub(super) fn note_words(&self, note: &str) -> String {
        self.normaliser.between_runs(&read_note(note, self.stack_kinds).1).into_owned()
    }

    /// An error, and what it has become although no rewrite allows it.
    fn wrong_type<'t>(&self, pair: &Pair<'t>) -> Option<(&'t Trace, &'t Trace)> {
        let changed = pair.base.and_then(|base| self.changed_type(base, pair.seen));
        changed.or_else(|| {
            // AutoGraph's message names the error that it replaced, so a wrong type shows even if
            // both runs have it.
            let (wrapped, _) = wrapped_error(pair.seen)?;
            let name = wrapped.kind.as_deref()?;
            // The message has only the type's plain name. The witness has its module too, and knows
            // how often the error was replaced in the run that it saw.
            let is_witnessed = |witness: &&Witness| {
                pair.depth == 0
                    && witness.meant.has_type(name)
                    && pair.base.is_none_or(|base| self.is_same_type(base, pair.seen))
            };
            let (first, steps) = match self.witness.filter(is_witnessed) {
                Some(witness) => (&witness.meant, witness.replacements),
                None => (wrapped, usize::MAX),
            };
            let is_right = pair.seen.has_type(name)
                || self.may_become_in_steps(first, pair.seen, steps)
                || only_quotes(pair.base.unwrap_or(pair.seen));
            (!is_right).then_some((wrapped, pair.seen))
        })
    }

    fn changed_type<'t>(&self, base: &'t Trace, seen: &'t Trace) -> Option<(&'t Trace, &'t Trace)> {
        let unless_allowed = |before, now| (!self.may_become(before, now)).then_some((before, now));
        match (named_error(base), named_error(seen)) {
            // The wrapper's type follows from that of the error in it.
            (Some(before), Some(now)) if !self.is_same_type(before, now) => {
                unless_allowed(before, now)
            }
            // A stack names a type without its module.
            (None, Some(now)) if !base.has_type(now.kind.as_deref()?) => unless_allowed(base, now),
            _ if self.is_same_type(base, seen) => None,
            _ => unless_allowed(base, seen),
        }
    }

    fn is_same_type(&self, before: &Trace, now: &Trace) -> bool {
        let [before, now] = [before, now].map(|error| error.kind.as_deref().unwrap_or_default());
        // Python prints `json.decoder.JSONDecodeError`, and Rich prints `JSONDecodeError`.
        let is_short_for = |short: &str, long: &str| {
            long.strip_suffix(short).is_some_and(|module| module.ends_with('.'))
        };
        self.normaliser.between_runs(before) == self.normaliser.between_runs(now)
            || (self.readings_differ() && (is_short_for(before, now) || is_short_for(now, before)))
    }

    /// The types into which one rewrite may turn `error`.
    fn new_types(&self, error: &Trace) -> Vec<&Text> {
        let applicable = self.promises.rewrites.iter().filter_map(|rewrite| {
            let Rewrite::Type { from, except, to } = rewrite else {
                return None;
            };
            let applies = from.as_ref().is_none_or(|from| from.names_type_of(error))
                && !except.iter().any(|kept| kept.names_type_of(error));
            applies.then_some(to)
        });
        applicable.collect()
    }

    fn may_become(&self, before: &Trace, now: &Trace) -> bool {
        let types = self.new_types(before);
        types.iter().any(|to| to.names_type_of(now))
    }

    /// Each `tf.function` that an error leaves replaces it again, and its message still names the
    /// first type. So up to `steps` rewrites may follow one another.
    fn may_become_in_steps(&self, first: &Trace, now: &Trace, steps: usize) -> bool {
        let mut tried = HashSet::new();
        let mut types = self.new_types(first);
        for _ in 0..steps.clamp(1, self.promises.rewrites.len().max(1)) {
            if types.iter().any(|to| to.names_type_of(now)) {
                return true;
            }
            let names = types.iter().filter_map(|to| to.as_literal());
            let untried = names.filter(|name| tried.insert(*name));
            types =
                untried.flat_map(|name| self.new_types(&Trace::new(name, "", vec![]))).collect();
        }
        false
    }

    /// Whether `now` is `before`, the words of `base`, inside any number of the mode's wrappings.
    fn keeps_message(&self, base: &Trace, before: &str, now: &str) -> bool {
        // pytest explains a bare `assert`, which has no message under plain Python.
        let is_explained = self.readings_differ()
            && base.has_type("AssertionError")
            && [(before, now), (now, before)].into_iter().zip(self.readings).any(
                |((plain, explained), reading)| {
                    reading.is_pytest()
                        && explained
                            .strip_prefix(plain)
                            .is_some_and(|rest| rest.trim_start().starts_with("assert "))
                },
            );
        if now == before || is_explained || now.trim() == self.shortened(before).trim() {
            return true;
        }
        // A wrapping is made from the error's argument, which `before` may be the `repr` of.
        let argument = unquoted(before);
        let is_old = |text: &str| {
            let mut spellings = std::iter::once(before).chain(argument.as_deref());
            spellings.any(|old| old.trim() == text.trim())
        };
        std::iter::successors(self.unwrapped(now), |text| self.unwrapped(text)).any(|text| {
            let cause = named_error(base).and_then(|named| after_type(&text, named));
            is_old(&text) || cause.is_some_and(is_old)
        })
    }

    /// `text` without the parts that the mode may leave out.
    pub(super) fn shortened(&self, text: &str) -> String {
        self.promises.rewrites.iter().fold(text.to_owned(), |text, rewrite| match rewrite {
            Rewrite::Shorten(regex) => regex.replace_all(&text, "").into_owned(),
            _ => text,
        })
    }

    /// What one wrapping holds, even if the error prints it as a `repr`.
    fn unwrapped(&self, text: &str) -> Option<String> {
        let inside = |text: &str| {
            self.promises.rewrites.iter().find_map(|rewrite| {
                let Rewrite::Wrap(regex) = rewrite else {
                    return None;
                };
                let inner = regex.captures(text)?.name("message")?;
                (inner.len() < text.len()).then(|| inner.as_str().to_owned())
            })
        };
        unquoted(text).and_then(|plain| inside(&plain)).or_else(|| inside(text))
    }
}

/// Whether the stack in an unfiltered error's message is there because the program copied it.
fn only_quotes(error: &Trace) -> bool {
    let mut earlier = error.cause.iter().chain(&error.context);
    (named_error(error).is_some() && !has_internal_frames(error))
        || earlier.any(|earlier| named_error(earlier).is_some())
}

/// The string whose `repr` this is. A `KeyError` prints its message that way.
pub(super) fn unquoted(text: &str) -> Option<String> {
    let quote = text.chars().next().filter(|quote| ['\'', '"'].contains(quote))?;
    text[1..].strip_suffix(quote).map(unescape)
}

#[cfg(test)]
mod tests {
    use super::unquoted;

    #[test]
    fn every_escape_of_a_repr_is_undone() {
        let repr = r#"'\n\t\r\x1b\u200b\U000e0001 \\n \' \" \d'"#;
        assert_eq!(unquoted(repr).unwrap(), "\n\t\r\x1b\u{200b}\u{e0001} \\n ' \" \\d");
        assert_eq!(unquoted("'open"), None);
    }
}
