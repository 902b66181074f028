//! Watches folders, and tells which of their entries have come, gone or been edited.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant, SystemTime};

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use crate::case::is_tool_folder;
use crate::run::is_session;

/// One save is several events, this close together.
const SETTLE: Duration = Duration::from_millis(4);
/// An editor's temporary file is gone again within this time.
const SETTLE_MOVES: Duration = Duration::from_millis(100);
/// What version control, editors and Python keep for themselves. No program reads it.
const LITTER: &[&str] =
    &[".git", ".hg", ".jj", ".svn", ".idea", ".vscode", ".DS_Store", "__pycache__"];

/// Why a folder is watched, from the weakest reason to the strongest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Area {
    /// It holds a file that a case reads, and maybe many others, as `/etc` does.
    Outside,
    /// A build folder, an environment, `node_modules`, or the repository around the project.
    Surroundings,
    Project,
}

/// What has happened to one file or folder.
pub(super) struct Change {
    pub(super) path: PathBuf,
    pub(super) area: Area,
    /// It was there before and still is. A folder has no such change.
    pub(super) is_edit: bool,
    pub(super) is_folder: bool,
}

pub(super) struct Folders {
    watcher: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    watched: HashMap<PathBuf, Area>,
    /// The folders that were asked for with everything under them.
    tops: Vec<(PathBuf, Area)>,
    /// The entries of the watched folders, as of the last look.
    present: HashSet<PathBuf>,
    last_look: SystemTime,
    /// Whether the system has dropped events since this was last reset.
    pub(super) has_lost_events: bool,
    is_at_limit: bool,
}

