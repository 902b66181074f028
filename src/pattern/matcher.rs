//! Matches a stack by backtracking, and remembers the attempts that got furthest.
//!
//! A state that failed once is never tried again. Without bindings there are only steps times
//! frames states, which keeps any number of gaps polynomial.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::frame::{FrameMiss, FramePattern};
use super::stack::{Action, StackPattern};
use super::text::{Bindings, Miss};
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

    pub(super) fn spend(&self, steps: usize) -> Result<(), OutOfSteps> {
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
    pub(super) stop: Stop,
    pub(super) bound: Bindings,
}

#[derive(Clone, Debug)]
pub(super) enum Stop {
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

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct State {
    step: usize,
    position: usize,
    /// The frames that a repeated pattern has taken so far.
    repeats: usize,
    bindings: usize,
}

/// A state, and the way by which it was reached.
#[derive(Clone, Copy, Default)]
struct Trail {
    state: State,
    matched: usize,
    last_taken: Option<usize>,
}

/// Some frames that one step took.
struct Taken {
    step: usize,
    count: usize,
    before: Option<usize>,
}

enum Task {
    Try(Trail),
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
    takings: Vec<Taken>,
    /// For a repeated pattern, how many frames in a row it matches from each position.
    runs_by_step: HashMap<usize, Vec<usize>>,
    best_by_step: BTreeMap<usize, (Rank, Trail, Stop)>,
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
    let mut search = Search {
        pattern,
        frames,
        tasks: vec![Task::Try(Trail::default())],
        failed: HashSet::new(),
        binding_sets: vec![bound.clone()],
        binding_ids: HashMap::new(),
        takings: Vec::new(),
        runs_by_step: HashMap::new(),
        best_by_step: BTreeMap::new(),
        refusals: 0,
    };
    while let Some(task) = search.tasks.pop() {
        let trail @ Trail { state, .. } = match task {
            Task::Try(trail) if search.failed.contains(&trail.state) => continue,
            Task::Try(trail) => trail,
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
        search.tasks.push(Task::Close(state, search.refusals));
        if state.step < pattern.steps.len() {
            search.advance(trail);
        } else if state.position < frames.len() {
            search.note(trail, Stop::NoPatternLeft);
        } else {
            let complete = search.attempt(trail, Stop::Matched);
            match judge(&complete)? {
                Verdict::Accept => return Ok(search.ranked(Some(complete))),
                Verdict::WrongBindings => budget.spend(frames.len() / 64)?,
                Verdict::Refuse(reason) => {
                    budget.spend(frames.len())?;
                    search.refusals += 1;
                    search.note(trail, Stop::Refused(reason));
                }
            }
        }
    }
    Ok(search.ranked(None))
}

impl Search<'_> {
    /// Queues the ways on from `trail`. The one queued last is tried first.
    fn advance(&mut self, trail: Trail) {
        let Trail { state, .. } = trail;
        let skip_to =
            |step| Task::Try(Trail { state: State { step, repeats: 0, ..state }, ..trail });
        let frame = self.frames.get(state.position);
        match &self.pattern.steps[state.step].action {
            Action::Branch(targets) => {
                self.tasks.extend(targets.iter().rev().copied().map(skip_to))
            }
            Action::Gap => {
                if frame.is_some() {
                    self.take(1, trail);
                }
                self.tasks.push(skip_to(state.step + 1));
            }
            Action::Frames(pattern, times) => {
                let owed = times.start().saturating_sub(state.repeats);
                if owed == 0 {
                    self.tasks.push(skip_to(state.step + 1));
                }
                if state.repeats == *times.end() {
                    return;
                }
                match frame.map(|frame| pattern.fit(frame, &self.binding_sets[state.bindings])) {
                    Some(Ok(bound)) => {
                        // One at a time, a large count would make a state for each start and length.
                        let count = if owed > 1 && !pattern.binds() {
                            self.run_at(state, pattern).min(owed)
                        } else {
                            1
                        };
                        // With no upper limit, all counts past the lower one are the same state.
                        let counts = owed > 0 || *times.end() < self.frames.len();
                        let repeats = state.repeats + if counts { count } else { 0 };
                        let state = State {
                            repeats,
                            bindings: self.intern(bound, state.bindings),
                            ..state
                        };
                        self.take(count, Trail { state, matched: trail.matched + count, ..trail });
                    }
                    _ if owed == 0 => {}
                    Some(Err(miss)) => self.note(trail, Stop::WrongFrame(miss)),
                    None => self.note(trail, Stop::NoFrameLeft),
                }
            }
        }
    }

    /// Queues `trail` with its step having taken `count` more frames.
    fn take(&mut self, count: usize, mut trail: Trail) {
        self.takings.push(Taken { step: trail.state.step, count, before: trail.last_taken });
        trail.last_taken = Some(self.takings.len() - 1);
        trail.state.position += count;
        self.tasks.push(Task::Try(trail));
    }

    fn run_at(&mut self, state: State, pattern: &FramePattern) -> usize {
        let measure = || {
            let mut runs = vec![0; self.frames.len() + 1];
            for (position, frame) in self.frames.iter().enumerate().rev() {
                runs[position] = if pattern.matches(frame) { runs[position + 1] + 1 } else { 0 };
            }
            runs
        };
        self.runs_by_step.entry(state.step).or_insert_with(measure)[state.position]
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

    fn note(&mut self, trail: Trail, stop: Stop) {
        let nearness = match &stop {
            Stop::WrongFrame(FrameMiss { miss: Miss::Conflict(_), .. }) => usize::MAX,
            Stop::WrongFrame(miss) => miss.field,
            _ => 0,
        };
        let Trail { state, matched, .. } = trail;
        let rank = (matches!(stop, Stop::Refused(_)), matched, nearness, state.position);
        if self.best_by_step.get(&state.step).is_none_or(|(best, ..)| rank > *best) {
            self.best_by_step.insert(state.step, (rank, trail, stop));
        }
    }

    /// This costs as much as the stack is deep, so only the trails that are kept become attempts.
    fn attempt(&self, Trail { state, matched, last_taken }: Trail, stop: Stop) -> Attempt {
        let taken = |index: Option<usize>| Some(&self.takings[index?]);
        let takings = std::iter::successors(taken(last_taken), |last| taken(last.before));
        let mut taken_by: Vec<usize> =
            takings.flat_map(|taken| std::iter::repeat_n(taken.step, taken.count)).collect();
        taken_by.reverse();
        let bound = self.binding_sets[state.bindings].clone();
        Attempt { taken_by, step: state.step, matched, stop, bound }
    }

    fn ranked(&self, success: Option<Attempt>) -> Vec<Attempt> {
        /// More attempts than this explain nothing further.
        const KEPT: usize = 8;
        let mut failures: Vec<_> = self.best_by_step.values().collect();
        failures.sort_by_key(|(rank, ..)| std::cmp::Reverse(*rank));
        let kept = failures.into_iter().take(KEPT);
        success
            .into_iter()
            .chain(kept.map(|(_, trail, stop)| self.attempt(*trail, stop.clone())))
            .collect()
    }
}
