//! Follows the files that cases use, and decides which results a change puts in doubt.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::folders::{Area, Change, Folders, is_newer};
use crate::case::{Root, is_case_or_settings, is_tool_folder};
use crate::language::{Language, PYTHON, RUST};
use crate::paths::shown;
use crate::run::{is_session, linked_packages};

/// A data file that changes during a round may have been saved by the user, so the cases rerun.
/// But it may also be a program's log, which changes in every round. This many reruns decide.
const MAX_RERUNS: usize = 2;
/// The log in `trytrace watch | tee log` may get the last line of a round this late.
const AFTERMATH: Duration = Duration::from_millis(500);

/// A file, whatever links lead to it. Each JAX case imports a thousand files, so a case keeps
/// these numbers in place of their paths.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileId(usize);

/// The results that are in doubt.
#[derive(Default, PartialEq)]
pub(super) struct Doubt {
    /// Those of the cases that use one of these files.
    pub(super) files: HashSet<FileId>,
    /// Those of the cases whose inputs are not all known, as a Node program's are not.
    pub(super) incomplete: bool,
    pub(super) everything: bool,
    /// A case file has changed, and may be a new one. Known cases and settings go by their ids.
    cases: bool,
}

pub(super) struct Files {
    folders: Folders,
    ids: HashMap<PathBuf, FileId>,
    next_id: usize,
    suites: Vec<PathBuf>,
    snapshot_folders: Vec<PathBuf>,
    /// The files that trytrace's own reports go to.
    reports: Vec<PathBuf>,
    round_began: SystemTime,
    round_ended: Instant,
    /// How many rounds in a row have seen a data file change.
    reruns: usize,
    /// The files that have changed in every round, and are taken for output.
    outputs: HashSet<PathBuf>,
    /// The contents of the source files that last changed during a round.
    sources: HashMap<PathBuf, Option<Vec<u8>>>,
    /// Edits that were made in this round, and may have no event.
    unwatched: Vec<Change>,
    doubt: Doubt,
}

impl Files {
    pub(super) fn new(report: Option<&Path>) -> notify::Result<Files> {
        let reports = ["/dev/stdout", "/dev/stderr"].map(Path::new).into_iter().chain(report);
        let reports = reports.filter_map(|path| Some(resolved(&std::path::absolute(path).ok()?)));
        Ok(Files {
            folders: Folders::new()?,
            ids: HashMap::new(),
            next_id: 0,
            suites: Vec::new(),
            snapshot_folders: Vec::new(),
            reports: reports.collect(),
            round_began: SystemTime::now(),
            round_ended: Instant::now(),
            reruns: 0,
            outputs: HashSet::new(),
            sources: HashMap::new(),
            unwatched: Vec::new(),
            doubt: Doubt::default(),
        })
    }

    pub(super) fn watch_suite(&mut self, root: &Root) -> notify::Result<()> {
        let suite = resolved(&root.folder);
        if !self.suites.contains(&suite) {
            self.suites.push(suite.clone());
            self.snapshot_folders.push(resolved(&root.snapshots()));
            self.folders.watch_tree(resolved(&root.project), Area::Project)?;
            self.folders.watch_tree(suite, Area::Project)?;
        }
        Ok(())
    }

    /// Watches what else a program with unknown inputs may read: the whole repository, with its
    /// build folders and environments.
    pub(super) fn watch_surroundings(&mut self, root: &Root) -> notify::Result<()> {
        // A home folder may be a repository of settings, and is far too large.
        let home = std::env::home_dir();
        let mut above = root.project.ancestors().take_while(|top| Some(*top) != home.as_deref());
        let top = above.find(|top| top.join(".git").exists()).unwrap_or(&root.project);
        self.folders.watch_tree(resolved(top), Area::Surroundings).map(drop)
    }

    /// Watches the packages that are linked into a `node_modules` in reach of `folder`, and theirs.
    pub(super) fn watch_linked_packages(&mut self, folder: &Path) -> notify::Result<()> {
        for package in linked_packages(&resolved(folder)) {
            if self.folders.watch_tree(package.clone(), Area::Project)? {
                self.watch_linked_packages(&package)?;
            }
        }
        Ok(())
    }

    pub(super) fn known(&self, path: &Path) -> Option<FileId> {
        self.ids.get(path).copied()
    }

    /// Starts following a file or a folder. One in a scratch folder is gone by now, and gets no id.
    pub(super) fn follow(&mut self, path: &Path) -> notify::Result<Option<FileId>> {
        let is_scratch = || {
            path.iter().any(is_session)
                || ["/proc", "/sys", "/dev"].iter().any(|place| path.starts_with(place))
        };
        if self.ids.contains_key(path) || !path.is_absolute() || is_scratch() {
            return Ok(self.known(path));
        }
        let target = resolved(path);
        self.next_id += 1;
        let id = self.known(&target).unwrap_or(FileId(self.next_id));
        if target.is_dir() {
            self.folders.watch(&target, Area::Outside)?;
        } else if !self.folders.is_in_tree(&target) && is_newer(&target, self.round_began) {
            // It was saved during the round, maybe before its folder was watched.
            let (path, area) = (target.clone(), Area::Outside);
            self.unwatched.push(Change { path, area, is_edit: true, is_folder: false });
        }
        // If the file is a link, its own name may be replaced as well as its target.
        let own_name =
            path.parent().zip(path.file_name()).map(|(folder, name)| resolved(folder).join(name));
        for name in own_name.into_iter().chain([target]) {
            self.folders.watch_around(&name)?;
            self.ids.insert(name, id);
        }
        self.ids.insert(path.to_owned(), id);
        Ok(Some(id))
    }

