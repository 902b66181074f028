//! `trytrace review`, `accept`, `reject` and `prune`: snapshot upkeep without Cargo.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use super::Exit;
use crate::case::{Listing, Root};
use crate::check::snapshot::{self, Store};
use crate::engine::{Plan, Test};
use crate::finding::{counted, difference};
use crate::paths::shown;
use crate::problem::Problem;
use crate::report::human::Painter;
use crate::report::inert;
use crate::trace::printable;

#[derive(clap::Args)]
pub(super) struct Scope {
    /// Case files, or folders of them
    #[arg(default_value = "cases", value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub(super) struct Prune {
    #[command(flatten)]
    scope: Scope,
    /// Delete nothing, and exit with 1 if there is something to delete
    #[arg(long, alias = "dry-run")]
    check: bool,
}

/// A snapshot or a pending one.
struct SnapshotFile {
    path: PathBuf,
    store: Rc<Store>,
}

pub(super) fn accept(args: &Scope) -> Exit {
    each(&args.pending()?, "accepted", SnapshotFile::accept)
}

pub(super) fn reject(args: &Scope) -> Exit {
    each(&args.pending()?, "rejected", SnapshotFile::remove)
}

pub(super) fn prune(args: &Prune) -> Exit {
    let stale = args.scope.collect(|root, _| {
        // Only a loaded case tells which modes it has, and so which snapshots it uses.
        let files = root.all_cases()?;
        if files.is_empty() && !root.folder.ends_with("cases") {
            return Err(Problem::new(format!(
                "there are no cases in {}, so nothing was pruned",
                shown(&root.folder).display()
            )));
        }
        let plan = Plan::of(root.clone(), files);
        match plan.tests.iter().find_map(Test::problem) {
            Some(problem) => Err(Problem::new(format!(
                "nothing was pruned, since a case does not load: {problem}"
            ))),
            None => Ok(plan.snapshots().1),
        }
    })?;
    if !args.check {
        return each(&stale, "removed", SnapshotFile::remove);
    }
    // The exit code is the answer, even if nobody reads the list.
    let _ = each(&stale, "stale", |_| Ok(()));
    Ok(ExitCode::from(u8::from(!stale.is_empty())))
}

pub(super) fn review(args: &Scope) -> Exit {
    let pending = args.pending()?;
    let painter = Painter::for_stdout();
    let (mut accepted, mut rejected) = (0, 0);
    for (index, file) in pending.iter().enumerate() {
        let old = file.store.accepted_path(&file.path);
        let body = |path: &Path| {
            Ok::<_, Problem>(snapshot::read(path)?.map(|stored| stored.body).unwrap_or_default())
        };
        // If the old snapshot is damaged, the pending one is shown as wholly new.
        let rows = difference(&body(&old).unwrap_or_default(), &body(&file.path)?);
        let heading = format!("[{}/{}] {}", index + 1, pending.len(), name(&old));
        let heading = painter.paint(anstyle::Style::new().bold(), heading);
        say(&format!("\n{heading}\n{}a accept, r reject, s skip, q quit", painter.rows(&rows)))?;
        match read_key()? {
            'a' => {
                file.accept()?;
                accepted += 1;
            }
            'r' => {
                file.remove()?;
                rejected += 1;
            }
            's' => {}
            _ => break,
        }
    }
    say(&format!(
        "{accepted} accepted, {rejected} rejected, {} pending",
        pending.len() - accepted - rejected
    ))
}

/// One of the review's keys, from a terminal without Enter, or else from a pipe.
fn read_key() -> io::Result<char> {
    loop {
        let key = if io::stdin().is_terminal() && io::stderr().is_terminal() {
            console::Term::stderr().read_char()?
        } else {
            io::stdin().lock().bytes().next().transpose()?.map_or('q', char::from)
        };
        if "arsq".contains(key) {
            return Ok(key);
        }
    }
}

impl Scope {
    fn pending(&self) -> Result<Vec<SnapshotFile>, Problem> {
        let mut files = self.collect(|_, store| Ok(store.others(&HashSet::new())))?;
        files.retain(|file| snapshot::is_pending(&file.path));
        Ok(files)
    }

    /// The snapshot files that `find` gives for each root, as far as they lie under the paths.
    fn collect(
        &self,
        find: impl Fn(&Root, &Store) -> Result<Vec<PathBuf>, Problem>,
    ) -> Result<Vec<SnapshotFile>, Problem> {
        let mut files = BTreeMap::new();
        for given in &self.paths {
            for Listing { root, path, .. } in Listing::all_under(given)? {
                let store = Rc::new(Store::of(&root));
                let is_under =
                    |case: String| root.folder.join(format!("{case}.toml")).starts_with(&path);
                let found = find(&root, &store)?.into_iter();
                let found = found.filter(|file| store.case_of(file).is_some_and(is_under));
                files.extend(found.map(|file| (file, Rc::clone(&store))));
            }
        }
        Ok(files.into_iter().map(|(path, store)| SnapshotFile { path, store }).collect())
    }
}

impl SnapshotFile {
    fn accept(&self) -> Result<(), Problem> {
        let snapshot = self.store.accepted_path(&self.path);
        self.store.refuse_foreign(&snapshot)?;
        snapshot::accept(&self.path, &snapshot)
    }

    fn remove(&self) -> Result<(), Problem> {
        snapshot::remove(&self.path)
    }
}

/// Calls `act` on every file, even after it has failed on one, and lists those that are `done`.
fn each(files: &[SnapshotFile], done: &str, act: fn(&SnapshotFile) -> Result<(), Problem>) -> Exit {
    let results: Vec<_> = files
        .iter()
        .map(|file| act(file).map(|()| format!("{done} {}\n", name(&file.path))))
        .collect();
    let lines: Vec<&str> = results.iter().flatten().map(String::as_str).collect();
    let said = say(&format!("{}{} {done}", lines.concat(), counted(lines.len(), "snapshot")));
    let problems: Vec<String> =
        results.iter().filter_map(|result| Some(result.as_ref().err()?.to_string())).collect();
    if problems.is_empty() { said } else { Err(problems.join("\n").into()) }
}

fn name(path: &Path) -> String {
    printable(&shown(path).to_string_lossy()).into_owned()
}

fn say(line: &str) -> Exit {
    super::print(inert(&format!("{line}\n")).as_bytes())
}