impl Folders {
    pub(super) fn new() -> notify::Result<Folders> {
        let (sender, events) = channel();
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            let is_read = |event: &Event| {
                event.kind.is_access()
                    && event.kind != EventKind::Access(AccessKind::Close(AccessMode::Write))
            };
            if !event.as_ref().is_ok_and(is_read) {
                let _ = sender.send(event);
            }
        })?;
        Ok(Folders {
            watcher,
            events,
            watched: HashMap::new(),
            tops: Vec::new(),
            present: HashSet::new(),
            last_look: SystemTime::now(),
            has_lost_events: false,
            is_at_limit: false,
        })
    }

    /// Watches `top` with everything under it, and says whether it is new. Build folders and the
    /// like can be huge, so `Area::Project` leaves them out until `Area::Surroundings` is asked for.
    pub(super) fn watch_tree(&mut self, top: PathBuf, area: Area) -> notify::Result<bool> {
        let is_new = !self.tops.contains(&(top.clone(), area));
        if is_new {
            self.tops.push((top.clone(), area));
            self.watch_around(&top)?;
            self.descend(&top, area, &mut Vec::new())?;
        }
        Ok(is_new)
    }

    /// Whether the folder of `path` is watched as part of a tree, and so was before the round.
    pub(super) fn is_in_tree(&self, path: &Path) -> bool {
        path.parent().and_then(|folder| self.watched.get(folder)) == Some(&Area::Project)
    }

    /// Watches the folder of `path`, or the nearest one above it that exists.
    pub(super) fn watch_around(&mut self, path: &Path) -> notify::Result<()> {
        let folder = path.ancestors().skip(1).find(|folder| folder.is_dir());
        folder.map_or(Ok(()), |folder| self.watch(folder, Area::Outside))
    }

    pub(super) fn watch(&mut self, folder: &Path, area: Area) -> notify::Result<()> {
        match self.watched.get_mut(folder) {
            Some(known) if *known < area => *known = area,
            Some(_) => {}
            // A folder that cannot be read holds nothing that a program could read.
            None if std::fs::read_dir(folder).is_err() => {}
            None => {
                self.watcher.watch(folder, RecursiveMode::NonRecursive)?;
                self.watched.insert(folder.to_owned(), area);
                self.present.extend(entries(folder));
            }
        }
        Ok(())
    }

    /// Watches a tree, and adds what is in it to `found`.
    fn descend(&mut self, top: &Path, area: Area, found: &mut Vec<PathBuf>) -> notify::Result<()> {
        match self.watch(top, area) {
            Err(_) if !top.exists() => return Ok(()),
            Err(error) if area == Area::Surroundings => {
                if !std::mem::replace(&mut self.is_at_limit, true) {
                    eprintln!("warning: changes under {} may be missed: {error}", top.display());
                }
                return Ok(());
            }
            watched => watched?,
        }
        for entry in entries(top).filter(|entry| !is_litter(entry)) {
            if is_real_folder(&entry) {
                let inner = if is_tool_folder(&entry) { Area::Surroundings } else { area };
                if inner == area || self.has_surroundings() {
                    self.descend(&entry, inner, found)?;
                }
            }
            found.push(entry);
        }
        Ok(())
    }

    fn has_surroundings(&self) -> bool {
        self.tops.iter().any(|(_, area)| *area == Area::Surroundings)
    }

    /// What has changed since the last look. If `blocks`, it first waits for any event.
    pub(super) fn look(&mut self, blocks: bool) -> notify::Result<Vec<Change>> {
        // For each path, whether it was created, removed or renamed.
        let mut touched: HashMap<PathBuf, bool> = HashMap::new();
        let mut next = if blocks { self.events.recv().ok() } else { None };
        let deadline = Instant::now() + SETTLE_MOVES;
        loop {
            if let Some(event) = next {
                self.note(&event?, &mut touched);
            }
            // A folder that is written to without a pause must not hold the watch up.
            let is_late = Instant::now() > deadline;
            next = self.events.recv_timeout(if is_late { Duration::ZERO } else { SETTLE }).ok();
            let has_moved = |path: &PathBuf| self.present.contains(path) != exists(path);
            if next.is_none() && (is_late || !blocks || !touched.keys().any(has_moved)) {
                break;
            }
        }
        self.last_look = SystemTime::now();
        let mut changes = Vec::new();
        for (path, has_moved) in touched {
            self.compare(path, has_moved, &mut changes)?;
        }
        Ok(changes)
    }

    fn note(&mut self, event: &Event, touched: &mut HashMap<PathBuf, bool>) {
        self.has_lost_events |= event.need_rescan();
        let moves = matches!(
            event.kind,
            EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
        );
        // A write through `mmap` shows only when the file is closed. But SQLite, too, opens a file
        // for writing when it only reads.
        let counts = |path: &&PathBuf| {
            !is_litter(path) && (!event.kind.is_access() || is_newer(path, self.last_look))
        };
        for path in event.paths.iter().filter(counts) {
            *touched.entry(path.clone()).or_default() |= moves;
        }
    }

    /// Adds the change at `path`, and for a folder that has come or gone, those of its contents.
    fn compare(&mut self, path: PathBuf, moves: bool, all: &mut Vec<Change>) -> notify::Result<()> {
        let around = path.parent().and_then(|folder| self.watched.get(folder));
        let area = match *around.unwrap_or(&Area::Outside) {
            _ if self.tops.contains(&(path.clone(), Area::Project)) => Area::Project,
            Area::Project if is_tool_folder(&path) => Area::Surroundings,
            area => area,
        };
        let (existed, is_there) = (self.present.remove(&path), exists(&path));
        let is_folder = path.is_dir() || self.watched.contains_key(&path);
        let mut inside = Vec::new();
        if is_folder && moves {
            inside.extend(self.present.extract_if(|entry| entry.starts_with(&path)));
            self.watched.retain(|folder, _| !folder.starts_with(&path));
            let is_wanted =
                area == Area::Project || area > Area::Outside && self.has_surroundings();
            if is_wanted && is_real_folder(&path) {
                self.descend(&path, area, &mut inside)?;
            }
        }
        let moved = |path: PathBuf| Change { is_folder: path.is_dir(), path, area, is_edit: false };
        all.extend(inside.into_iter().map(moved));
        if is_there {
            self.present.insert(path.clone());
        }
        if (existed || is_there) && (moves || !is_folder) {
            all.push(Change { path, area, is_edit: existed && is_there && !is_folder, is_folder });
        }
        Ok(())
    }
}

pub(super) fn is_newer(path: &Path, than: SystemTime) -> bool {
    path.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|modified| modified > than)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

/// Beside `LITTER`: the swap and backup files of Vim and Emacs, and caches such as `.mypy_cache`.
fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let text = name.to_string_lossy();
    LITTER.contains(&&*text)
        || is_session(name)
        || text.ends_with(['~', '#'])
        || text.starts_with(".#")
        || (text.starts_with('.')
            && [".swp", ".swo", ".swx", "_cache"].iter().any(|end| text.ends_with(end)))
}
