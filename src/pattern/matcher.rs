//! Matches a stack by backtracking, and remembers the attempts that got furthest.
//!
//! A state that failed once is never tried again. Without bindings there are only steps times
//! frames states, which keeps any number of gaps polynomial.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::frame::FrameMiss;
use super::stack::{Action, StackPattern};
use super::text::Bindings;
use crate::trace::Frame;

/// Steps allowed for the part of a search that bindings or a condition can make exponential.
pub(super) const STEP_LIMIT: usize = 2_000_000;

/// The steps left, shared by all the patterns whose bindings depend on each other.
pub(super) struct Budget(Cell<usize>);

#[derive(Debug)]
pub(super) struct OutOfSteps;

impl Budget {
    pub(super) fn new() -> Self {
        Budget(Cell::new(STEP_LIMIT))
    }

    fn spend(&self, steps: usize) -> Result<(), OutOfSteps> {
        self.0.set(self.0.get().checked_sub(steps).ok_or(OutOfSteps)?);
        Ok(())
    }
}

/// How far one way of matching got.
#[derive(Clone, Debug)]
pub(super) struct Attempt {
    /// For each frame consumed, the step that took it.
    pub(super) taken_by: Vec<usize>,
    /// The step that could not go on; past the last one if the pattern was used up.
    pub(super) step: usize,
    /// The frames matched by a pattern of their own, as opposed to a gap.
    pub(super) matched: usize,
    pub(super) ending: Ending,
    pub(super) bound: Bindings,
}

#[derive(Clone, Debug)]
pub(super) enum Ending {
    WrongFrame(FrameMiss),
    NoFrameLeft,
    NoPatternLeft,
    Refused(String),
    Matched,
}

/// What the caller makes of a complete match.
pub(super) enum Verdict {
    Accept,
    /// No match with these bindings will do.
    WrongBindings,
    /// Another split of the frames might do.
    Refuse(String),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct State {
    step: usize,
    position: usize,
    /// The frames that a repeated pattern has taken so far.
    repeats: usize,
    bindings: usize,
}

enum Task {
    Try {
        state: State,
        matched: usize,
        took: Option<usize>,
    },
    /// All ways on from this state have been tried, with this many refusals before them.
    Close(State, usize),
}

/// An attempt's standing: no match or refused, frames matched, nearness of the miss, position.
type Rank = (bool, usize, usize, usize);

struct Search<'a> {
    pattern: &'a StackPattern,
    frames: &'a [Frame],
    tasks: Vec<Task>,
    failed: HashSet<State>,
    binding_sets: Vec<Bindings>,
    binding_ids: HashMap<Vec<(String, String)>, usize>,
    /// The present path, as a link for each frame consumed: its step and the link before it.
    links: Vec<(usize, usize)>,
    path: Vec<usize>,
    best_by_step: BTreeMap<usize, (Rank, usize, Attempt)>,
    refusals: usize,
}

/// The attempts at matching `frames`, the best first. `judge` sees each complete match.
pub(super) fn search(
    pattern: &StackPattern,
    frames: &[Frame],
    bound: &Bindings,
    budget: &Budget,
    judge: &mut dyn FnMut(&Attempt) -> Result<Verdict, OutOfSteps>,
) -> Result<Vec<Attempt>, OutOfSteps> {
    let start = State { step: 0, position: 0, repeats: 0, bindings: 0 };
    let mut search = Search {
        pattern,
        frames,
        tasks: vec![Task::Try { state: start, matched: 0, took: None }],
        failed: HashSet::new(),
        binding_sets: vec![bound.clone()],
        binding_ids: HashMap::new(),
        links: vec![(0, 0)],
        path: vec![0],
        best_by_step: BTreeMap::new(),
        refusals: 0,
    };
    while let Some(task) = search.tasks.pop() {
        let (state, matched, took) = match task {
            Task::Try { state, .. } if search.failed.contains(&state) => continue,
            Task::Try { state, matched, took } => (state, matched, took),
            Task::Close(state, refusals) => {
                if refusals == search.refusals {
                    search.failed.insert(state);
                }
                continue;
            }
        };
        if search.refusals > 0 || !search.binding_sets[state.bindings].all().is_empty() {
            budget.spend(1)?;
        }
        search.arrive(state, took);
        if state.step < pattern.steps.len() {
            search.advance(state, matched);
        } else if state.position < frames.len() {
            search.note(state, matched, Ending::NoPatternLeft);
        } else {
            let mut complete = search.attempt(state, matched, Ending::Matched);
            complete.taken_by = search.taken_by(search.path[state.position]);
            match judge(&complete)? {
                Verdict::Accept => return Ok(search.ranked(Some(complete))),
                Verdict::WrongBindings => budget.spend(frames.len() / 64)?,
                Verdict::Refuse(reason) => {
                    budget.spend(frames.len())?;
                    search.refusals += 1;
                    search.note(state, matched, Ending::Refused(reason));
                }
            }
        }
    }
    Ok(search.ranked(None))
}

