//! The pattern for one frame.

use std::sync::Arc;

use globset::GlobMatcher;

use super::text::{Bindings, Miss, Text, read_glob};
use crate::keys;
use crate::problem::{Place, Problem};
use crate::toml::{Node, Table};
use crate::trace::{Frame, Mark};

#[derive(Clone, Debug)]
pub(crate) struct FramePattern {
    pub(crate) place: Place,
    fields: Vec<Field>,
}

#[derive(Clone, Debug)]
enum Field {
    Function(Text),
    Source(Text),
    File(Text),
    FileGlob(Arc<GlobMatcher>),
    Line(Text),
    Column(Text),
    Comment(Text),
    Mark(Option<Mark>),
    /// A key such as `hidden`, how to read it off a frame, and the value that is wanted.
    Flag(&'static str, fn(&Frame) -> bool, bool),
    /// A regex in place of the whole `"function: source"` string.
    Whole(Text),
}

/// The first field of a pattern that a frame fails.
#[derive(Clone, Debug)]
pub(super) struct FrameMiss {
    /// How many fields came before it, which ranks near misses.
    pub(super) field: usize,
    pub(super) miss: Miss,
}

impl FramePattern {
    pub(crate) fn read(node: &Node) -> Result<FramePattern, Problem> {
        let Some(text) = node.as_text() else {
            let table = node.as_table().ok_or_else(|| node.expected("a frame pattern"))?;
            return FramePattern::from_table(table.only(&keys::names(keys::FRAME))?, &node.place);
        };
        let place = node.place.clone();
        let (function, source) = split_at_colon(text);
        let (function, source) = (function.trim(), source.trim_start());
        if function.is_empty() || function == "..." {
            return Err(place.problem("expected the pattern of one frame, such as \"step: raise\""));
        }
        let mut fields = vec![Field::Function(Text::literal(function, &place))];
        if !source.is_empty() {
            fields.push(Field::Source(Text::literal(source, &place)));
        }
        Ok(FramePattern { place, fields })
    }

    /// Reads the frame keys of a table that may hold others.
    pub(super) fn from_table(table: &Table, place: &Place) -> Result<FramePattern, Problem> {
        let given = keys::FRAME.iter().filter_map(|key| Some((key.name, table.get(key.name)?)));
        let fields = given.map(|(key, node)| Field::read(key, node));
        let fields = fields.collect::<Result<Vec<_>, _>>()?;
        Ok(FramePattern { place: place.clone(), fields })
    }

    pub(crate) fn matches(&self, frame: &Frame) -> bool {
        self.fit(frame, &Bindings::default()).is_ok()
    }

    pub(crate) fn matches_anything(&self) -> bool {
        self.fields.is_empty()
    }

    pub(super) fn fit(&self, frame: &Frame, bound: &Bindings) -> Result<Bindings, FrameMiss> {
        let mut fields = self.fields.iter().enumerate();
        fields.try_fold(bound.clone(), |bound, (index, field)| {
            field.fit(frame, &bound).map_err(|miss| FrameMiss { field: index, miss })
        })
    }

    pub(super) fn binds(&self) -> bool {
        self.fields.iter().filter_map(Field::text).any(Text::binds)
    }

    pub(super) fn function(&self) -> Option<&str> {
        self.fields.iter().find_map(|field| match field {
            Field::Function(text) => text.as_literal(),
            _ => None,
        })
    }

