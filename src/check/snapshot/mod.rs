//! Compares a trace with its insta snapshot, and records the new one as the policy says.

mod checkout;
mod file;
mod policy;
mod render;
mod store;

use std::path::{Path, PathBuf};

use similar::{ChangeTag, TextDiff};

use crate::finding::{Finding, Row, Rule, Sign, abridged};
use crate::paths::shown;
use crate::problem::Problem;

#[cfg(feature = "cli")]
pub(crate) use file::{accept, read, remove};
use policy::Destination;
pub(crate) use policy::{Policy, is_ci};
pub(crate) use render::render;
pub(crate) use store::Store;
#[cfg(feature = "cli")]
pub(crate) use store::is_pending;

/// One test's snapshot.
pub(crate) struct Snapshot<'a> {
    pub(crate) store: &'a Store,
    pub(crate) path: PathBuf,
    pub(crate) case: &'a Path,
    pub(crate) test: &'a str,
}

#[derive(Default)]
pub(crate) struct Checked {
    pub(crate) finding: Option<Finding>,
    /// The snapshot itself was written, as opposed to a pending one beside it.
    pub(crate) recorded: bool,
}

impl Snapshot<'_> {
    pub(crate) fn check(&self, body: &str, policy: Policy) -> Result<Checked, Problem> {
        let (path, pending) = (shown(&self.path).display(), self.store.pending_path(&self.path));
        self.store.refuse_foreign(&self.path)?;
        let stored = match file::read(&self.path) {
            // An update replaces a damaged snapshot, such as one with merge markers.
            Err(_) if policy.overwrites() => None,
            stored => stored?,
        };
        if let Some(format) = stored.as_ref().and_then(|stored| stored.later_format) {
            return Err(Problem::new(format!(
                "{path} is in format {format}, which needs a later trytrace"
            )));
        }
        let old = stored.map(|stored| stored.body);
        let matches = old.as_deref() == Some(body);
        let destination = policy.destination(old.is_some(), matches);
        let write_to =
            |path: &Path| file::write(path, &self.store.source_of(self.case), self.test, body);
        if destination == Destination::InPlace {
            write_to(&self.path)?;
        }
        if matches || destination == Destination::InPlace {
            self.discard_pending(policy);
            return Ok(Checked { finding: None, recorded: !matches });
        }

        let headline = match old {
            Some(_) => {
                format!("the trace passes its other checks, but differs from the snapshot {path}")
            }
            None => format!("the snapshot {path} is missing"),
        };
        let mut finding = Finding::new(Rule::Snapshot, headline)
            .showing(difference(old.as_deref().unwrap_or_default(), body));
        // `cargo insta test` excuses a mismatch because it reviews the pending file afterwards.
        // If that file cannot be written, the test has to fail.
        if destination == Destination::Pending
            && let Err(problem) =
                self.store.refuse_foreign(&pending).and_then(|()| write_to(&pending))
        {
            finding = finding.helping(problem.message);
        } else if policy.excuses_mismatch {
            return Ok(Checked::default());
        }
        Ok(Checked { finding: Some(finding), recorded: false })
    }

    /// Deletes the pending snapshot of an earlier run, which `accept` would otherwise take.
    pub(crate) fn discard_pending(&self, policy: Policy) {
        let pending = self.store.pending_path(&self.path);
        if !policy.is_read_only() && self.store.refuse_foreign(&pending).is_ok() {
            // There is usually none, and in a read-only checkout none can be accepted either.
            let _ = std::fs::remove_file(pending);
        }
    }
}

/// The lines of two snapshot bodies, marked where they differ.
pub(crate) fn difference(old: &str, new: &str) -> Vec<Row> {
    let (old, new): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
    let diff =
        TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_slices(&old, &new);
    let rows = diff.iter_all_changes().map(|change| match change.tag() {
        ChangeTag::Equal => Row::new(Sign::Context, change.value()),
        ChangeTag::Delete => Row::new(Sign::Missing, change.value()),
        ChangeTag::Insert => Row::new(Sign::Surplus, change.value()),
    });
    abridged(rows.collect())
}
