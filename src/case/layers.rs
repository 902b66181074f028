//! Stacks a case's layers (preset, shared settings, case, mode) and checks them as a whole.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::discover::{CaseFile, Root, SHARED_SETTINGS};
use super::preset::PRESETS;
use super::program::{Language, PROGRAM_KEYS};
use super::settings::{CLASS_KEYS, Filter, MODE_KEYS, Settings};
use super::unchecked::refuse_unchecked;
use crate::paths::shown;
use crate::problem::{Problem, nearest};
use crate::toml::{Entry, Node, Table};

/// Keys that speak of the case as a whole, and so cannot stand in a mode.
pub(super) const CASE_KEYS: &[&str] = &["preset", "modes", "mode"];
const MAX_CASE_BYTES: u64 = 16 << 20;

/// A case whose every mode has valid settings.
///
/// It keeps the shared TOML tree and no `Settings`, which would dwarf it in a large suite.
#[derive(Debug)]
pub(crate) struct Case {
    pub(crate) file: CaseFile,
    /// One for each test.
    pub(crate) modes: Vec<Mode>,
    pub(crate) is_audited: bool,
    pub(crate) uses_source_maps: bool,
    /// The files whose edits change the settings, whether or not they exist.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only `watch` needs them"))]
    pub(crate) layer_paths: Vec<PathBuf>,
    merged: Table,
}

/// What planning needs to know of a test without resolving its settings again.
#[derive(Debug)]
pub(crate) struct Mode {
    /// `None` in a case with no modes.
    pub(crate) name: Option<String>,
    pub(crate) has_snapshot: bool,
    /// It has requirements to look into, or a program to build, before it can run.
    pub(crate) needs_preparing: bool,
}

/// Loads cases, reading each shared layer once.
#[derive(Default)]
pub(crate) struct Loader {
    shared: HashMap<PathBuf, Result<Option<Table>, Problem>>,
    presets: HashMap<PathBuf, Table>,
}

impl Loader {
    pub(crate) fn load(&mut self, root: &Root, file: CaseFile) -> Result<Case, Problem> {
        file.refuse_bad_name()?;
        let own = read_layer(&file.path)?;
        self.stack(root, file, own)
    }

    /// Loads a case whose own layer is `text`, as if it stood at `file`.
    #[cfg(any(feature = "cli", test))]
    pub(crate) fn load_text(
        &mut self,
        root: &Root,
        file: CaseFile,
        text: &str,
    ) -> Result<Case, Problem> {
        let own = parse_layer(file.path.clone(), text)?;
        self.stack(root, file, own)
    }

    fn stack(&mut self, root: &Root, file: CaseFile, own: Table) -> Result<Case, Problem> {
        let folders =
            file.path.ancestors().skip(1).take_while(|folder| folder.starts_with(&root.folder));
        let mut layer_paths: Vec<PathBuf> =
            folders.map(|folder| folder.join(SHARED_SETTINGS)).collect();
        layer_paths.reverse();
        let mut layers = Vec::new();
        for path in &layer_paths {
            let read = || path.symlink_metadata().is_ok().then(|| read_layer(path)).transpose();
            layers.extend(self.shared.entry(path.clone()).or_insert_with(read).clone()?);
        }
        layers.push(own);
        if let Some(name) = layers.iter().rev().find_map(|layer| layer.get("preset")) {
            let (path, preset) = self.preset(name)?;
            layer_paths.push(path);
            layers.insert(0, preset);
        }

        let mut merged = Table::default();
        for layer in &layers {
            refuse_mistyped_modes(&merged, layer)?;
            merged = overlay(&merged, layer);
        }
        let names = tested_modes(&merged)?;
        let mut case = Case {
            file,
            modes: Vec::new(),
            is_audited: false,
            uses_source_maps: false,
            layer_paths,
            merged,
        };
        let tests = names
            .iter()
            .map(|name| case.settings(name.as_deref()))
            .collect::<Result<Vec<_>, _>>()?;
        let mut baselines: Vec<&str> =
            tests.iter().filter_map(|test| test.baseline.as_deref()).collect();
        baselines.dedup();
        let baselines = baselines
            .into_iter()
            .map(|name| case.settings(Some(name)))
            .collect::<Result<Vec<_>, _>>()?;
        case.is_audited = !baselines.is_empty();
        case.uses_source_maps =
            tests.iter().chain(&baselines).any(|run| run.filter == Some(Filter::SourceMap));
        case.modes.extend(names.into_iter().zip(&tests).map(|(name, test)| Mode {
            name,
            has_snapshot: test.snapshot,
            needs_preparing: !test.requires.is_empty() || test.program.language == Language::Rust,
        }));
        refuse_unchecked(&case, &tests, &layers)?;
        Ok(case)
    }

    fn preset(&mut self, name: &Node) -> Result<(PathBuf, Table), Problem> {
        let written = name.text()?;
        let is_file = written.ends_with(".toml");
        let path = if is_file {
            name.place.folder().join(written)
        } else {
            format!("<preset {written}>").into()
        };
        if !self.presets.contains_key(&path) {
            let layer = match is_file {
                true => read_layer(&path),
                false => parse_layer(path.clone(), name.choice("preset", PRESETS)?),
            };
            let layer = layer.map_err(|problem| Problem {
                place: problem.place.or(Some(name.place.clone())),
                ..problem
            })?;
            if let Some(nested) = layer.get("preset") {
                return Err(nested.place.problem("a preset cannot name another preset"));
            }
            self.presets.insert(path.clone(), layer);
        }
        Ok((path.clone(), self.presets[&path].clone()))
    }
}

