//! What a mode promises and may rightly change, and the findings that a case accepts.

use std::sync::Arc;

use regex::Regex;

use super::selector::Selector;
use crate::finding::Rule;
use crate::keys::{self, Key};
use crate::pattern::{Additions, Text, read_regex};
use crate::problem::{Place, Problem};
use crate::toml::{Entry, Node, Table};
use crate::trace::Frame;

const DEFAULT_NOTE: &str = "Internal frames were removed from this traceback.";
const DEFAULT_ORIGINAL: &str = "UnfilteredStackTrace";

#[derive(Default)]
pub(crate) struct Promises {
    pub(crate) allow: Vec<Selector>,
    pub(crate) allow_innermost: bool,
    /// Any frame may show in a message's stack that says where an operation was made.
    pub(crate) allow_in_operations: bool,
    pub(crate) note: Option<String>,
    pub(crate) note_is_optional: bool,
    pub(crate) original: Option<String>,
    /// The original goes on above the place where the error was filtered.
    pub(crate) original_has_callers: bool,
    pub(crate) rewrites: Vec<Rewrite>,
}

pub(crate) enum Rewrite {
    /// A regex whose group `message` is the old message.
    Wrap(Arc<Regex>),
    /// A cause or context that the framework raised and caught by itself may go.
    DropInternalCauses,
    /// These frames of the user's may go, as Typer cuts `<module>`.
    DropFrames(Selector),
    /// These frames may appear, as Jinja adds the template's to a syntax error.
    AddFrames(Selector),
    /// The parts of a message that this matches may go.
    Shorten(Arc<Regex>),
    Type {
        from: Option<Text>,
        except: Vec<Text>,
        to: Text,
    },
}

/// An accepted finding.
pub(crate) struct Known {
    pub(crate) rule: Rule,
    pub(crate) frames: Vec<Selector>,
    /// A part of the finding's text.
    pub(crate) says: Option<String>,
    /// With `inject`, the framework's function whose routes have the finding.
    pub(crate) entry: Option<String>,
    pub(crate) place: Place,
    modes: Option<Vec<String>>,
}

/// A reference filter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Filter {
    Tracebackhide,
    RemoveFrames,
    QuietRemoveFrames,
    SourceMap,
}

impl Filter {
    pub(super) fn read(node: &Node) -> Result<Option<Filter>, Problem> {
        if node.as_flag() == Some(false) {
            return Ok(None);
        }
        let filters = [
            ("tracebackhide", Filter::Tracebackhide),
            ("remove_frames", Filter::RemoveFrames),
            ("quiet_remove_frames", Filter::QuietRemoveFrames),
            ("source_map", Filter::SourceMap),
        ];
        match node.choice("filter", &filters)? {
            Filter::SourceMap if !cfg!(feature = "source-map") => Err(node
                .place
                .problem("this filter needs the `source-map` feature of the trytrace crate")),
            filter => Ok(Some(filter)),
        }
    }
}

impl Promises {
    pub(super) fn read(table: &Table, filter: Option<Filter>) -> Result<Promises, Problem> {
        let (mut allow, mut allow_innermost, mut allow_in_operations) = (Vec::new(), false, false);
        table.read_each("allow", |node| {
            match node.as_text().map(|word| &**word) {
                Some("innermost") => allow_innermost = true,
                Some("operations") => allow_in_operations = true,
                _ => allow.push(Selector::read_frames(node)?),
            }
            Ok(())
        })?;
        let note = table.read("note", |node| read_promise(node, keys::NOTE))?.flatten();
        let original = table.read("original", |node| read_promise(node, keys::ORIGINAL))?.flatten();
        // A reference filter keeps its promise whether or not the case spells it out.
        let by_default = |of: Filter, text: &str| (filter == Some(of)).then(|| text.to_owned());
        Ok(Promises {
            allow,
            allow_innermost,
            allow_in_operations,
            note_is_optional: note.as_ref().is_some_and(|(_, is_optional)| *is_optional),
            note: note
                .map(|(text, _)| text)
                .or(by_default(Filter::QuietRemoveFrames, DEFAULT_NOTE)),
            original_has_callers: original.as_ref().is_some_and(|(_, callers)| *callers),
            original: original
                .map(|(kind, _)| kind)
                .or(by_default(Filter::RemoveFrames, DEFAULT_ORIGINAL)),
            rewrites: table.read_each("rewrites", Rewrite::read)?,
        })
    }

