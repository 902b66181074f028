//! One mode's settings, resolved once into the form that the later steps use.

use std::path::Path;
use std::sync::Arc;

use regex::Regex;

use super::program::{Capture, Program};
use super::promises::{Filter, Known, Promises};
use super::requirement::Requirement;
use super::selector::Selector;
use crate::pattern::{Expectation, read_regex};
use crate::problem::{Place, Problem};
use crate::toml::{Node, Table};
use crate::trace::StackKind;

pub(crate) struct Settings {
    pub(crate) program: Program,
    pub(crate) classes: Classes,
    /// `None` if the test is not audited, as that of the baseline itself is not.
    pub(crate) baseline: Option<Baseline>,
    pub(crate) inject: bool,
    pub(crate) filter: Option<Filter>,
    pub(crate) show_runtime: bool,
    /// The case says `internal = []`: what it tests passes traces on, and has no frames to cut.
    pub(crate) has_no_framework: bool,
    pub(crate) promises: Promises,
    pub(crate) known: Vec<Known>,
    pub(crate) requires: Vec<Requirement>,
    pub(crate) snapshot: bool,
    pub(super) snapshot_place: Option<Place>,
    pub(crate) redact: Vec<(Arc<Regex>, String)>,
    pub(crate) expect: Option<Expectation>,
}

/// What the audit compares a mode with.
#[derive(PartialEq)]
pub(crate) enum Baseline {
    /// The run of this mode, and for a live Python exception also the witness of that run.
    Mode(String),
    /// The witness of the mode's own run.
    Witness,
}

/// Which frames are whose, and which stacks in a message hold further frames.
#[derive(Default)]
pub(crate) struct Classes {
    pub(crate) internal: Vec<Selector>,
    /// Frames beside the language's own. An empty list says that none at all are runtime.
    pub(crate) runtime: Option<Vec<Selector>>,
    pub(crate) generated: Vec<Selector>,
    pub(crate) stacks: Vec<StackKind>,
}

impl Settings {
    pub(super) fn read(
        table: &Table,
        case: &Path,
        mode: Option<&str>,
        modes: &[&str],
    ) -> Result<Settings, Problem> {
        let program = Program::read(table, case)?;
        let read_baseline = |node| read_baseline(node, modes, program.capture);
        let baseline = table.read("baseline", read_baseline)?.flatten();
        let filter = table.read("filter", Filter::read)?.flatten();
        let expect = table.read("expect", Expectation::read)?;
        let mut stacks =
            table.read_each("stacks", |name| name.choice("kind of stack", &StackKind::NAMED))?;
        if stacks.is_empty() && table.get("expect").is_some_and(expects_stacks) {
            stacks.extend(StackKind::OF_COMPILERS);
        }
        // With no preset to say so, the one kind that any Python library may print is read.
        if table.get("stacks").is_none() && baseline == Some(Baseline::Witness) {
            stacks.push(StackKind::Traceback);
        }
        let inject = table.read("inject", |node| match node.flag()? {
            true if program.capture != Capture::Exception => Err(node
                .place
                .problem("`inject` needs a Python program whose exception is read live")),
            inject => Ok(inject),
        })?;
        Ok(Settings {
            inject: inject.unwrap_or(false),
            program,
            classes: Classes {
                internal: table.read_each("internal", Selector::read)?,
                runtime: table.read("runtime", |list| list.each(Selector::read))?,
                generated: table.read_each("generated", Selector::read)?,
                stacks,
            },
            baseline: baseline.filter(
                |baseline| !matches!(baseline, Baseline::Mode(off) if Some(&**off) == mode),
            ),
            filter,
            show_runtime: table.read("show-runtime", Node::flag)?.unwrap_or(false),
            has_no_framework: table
                .read("internal", |list| list.each(Ok))?
                .is_some_and(|list| list.is_empty()),
            promises: Promises::read(table, filter)?,
            known: table.read_each("known", |entry| Known::read(entry, modes))?,
            requires: table.read_each("requires", Requirement::read)?,
            snapshot: table.read("snapshot", Node::flag)?.unwrap_or(true),
            snapshot_place: table.get("snapshot").map(|node| node.place.clone()),
            redact: table.read("redact", read_redactions)?.unwrap_or_default(),
            expect,
        })
    }

    /// The mode that has filtering off.
    pub(crate) fn baseline_mode(&self) -> Option<&str> {
        match &self.baseline {
            Some(Baseline::Mode(name)) => Some(name),
            _ => None,
        }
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
            Selector::Name(name) if !name.starts_with('<') => Some(name.as_str()),
            _ => None,
        })
    }
}

/// Whether an `[expect]` table has `embedded` at any depth.
fn expects_stacks(expect: &Node) -> bool {
    match expect.as_table() {
        Some(table) => {
            let mut entries = table.entries().iter();
            entries.any(|entry| &*entry.key == "embedded" || expects_stacks(&entry.node))
        }
        None => {
            expect.each(|member| Ok(expects_stacks(member))).is_ok_and(|all| all.contains(&true))
        }
    }
}

fn read_baseline(
    node: &Node,
    modes: &[&str],
    capture: Capture,
) -> Result<Option<Baseline>, Problem> {
    match (node.as_text(), node.as_flag()) {
        (Some(name), _) if modes.contains(&&**name) => Ok(Some(Baseline::Mode(name.to_string()))),
        (Some(name), _) => Err(node.place.unknown("mode", name, modes)),
        (_, Some(true)) if capture != Capture::Exception => Err(node.place.problem(
            "`baseline = true` needs a live Python exception: name the mode that has filtering off",
        )),
        (_, Some(is_audited)) => Ok(is_audited.then_some(Baseline::Witness)),
        _ => Err(node.expected("a mode's name, `true` or `false`")),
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
