//! Tells case files from the other TOML files that pytest comes across.
//!
//! The command is only ever pointed at cases. The plugin is loaded in every project of its
//! environment, where `tests/cases/big.toml` may be a parser's input, and has to be left alone.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::case::{CaseFile, Loader, Root};
use crate::check::snapshot::Store;
use crate::keys;
use crate::problem::{Problem, nearest};

#[derive(Deserialize)]
pub(super) struct File {
    path: PathBuf,
    /// pytest was given this file, or a folder of cases above it.
    is_named: bool,
}

#[derive(Default)]
pub(super) struct Collector {
    loader: Loader,
    /// By the folder of the root.
    suites: HashMap<PathBuf, Suite>,
}

struct Suite {
    /// The names of the cases that have a snapshot.
    recorded: HashSet<String>,
    /// `None` until it is needed.
    is_ours: Option<bool>,
}

impl Collector {
    /// A case that does not load has one test, which fails.
    pub(super) fn list(&mut self, File { path, is_named }: &File) -> Result<Value, Problem> {
        let (root, path) = Root::enclosing(path)?;
        let file = root.case_file(path);
        let loader = &mut self.loader;
        let suite = self.suites.entry(root.folder.clone()).or_insert_with(|| Suite::of(&root));
        let case = loader.load(&root, file.clone());
        let is_case = crate::case::is_case_or_settings(&file.path)
            && !file.path.ends_with("trytrace.toml")
            && (suite.recorded.contains(&file.name)
                || ((case.is_ok() || was_meant_as_case(&file.path))
                    && (*is_named || suite.is_ours(&root, loader))));
        let modes = match case {
            _ if !is_case => Vec::new(),
            Ok(case) => case.modes.into_iter().map(|mode| mode.name).collect(),
            Err(_) => vec![None],
        };
        Ok(json!({ "modes": modes }))
    }
}

impl Suite {
    fn of(root: &Root) -> Suite {
        let store = Store::of(root);
        // insta's own snapshots may lie in the same folder, and name a Rust file as their source.
        let is_of_case = |path: &&PathBuf| {
            crate::case::snapshot_source(path).is_some_and(|source| source.ends_with(".toml"))
        };
        let snapshots = store.others(&Default::default());
        let recorded = snapshots.iter().filter(is_of_case).filter_map(|path| store.case_of(path));
        Suite { recorded: recorded.collect(), is_ours: None }
    }

    /// `source = "a.txt"` alone is a valid case, so it takes a sign that only trytrace leaves.
    fn is_ours(&mut self, root: &Root, loader: &mut Loader) -> bool {
        let mut is_sign = |file: &CaseFile| {
            let mut folders = file.path.ancestors().take_while(|it| it.starts_with(&root.folder));
            let has_own_key = || {
                let keys = top_keys(&file.path);
                keys.iter().any(|key| ["expect", "preset", "baseline"].contains(&&**key))
            };
            folders.any(|folder| folder.join("trytrace.toml").exists())
                || (has_own_key() && loader.load(root, file.clone()).is_ok())
        };
        let any_sign = || root.all_cases().unwrap_or_default().iter().any(&mut is_sign);
        !self.recorded.is_empty() || *self.is_ours.get_or_insert_with(any_sign)
    }
}

/// Whether a file that does not load is a case with a mistake in it, and neither a preset nor
/// another tool's file: it says what to run or expect, and most of its keys are those of a case.
fn was_meant_as_case(path: &Path) -> bool {
    let (written, known) = (top_keys(path), keys::names(&keys::settings(|_| true)));
    let meant: Vec<&str> = written.iter().filter_map(|key| nearest(key, &known)).collect();
    meant.len() * 2 >= written.len()
        && meant.iter().any(|key| ["source", "program", "command", "expect"].contains(key))
}

fn top_keys(path: &Path) -> Vec<String> {
    // In a file that is no valid TOML, what stands at the start of a line has to do.
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^\[([\w-]+)[.\]]|^([\w-]+) *[=.]").expect("a valid regex")
    });
    let text = std::fs::read_to_string(path).unwrap_or_default();
    match text.parse::<toml::Table>() {
        Ok(table) => table.into_iter().map(|(key, _)| key).collect(),
        Err(_) => {
            let known = keys::names(&keys::settings(|_| true));
            let found = KEY.captures_iter(&text).map(|found| found.extract::<1>().1[0]);
            found.filter(|key| known.contains(key)).map(str::to_owned).collect()
        }
    }
}
