//! Holds an error against an expectation: one goal per pattern, solved together where they bind.

use super::expectation::{Expectation, Related, Relation};
use super::explain::{Explained, out_of_steps};
use super::frame::FramePattern;
use super::matcher::{self, Attempt, Budget, OutOfSteps, Stop, Verdict};
use super::stack::StackPattern;
use super::text::{Bindings, Miss, Text};
use crate::finding::{Finding, Row, Rule, Sign, abridged, counted};
use crate::problem::Place;
use crate::trace::{Frame, Trace};

/// What a mode adds to an error, which expectations look past so that one serves every mode.
#[derive(Clone, Copy, Default)]
pub(crate) struct Additions<'a> {
    pub(crate) note: Option<&'a str>,
    pub(crate) original: Option<&'a str>,
}

impl Additions<'_> {
    pub(crate) fn is_promised(&self, note: &str) -> bool {
        self.note.is_some_and(|promised| note.contains(promised))
    }

    /// The wrapper that holds the unfiltered stack of `error`.
    pub(crate) fn original_of<'t>(&self, error: &'t Trace) -> Option<&'t Trace> {
        let wrapper = self.original?;
        error.cause.as_deref().filter(|cause| cause.has_type(wrapper))
    }

    /// The error that carries the user's cause and context: the wrapper takes them over.
    pub(crate) fn chain_of<'t>(&self, error: &'t Trace) -> &'t Trace {
        self.original_of(error).unwrap_or(error)
    }
}

/// The outcome of holding an error against an expectation.
#[derive(Default)]
pub(crate) struct Judged {
    pub(crate) findings: Vec<Finding>,
    /// Every stack's ranked attempts, if they were asked for.
    pub(crate) attempts: Vec<Row>,
}

struct Goal<'a> {
    /// The key in the case, such as `cause.frames`.
    subject: String,
    demand: Demand<'a>,
}

enum Demand<'a> {
    Type(&'a Text, &'a Trace),
    Instance(&'a Text, &'a Trace),
    Location(&'a FramePattern, Option<&'a Frame>),
    Within(&'a Text, &'a str),
    Stack(&'a StackPattern, &'a [Frame]),
    /// The visible stack, and the same with its runtime frames.
    Absent(&'a FramePattern, [&'a [Frame]; 2]),
}

impl Expectation {
    /// `shown` is `whole` without the frames that patterns leave out. `absent` looks at both, or
    /// `absent = ["panic_fmt"]` could never fail.
    pub(crate) fn judge(
        &self,
        shown: &Trace,
        whole: &Trace,
        additions: Additions<'_>,
        explain: bool,
    ) -> Judged {
        let mut gathered = Gathered { additions, goals: Vec::new(), findings: Vec::new() };
        gathered.error(self, [shown, whole], "");
        let Gathered { mut goals, findings, .. } = gathered;
        // An absent frame binds nothing, but may use what any other pattern has bound.
        goals.sort_by_key(|goal| matches!(goal.demand, Demand::Absent(..)));

        let mut judged = Judged { findings, attempts: Vec::new() };
        let budget = Budget::new();
        let (mut linked, mut bound) = (Vec::new(), Bindings::default());
        for goal in &goals {
            let step = goal.settle(&mut linked, &mut bound, &budget, explain, &mut judged);
            if step.is_err() {
                judged.findings.push(out_of_steps(goal.place()));
                break;
            }
        }
        judged
    }
}

struct Gathered<'a> {
    additions: Additions<'a>,
    goals: Vec<Goal<'a>>,
    findings: Vec<Finding>,
}