    /// Forgets the files that have changed, since a link among them may now lead elsewhere. The
    /// cases that use them rerun, and have them followed again.
    pub(super) fn forget(&mut self, doubt: &Doubt) {
        self.ids.retain(|_, id| !doubt.everything && !doubt.files.contains(id));
    }

    /// Takes in what changed while the programs ran, but for the files that they are known to have
    /// `written`.
    pub(super) fn end_round(&mut self, written: &HashSet<PathBuf>) -> notify::Result<()> {
        let written: HashSet<PathBuf> = written.iter().map(|path| resolved(path)).collect();
        let (mut has_data_changed, mut taken_for_output) = (false, Vec::new());
        let mut changes = self.folders.look(false)?;
        changes.append(&mut self.unwatched);
        let builds: HashSet<PathBuf> = changes.iter().filter_map(folder_of_our_build).collect();
        for change in changes {
            let is_built = builds.iter().any(|build| change.path.starts_with(build));
            if is_built || written.contains(&change.path) || self.outputs.contains(&change.path) {
                continue;
            }
            let is_data = !is_source(&change);
            if !is_data && self.is_written_as_before(&change.path) {
                continue;
            }
            let doubt = self.doubt_from(&change);
            if is_data && self.reruns == MAX_RERUNS && doubt != Doubt::default() {
                taken_for_output.push(change.path);
            } else {
                has_data_changed |= is_data && doubt != Doubt::default();
                self.doubt.add(doubt);
            }
        }
        if let Some(path) = taken_for_output.iter().min() {
            let others = match taken_for_output.len() - 1 {
                0 => String::new(),
                count => format!(", like {count} more"),
            };
            eprintln!(
                "{} changes in every round{others}, and is taken for output.",
                shown(path).display()
            );
        }
        self.outputs.extend(taken_for_output);
        self.reruns = if has_data_changed { self.reruns + 1 } else { 0 };
        self.round_ended = Instant::now();
        Ok(())
    }

    /// A command may generate the same source file in every round, as `tsc` does.
    fn is_written_as_before(&mut self, path: &Path) -> bool {
        let contents = std::fs::read(path).ok();
        self.sources.insert(path.to_owned(), contents.clone()) == Some(contents)
    }

    /// Blocks until some result is in doubt.
    pub(super) fn wait(&mut self) -> notify::Result<Doubt> {
        self.doubt.everything |= std::mem::take(&mut self.folders.has_lost_events);
        while self.doubt == Doubt::default() {
            for change in self.folders.look(true)? {
                if !self.outputs.contains(&change.path) || self.round_ended.elapsed() > AFTERMATH {
                    self.outputs.remove(&change.path);
                    self.sources.remove(&change.path);
                    let doubt = self.doubt_from(&change);
                    self.doubt.add(doubt);
                }
            }
            self.doubt.everything |= std::mem::take(&mut self.folders.has_lost_events);
            self.reruns = 0;
        }
        self.round_began = SystemTime::now();
        Ok(std::mem::take(&mut self.doubt))
    }

    fn doubt_from(&self, change: &Change) -> Doubt {
        let Change { path, area, is_edit, is_folder } = change;
        let mut doubt = Doubt::default();
        if self.reports.iter().any(|report| report.starts_with(path)) {
            return doubt;
        }
        doubt.files.extend(self.known(path));
        if *is_folder {
            // The files that were followed under it get no event of their own.
            let inside = self.ids.iter().filter(|(file, _)| file.starts_with(path));
            doubt.files.extend(inside.map(|(_, id)| *id));
        }
        let is_under = |folders: &[PathBuf]| folders.iter().any(|top| path.starts_with(top));
        if is_under(&self.snapshot_folders) {
            return doubt;
        }
        doubt.cases = is_under(&self.suites) && (*is_folder || is_case_or_settings(path));
        if !doubt.cases {
            doubt.incomplete = *area >= Area::Surroundings;
            // The lists of inputs leave out `os.path.exists` and what native code reads. So they
            // settle only who is affected by an edit of source code or prose.
            if !(*is_edit && is_always_listed(path)) {
                doubt.files.extend(path.parent().and_then(|folder| self.known(folder)));
                doubt.everything = *area == Area::Project;
            }
        }
        doubt
    }
}

impl Doubt {
    fn add(&mut self, other: Doubt) {
        self.files.extend(other.files);
        self.incomplete |= other.incomplete;
        self.everything |= other.everything;
        self.cases |= other.cases;
    }
}

/// `path` with its links resolved, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let through_folder = || Some(resolved(path.parent()?).join(path.file_name()?));
    path.canonicalize().ok().or_else(through_folder).unwrap_or_else(|| path.to_owned())
}

/// Cargo's `target` folder, if this change shows that Rust cases were just built in it.
fn folder_of_our_build(change: &Change) -> Option<PathBuf> {
    let ours = change.path.ancestors().filter(|folder| folder.ends_with("trytrace"));
    ours.filter_map(Path::parent).find(|folder| is_tool_folder(folder)).map(Path::to_owned)
}

/// Whether people write such a file, so that it is never taken for a program's output.
fn is_source(Change { path, area, .. }: &Change) -> bool {
    // Templates are left out, since a report of coverage is HTML too.
    let is_program = Language::of_file(path).is_some_and(|language| language.launcher.is_some());
    *area != Area::Surroundings && (is_program || has_ending(path, &["toml", "snap"]))
}

/// Whether such a file is only ever read by Python or by Cargo, which say what they read.
fn is_always_listed(path: &Path) -> bool {
    PYTHON.has_file(path) || RUST.has_file(path) || has_ending(path, &["md", "rst"])
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|known| ending == *known))
}
