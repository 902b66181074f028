//! A live Python exception as the probe writes it, and the trace that it stands for.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Sighting;
use crate::trace::{Closure, Frame, MAX_FRAMES, MAX_NESTING, Site, Trace};

#[derive(Serialize, Deserialize)]
pub(crate) struct Live {
    /// Each error once, however often it is linked to. The first is the one that ended the program.
    errors: Vec<Error>,
    /// How many frames of each error `sys.tracebacklimit` lets Python print.
    pub(crate) traceback_limit: Option<usize>,
    /// What a reference cycle kept alive. `None` if nobody looked.
    pub(crate) cycles: Option<Vec<Held>>,
    /// The same error first. `None` if no witness watched, and empty if another trace
    /// function took its place.
    pub(crate) witness: Option<Vec<Sighting>>,
}

/// An object of the traceback that only the garbage collector could free.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "object", rename_all = "lowercase")]
pub(crate) enum Held {
    Error,
    Frame { function: String },
}

#[derive(Serialize, Deserialize)]
struct Error {
    #[serde(rename = "type")]
    kind: ErrorType,
    message: String,
    notes: Vec<String>,
    frames: Vec<LiveFrame>,
    links: Vec<Link>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ErrorType {
    module: String,
    qualified: String,
    name: String,
    bases: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Link {
    pub(crate) relation: Relation,
    /// An index into the list that the linking error is in.
    pub(crate) error: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Relation {
    Cause,
    Context,
    Member,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LiveFrame {
    file: String,
    function: String,
    line: Option<u32>,
    column: Option<u32>,
    /// The line of the frame's instruction, where that is not `line`.
    instruction_line: Option<u32>,
    /// The name of the frame's module, where `file` is not that module's.
    module: Option<String>,
    /// The class of `self`, in a method that the witness saw.
    owner: Option<String>,
    closure: Option<Closure>,
    hidden: bool,
}

/// Turns the list of errors into a tree.
struct Unfolder<'a> {
    errors: &'a [Error],
    states: Vec<Visit>,
    repeats: usize,
    frames: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    NotYet,
    Open,
    Done { has_repeats: bool },
}

impl Live {
    /// The trace, or the limit that it is over.
    pub(crate) fn trace(&self) -> Result<Option<Trace>, String> {
        let states = vec![Visit::NotYet; self.errors.len()];
        Unfolder { errors: &self.errors, states, repeats: 0, frames: 0 }.unfold(0, 1)
    }
}

impl Unfolder<'_> {
    /// `None` for a link back to an error above, where a chain that loops is cut.
    fn unfold(&mut self, index: usize, depth: usize) -> Result<Option<Trace>, String> {
        let Some(error) = self.errors.get(index).filter(|_| self.states[index] != Visit::Open)
        else {
            return Ok(None);
        };
        self.frames += 1 + error.frames.len();
        if depth > MAX_NESTING {
            return Err(format!("errors nested more than {MAX_NESTING} deep"));
        } else if self.frames > MAX_FRAMES {
            return Err(format!("more than {MAX_FRAMES} frames"));
        }
        let mut trace = Trace {
            message: error.message.clone(),
            notes: error.notes.clone(),
            frames: error.frames.iter().map(LiveFrame::frame).collect(),
            ..error.kind.trace()
        };
        let before = std::mem::replace(&mut self.states[index], Visit::Open);
        self.repeats += usize::from(before != Visit::NotYet);
        let repeats = self.repeats;
        // An error that is both a group's member and its context would double the trace at each
        // level of such groups. So what is under it is repeated only if that has no repeats itself.
        if before != (Visit::Done { has_repeats: true }) {
            let (members, earlier): (Vec<&Link>, Vec<&Link>) =
                error.links.iter().partition(|link| link.relation == Relation::Member);
            for link in members.into_iter().chain(earlier) {
                if let Some(linked) = self.unfold(link.error, depth + 1)? {
                    link.relation.attach(&mut trace, linked);
                }
            }
        }
        self.states[index] = match before {
            Visit::NotYet => Visit::Done { has_repeats: self.repeats > repeats },
            done => done,
        };
        Ok(Some(trace))
    }
}

impl Relation {
    pub(crate) fn attach(self, error: &mut Trace, linked: Trace) {
        match self {
            Relation::Cause => error.cause = Some(Box::new(linked)),
            Relation::Context => error.context = Some(Box::new(linked)),
            Relation::Member => error.members.push(linked),
        }
    }
}

impl ErrorType {
    /// An error of this type, and nothing else.
    pub(crate) fn trace(&self) -> Trace {
        let full = format!("{}.{}", self.module, self.qualified);
        let is_printed_bare = ["builtins", "__main__"].contains(&&*self.module);
        Trace {
            kind: Some(if is_printed_bare { self.qualified.clone() } else { full.clone() }),
            aliases: vec![full, self.name.clone()],
            bases: Some(self.bases.clone()),
            ..Trace::default()
        }
    }
}

impl LiveFrame {
    pub(crate) fn frame(&self) -> Frame {
        let has_site = self.instruction_line.is_some()
            || self.module.is_some()
            || self.owner.is_some()
            || self.closure.is_some();
        Frame {
            file: Some(self.file.clone()),
            line: self.line,
            function: Some(self.function.clone()),
            column: self.column,
            hidden: self.hidden,
            site: has_site.then(|| {
                Arc::new(Site {
                    instruction_line: self.instruction_line,
                    module: self.module.clone(),
                    owner: self.owner.clone(),
                    closure: self.closure,
                    ..Site::default()
                })
            }),
            ..Frame::default()
        }
    }
}