impl Search<'_> {
    fn arrive(&mut self, state: State, took: Option<usize>) {
        self.tasks.push(Task::Close(state, self.refusals));
        self.path.truncate(state.position + usize::from(took.is_none()));
        if let Some(step) = took {
            self.links.push((step, self.path[state.position - 1]));
            self.path.push(self.links.len() - 1);
        }
    }

    /// Queues the ways on from `state`. The one queued last is tried first.
    fn advance(&mut self, state: State, matched: usize) {
        let skip_to = |step: usize| Task::Try {
            state: State { step, repeats: 0, ..state },
            matched,
            took: None,
        };
        let frame = self.frames.get(state.position);
        let one_on = State { position: state.position + 1, ..state };
        match &self.pattern.steps[state.step].action {
            Action::Branch(targets) => {
                self.tasks.extend(targets.iter().rev().copied().map(skip_to))
            }
            Action::Gap => {
                if frame.is_some() {
                    self.tasks.push(Task::Try { state: one_on, matched, took: Some(state.step) });
                }
                self.tasks.push(skip_to(state.step + 1));
            }
            Action::Frames(pattern, times) => {
                let satisfied = state.repeats >= *times.start();
                if satisfied {
                    self.tasks.push(skip_to(state.step + 1));
                }
                if state.repeats == *times.end() {
                    return;
                }
                match frame.map(|frame| pattern.fit(frame, &self.binding_sets[state.bindings])) {
                    Some(Ok(bound)) => {
                        // With no upper limit, all counts past the lower one are the same state.
                        let counts = !satisfied || *times.end() < self.frames.len();
                        let repeats = state.repeats + usize::from(counts);
                        let bindings = self.intern(bound, state.bindings);
                        let next = State { repeats, bindings, ..one_on };
                        self.tasks.push(Task::Try {
                            state: next,
                            matched: matched + 1,
                            took: Some(state.step),
                        });
                    }
                    _ if satisfied => {}
                    Some(Err(miss)) => self.note(state, matched, Ending::WrongFrame(miss)),
                    None => self.note(state, matched, Ending::NoFrameLeft),
                }
            }
        }
    }

    fn intern(&mut self, bound: Bindings, before: usize) -> usize {
        if bound.all().len() == self.binding_sets[before].all().len() {
            return before;
        }
        let values =
            bound.all().iter().map(|binding| (binding.name.clone(), binding.value.clone()));
        *self.binding_ids.entry(values.collect()).or_insert_with(|| {
            self.binding_sets.push(bound);
            self.binding_sets.len() - 1
        })
    }

    fn note(&mut self, state: State, matched: usize, ending: Ending) {
        let nearness = match &ending {
            Ending::WrongFrame(FrameMiss { miss: super::text::Miss::Conflict(_), .. }) => {
                usize::MAX
            }
            Ending::WrongFrame(miss) => miss.field,
            _ => 0,
        };
        let rank = (matches!(ending, Ending::Refused(_)), matched, nearness, state.position);
        if self.best_by_step.get(&state.step).is_none_or(|(best, ..)| rank > *best) {
            let attempt = self.attempt(state, matched, ending);
            self.best_by_step.insert(state.step, (rank, self.path[state.position], attempt));
        }
    }

    /// `taken_by` costs as much as the stack is deep, so only attempts that are kept get it.
    fn attempt(&self, state: State, matched: usize, ending: Ending) -> Attempt {
        let bound = self.binding_sets[state.bindings].clone();
        Attempt { taken_by: Vec::new(), step: state.step, matched, ending, bound }
    }

    fn taken_by(&self, last_link: usize) -> Vec<usize> {
        let links = std::iter::successors(Some(last_link), |link| Some(self.links[*link].1));
        let mut steps: Vec<usize> =
            links.take_while(|link| *link != 0).map(|link| self.links[link].0).collect();
        steps.reverse();
        steps
    }

    fn ranked(&self, success: Option<Attempt>) -> Vec<Attempt> {
        /// More attempts than this explain nothing further.
        const KEPT: usize = 8;
        let mut failures: Vec<_> = self.best_by_step.values().collect();
        failures.sort_by_key(|(rank, ..)| std::cmp::Reverse(*rank));
        let failures = failures.into_iter().take(KEPT).map(|(_, link, attempt)| Attempt {
            taken_by: self.taken_by(*link),
            ..attempt.clone()
        });
        success.into_iter().chain(failures).collect()
    }
}
