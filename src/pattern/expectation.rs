//! An `[expect]` table: what one error and those under it should look like.

use super::frame::FramePattern;
use super::stack::StackPattern;
use super::text::Text;
use crate::keys;
use crate::problem::{Place, Problem};
use crate::toml::Node;

#[derive(Clone, Debug)]
pub(crate) struct Expectation {
    pub(crate) kind: Option<Text>,
    pub(super) instance_of: Option<Text>,
    pub(super) location: Option<FramePattern>,
    pub(super) message: Option<Text>,
    pub(super) notes: Option<(Place, Vec<Text>)>,
    pub(super) frames: Option<StackPattern>,
    pub(super) absent: Vec<FramePattern>,
    pub(super) related: Vec<Related>,
}

/// What is expected of the errors that one relation leads to.
#[derive(Clone, Debug)]
pub(super) struct Related {
    pub(super) relation: Relation,
    pub(super) place: Place,
    pub(super) expected: Vec<Expectation>,
    /// There may be more errors than are expected here.
    pub(super) open_ended: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Relation {
    Cause,
    Context,
    Members,
    Original,
    Embedded,
}

impl Relation {
    const ALL: [Relation; 5] = [
        Relation::Cause,
        Relation::Context,
        Relation::Members,
        Relation::Original,
        Relation::Embedded,
    ];

    pub(super) fn key(self) -> &'static str {
        match self {
            Relation::Cause => "cause",
            Relation::Context => "context",
            Relation::Members => "members",
            Relation::Original => "original",
            Relation::Embedded => "embedded",
        }
    }

    pub(super) fn is_list(self) -> bool {
        matches!(self, Relation::Members | Relation::Embedded)
    }
}

impl Expectation {
    pub(crate) fn read(node: &Node) -> Result<Expectation, Problem> {
        let table = node.table()?.only(&keys::names(keys::EXPECT))?;
        let related = Relation::ALL
            .into_iter()
            .filter_map(|relation| Some(Related::read(relation, table.get(relation.key())?)));
        Ok(Expectation {
            kind: table.read("type", Text::read)?,
            instance_of: table.read("instance-of", Text::read)?,
            location: table.read("location", FramePattern::read)?,
            message: table.read("message", Text::read)?,
            notes: table
                .read("notes", |notes| Ok((notes.place.clone(), notes.each(Text::read)?)))?,
            frames: table.read("frames", StackPattern::read)?,
            absent: table.read_each("absent", FramePattern::read)?,
            related: related.collect::<Result<_, _>>()?,
        })
    }

    /// Whether some error could fail this. `original` counts only in a mode that promises one.
    pub(crate) fn checks_something(&self, has_original: bool) -> bool {
        self.kind.is_some()
            || self.instance_of.is_some()
            || self.location.is_some()
            || self.message.as_ref().is_some_and(|message| message.as_literal() != Some(""))
            || self.notes.is_some()
            || self.frames.as_ref().is_some_and(|frames| !frames.matches_anything())
            || !self.absent.is_empty()
            || self
                .related
                .iter()
                .any(|related| has_original || related.relation != Relation::Original)
    }

    /// Where this first expects something of an `original`.
    pub(crate) fn original_place(&self) -> Option<&Place> {
        self.related.iter().find_map(|related| match related.relation {
            Relation::Original => Some(&related.place),
            _ => related.expected.iter().find_map(Expectation::original_place),
        })
    }

    /// Whether a frame pattern anywhere in this names a function that `test` accepts.
    pub(crate) fn names_function(&self, test: fn(&str) -> bool) -> bool {
        let mut nested = self.related.iter().flat_map(|related| &related.expected);
        self.frames.as_ref().is_some_and(|frames| frames.names_function(test))
            || self.absent.iter().filter_map(FramePattern::function).any(test)
            || nested.any(|inner| inner.names_function(test))
    }
}

impl Related {
    fn read(relation: Relation, node: &Node) -> Result<Related, Problem> {
        let is_table = node.as_table().is_some();
        let expected = match relation {
            _ if node.as_flag() == Some(false) => Vec::new(),
            Relation::Members => node.each(Expectation::read)?,
            Relation::Embedded if !is_table => node.each(Expectation::read)?,
            _ => vec![Expectation::read(node)?],
        };
        Ok(Related { relation, place: node.place.clone(), expected, open_ended: is_table })
    }
}
