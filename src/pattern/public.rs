//! Stack patterns for use from Rust.

use std::fmt;

use super::explain::{Explained, out_of_steps};
use super::matcher::{self, Attempt, Budget, Stop, Verdict};
use super::stack::StackPattern;
use super::text::Bindings;
use crate::finding::Finding;
use crate::problem::Problem;
use crate::toml::Node;
use crate::trace::Frame;

type Condition = Box<dyn Fn(&Match<'_>) -> Result<(), String> + Send + Sync>;

/// A pattern for a whole stack, in the language of a case's `frames`.
///
/// ```
/// use trytrace::{Frame, pattern};
///
/// let stack = [
///     Frame::new("main", "app.py", 9),
///     Frame::new("descend", "app.py", 5),
///     Frame::new("descend", "app.py", 5),
///     Frame::new("load_yaml", "app.py", 2),
/// ];
/// let pattern = pattern!(["main", "...", { function = { regex = "^load_(?<kind>.+)" } }])
///     .when(|found| match found.frames(1).len() {
///         0..=2 => Ok(()),
///         depth => Err(format!("{depth} frames lie between")),
///     });
/// assert_eq!(pattern.check(&stack)?.binding("kind"), Some("yaml"));
/// # Ok::<(), trytrace::Mismatch>(())
/// ```
pub struct Pattern {
    stack: StackPattern,
    conditions: Vec<Condition>,
}

/// The text of a pattern is not valid.
#[derive(Debug)]
pub struct PatternError(Problem);

/// One way in which a stack matches a [`Pattern`].
#[derive(Debug)]
pub struct Match<'f> {
    frames: &'f [Frame],
    /// For each frame, the item of the pattern that took it.
    items: Vec<usize>,
    bindings: Vec<(String, String)>,
}

/// Why a stack does not match a [`Pattern`]: the attempt that got furthest.
pub struct Mismatch {
    kind: MismatchKind,
    matched: usize,
    pub(crate) finding: Box<Finding>,
}

/// How far the best attempt at a match got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MismatchKind {
    /// The frames match in no way.
    NoMatch,
    /// The frames match, but a condition refused every way in which they do.
    Refused,
    /// Bindings or conditions left more ways to try than the step limit allows.
    StepLimit,
}

impl Pattern {
    /// Reads a TOML list, such as `["main", "...", { function = "descend", times = "2.." }]`.
    pub fn parse(list: &str) -> Result<Pattern, PatternError> {
        let node = Node::parse("pattern".into(), list).map_err(PatternError)?;
        let stack = StackPattern::read(&node).map_err(PatternError)?;
        Ok(Pattern { stack, conditions: Vec::new() })
    }

    /// Adds a condition, which sees each match and may refuse it with a reason.
    /// The matcher then goes on to the other ways in which the frames match.
    #[must_use]
    pub fn when(
        mut self,
        condition: impl Fn(&Match<'_>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.conditions.push(Box::new(condition));
        self
    }

    /// Matches all of `frames`, which run outermost first.
    pub fn check<'f>(&self, frames: &'f [Frame]) -> Result<Match<'f>, Mismatch> {
        let pattern = &self.stack;
        let mut judge = |complete: &Attempt| {
            let found = self.found(frames, complete);
            let verdict = self.conditions.iter().try_for_each(|condition| condition(&found));
            Ok(verdict.map_or_else(Verdict::Refuse, |()| Verdict::Accept))
        };
        let Ok(attempts) =
            matcher::search(pattern, frames, &Bindings::default(), &Budget::new(), &mut judge)
        else {
            let finding = Box::new(out_of_steps(&pattern.place));
            return Err(Mismatch { kind: MismatchKind::StepLimit, matched: 0, finding });
        };
        let attempt = &attempts[0];
        let kind = match attempt.stop {
            Stop::Matched => return Ok(self.found(frames, attempt)),
            Stop::Refused(_) => MismatchKind::Refused,
            _ => MismatchKind::NoMatch,
        };
        let finding = Box::new(Explained { pattern, frames, attempt }.finding("frames"));
        Err(Mismatch { kind, matched: attempt.matched, finding })
    }

    pub(crate) fn names_function(&self, test: fn(&str) -> bool) -> bool {
        self.stack.names_function(test)
    }

    fn found<'f>(&self, frames: &'f [Frame], complete: &Attempt) -> Match<'f> {
        let bindings = complete.bound.all().iter();
        Match {
            frames,
            items: complete.taken_by.iter().map(|step| self.stack.steps[*step].item).collect(),
            bindings: bindings
                .map(|binding| (binding.name.clone(), binding.value.clone()))
                .collect(),
        }
    }
}

impl<'f> Match<'f> {
    /// The frames that the pattern's item number `item` took, counting items from 0.
    pub fn frames(&self, item: usize) -> &'f [Frame] {
        let start = self.items.partition_point(|taker| *taker < item);
        let end = self.items.partition_point(|taker| *taker <= item);
        &self.frames[start..end]
    }

    /// The value of the named group `name`.
    pub fn binding(&self, name: &str) -> Option<&str> {
        self.bindings().find(|(bound, _)| *bound == name).map(|(_, value)| value)
    }

    /// Every named group with its value, in the order in which they were bound.
    pub fn bindings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.bindings.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl Mismatch {
    /// How far the best attempt got.
    pub fn kind(&self) -> MismatchKind {
        self.kind
    }

    /// How many frames the best attempt matched, not counting those that `"..."` took.
    pub fn frames_matched(&self) -> usize {
        self.matched
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pattern({})", self.stack.place.quoted())
    }
}

impl fmt::Display for PatternError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        self.0.place.iter().try_for_each(|place| write!(f, " (at `{}`)", place.quoted()))
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.finding.fmt(f)
    }
}

/// `unwrap` prints this, so it is the report too.
impl fmt::Debug for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for PatternError {}
impl std::error::Error for Mismatch {}
