//! `trytrace review`, `accept`, `reject` and `prune`: snapshot upkeep without Cargo.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::Exit;
use crate::case::{Listing, Root};
use crate::check::snapshot::{self, Store};
use crate::engine::{Plan, Test};
use crate::finding::counted;
use crate::paths::shown;
use crate::problem::Problem;
use crate::report::human::Painter;
use crate::trace::printable;

#[derive(clap::Args)]
pub(super) struct Pending {
    /// Case files, or folders of them
    #[arg(default_value = "cases", value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub(super) struct Prune {
    #[command(flatten)]
    scope: Pending,
    /// Delete nothing, and exit with 1 if there is something to delete
    #[arg(long, alias = "dry-run")]
    check: bool,
}

pub(super) fn accept(args: &Pending) -> Exit {
    each(&args.pending()?, "accepted", snapshot::accept)
}

pub(super) fn reject(args: &Pending) -> Exit {
    each(&args.pending()?, "rejected", snapshot::remove)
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
        return each(&stale, "removed", snapshot::remove);
    }
    // The exit code is the answer, even if nobody reads the list.
    let _ = each(&stale, "stale", |_| Ok(()));
    Ok(ExitCode::from(u8::from(!stale.is_empty())))
}

pub(super) fn review(args: &Pending) -> Exit {
    let pending = args.pending()?;
    let painter = Painter::for_stdout();
    let (mut accepted, mut rejected) = (0, 0);
    for (index, path) in pending.iter().enumerate() {
        let body = |path: &Path| {
            Ok::<_, Problem>(snapshot::read(path)?.map(|stored| stored.body).unwrap_or_default())
        };
        // If the old snapshot is damaged, the pending one is shown as wholly new.
        let rows =
            snapshot::difference(&body(&path.with_extension("")).unwrap_or_default(), &body(path)?);
        let heading =
            format!("[{}/{}] {}", index + 1, pending.len(), name(&path.with_extension("")));
        let heading = painter.paint(anstyle::Style::new().bold(), heading);
        say(&format!("\n{heading}\n{}a accept, r reject, s skip, q quit", painter.rows(&rows)))?;
        match read_key()? {
            'a' => {
                snapshot::accept(path)?;
                accepted += 1;
            }
            'r' => {
                snapshot::remove(path)?;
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

impl Pending {
    fn pending(&self) -> Result<Vec<PathBuf>, Problem> {
        let mut files = self.collect(|_, store| Ok(store.others(&HashSet::new())))?;
        files.retain(|path| path.extension().is_some_and(|extension| extension == "new"));
        Ok(files)
    }

    /// The snapshot files that `find` gives for each root, as far as they lie under the paths.
    fn collect(
        &self,
        find: impl Fn(&Root, &Store) -> Result<Vec<PathBuf>, Problem>,
    ) -> Result<Vec<PathBuf>, Problem> {
        let mut files = Vec::new();
        let listings: Result<Vec<_>, _> =
            self.paths.iter().map(|given| Listing::all_under(given)).collect();
        for Listing { root, path, .. } in listings?.into_iter().flatten() {
            let store = Store::of(&root);
            let is_under =
                |case: String| root.folder.join(format!("{case}.toml")).starts_with(&path);
            files.extend(
                find(&root, &store)?
                    .into_iter()
                    .filter(|file| store.case_of(file).is_some_and(is_under)),
            );
        }
        files.sort();
        files.dedup();
        Ok(files)
    }
}

/// Calls `act` on every file, even after it has failed on one, and lists those that are `done`.
fn each(files: &[PathBuf], done: &str, act: fn(&Path) -> Result<(), Problem>) -> Exit {
    let results: Vec<_> =
        files.iter().map(|path| act(path).map(|()| format!("{done} {}\n", name(path)))).collect();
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
    super::print(format!("{line}\n").as_bytes())
}