    pub(crate) fn additions(&self) -> Additions<'_> {
        Additions { note: self.note.as_deref(), original: self.original.as_deref() }
    }

    pub(crate) fn drops_internal_causes(&self) -> bool {
        self.rewrites.iter().any(|rewrite| matches!(rewrite, Rewrite::DropInternalCauses))
    }

    pub(crate) fn may_drop(&self, frame: &Frame) -> bool {
        self.rewrites
            .iter()
            .any(|it| matches!(it, Rewrite::DropFrames(frames) if frames.names(frame)))
    }

    pub(crate) fn may_add(&self, frame: &Frame) -> bool {
        self.rewrites
            .iter()
            .any(|it| matches!(it, Rewrite::AddFrames(frames) if frames.names(frame)))
    }
}

/// A text, or a table of the two `keys`, a text and a flag. `false` withdraws what a lower layer
/// promised.
fn read_promise(node: &Node, keys: &[Key]) -> Result<Option<(String, bool)>, Problem> {
    let (text, flag) = match node.as_table() {
        Some(table) => {
            let text = table.only(&keys::names(keys))?.get(keys[0].name);
            let lacks = || node.place.problem(format!("this needs a `{}`", keys[0].name));
            (text.ok_or_else(lacks)?, table.read(keys[1].name, Node::flag)?.unwrap_or(false))
        }
        None if node.as_flag() == Some(false) => return Ok(None),
        None => (node, false),
    };
    match text.as_text() {
        Some(empty) if empty.trim().is_empty() => {
            Err(text.place.problem("an empty text promises nothing: say `false`"))
        }
        Some(text) => Ok(Some((text.to_string(), flag))),
        None => Err(text.expected("a string or `false`")),
    }
}

impl Rewrite {
    fn read(node: &Node) -> Result<Rewrite, Problem> {
        let table = node.table()?.only(&keys::names(keys::REWRITE))?;
        let is_of_types = |entry: &Entry| ["from", "except", "to"].contains(&&*entry.key);
        if let Some(to) = table.get("to").filter(|_| table.entries().iter().all(is_of_types)) {
            return Ok(Rewrite::Type {
                from: table.read("from", Text::read)?,
                except: table.read_each("except", Text::read)?,
                to: Text::read(to)?,
            });
        }
        let shapes =
            "a rewrite is `{ from, except, to }`, or one of `wrap`, `shorten`, `drop` and `add`";
        let [Entry { key, node: value, .. }] = table.entries() else {
            return Err(node.place.problem(shapes));
        };
        match &**key {
            "drop" if value.text().is_ok_and(|text| text == "internal-causes") => {
                Ok(Rewrite::DropInternalCauses)
            }
            "drop" => Selector::read_frames(value).map(Rewrite::DropFrames),
            "add" => Selector::read_frames(value).map(Rewrite::AddFrames),
            "shorten" => read_regex(value).map(Rewrite::Shorten),
            "wrap" => match read_regex(value)? {
                regex if regex.capture_names().any(|name| name == Some("message")) => {
                    Ok(Rewrite::Wrap(regex))
                }
                _ => Err(value
                    .place
                    .problem("`wrap` needs a group `(?<message>...)` for the old message")),
            },
            _ => Err(node.place.problem(shapes)),
        }
    }
}

impl Known {
    pub(super) fn read(node: &Node, modes: &[&str]) -> Result<Known, Problem> {
        let table = node.table()?.only(&keys::names(keys::KNOWN))?;
        let lacks = |what: &str| node.place.problem(format!("a `known` entry needs {what}"));
        let rules = Rule::AUDIT.map(|rule| (rule.name(), rule));
        let rule = table
            .read("rule", |rule| rule.choice("rule", &rules))?
            .ok_or_else(|| lacks("a `rule`"))?;
        if table.read("why", Node::text)?.is_none_or(|why| why.trim().is_empty()) {
            return Err(lacks("a `why`"));
        }
        let frames = table.read_each("frames", Selector::read_frames)?;
        match (rule.is_about_frames(), table.entry("frames")) {
            (true, _) if frames.is_empty() => {
                return Err(lacks(&format!(
                    "`frames` for `{rule}`, so that another frame still fails"
                )));
            }
            (false, Some(entry)) if !frames.is_empty() => {
                return Err(entry
                    .key_place
                    .problem(format!("`{rule}` is not about particular frames")));
            }
            _ => {}
        }
        let read_mode = |mode: &Node| match mode.text()? {
            name if modes.contains(&name) => Ok(name.to_owned()),
            name => Err(mode.place.unknown("mode", name, modes)),
        };
        let modes = table.read("modes", |list| list.each(read_mode))?;
        Ok(Known {
            rule,
            frames,
            says: table.read("says", Node::string)?,
            entry: table.read("entry", Node::string)?,
            place: node.place.clone(),
            modes,
        })
    }

    pub(crate) fn applies_to(&self, mode: Option<&str>) -> bool {
        self.modes
            .as_ref()
            .is_none_or(|modes| modes.iter().any(|listed| Some(listed.as_str()) == mode))
    }
}