impl Case {
    pub(crate) fn settings(&self, mode: Option<&str>) -> Result<Settings, Problem> {
        let table = match mode.and_then(|mode| self.mode_table(mode)) {
            Some(own) => overlay(&self.merged, own),
            None => self.merged.clone(),
        };
        Settings::read(&table, &self.file.path, mode, &mode_names(&self.merged))
    }

    /// Whether two modes run the same program in the same way, and differ only in what is made of it.
    pub(crate) fn run_alike(&self, first: &str, second: &str) -> bool {
        let mut own = [first, second]
            .into_iter()
            .filter_map(|mode| self.mode_table(mode))
            .flat_map(Table::entries);
        !own.any(|entry| PROGRAM_KEYS.contains(&&*entry.key) || CLASS_KEYS.contains(&&*entry.key))
    }

    fn mode_table(&self, mode: &str) -> Option<&Table> {
        self.merged.get("mode")?.as_table()?.get(mode)?.as_table()
    }
}

fn read_layer(path: &Path) -> Result<Table, Problem> {
    let refuse = |why: &dyn std::fmt::Display| {
        Problem::new(format!("cannot read {}: {why}", shown(path).display()))
    };
    let metadata = path.metadata().map_err(|error| refuse(&error))?;
    if !metadata.is_file() {
        return Err(refuse(&"it is not a regular file"));
    }
    if metadata.len() > MAX_CASE_BYTES {
        return Err(refuse(&format!("it is over the limit of {} MiB", MAX_CASE_BYTES >> 20)));
    }
    let text = std::fs::read_to_string(path).map_err(|error| refuse(&error))?;
    parse_layer(path.to_owned(), &text)
}

fn parse_layer(path: PathBuf, text: &str) -> Result<Table, Problem> {
    let layer = Table::parse(path, text)?;
    let mode_keys = [PROGRAM_KEYS, CLASS_KEYS, MODE_KEYS].concat();
    layer.only(&[&mode_keys, CASE_KEYS].concat())?;
    refuse_two_programs(&layer)?;
    for mode in layer.read("mode", Node::table)?.map(Table::entries).unwrap_or_default() {
        // The name becomes part of a file's name.
        if mode.key.is_empty()
            || !mode.key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
        {
            return Err(mode
                .key_place
                .problem("a mode's name is made of letters, digits, `_`, `-` and `.`"));
        }
        refuse_two_programs(mode.node.table()?.only(&mode_keys)?)?;
    }
    Ok(layer)
}

fn refuse_two_programs(table: &Table) -> Result<(), Problem> {
    match (table.entry("source"), table.entry("program")) {
        (Some(_), Some(program)) => {
            Err(program.key_place.problem("give `source` or `program`, not both"))
        }
        _ => Ok(()),
    }
}

/// `source` and `program` are two spellings of one setting, so either replaces the other.
fn overlay(lower: &Table, upper: &Table) -> Table {
    match (upper.get("source"), upper.get("program")) {
        (None, None) => lower.merged(upper),
        _ => lower.without("source").without("program").merged(upper),
    }
}

pub(super) fn mode_entries(table: &Table) -> &[Entry] {
    table.get("mode").and_then(Node::as_table).map(Table::entries).unwrap_or_default()
}

fn mode_names(table: &Table) -> Vec<&str> {
    mode_entries(table).iter().map(|mode| &*mode.key).collect()
}

/// A new mode that nothing refers to, and that resembles one from below, is a slip.
fn refuse_mistyped_modes(lower: &Table, layer: &Table) -> Result<(), Problem> {
    let known = mode_names(lower);
    let Some(listed) = layer.get("modes").or(lower.get("modes")) else {
        return Ok(());
    };
    let mut used = listed.each(Node::text)?;
    used.extend(layer.get("baseline").and_then(Node::as_text).map(|name| &**name));
    let is_idle = |mode: &&Entry| !known.contains(&&*mode.key) && !used.contains(&&*mode.key);
    match mode_entries(layer)
        .iter()
        .filter(is_idle)
        .find(|mode| nearest(&mode.key, &known).is_some())
    {
        Some(mode) => Err(mode.key_place.unknown("mode", &mode.key, &known)),
        None => Ok(()),
    }
}

/// The modes in `modes`, or else every mode but the baseline.
fn tested_modes(merged: &Table) -> Result<Vec<Option<String>>, Problem> {
    let defined = mode_names(merged);
    let mut tested = Vec::new();
    if let Some(listed) = merged.get("modes") {
        listed.each(|mode| {
            let name = mode.text()?;
            if !defined.contains(&name) {
                return Err(mode.place.unknown("mode", name, &defined));
            }
            if tested.contains(&name) {
                return Err(mode.place.problem(format!("mode `{name}` is listed twice")));
            }
            tested.push(name);
            Ok(())
        })?;
    } else {
        let baseline = merged.get("baseline").and_then(Node::as_text);
        tested.extend(
            defined.iter().filter(|mode| baseline.is_none_or(|baseline| **baseline != ***mode)),
        );
    }
    match tested.is_empty() {
        true => Ok(vec![None]),
        false => Ok(tested.into_iter().map(|mode| Some(mode.to_owned())).collect()),
    }
}