    pub(super) fn explain(&self, frame: &Frame, miss: &FrameMiss) -> String {
        if let Miss::Conflict(conflict) = &miss.miss {
            return conflict.clone();
        }
        let quoted = |text: Option<&str>| text.map(|text| format!("`{text}`"));
        let number = |number: Option<u32>| number.map(|number| number.to_string());
        let (noun, actual) = match &self.fields[miss.field] {
            Field::Function(_) => ("function", quoted(Some(frame.function_name()))),
            Field::Source(_) => ("source line", quoted(frame.source.as_deref())),
            Field::File(_) | Field::FileGlob(_) => ("file", quoted(frame.file.as_deref())),
            Field::Line(_) => ("line", number(frame.line)),
            Field::Column(_) => ("column", number(frame.column)),
            Field::Comment(_) => ("comment", quoted(frame.comment.as_deref())),
            Field::Mark(_) => ("mark", frame.mark.map(|mark| format!("{mark:?}").to_lowercase())),
            Field::Flag(key, _, wanted) => return format!("the frame's `{key}` is {}", !wanted),
            Field::Whole(_) => ("text", quoted(Some(&whole(frame)))),
        };
        match actual {
            Some(actual) => format!("the frame's {noun} is {actual}"),
            None => format!("the frame has no {noun}"),
        }
    }
}

impl Field {
    fn read(key: &'static str, node: &Node) -> Result<Field, Problem> {
        let flag = |of: fn(&Frame) -> bool| node.flag().map(|wanted| Field::Flag(key, of, wanted));
        let number = || match node.as_integer() {
            Some(number) => Ok(Text::literal(&number.to_string(), &node.place)),
            None if node.as_table().is_some() => Text::read(node),
            None => Err(node.expected("an integer or `{ regex = '...' }`")),
        };
        Ok(match key {
            "function" => Field::Function(Text::read(node)?),
            "source" => Field::Source(Text::read(node)?),
            "file" => match node.as_text().filter(|file| file.contains('*')) {
                Some(glob) if glob.starts_with('/') => {
                    Field::FileGlob(read_glob(glob, &node.place)?)
                }
                Some(glob) => Field::FileGlob(read_glob(&format!("**/{glob}"), &node.place)?),
                None => Field::File(Text::read(node)?),
            },
            "line" => Field::Line(number()?),
            "column" => Field::Column(number()?),
            "comment" => Field::Comment(Text::read(node)?),
            "mark" => Field::Mark(node.choice(
                "mark",
                &[
                    ("converted", Some(Mark::Converted)),
                    ("allowlisted", Some(Mark::Allowlisted)),
                    ("none", None),
                ],
            )?),
            "hidden" => flag(|frame| frame.hidden)?,
            "async" => flag(|frame| frame.is_async)?,
            "new" => flag(|frame| frame.is_constructor)?,
            "printed-source" => flag(Frame::source_printed)?,
            _ => Field::Whole(Text::regex(node)?),
        })
    }

    fn text(&self) -> Option<&Text> {
        match self {
            Field::Function(text)
            | Field::Source(text)
            | Field::File(text)
            | Field::Line(text)
            | Field::Column(text)
            | Field::Comment(text)
            | Field::Whole(text) => Some(text),
            Field::FileGlob(_) | Field::Mark(_) | Field::Flag(..) => None,
        }
    }

    fn fit(&self, frame: &Frame, bound: &Bindings) -> Result<Bindings, Miss> {
        let holds = |fits: bool| {
            if fits { Ok(bound.clone()) } else { Err(Miss::Differs) }
        };
        let by_rule = |text: &Text, actual: Option<&str>, rule: fn(&str, &str) -> bool| {
            text.fit(|literal| actual.is_some_and(|actual| rule(actual, literal)), actual, bound)
        };
        let number = |text: &Text, actual: Option<u32>| {
            by_rule(text, actual.map(|number| number.to_string()).as_deref(), |a, b| a == b)
        };
        let paths = || {
            let full = frame.site.as_ref().map(|site| site.path.as_str());
            frame.file.as_deref().into_iter().chain(full)
        };
        match self {
            Field::Function(text) => {
                text.fit(|name| frame.has_function(name), [frame.function_name()], bound)
            }
            Field::Source(text) => {
                by_rule(text, frame.source.as_deref(), |line, start| line.starts_with(start))
            }
            Field::File(text) => {
                text.fit(|tail| paths().any(|path| ends_in_path(path, tail)), paths(), bound)
            }
            Field::FileGlob(glob) => holds(paths().any(|path| glob.is_match(path))),
            Field::Line(text) => number(text, frame.line),
            Field::Column(text) => number(text, frame.column),
            Field::Comment(text) => by_rule(text, frame.comment.as_deref(), ends_in_comment),
            Field::Mark(mark) => holds(frame.mark == *mark),
            Field::Flag(_, of, wanted) => holds(of(frame) == *wanted),
            Field::Whole(text) => {
                text.fit(|_| false, [frame.function_name(), &whole(frame)], bound)
            }
        }
    }
}

/// Splits `"function: source"` at the first colon that is not half of Rust's `::`.
fn split_at_colon(text: &str) -> (&str, &str) {
    let is_lone = |at: &usize| !text[..*at].ends_with(':') && !text[at + 1..].starts_with(':');
    let colon = text.match_indices(':').map(|(at, _)| at).find(is_lone);
    colon.map_or((text, ""), |at| (&text[..at], &text[at + 1..]))
}

fn whole(frame: &Frame) -> String {
    format!("{}: {}", frame.function_name(), frame.source.as_deref().unwrap_or_default())
}

fn ends_in_path(path: &str, tail: &str) -> bool {
    let head = path.strip_suffix(tail.trim_start_matches("./"));
    head.is_some_and(|head| head.is_empty() || head.ends_with(['/', '\\']))
}

/// A label may follow another comment, as in `# noqa  # boom`.
fn ends_in_comment(comment: &str, label: &str) -> bool {
    let head = comment.strip_suffix(label).map(str::trim_end);
    head.is_some_and(|head| head.is_empty() || head.ends_with('#') || head.ends_with("//"))
}
