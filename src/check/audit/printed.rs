//! Finds, among the errors that a traceback prints, the one that stands for an error as it was raised.

use std::collections::{HashMap, VecDeque};

use super::Audit;
use super::chain::{Link, cause_and_context};
use super::identity::unquoted;
use crate::case::Rewrite;
use crate::trace::Trace;

/// How many errors with the right text are tried for one that was raised. It keeps a group of ten
/// thousand equal members linear.
const REACH: usize = 64;

/// The errors that a traceback prints, each after the one that it hangs under.
pub(super) struct Printed<'a> {
    errors: Vec<Shown<'a>>,
    /// The indices of the errors with each text. Those that are taken leave from the front.
    by_text: HashMap<String, VecDeque<usize>>,
}

pub(super) struct Shown<'a> {
    pub(super) error: &'a Trace,
    /// Its message and notes, with no white space.
    pub(super) text: String,
    /// The index of the error that it hangs under, and as what: "cause", "context" or "member".
    above: Option<(usize, &'static str)>,
    /// It has been found to be one of the errors that were raised.
    is_taken: bool,
}

pub(super) fn links_of(error: &Trace) -> impl Iterator<Item = Link<'_>> {
    error.members.iter().map(|member| ("member", member)).chain(cause_and_context(error))
}

/// AutoGraph indents a message that it wraps, which loses nothing.
pub(super) fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

impl<'a> Printed<'a> {
    /// The error at `index`, after the wrappers above it that stand for no error of the user's.
    pub(super) fn path_to(&self, index: usize) -> Vec<&Shown<'a>> {
        let above =
            |shown: &&Shown<'a>| Some(&self.errors[shown.above?.0]).filter(|above| !above.is_taken);
        let mut path: Vec<_> = std::iter::successors(Some(&self.errors[index]), above).collect();
        path.reverse();
        path
    }

    pub(super) fn take(&mut self, index: usize) {
        self.errors[index].is_taken = true;
    }
}

impl<'a> Audit<'a> {
    pub(super) fn printed(&self, top: &'a Trace) -> Printed<'a> {
        let mut printed = Printed { errors: Vec::new(), by_text: HashMap::new() };
        let mut pending = VecDeque::from([(top, None)]);
        while let Some((error, above)) = pending.pop_front() {
            let index = printed.errors.len();
            pending.extend(links_of(error).map(|(name, link)| (link, Some((index, name)))));
            let words = squeezed(&self.words(error));
            let mut text = words.clone() + &squeezed(&self.normaliser.between_runs(&error.message));
            text.extend(error.notes.iter().map(|note| squeezed(&self.note_words(note))));
            printed.by_text.entry(words).or_default().push_back(index);
            printed.errors.push(Shown { error, text, above, is_taken: false });
        }
        printed
    }

    /// The index of the printed error that stands for `meant`. If that was raised under another
    /// error, `under` has the index that was found for the other, and the name of the link.
    pub(super) fn find(
        &self,
        meant: &Trace,
        under: Option<(usize, &str)>,
        printed: &mut Printed<'a>,
    ) -> Option<usize> {
        let words = squeezed(&self.words(meant));
        if let Some(same) = printed.by_text.get_mut(&words) {
            while same.pop_front_if(|index| printed.errors[*index].is_taken).is_some() {}
        }
        let errors = &printed.errors;
        let is_free = |index: &usize| !errors[*index].is_taken;
        let has_message = |index: &usize| self.shows_message(meant, &errors[*index].text);
        let all = || 0..errors.len();

        let unchanged = || {
            let same = printed.by_text.get(&words).filter(|_| under.is_some())?;
            self.most_complete(meant, same.iter().copied().filter(is_free), printed)
        };
        let wrapped =
            || self.most_complete(meant, all().filter(is_free).filter(has_message), printed);
        // A quoted traceback spells out a whole chain in one message.
        let quoted = || {
            let line = format!("{}:{words}", meant.aliases.last().map_or("", |name| name));
            all().find(|index| errors[*index].text.contains(&line))
        };
        // The error in its place, whose type or message is then what is lost.
        let damaged = || match under {
            None => all().find(|index| !words.is_empty() && has_message(index)).or(Some(0)),
            Some((_, name)) => all().filter(is_free).find(|index| {
                let shown = &errors[*index];
                shown.above == under
                    && (has_message(index) || (name != "member" && self.shows_type(meant, shown)))
            }),
        };
        unchanged().or_else(wrapped).or_else(quoted).or_else(damaged)
    }

    /// Of the `candidates` that show the type of `meant`, the first that lacks the fewest frames.
    fn most_complete(
        &self,
        meant: &Trace,
        candidates: impl Iterator<Item = usize>,
        printed: &Printed<'a>,
    ) -> Option<usize> {
        let missing = |index: &usize| {
            let path: Vec<&Trace> = printed.path_to(*index).iter().map(|it| it.error).collect();
            self.missing_frames(meant, &path).len()
        };
        let has_type = |index: &usize| self.shows_type(meant, &printed.errors[*index]);
        let mut candidates = candidates.filter(has_type).take(REACH).peekable();
        let first = *candidates.peek()?;
        Some(first).filter(|first| missing(first) == 0).or_else(|| candidates.min_by_key(missing))
    }

    pub(super) fn shows_type(&self, meant: &Trace, shown: &Shown<'_>) -> bool {
        let (full, name) = (&meant.aliases[0], &meant.aliases[1]);
        let is_word = |text: &String| {
            let is_name = |c: char| c.is_alphanumeric() || c == '_';
            let text = self.normaliser.between_runs(text);
            text.split(|c| !is_name(c)).any(|word| word == name)
        };
        // A rewrite that names both types is the framework's word that its users expect the new one.
        let is_declared = self.promises.rewrites.iter().any(|rewrite| {
            matches!(rewrite, Rewrite::Type { from: Some(from), to, .. }
                if from.as_literal().is_some() && from.names_type_of(meant) && to.names_type_of(shown.error))
        });
        shown.error.has_type(name)
            || (full != "builtins.Exception"
                && shown.error.bases.iter().flatten().any(|base| base == full))
            || [&shown.error.message].into_iter().chain(&shown.error.notes).any(is_word)
            || is_declared
    }

    pub(super) fn shows_message(&self, meant: &Trace, text: &str) -> bool {
        let words = self.words(meant);
        // A `KeyError` prints the `repr` of its argument, and a wrapping is made from the argument.
        let spellings = [unquoted(&words), Some(self.shortened(&words)), Some(words)];
        spellings.into_iter().flatten().any(|words| text.contains(&squeezed(&words)))
    }
}
