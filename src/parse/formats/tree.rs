//! Hangs errors under one another, without recursion and no deeper than [`MAX_NESTING`].

use crate::Trace;
use crate::trace::MAX_NESTING;

/// What an error is to the one that it hangs under.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Relation {
    Cause,
    Context,
    Member,
}

impl Relation {
    pub(super) fn attach(self, parent: &mut Trace, child: Trace) {
        match self {
            Relation::Cause => parent.cause = Some(Box::new(child)),
            Relation::Context => parent.context = Some(Box::new(child)),
            Relation::Member => parent.members.push(child),
        }
    }
}

fn children(trace: &Trace) -> impl Iterator<Item = &Trace> {
    let earlier = [&trace.cause, &trace.context].into_iter().flatten();
    earlier.map(|child| &**child).chain(&trace.members)
}

/// Each level of a trace, from the error itself down.
fn levels(trace: &Trace) -> impl Iterator<Item = Vec<&Trace>> {
    std::iter::successors(Some(vec![trace]), |level| {
        let below: Vec<_> = level.iter().flat_map(|trace| children(trace)).collect();
        (!below.is_empty()).then_some(below)
    })
}

/// Whether there is a frame anywhere in a trace. Without one, text only resembles a trace.
pub(super) fn has_frames(trace: &Trace) -> bool {
    !trace.frames.is_empty() || levels(trace).flatten().any(|error| !error.frames.is_empty())
}

/// Hangs errors under `last`, each under the one before, for as long as they fit in `room` levels.
pub(super) fn chain(
    last: Trace,
    earlier: impl IntoIterator<Item = (Relation, Trace)>,
    room: usize,
) -> Trace {
    let mut tree = Tree::new(last);
    for (depth, (link, error)) in (1..).zip(earlier) {
        let height = if error.members.is_empty() { 1 } else { levels(&error).count() };
        if depth + height > room {
            break;
        }
        tree.open(link, 0, error);
    }
    tree.finish()
}

/// An error with its causes, the nearest first.
pub(super) fn caused_by(last: Trace, causes: impl IntoIterator<Item = String>) -> Trace {
    let causes = causes.into_iter().map(|message| (Relation::Cause, untyped(message)));
    chain(last, causes, MAX_NESTING)
}

pub(super) fn untyped(message: String) -> Trace {
    Trace { message, ..Trace::default() }
}

/// Builds a trace that is printed from the top down.
pub(super) struct Tree {
    root: Trace,
    /// The path from the root to the latest error, each with its indentation.
    open: Vec<(Relation, usize, Trace)>,
}

impl Tree {
    pub(super) fn new(root: Trace) -> Self {
        Tree { root, open: Vec::new() }
    }

    /// The indentation of the latest error that is still open.
    pub(super) fn indent(&self) -> usize {
        self.open.last().map_or(0, |(_, indent, _)| *indent)
    }

    /// Hangs an error under the latest, or drops it if that is too deep.
    pub(super) fn open(&mut self, link: Relation, indent: usize, error: Trace) {
        if self.open.len() + 1 < MAX_NESTING {
            self.open.push((link, indent, error));
        }
    }

    /// Closes the errors that are indented by `indent` or more.
    pub(super) fn close(&mut self, indent: usize) {
        while let Some((link, _, error)) = self.open.pop_if(|(_, open, _)| *open >= indent) {
            let parent = self.open.last_mut().map_or(&mut self.root, |(.., parent)| parent);
            link.attach(parent, error);
        }
    }

    pub(super) fn finish(mut self) -> Trace {
        self.close(0);
        self.root
    }
}
