//! Stacks a case's layers (preset, shared settings, case, mode) and checks them as a whole.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::discover::{CaseFile, Root, SHARED_SETTINGS};
use super::modes::{mode_names, refuse_mistyped_modes, tested_modes};
use super::preset::PRESETS;
use super::promises::Filter;
use super::settings::Settings;
use super::unchecked::{checks_nothing, refuse_unchecked};
use crate::keys::{self, Reach};
use crate::language::{Launcher, RUST};
use crate::paths::shown;
use crate::problem::Problem;
use crate::toml::{Node, Table};

const MAX_CASE_BYTES: u64 = 16 << 20;

/// A case whose every mode has valid settings.
///
/// It keeps the merged TOML, which cases share, and reads `Settings` from it on demand. Keeping
/// those for every test would take far more memory in a large suite.
#[derive(Debug)]
pub(crate) struct Case {
    pub(crate) file: CaseFile,
    /// One for each test.
    pub(crate) modes: Vec<TestOutline>,
    pub(crate) is_audited: bool,
    pub(crate) uses_source_maps: bool,
    /// The files whose edits change the settings, whether or not they exist.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only `watch` needs them"))]
    pub(crate) layer_paths: Vec<PathBuf>,
    merged: Table,
}

/// What planning needs to know of a test without resolving its settings again.
#[derive(Debug)]
pub(crate) struct TestOutline {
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
        let (case, unchecked) = self.stack(root, file, own)?;
        unchecked.map_or(Ok(case), Err)
    }

    /// Loads a case whose own layer is `data`, as if it stood at `file`. The layer may check
    /// nothing, since the caller may want only the trace.
    #[cfg(feature = "cli")]
    pub(crate) fn load_data(
        &mut self,
        root: &Root,
        file: CaseFile,
        data: &impl serde::Serialize,
    ) -> Result<Case, Problem> {
        let own = checked_layer(Table::from_data(file.path.clone(), data)?)?;
        Ok(self.stack(root, file, own)?.0)
    }

    #[cfg(test)]
    pub(crate) fn load_text(
        &mut self,
        root: &Root,
        file: CaseFile,
        text: &str,
    ) -> Result<Case, Problem> {
        let own = parse_layer(file.path.clone(), text)?;
        Ok(self.stack(root, file, own)?.0)
    }

    /// The case, and the problem to report if one of its tests checks nothing.
    fn stack(
        &mut self,
        root: &Root,
        file: CaseFile,
        own: Table,
    ) -> Result<(Case, Option<Problem>), Problem> {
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
        let mut presets = Vec::new();
        let mut next = layers.iter().rev().find_map(|layer| layer.get("preset")).cloned();
        while let Some(name) = next {
            let (path, preset) = self.preset(&name)?;
            if presets.contains(&path) {
                let message = format!("preset `{}` extends itself", name.text()?);
                return Err(name.place.problem(message));
            }
            presets.push(path);
            next = preset.get("preset").cloned();
            layers.insert(0, preset);
        }
        if layers[..presets.len()].iter().any(is_rust) {
            // A preset lies below every other layer, but counts from the one that names it.
            let naming = layers.iter().rposition(|layer| layer.get("preset").is_some());
            let outer = layers[..naming.unwrap_or_default()].iter_mut().skip(presets.len());
            for layer in outer.filter(|layer| layer.get("command").is_some()) {
                *layer = layer.without("command").without("language");
            }
        }
        layer_paths.append(&mut presets);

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
            tests.iter().filter_map(|test| test.baseline_mode()).collect();
        baselines.dedup();
        let baselines = baselines
            .into_iter()
            .map(|name| case.settings(Some(name)))
            .collect::<Result<Vec<_>, _>>()?;
        case.is_audited = tests.iter().any(|test| test.baseline.is_some());
        case.uses_source_maps =
            tests.iter().chain(&baselines).any(|run| run.filter == Some(Filter::SourceMap));
        let named: Vec<_> = names.iter().map(Option::as_deref).zip(&tests).collect();
        refuse_unchecked(&case.file.path, &named, &layers)?;
        let unchecked = checks_nothing(&case.file.path, &named);
        case.modes.extend(names.into_iter().zip(&tests).map(|(name, test)| TestOutline {
            name,
            has_snapshot: test.snapshot,
            needs_preparing: !test.requires.is_empty()
                || !test.program.features.is_empty()
                || test.program.launcher() == Some(Launcher::Cargo),
        }));
        Ok((case, unchecked))
    }

    fn preset(&mut self, name: &Node) -> Result<(PathBuf, Table), Problem> {
        let written = name.text()?;
        let is_file = written.ends_with(".toml");
        let path = if is_file {
            // In a cycle through `..`, the path would grow and never repeat.
            let path = name.place.folder().join(written);
            let folder = path.parent().filter(|_| written.contains(".."));
            let folder = folder.and_then(|folder| folder.canonicalize().ok());
            folder.zip(path.file_name()).map_or(path.clone(), |(folder, file)| folder.join(file))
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
        Settings::read(&table.without("mode").settled(), &self.file.path, mode, &self.mode_names())
    }

    /// Every mode that is defined, whether or not it is a test.
    pub(crate) fn mode_names(&self) -> Vec<&str> {
        mode_names(&self.merged)
    }

    /// Whether two modes run the same program in the same way, and differ only in what is made of it.
    pub(crate) fn run_alike(&self, first: &str, second: &str) -> bool {
        let mut own = [first, second]
            .into_iter()
            .filter_map(|mode| self.mode_table(mode))
            .flat_map(Table::entries);
        let judging = keys::names(&keys::settings(|reach| reach == Reach::Judgement));
        own.all(|entry| judging.contains(&&*entry.key))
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
    checked_layer(Table::parse(path, text)?)
}

fn checked_layer(layer: Table) -> Result<Table, Problem> {
    layer.only(&keys::names(&keys::settings(|_| true)))?;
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
        let mode_keys = keys::names(&keys::settings(|reach| reach != Reach::Case));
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

/// A layer that asks for Rust drops an inherited `command`, such as the one that runs the
/// interpreter for the other cases of its folder.
fn is_rust(layer: &Table) -> bool {
    layer.get("language").and_then(Node::as_text).is_some_and(|name| **name == *RUST.name)
}

/// `source` and `program` are two spellings of one setting, so either replaces the other.
fn overlay(lower: &Table, upper: &Table) -> Table {
    if is_rust(upper) && lower.get("command").is_some() {
        return overlay(&lower.without("command"), upper);
    }
    match (upper.get("source"), upper.get("program")) {
        (None, None) => lower.merged(upper),
        _ => lower.without("source").without("program").merged(upper),
    }
}
