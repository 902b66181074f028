//! Follows files on disk, and tells which have changed.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, SystemTime};

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use walkdir::WalkDir;

use crate::case::Root;
use crate::run::is_session;

/// One save is several events, this close together.
const SETTLE: Duration = Duration::from_millis(4);
const SOURCE_EXTENSIONS: &[&str] =
    &["py", "rs", "js", "mjs", "cjs", "ts", "toml", "sh", "go", "java"];

/// A file, whatever links lead to it. Every JAX case rests on a thousand, hence no path.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileId(usize);

#[derive(Default)]
pub(super) struct Changes {
    pub(super) files: HashSet<FileId>,
    /// A file changed that a program with unknown inputs may read.
    pub(super) affects_open: bool,
    /// A new module may be what some import finds now, or events were lost.
    pub(super) affects_everything: bool,
}

pub(super) struct Files {
    watcher: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    ids: HashMap<PathBuf, FileId>,
    folders: HashSet<PathBuf>,
    /// Folders whose new subfolders are watched as well.
    trees: Vec<PathBuf>,
    projects: Vec<PathBuf>,
    /// The Python files that the watched folders are known to hold.
    modules: HashSet<PathBuf>,
    round_began: SystemTime,
    /// Changes from before their folder was watched.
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
            projects: Vec::new(),
            modules: HashSet::new(),
            round_began: SystemTime::now(),
            missed: Changes::default(),
        })
    }

    pub(super) fn watch_suite(&mut self, root: &Root) -> notify::Result<()> {
        for folder in [&root.project, &root.project.join("src"), root.parent()] {
            self.watch_folder(&resolved(folder))?;
        }
        self.projects.push(resolved(&root.project));
        for tree in [resolved(&root.folder), resolved(&root.parent().join("snapshots"))] {
            self.watch_tree(&tree)?;
            self.trees.push(tree);
        }
        Ok(())
    }

    /// Watches the whole of each project, which only programs with unknown inputs are worth.
    pub(super) fn watch_projects(&mut self) -> notify::Result<()> {
        for project in std::mem::take(&mut self.projects) {
            let is_edited = |path: &PathBuf| is_source(path) && self.is_newer_than_round(path);
            let is_edited = WalkDir::new(&project)
                .into_iter()
                .filter_entry(is_ours)
                .flatten()
                .map(walkdir::DirEntry::into_path)
                .any(|path| is_edited(&path));
            self.missed.affects_open |= is_edited;
            self.watch_tree(&project)?;
            self.trees.push(project);
        }
        Ok(())
    }

    pub(super) fn known(&self, path: &Path) -> Option<FileId> {
        self.ids.get(path).copied()
    }

    /// Starts following `path`. A file of a run's own is gone by now, and has no id.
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

    /// Blocks until something changes.
    pub(super) fn wait(&mut self) -> notify::Result<Changes> {
        let mut changes = std::mem::take(&mut self.missed);
        // Programs may write logs into the project, so only source counts from while they ran.
        while let Ok(event) = self.events.try_recv() {
            self.note(&event?, true, &mut changes)?;
        }
        loop {
            let is_quiet =
                changes.files.is_empty() && !changes.affects_open && !changes.affects_everything;
            let event = if is_quiet {
                self.events.recv().ok()
            } else {
                self.events.recv_timeout(SETTLE).ok()
            };
            let Some(event) = event else { break };
            self.note(&event?, false, &mut changes)?;
        }
        self.round_began = SystemTime::now();
        Ok(changes)
    }

    fn note(
        &mut self,
        event: &Event,
        only_source: bool,
        changes: &mut Changes,
    ) -> notify::Result<()> {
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
            if moves && (path.is_dir() || self.folders.contains(path)) {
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
                if self.trees.iter().any(|tree| path.starts_with(tree)) {
                    self.watch_tree(path)?;
                }
            }
            let is_snapshot = path.iter().any(|part| part == "snapshots");
            // A case file tells of itself by its id, and is no other case's input.
            let is_other_case = self.known(path).is_some()
                && path.extension().is_some_and(|extension| extension == "toml");
            changes.affects_open |=
                !is_snapshot && !is_other_case && (!only_source || is_source(path));
            changes.affects_everything |=
                is_module(path) && path.is_file() && self.modules.insert(path.clone());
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
    path.extension()
        .is_some_and(|extension| SOURCE_EXTENSIONS.iter().any(|source| extension == *source))
}

fn is_module(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py")
}
