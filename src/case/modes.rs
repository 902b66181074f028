//! The modes that a case's layers define, and which of them are tests.

use crate::problem::{Problem, nearest};
use crate::toml::{Entry, Node, Table};

/// The `[mode.NAME]` tables.
pub(super) fn mode_entries(table: &Table) -> &[Entry] {
    table.get("mode").and_then(Node::as_table).map(Table::entries).unwrap_or_default()
}

pub(super) fn mode_names(table: &Table) -> Vec<&str> {
    mode_entries(table).iter().map(|mode| &*mode.key).collect()
}

/// Refuses `[mode.remove_frame]` over a preset that has `remove_frames`: a new mode that nothing
/// refers to, and whose name is close to one from below, is a typo.
pub(super) fn refuse_mistyped_modes(lower: &Table, layer: &Table) -> Result<(), Problem> {
    let known = mode_names(lower);
    let Some(listed) = layer.get("modes").or(lower.get("modes")) else {
        return Ok(());
    };
    let mut used = listed.each(Node::text)?;
    used.extend(layer.get("baseline").and_then(Node::as_text).map(|name| &**name));
    let is_idle = |mode: &&Entry| !known.contains(&&*mode.key) && !used.contains(&&*mode.key);
    let mut idle = mode_entries(layer).iter().filter(is_idle);
    match idle.find(|mode| nearest(&mode.key, &known).is_some()) {
        Some(mode) => Err(mode.key_place.unknown("mode", &mode.key, &known)),
        None => Ok(()),
    }
}

/// The modes in `modes`, or else every mode but the baseline. A case with none is one test, `None`.
pub(super) fn tested_modes(merged: &Table) -> Result<Vec<Option<String>>, Problem> {
    let defined = mode_names(merged);
    let mut tested = Vec::new();
    let mut takes_the_rest = merged.get("modes").is_none();
    merged.read_each("modes", |mode| {
        match mode.text()? {
            // No layer below has `modes`, so what it keeps is the default.
            _ if mode.is_ellipsis() => takes_the_rest = true,
            name if !defined.contains(&name) => {
                return Err(mode.place.unknown("mode", name, &defined));
            }
            name if tested.contains(&name) => {
                return Err(mode.place.problem(format!("mode `{name}` is listed twice")));
            }
            name => tested.push(name),
        }
        Ok(())
    })?;
    if takes_the_rest {
        let baseline = merged.get("baseline").and_then(Node::as_text).map(|name| &**name);
        let is_tested = |mode: &&str| Some(*mode) != baseline || tested.contains(mode);
        tested = defined.into_iter().filter(is_tested).collect();
    }
    match tested.is_empty() {
        true => Ok(vec![None]),
        false => Ok(tested.into_iter().map(|mode| Some(mode.to_owned())).collect()),
    }
}
