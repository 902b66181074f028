//! The pattern for a whole stack, compiled to steps for the matcher.

use std::ops::RangeInclusive;

use super::frame::FramePattern;
use crate::keys;
use crate::problem::{Place, Problem};
use crate::toml::Node;

#[derive(Clone, Debug)]
pub(crate) struct StackPattern {
    pub(super) place: Place,
    /// Each step leads only to itself or to later ones, so matching cannot loop.
    pub(super) steps: Vec<Step>,
    /// The places of the items of the written list.
    pub(super) items: Vec<Place>,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) action: Action,
    /// The item of the written list that this step belongs to.
    pub(super) item: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Frames(FramePattern, RangeInclusive<usize>),
    Gap,
    /// Goes on at each of these steps in turn.
    Branch(Vec<usize>),
}

impl StackPattern {
    pub(crate) fn read(node: &Node) -> Result<StackPattern, Problem> {
        let mut pattern =
            StackPattern { place: node.place.clone(), steps: Vec::new(), items: Vec::new() };
        node.each(|item| {
            pattern.add(item)?;
            pattern.items.push(item.place.clone());
            Ok(())
        })?;
        Ok(pattern)
    }

    fn add(&mut self, node: &Node) -> Result<(), Problem> {
        let action = match node.as_table() {
            None if node.is_ellipsis() => Action::Gap,
            None => Action::Frames(FramePattern::read(node)?, 1..=1),
            Some(table) => {
                table.only(&keys::names(&[keys::FRAME, keys::STACK_ITEM].concat()))?;
                if let Some(alternatives) = table.get("any") {
                    if table.entries().len() > 1 {
                        return Err(node.place.problem("`any` takes no other key beside it"));
                    }
                    return self.add_alternatives(alternatives);
                }
                let times = table.read("times", read_times)?.unwrap_or(1..=1);
                Action::Frames(FramePattern::from_table(table, &node.place)?, times)
            }
        };
        self.push(action);
        Ok(())
    }

    fn add_alternatives(&mut self, alternatives: &Node) -> Result<(), Problem> {
        let branch = self.push(Action::Branch(Vec::new()));
        let spans = alternatives.each(|sequence| {
            let start = self.steps.len();
            sequence.each(|item| self.add(item))?;
            Ok((start, self.push(Action::Branch(Vec::new()))))
        })?;
        if spans.is_empty() {
            return Err(alternatives.place.problem("`any` needs at least one sequence"));
        }
        let end = self.steps.len();
        self.steps[branch].action = Action::Branch(spans.iter().map(|(start, _)| *start).collect());
        for (_, exit) in spans {
            self.steps[exit].action = Action::Branch(vec![end]);
        }
        Ok(())
    }

    fn push(&mut self, action: Action) -> usize {
        self.steps.push(Step { action, item: self.items.len() });
        self.steps.len() - 1
    }

    pub(super) fn frame_patterns(&self) -> impl Iterator<Item = &FramePattern> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Frames(pattern, _) => Some(pattern),
            _ => None,
        })
    }

    pub(super) fn names_function(&self, test: fn(&str) -> bool) -> bool {
        self.frame_patterns().filter_map(FramePattern::function).any(test)
    }

    /// Whether this is nothing but gaps, which every stack matches.
    pub(super) fn matches_anything(&self) -> bool {
        !self.steps.is_empty() && self.steps.iter().all(|step| matches!(step.action, Action::Gap))
    }
}

/// A count, or a range written as in Rust.
fn read_times(node: &Node) -> Result<RangeInclusive<usize>, Problem> {
    let written = match node.as_integer() {
        Some(count) => count.to_string(),
        None => node.text()?.replace(' ', ""),
    };
    let parse = || {
        let Some((low, high)) = written.split_once("..") else {
            return written.parse().ok().map(|count| count..=count);
        };
        let low = if low.is_empty() { 0 } else { low.parse().ok()? };
        let high = match high.strip_prefix('=') {
            Some(last) => last.parse().ok()?,
            None if high.is_empty() => usize::MAX,
            None => high.parse::<usize>().ok()?.checked_sub(1)?,
        };
        (low <= high).then_some(low..=high)
    };
    parse().ok_or_else(|| {
        node.place.problem(
            "`times` is a count or a range that holds one, such as 3, \"2..\" or \"2..=5\"",
        )
    })
}