impl<'a> Gathered<'a> {
    fn error(&mut self, expected: &'a Expectation, [error, whole]: [&'a Trace; 2], prefix: &str) {
        let mut add =
            |key: &str, demand| self.goals.push(Goal { subject: format!("{prefix}{key}"), demand });
        if let Some(kind) = &expected.kind {
            add("type", Demand::Type(kind, error));
        }
        if let Some(base) = &expected.instance_of {
            add("instance-of", Demand::Instance(base, error));
        }
        if let Some(location) = &expected.location {
            add("location", Demand::Location(location, error.location.as_deref()));
        }
        if let Some(message) = &expected.message {
            add("message", Demand::Within(message, &error.message));
        }
        if let Some(frames) = &expected.frames {
            add("frames", Demand::Stack(frames, &error.frames));
        }
        for pattern in &expected.absent {
            add("absent", Demand::Absent(pattern, [&error.frames, &whole.frames]));
        }
        if let Some((place, patterns)) = &expected.notes {
            let notes: Vec<&String> =
                error.notes.iter().filter(|note| !self.additions.is_promised(note)).collect();
            if notes.len() == patterns.len() {
                for (pattern, note) in patterns.iter().zip(notes) {
                    add("notes", Demand::Within(pattern, note));
                }
            } else {
                let (wanted, found) = (counted(patterns.len(), "note"), notes.len());
                let rows = notes.iter().flat_map(|note| Row::lines(Sign::Context, note));
                let finding = Finding::new(
                    Rule::Pattern,
                    format!("{prefix}notes: expected {wanted}, found {found}"),
                );
                self.findings.push(finding.at(place).showing(abridged(rows.collect())));
            }
        }
        for related in &expected.related {
            self.related(related, [error, whole], prefix);
        }
    }

    fn related(&mut self, related: &'a Related, error: [&'a Trace; 2], prefix: &str) {
        let additions = self.additions;
        if related.relation == Relation::Original && additions.original.is_none() {
            return;
        }
        let [found, whole]: [Vec<&Trace>; 2] = error.map(|error| match related.relation {
            Relation::Original => additions.original_of(error).into_iter().collect(),
            Relation::Cause => additions.chain_of(error).cause.as_deref().into_iter().collect(),
            Relation::Context => additions.chain_of(error).context.as_deref().into_iter().collect(),
            Relation::Members => error.members.iter().collect(),
            Relation::Embedded => error.embedded.iter().collect(),
        });
        let (key, wanted) = (related.relation.key(), related.expected.len());
        if found.len() < wanted || (found.len() > wanted && !related.open_ended) {
            let headline = match (related.relation.is_list(), found.len()) {
                (true, count) => format!("{prefix}{key}: expected {wanted}, found {count}"),
                (false, 0) => format!("{prefix}{key}: the error has none"),
                (false, _) => format!("{prefix}{key}: expected none, but the error has one"),
            };
            let rows = found.iter().map(|error| Row::new(Sign::Context, error.summary()));
            self.findings.push(
                Finding::new(Rule::Pattern, headline)
                    .at(&related.place)
                    .showing(abridged(rows.collect())),
            );
            return;
        }
        for (index, expected) in related.expected.iter().enumerate() {
            let prefix = match related.open_ended {
                true => format!("{prefix}{key}."),
                false => format!("{prefix}{key}[{index}]."),
            };
            self.error(expected, [found[index], whole[index]], &prefix);
        }
    }
}

