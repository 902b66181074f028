//! Compares a trace with its insta snapshot, and records the new one as the policy says.

mod checkout;
mod file;
mod policy;
mod render;
mod store;

use std::path::{Path, PathBuf};

use crate::finding::{Finding, Rule, difference};
use crate::paths::shown;
use crate::problem::Problem;

use file::CURRENT;
pub(crate) use file::Format;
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
    /// `render` gives the body that the snapshot should have in a format.
    pub(crate) fn check(
        &self,
        render: impl Fn(Format) -> String,
        policy: Policy,
    ) -> Result<Checked, Problem> {
        let (path, pending) = (shown(&self.path).display(), self.store.pending_path(&self.path));
        self.store.refuse_foreign(&self.path)?;
        let stored = match file::read(&self.path) {
            // An update replaces a damaged snapshot, such as one with merge markers.
            Err(_) if policy.overwrites() => None,
            stored => stored?,
        };
        let format = stored.as_ref().map(|stored| stored.format);
        if let Some(format) = format.filter(|format| *format > CURRENT as u32) {
            return Err(Problem::new(format!(
                "{path} is in format {format}, which needs a later trytrace"
            )));
        }
        let (old, body) = (stored.map(|stored| stored.body), &render(CURRENT));
        let is_old_format = format == Some(Format::One as u32);
        // An old snapshot is compared in its own format, so that a difference is one of the trace.
        let new = match is_old_format && old.as_ref() != Some(body) {
            true => &render(Format::One),
            false => body,
        };
        let matches = old.as_ref() == Some(new);
        let source = self.store.source_of(self.case);
        let destination = match policy.destination(old.is_some(), matches) {
            _ if is_old_format && policy.overwrites() => Destination::InPlace,
            destination => destination,
        };
        let write_to = |path: &Path| file::write(path, &source, self.test, body);
        if destination == Destination::InPlace {
            write_to(&self.path)?;
        }
        if matches || destination == Destination::InPlace {
            self.discard_pending(policy);
            let recorded = destination == Destination::InPlace && (is_old_format || !matches);
            return Ok(Checked { finding: None, recorded });
        }

        let headline = match old {
            Some(_) => {
                format!("the trace passes its other checks, but differs from the snapshot {path}")
            }
            None => format!("the snapshot {path} is missing"),
        };
        let mut finding = Finding::new(Rule::Snapshot, headline)
            .showing(difference(old.as_deref().unwrap_or_default(), new));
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
