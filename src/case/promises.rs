//! What a mode promises and may rightly change, and the findings that a case accepts.

use std::sync::Arc;

use regex::Regex;

use super::selector::Selector;
use crate::finding::Rule;
use crate::keys;
use crate::pattern::{Additions, Text, read_regex};
use crate::problem::{Place, Problem};
use crate::toml::{Node, Table};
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
        let original = table.read("original", read_original)?.flatten();
        // A reference filter keeps its promise whether or not the case spells it out.
        let by_default = |of: Filter, text: &str| (filter == Some(of)).then(|| text.to_owned());
        Ok(Promises {
            allow,
            allow_innermost,
            allow_in_operations,
            note: table
                .read("note", read_promise)?
                .flatten()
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

    /// Whether the frame at `index` may show although it is internal.
    pub(crate) fn allows(&self, frames: &[Frame], index: usize) -> bool {
        (self.allow_innermost && index + 1 == frames.len())
            || self.allow.iter().any(|selector| selector.names(&frames[index]))
    }
}

/// A text, or `false` to withdraw what a lower layer promised.
fn read_promise(node: &Node) -> Result<Option<String>, Problem> {
    match node.as_text() {
        Some(text) if text.trim().is_empty() => {
            Err(node.place.problem("an empty text promises nothing: say `false`"))
        }
        Some(text) => Ok(Some(text.to_string())),
        None if node.as_flag() == Some(false) => Ok(None),
        None => Err(node.expected("a string or `false`")),
    }
}

fn read_original(node: &Node) -> Result<Option<(String, bool)>, Problem> {
    let Some(table) = node.as_table() else {
        return Ok(read_promise(node)?.map(|kind| (kind, false)));
    };
    table.only(&keys::names(keys::ORIGINAL))?;
    let kind = table
        .read("type", Node::string)?
        .ok_or_else(|| node.place.problem("`original` needs a `type`"))?;
    Ok(Some((kind, table.read("callers", Node::flag)?.unwrap_or(false))))
}

impl Rewrite {
    fn read(node: &Node) -> Result<Rewrite, Problem> {
        let table = node.table()?.only(&["wrap", "from", "except", "to", "drop"])?;
        if let Some(dropped) = table.get("drop").filter(|_| table.entries().len() == 1) {
            return dropped
                .choice("thing to drop", &[("internal-causes", ())])
                .map(|()| Rewrite::DropInternalCauses);
        }
        match (table.get("wrap"), table.get("to")) {
            (Some(wrap), None) if table.entries().len() == 1 => {
                let regex = read_regex(wrap)?;
                match regex.capture_names().flatten().any(|name| name == "message") {
                    true => Ok(Rewrite::Wrap(regex)),
                    false => Err(wrap
                        .place
                        .problem("`wrap` needs a group `(?<message>...)` for the old message")),
                }
            }
            (None, Some(to)) if table.get("drop").is_none() => Ok(Rewrite::Type {
                from: table.read("from", Text::read)?,
                except: table.read_each("except", Text::read)?,
                to: Text::read(to)?,
            }),
            _ => Err(node
                .place
                .problem("a rewrite is one of `{ wrap }`, `{ from, except, to }` and `{ drop }`")),
        }
    }
}

impl Known {
    pub(super) fn read(node: &Node, modes: &[&str]) -> Result<Known, Problem> {
        let table = node.table()?.only(&["rule", "why", "frames", "modes"])?;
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
        Ok(Known { rule, frames, place: node.place.clone(), modes })
    }

    pub(crate) fn applies_to(&self, mode: Option<&str>) -> bool {
        self.modes
            .as_ref()
            .is_none_or(|modes| modes.iter().any(|listed| Some(listed.as_str()) == mode))
    }
}