impl<'a> Goal<'a> {
    /// Meets this goal beside the `linked` ones met so far, or records why it cannot be.
    fn settle<'g>(
        &'g self,
        linked: &mut Vec<&'g Goal<'a>>,
        bound: &mut Bindings,
        budget: &Budget,
        explain: bool,
        judged: &mut Judged,
    ) -> Result<(), OutOfSteps> {
        let mut outcome;
        if self.binds() {
            linked.push(self);
            outcome = self.try_alone(bound, budget)?;
            // The earlier goals may hold in another way, with values that suit this one too.
            if outcome.result.is_err()
                && let Some(solution) = solve(linked, &Bindings::default(), budget)?
            {
                outcome = self.try_alone(&solution, budget)?;
            }
            match &outcome.result {
                Ok(extended) => *bound = extended.clone(),
                Err(_) => drop(linked.pop()),
            }
        } else {
            outcome = self.try_alone(&Bindings::default(), budget)?;
        }
        if let (true, Demand::Stack(pattern, frames)) = (explain, &self.demand) {
            for (index, attempt) in outcome.attempts.iter().enumerate() {
                judged
                    .attempts
                    .extend(Explained { pattern, frames, attempt }.rows(&self.subject, index + 1));
            }
        }
        judged.findings.extend(outcome.result.err());
        Ok(())
    }

    fn try_alone(&self, bound: &Bindings, budget: &Budget) -> Result<Tried, OutOfSteps> {
        let Demand::Stack(pattern, frames) = self.demand else {
            let result = self.fit_directly(bound).map_err(|miss| self.failure(&miss, bound));
            return Ok(Tried { result, attempts: Vec::new() });
        };
        let attempts =
            matcher::search(pattern, frames, bound, budget, &mut |_| Ok(Verdict::Accept))?;
        let result = match &attempts[0] {
            Attempt { stop: Stop::Matched, bound, .. } => Ok(bound.clone()),
            attempt => Err(Explained { pattern, frames, attempt }.finding(&self.subject)),
        };
        Ok(Tried { result, attempts })
    }

    /// The first way in which a goal other than a stack holds.
    fn fit_directly(&self, bound: &Bindings) -> Result<Bindings, Miss> {
        match self.demand {
            Demand::Type(text, error) => text.fit_type(error, bound),
            Demand::Instance(text, error) => text.fit_instance(error, bound),
            Demand::Location(pattern, Some(at)) => pattern.fit(at, bound).map_err(|miss| miss.miss),
            Demand::Within(text, actual) => text.fit_within(actual, bound),
            Demand::Absent(pattern, stacks)
                if stacks.into_iter().flatten().all(|frame| pattern.fit(frame, bound).is_err()) =>
            {
                Ok(bound.clone())
            }
            Demand::Absent(..) | Demand::Stack(..) | Demand::Location(_, None) => {
                Err(Miss::Differs)
            }
        }
    }

    fn failure(&self, miss: &Miss, bound: &Bindings) -> Finding {
        let wanted = self.place().quoted();
        let (reason, rows): (String, Vec<Row>) = match self.demand {
            Demand::Type(_, error) => {
                (format!("expected {wanted}, found {}", error.summary()), Vec::new())
            }
            Demand::Instance(_, error @ Trace { bases: None, .. }) => {
                let headline = format!(
                    "{}: the type is not {wanted}, and the base classes of a printed error are not known: {}",
                    self.subject,
                    error.summary()
                );
                let finding = Finding::new(Rule::CannotCheck, headline).at(self.place());
                return finding.helping("name the type itself, or capture the live exception");
            }
            Demand::Instance(_, error @ Trace { bases: Some(bases), .. }) => (
                format!("expected {wanted}, found {}", error.summary()),
                vec![Row::new(Sign::Context, format!("its bases: {}", bases.join(", ")))],
            ),
            Demand::Location(_, None) => ("the error names no location".to_owned(), Vec::new()),
            Demand::Location(pattern, Some(at)) => {
                let why = pattern.fit(at, bound).err().map(|miss| pattern.explain(at, &miss));
                let reason = format!("does not match {wanted}: {}", why.unwrap_or_default());
                (reason, vec![Row::frame(Sign::Fault, at)])
            }
            Demand::Within(_, "") => (format!("expected {wanted}, but it is empty"), Vec::new()),
            Demand::Within(_, actual) => {
                (format!("{wanted} is not in the text"), Row::lines(Sign::Fault, actual).collect())
            }
            Demand::Absent(pattern, [shown, whole]) => {
                let fits = |frame| pattern.fit(frame, bound).is_ok();
                let frames = if shown.iter().any(fits) { shown } else { whole };
                let sign = |frame| if fits(frame) { Sign::Fault } else { Sign::Context };
                (
                    format!("{wanted} is in the stack"),
                    frames.iter().map(|frame| Row::frame(sign(frame), frame)).collect(),
                )
            }
            Demand::Stack(..) => unreachable!("the matcher explains a stack"),
        };
        let reason = match miss {
            Miss::Conflict(conflict) => conflict,
            Miss::Differs => &reason,
        };
        Finding::new(Rule::Pattern, format!("{}: {reason}", self.subject))
            .at(self.place())
            .showing(abridged(rows))
    }

    fn binds(&self) -> bool {
        match self.demand {
            Demand::Type(text, _) | Demand::Instance(text, _) | Demand::Within(text, _) => {
                text.binds()
            }
            Demand::Stack(pattern, _) => pattern.frame_patterns().any(FramePattern::binds),
            Demand::Absent(pattern, _) | Demand::Location(pattern, _) => pattern.binds(),
        }
    }

    fn place(&self) -> &Place {
        match self.demand {
            Demand::Type(text, _) | Demand::Instance(text, _) | Demand::Within(text, _) => {
                &text.place
            }
            Demand::Stack(pattern, _) => &pattern.place,
            Demand::Absent(pattern, _) | Demand::Location(pattern, _) => &pattern.place,
        }
    }
}

