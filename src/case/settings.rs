//! One mode's settings, resolved once into the form that the later steps use.

use std::path::Path;
use std::sync::Arc;

use regex::Regex;

use super::program::Program;
use super::promises::{Known, Promises};
use super::requirement::Requirement;
use super::selector::Selector;
use crate::pattern::{Expectation, read_regex};
use crate::problem::{Place, Problem};
use crate::toml::{Node, Table};

pub(super) const CLASS_KEYS: &[&str] = &["internal", "runtime", "generated"];
/// Keys that change what is made of a run, and not the run.
pub(super) const MODE_KEYS: &[&str] = &[
    "baseline",
    "show-runtime",
    "allow",
    "filter",
    "note",
    "original",
    "rewrites",
    "requires",
    "known",
    "snapshot",
    "redact",
    "expect",
];

pub(crate) struct Settings {
    pub(crate) program: Program,
    pub(crate) classes: Classes,
    /// The mode to audit against. The baseline's own test has none.
    pub(crate) baseline: Option<String>,
    pub(crate) filter: Option<Filter>,
    pub(crate) show_runtime: bool,
    pub(crate) promises: Promises,
    pub(crate) known: Vec<Known>,
    pub(crate) requires: Vec<Requirement>,
    pub(crate) snapshot: bool,
    pub(super) snapshot_place: Option<Place>,
    pub(crate) redact: Vec<(Arc<Regex>, String)>,
    pub(crate) expect: Option<Expectation>,
}

/// Which frames are whose.
#[derive(Default)]
pub(crate) struct Classes {
    pub(crate) internal: Vec<Selector>,
    /// Frames beside the language's own. An empty list says that none at all are runtime.
    pub(crate) runtime: Option<Vec<Selector>>,
    pub(crate) generated: Vec<Selector>,
}

/// A reference filter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Filter {
    Tracebackhide,
    RemoveFrames,
    QuietRemoveFrames,
    SourceMap,
}

impl Settings {
    pub(super) fn read(
        table: &Table,
        case: &Path,
        mode: Option<&str>,
        modes: &[&str],
    ) -> Result<Settings, Problem> {
        let baseline = table.read("baseline", |baseline| read_baseline(baseline, modes))?.flatten();
        let filter = table.read("filter", read_filter)?.flatten();
        Ok(Settings {
            program: Program::read(table, case)?,
            classes: Classes {
                internal: table.read_each("internal", Selector::read)?,
                runtime: table.read("runtime", |list| list.each(Selector::read))?,
                generated: table.read_each("generated", Selector::read)?,
            },
            baseline: baseline.filter(|baseline| Some(baseline.as_str()) != mode),
            filter,
            show_runtime: table.read("show-runtime", Node::flag)?.unwrap_or(false),
            promises: Promises::read(table, filter)?,
            known: table.read_each("known", |entry| Known::read(entry, modes))?,
            requires: table.read_each("requires", Requirement::read)?,
            snapshot: table.read("snapshot", Node::flag)?.unwrap_or(true),
            snapshot_place: table.get("snapshot").map(|node| node.place.clone()),
            redact: table.read("redact", read_redactions)?.unwrap_or_default(),
            expect: table.read("expect", Expectation::read)?,
        })
    }

    pub(super) fn checks_something(&self) -> bool {
        let has_original = self.promises.original.is_some();
        let has_pattern =
            self.expect.as_ref().is_some_and(|expect| expect.checks_something(has_original));
        self.snapshot || self.baseline.is_some() || has_pattern
    }
}

impl Classes {
    pub(crate) fn package_names(&self) -> impl Iterator<Item = &str> {
        let selectors =
            self.internal.iter().chain(self.runtime.iter().flatten()).chain(&self.generated);
        selectors.filter_map(|selector| match selector {
            Selector::Name(name) => Some(name.as_str()),
            _ => None,
        })
    }
}

fn read_baseline(node: &Node, modes: &[&str]) -> Result<Option<String>, Problem> {
    match node.as_text() {
        Some(name) if modes.contains(&&**name) => Ok(Some(name.to_string())),
        Some(name) => Err(node.place.unknown("mode", name, modes)),
        None if node.as_flag() == Some(false) => Ok(None),
        None => Err(node.expected("a mode's name or `false`")),
    }
}

fn read_filter(node: &Node) -> Result<Option<Filter>, Problem> {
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

/// A table from regexes to their replacements, so that each layer can add its own.
fn read_redactions(node: &Node) -> Result<Vec<(Arc<Regex>, String)>, Problem> {
    let table = node
        .as_table()
        .ok_or_else(|| node.expected("a table such as `{ 'port \\d+' = \"port [port]\" }`"))?;
    let entries = table.entries().iter();
    entries.map(|entry| Ok((read_regex(&entry.key_as_value())?, entry.node.string()?))).collect()
}
