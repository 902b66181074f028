//! Follows files on disk, and tells which have changed.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant, SystemTime};

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use walkdir::WalkDir;

use crate::case::Root;
use crate::language::{Language, PYTHON};
use crate::run::{is_session, linked_packages};

/// One save is several events, this close together.
const SETTLE: Duration = Duration::from_millis(4);
/// An editor's temporary file is gone again within this time.
const SETTLE_UNCLAIMED: Duration = Duration::from_millis(100);
/// A file written during a round, such as a log of the report, may get its last line this late.
const AFTERMATH: Duration = Duration::from_millis(500);

/// A file, whatever links lead to it. Each JAX case imports a thousand files, so a case keeps
/// these numbers in place of their paths.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileId(usize);

#[derive(Default)]
pub(super) struct Changes {
    pub(super) files: HashSet<FileId>,
    /// A file changed that a program with unknown inputs may read.
    pub(super) affects_incomplete: bool,
    /// Events were lost, or a file changed that any program may use without opening it in Python.
    pub(super) affects_everything: bool,
    /// What changed in a project beside cases and snapshots, and whether it began by being created.
    touched: HashMap<PathBuf, bool>,
}

pub(super) struct Files {
    watcher: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    ids: HashMap<PathBuf, FileId>,
    folders: HashSet<PathBuf>,
    /// Folders whose new subfolders are watched as well.
    trees: Vec<PathBuf>,
    suites: Vec<PathBuf>,
    stores: Vec<PathBuf>,
    /// The Python files that the watched folders are known to hold.
    modules: HashSet<PathBuf>,
    round_began: SystemTime,
    round_ended: Instant,
    /// What was written during the last round, and is no source.
    outputs: HashSet<PathBuf>,
    /// Changes from during the round, or from before their folder was watched.
    missed: Changes,
}