struct Tried {
    result: Result<Bindings, Finding>,
    attempts: Vec<Attempt>,
}

/// Bindings under which all of `goals` hold.
fn solve(
    goals: &[&Goal<'_>],
    bound: &Bindings,
    budget: &Budget,
) -> Result<Option<Bindings>, OutOfSteps> {
    let Some((goal, rest)) = goals.split_first() else {
        return Ok(Some(bound.clone()));
    };
    if let Demand::Within(text, actual) = goal.demand {
        for extended in text.ways(actual, bound).flatten() {
            budget.spend(1)?;
            if let Some(solution) = solve(rest, &extended, budget)? {
                return Ok(Some(solution));
            }
        }
        return Ok(None);
    }
    let Demand::Stack(pattern, frames) = goal.demand else {
        return goal.fit_directly(bound).map_or(Ok(None), |bound| solve(rest, &bound, budget));
    };
    let mut solution = None;
    matcher::search(pattern, frames, bound, budget, &mut |complete| {
        solution = solve(rest, &complete.bound, budget)?;
        Ok(if solution.is_some() { Verdict::Accept } else { Verdict::WrongBindings })
    })?;
    Ok(solution)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::toml::Node;

    fn findings(expect: &str, error: &Trace) -> Vec<(Rule, String)> {
        let expect = Expectation::read(&Node::parse("case".into(), expect).unwrap()).unwrap();
        let judged = expect.judge(error, error, Additions::default(), false);
        judged.findings.into_iter().map(|finding| (finding.rule, finding.headline)).collect()
    }

    #[track_caller]
    fn fails(expect: &str, error: &Trace, rule: Rule, says: &str) {
        let found = findings(expect, error);
        assert!(found.len() == 1 && found[0].0 == rule && found[0].1.contains(says), "{found:?}");
    }

    #[test]
    fn instance_of_needs_the_bases_unless_the_type_itself_matches() {
        let mut error = Trace::new("KeyError", "", vec![]);
        assert_eq!(findings("{ instance-of = 'KeyError', frames = [] }", &error), []);
        fails("{ instance-of = 'LookupError' }", &error, Rule::CannotCheck, "are not known");
        error.bases = Some(vec!["builtins.LookupError".into(), "builtins.Exception".into()]);
        for base in ["'LookupError'", "'builtins.Exception'", "{ regex = '^Look' }"] {
            assert_eq!(findings(&format!("{{ instance-of = {base} }}"), &error), []);
        }
        fails("{ instance-of = 'Error' }", &error, Rule::Pattern, "found KeyError");
    }

    #[test]
    fn location_is_one_frame() {
        let (expect, mut error) = ("{ location = { file = 'a.rs', line = 3 } }", Trace::default());
        fails(expect, &error, Rule::Pattern, "names no location");
        error.location = Some(Frame::new("f", "src/a.rs", 4).into());
        fails(expect, &error, Rule::Pattern, "line is 4");
        error.location = Some(Frame::new("f", "src/a.rs", 3).into());
        assert_eq!(findings(expect, &error), []);
    }

    #[test]
    fn async_and_new_are_flags_of_a_frame() {
        let frame = Frame { is_async: true, ..Frame::new("f", "a.js", 1) };
        let error = Trace::new("Error", "", vec![frame]);
        assert_eq!(findings("{ frames = [{ async = true, new = false }] }", &error), []);
        fails("{ frames = [{ async = false }] }", &error, Rule::Pattern, "`async` is true");
        fails("{ frames = [{ new = true }] }", &error, Rule::Pattern, "`new` is false");
    }
}
