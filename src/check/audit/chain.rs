//! The `chain` rule, which also pairs up the errors under two errors for the other rules.

use std::collections::{HashMap, VecDeque};

use super::fault::Breach;
use super::{Audit, Pair, has_internal_frames, subject_under};
use crate::finding::{Finding, Row, Rule, Sign, abridged};
use crate::trace::{Class, Frame, Trace};

/// How many links are looked over, which keeps a long chain that changed throughout linear.
const REACH: usize = 8;

/// An error under another, with the name of the link, such as "cause" or "context".
pub(super) type Link<'a> = (&'static str, &'a Trace);

impl<'a> Audit<'a> {
    pub(super) fn links(&mut self, pair: &Pair<'a>) -> Vec<Pair<'a>> {
        let under = |name: &str, seen, base| {
            let subject = subject_under(&pair.subject, pair.depth, name);
            Pair { subject, depth: pair.depth + 1, seen, base }
        };
        let mut pairs = Vec::new();
        let mut unpaired = self.earlier(pair.seen);
        for (name, base) in pair.base.map(|base| self.earlier_in_baseline(base)).unwrap_or_default()
        {
            let by_name = unpaired.iter().position(|(seen_name, _)| *seen_name == name);
            let found =
                by_name.or_else(|| unpaired.iter().position(|(_, seen)| self.leads_to(seen, base)));
            let Some((seen_name, seen)) = found.map(|index| unpaired.remove(index)) else {
                if !(self.promises.drops_internal_causes() && is_frameworks_own(base)) {
                    self.gone(pair, name, &[base]);
                }
                continue;
            };
            let base = self.realign(pair, (name, base), (seen_name, seen));
            if seen_name != name && base.is_some() {
                self.report(
                    Breach::Changed,
                    Finding::new(
                        Rule::Chain,
                        format!("the {name} of {} has become its {seen_name}", pair.subject),
                    ),
                );
            }
            pairs.push(under(seen_name, seen, base));
        }
        for (name, seen) in unpaired {
            self.appeared(pair, name, seen);
            pairs.push(under(name, seen, None));
        }
        for (index, base) in self.pair_members(pair).into_iter().enumerate() {
            pairs.push(under(&format!("member {}", index + 1), &pair.seen.members[index], base));
        }
        pairs
    }

    /// The cause and the context, past the wrapper that holds the unfiltered stack.
    fn earlier(&self, error: &'a Trace) -> Vec<Link<'a>> {
        cause_and_context(self.promises.additions().chain_of(error))
    }

    /// An error that nothing was cut from has no wrapper: a cause of that type is the user's own.
    fn earlier_in_baseline(&self, error: &'a Trace) -> Vec<Link<'a>> {
        match has_internal_frames(error) {
            true => cause_and_context(error),
            false => self.earlier(error),
        }
    }

    /// `error` and the first few of the errors that led to it.
    fn chain_from(&self, error: &'a Trace) -> impl Iterator<Item = &'a Trace> {
        std::iter::successors(Some(error), |error| Some(self.earlier(error).first()?.1)).take(REACH)
    }

    fn leads_to(&self, seen: &'a Trace, base: &Trace) -> bool {
        self.chain_from(seen).any(|seen| self.is_same_error(base, seen))
    }

    /// The baseline's error that `seen` is. Tells a link that was skipped or put in from one that
    /// was changed, which is for `identity`.
    fn realign(
        &mut self,
        pair: &Pair<'a>,
        (name, base): Link<'a>,
        (seen_name, seen): Link<'a>,
    ) -> Option<&'a Trace> {
        let base_chain: Vec<&Trace> = self.chain_from(base).collect();
        match base_chain.iter().position(|base| self.is_same_error(base, seen)) {
            Some(0) => Some(base),
            Some(skipped) => {
                self.gone(pair, name, &base_chain[..skipped]);
                Some(base_chain[skipped])
            }
            None if self.leads_to(seen, base) => {
                self.appeared(pair, seen_name, seen);
                None
            }
            None => Some(base),
        }
    }

    /// For each member of the mode's group, the baseline's member that it is.
    fn pair_members(&mut self, pair: &Pair<'a>) -> Vec<Option<&'a Trace>> {
        let seen = &pair.seen.members;
        let Some(base) = pair.base.map(|base| &base.members) else {
            return vec![None; seen.len()];
        };
        let (mut partners, left) = self.partners(seen, base);
        // trio runs its tasks in a random order, and lists their errors as they came.
        let is_concurrent =
            |frame: &Frame| frame.site.as_ref().is_some_and(|site| site.is_in_coroutine);
        if !partners.iter().flatten().is_sorted()
            && !base.iter().flat_map(|member| &member.frames).any(is_concurrent)
        {
            let headline = format!("the members of {} are in another order", pair.subject);
            self.report(Breach::Changed, Finding::new(Rule::Chain, headline));
        }
        let mut left = left.into_iter();
        for (partner, member) in
            partners.iter_mut().zip(seen).filter(|(partner, _)| partner.is_none())
        {
            *partner = left.next();
            if partner.is_none() {
                self.appeared(pair, "member", member);
            }
        }
        let gone: Vec<&Trace> = left.map(|index| &base[index]).collect();
        if !gone.is_empty() {
            self.gone(pair, "member", &gone);
        }
        partners.into_iter().map(|partner| partner.map(|index| &base[index])).collect()
    }

    /// For each of `seen`, the index of the same error in `base`. Then the indices that are left.
    pub(super) fn partners(
        &self,
        seen: &[Trace],
        base: &[Trace],
    ) -> (Vec<Option<usize>>, Vec<usize>) {
        let mut partners = vec![None; seen.len()];
        let mut left: Vec<usize> = (0..base.len()).collect();
        // Errors with the same text are told apart by where they were raised, if they can be.
        for by_place in [true, false] {
            let key = |error: &Trace| {
                let place =
                    error.frames.iter().rfind(|frame| by_place && frame.class == Class::User);
                let kind = error.kind.as_deref().and_then(|kind| kind.rsplit('.').next());
                (kind.map(str::to_owned), self.words(error), place.map(|frame| frame.line))
            };
            let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
            for index in left {
                waiting.entry(key(&base[index])).or_default().push_back(index);
            }
            for (partner, error) in
                partners.iter_mut().zip(seen).filter(|(partner, _)| partner.is_none())
            {
                *partner = waiting.get_mut(&key(error)).and_then(VecDeque::pop_front);
            }
            left = waiting.into_values().flatten().collect();
            left.sort_unstable();
        }
        (partners, left)
    }

    fn gone(&mut self, pair: &Pair<'_>, name: &str, errors: &[&Trace]) {
        let rows = errors.iter().map(|error| Row::new(Sign::Missing, error.summary()));
        let headline = format!("a {name} of {} is gone: {}", pair.subject, errors[0].summary());
        self.report(
            Breach::Lost,
            Finding::new(Rule::Chain, headline).showing(abridged(rows.collect())),
        );
    }

    /// A new link that leaks is left to `chain-leak`, so that one fault gets one name.
    fn appeared(&mut self, pair: &Pair<'_>, name: &str, error: &Trace) {
        if pair.base.is_some() && self.leaks(&error.frames, None).is_empty() {
            let headline = format!(
                "{} has a {name} that the baseline does not show: {}",
                pair.subject,
                error.summary()
            );
            self.report(Breach::Added, Finding::new(Rule::Chain, headline));
        }
    }
}

/// An error that the framework raised and caught without the user's code taking part.
fn is_frameworks_own(error: &Trace) -> bool {
    error.walk().all(|error| {
        let mut frames = error.frames.iter();
        has_internal_frames(error)
            && frames.all(|frame| matches!(frame.class, Class::Internal | Class::Runtime))
    })
}

pub(super) fn cause_and_context(error: &Trace) -> Vec<Link<'_>> {
    let links = [("cause", &error.cause), ("context", &error.context)];
    links.into_iter().filter_map(|(name, link)| Some((name, link.as_deref()?))).collect()
}