impl Files {
    pub(super) fn new() -> notify::Result<Files> {
        let (sender, events) = channel();
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            let is_read = |event: &Event| matches!(event.kind, EventKind::Access(kind) if kind != AccessKind::Close(AccessMode::Write));
            if !event.as_ref().is_ok_and(is_read) {
                let _ = sender.send(event);
            }
        })?;
        Ok(Files {
            watcher,
            events,
            ids: HashMap::new(),
            folders: HashSet::new(),
            trees: Vec::new(),
            suites: Vec::new(),
            stores: Vec::new(),
            modules: HashSet::new(),
            round_began: SystemTime::now(),
            round_ended: Instant::now(),
            outputs: HashSet::new(),
            missed: Changes::default(),
        })
    }

    pub(super) fn watch_suite(&mut self, root: &Root) -> notify::Result<()> {
        for folder in [&root.project, &root.project.join("src"), root.parent()] {
            self.watch_folder(&resolved(folder))?;
        }
        let (suite, store) = (resolved(&root.folder), resolved(&root.snapshots()));
        self.suites.push(suite.clone());
        self.stores.push(store.clone());
        [resolved(&root.project), suite, store].into_iter().try_for_each(|top| self.add_tree(top))
    }

    /// Watches the packages that are linked into a `node_modules` in reach of `folder`, and theirs.
    pub(super) fn watch_linked_packages(&mut self, folder: &Path) -> notify::Result<()> {
        for package in linked_packages(&resolved(folder)) {
            if !self.trees.contains(&package) {
                self.add_tree(package.clone())?;
                self.watch_linked_packages(&package)?;
            }
        }
        Ok(())
    }

    fn add_tree(&mut self, top: PathBuf) -> notify::Result<()> {
        self.watch_tree(&top)?;
        self.trees.push(top);
        Ok(())
    }

    pub(super) fn known(&self, path: &Path) -> Option<FileId> {
        self.ids.get(path).copied()
    }

    /// Starts following `path`. A file in a scratch folder is gone by now, and gets no id.
    pub(super) fn follow(&mut self, path: &Path) -> notify::Result<Option<FileId>> {
        let is_scratch = || {
            path.iter().any(is_session)
                || ["/proc", "/sys", "/dev"].iter().any(|place| path.starts_with(place))
        };
        if self.ids.contains_key(path) || !path.is_absolute() || is_scratch() {
            return Ok(self.known(path));
        }
        let target = resolved(path);
        let id = self.known(&target).unwrap_or(FileId(self.ids.len()));
        // If the file is a link, its own name may be replaced as well as its target.
        let own_name =
            path.parent().zip(path.file_name()).map(|(folder, name)| resolved(folder).join(name));
        for name in own_name.into_iter().chain([target]) {
            if name.parent().map(|folder| self.watch_folder(folder)).transpose()?.is_some()
                && self.is_newer_than_round(&name)
            {
                self.missed.files.insert(id);
            }
            self.ids.insert(name, id);
        }
        self.ids.insert(path.to_owned(), id);
        Ok(Some(id))
    }

    /// Takes in what changed while the programs ran.
    pub(super) fn end_round(&mut self) -> notify::Result<()> {
        let mut changes = std::mem::take(&mut self.missed);
        self.outputs.clear();
        // The last program's events may still be on their way.
        std::thread::sleep(SETTLE);
        while let Ok(event) = self.events.try_recv() {
            self.note(&event?, true, &mut changes)?;
        }
        (self.missed, self.round_ended) = (changes, Instant::now());
        Ok(())
    }

    /// Blocks until something changes. `is_input` says whether any case is known to read a file.
    pub(super) fn wait(&mut self, is_input: &dyn Fn(FileId) -> bool) -> notify::Result<Changes> {
        let mut changes = std::mem::take(&mut self.missed);
        let mut deadline = None;
        loop {
            let is_quiet = changes.files.is_empty()
                && !changes.affects_incomplete
                && !changes.affects_everything;
            let event = if is_quiet {
                self.events.recv().ok()
            } else {
                self.events.recv_timeout(SETTLE).ok()
            };
            if let Some(event) = event {
                self.note(&event?, false, &mut changes)?;
                continue;
            }
            let mut touched = changes.touched.iter();
            if !touched.any(|(path, is_new)| self.is_unclaimed(path, *is_new, is_input)) {
                break;
            }
            if *deadline.get_or_insert_with(|| Instant::now() + SETTLE_UNCLAIMED) < Instant::now() {
                changes.affects_everything = true;
                break;
            }
        }
        for gone in changes.touched.keys().filter(|path| !path.exists()) {
            self.modules.remove(gone);
        }
        self.round_began = SystemTime::now();
        Ok(changes)
    }

    /// Whether the lists of what was read cannot tell who depends on this change. They miss what
    /// native code opens, and every look at a folder or at whether a file exists.
    fn is_unclaimed(&self, path: &Path, is_new: bool, is_input: &dyn Fn(FileId) -> bool) -> bool {
        if path.extension().is_some_and(|extension| extension == "md" || extension == "rst") {
            return false;
        }
        if !path.exists() {
            return !is_new;
        }
        if path.is_dir() {
            let mut inside = WalkDir::new(path).into_iter().flatten();
            return !self.is_in_suite(path)
                || inside.any(|entry| !entry.file_type().is_dir() && !self.is_case(entry.path()));
        }
        !is_module(path) && !self.known(path).is_some_and(is_input)
    }

    fn is_in_suite(&self, path: &Path) -> bool {
        self.suites.iter().any(|suite| path.starts_with(suite))
    }

    fn is_case(&self, path: &Path) -> bool {
        is_toml(path) && self.is_in_suite(path)
    }

    fn note(&mut self, event: &Event, in_round: bool, changes: &mut Changes) -> notify::Result<()> {
        changes.affects_everything |= event.need_rescan();
        let moves = matches!(
            event.kind,
            EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
        );
        for path in &event.paths {
            changes.files.extend(self.known(path));
            let name = path.file_name().unwrap_or_default();
            let is_litter = name.to_string_lossy().starts_with('.')
                || name.to_string_lossy().ends_with('~')
                || name == "__pycache__";
            if is_litter || is_session(name) {
                continue;
            }
            let is_folder = path.is_dir() || self.folders.contains(path);
            let is_in_tree = self.trees.iter().any(|tree| path.starts_with(tree));
            if moves && is_folder {
                // Whatever was followed under it has come or gone, with no event of its own.
                changes.files.extend(
                    self.ids.iter().filter(|(file, _)| file.starts_with(path)).map(|(_, id)| *id),
                );
                self.folders.retain(|folder| !folder.starts_with(path));
                let followed: Vec<PathBuf> = self
                    .ids
                    .keys()
                    .filter(|file| file.starts_with(path))
                    .filter_map(|file| Some(file.parent()?.to_owned()))
                    .collect();
                followed.iter().try_for_each(|folder| self.watch_folder(folder))?;
                if is_in_tree {
                    self.watch_tree(path)?;
                }
            }
            changes.affects_everything |=
                is_module(path) && path.is_file() && self.modules.insert(path.clone());
            // Programs may write logs into the project, so only source counts from while they ran.
            if in_round && !is_source(path) {
                self.outputs.insert(path.clone());
                continue;
            }
            let is_output = self.outputs.contains(path) && self.round_ended.elapsed() < AFTERMATH;
            let is_snapshot = self.stores.iter().any(|store| path.starts_with(store));
            // An edit of a case file reruns that case through its id, and affects no other.
            let is_other_case = self.known(path).is_some() && self.is_case(path);
            if is_output || is_snapshot || is_other_case {
                continue;
            }
            changes.affects_incomplete |= !event.kind.is_access() || is_source(path);
            // SQLite opens a file for writing even to read it.
            let is_change = if is_folder { moves } else { !event.kind.is_access() };
            if is_change && is_in_tree && !in_round && !self.is_case(path) {
                changes.touched.entry(path.clone()).or_insert(event.kind.is_create());
            }
        }
        Ok(())
    }

    fn watch_tree(&mut self, top: &Path) -> notify::Result<()> {
        let mut folders = WalkDir::new(top)
            .into_iter()
            .filter_entry(is_ours)
            .flatten()
            .filter(|entry| entry.file_type().is_dir());
        folders.try_for_each(|folder| self.watch_folder(folder.path()))
    }

    fn watch_folder(&mut self, folder: &Path) -> notify::Result<()> {
        if self.folders.contains(folder) {
            return Ok(());
        }
        // One that is not there, or not ours to read, holds nothing that a program could read.
        let Ok(entries) = std::fs::read_dir(folder) else {
            return Ok(());
        };
        self.watcher.watch(folder, RecursiveMode::NonRecursive)?;
        self.folders.insert(folder.to_owned());
        self.modules
            .extend(entries.flatten().map(|entry| entry.path()).filter(|path| is_module(path)));
        Ok(())
    }

    fn is_newer_than_round(&self, path: &Path) -> bool {
        path.metadata()
            .and_then(|metadata| metadata.modified())
            .is_ok_and(|modified| modified > self.round_began)
    }
}

/// `path` with its links resolved, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let through_folder = || Some(resolved(path.parent()?).join(path.file_name()?));
    path.canonicalize().ok().or_else(through_folder).unwrap_or_else(|| path.to_owned())
}

/// Leaves out what tools keep in a project.
fn is_ours(entry: &walkdir::DirEntry) -> bool {
    let name = entry.file_name();
    entry.depth() == 0
        || !(crate::case::is_passed_over(entry) || name == "__pycache__" || is_session(name))
}

fn is_source(path: &Path) -> bool {
    is_toml(path) || Language::of_file(path).is_some()
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

fn is_module(path: &Path) -> bool {
    PYTHON.has_file(path)
}
