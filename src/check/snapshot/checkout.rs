//! Asks Git which files belong to the repository without being on the disk.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The files under `folder` that a sparse checkout leaves out, and the submodules there that have
/// not been cloned.
pub(super) fn not_checked_out(folder: &Path) -> HashSet<PathBuf> {
    let mut git = Command::new("git");
    git.args(["ls-files", "-t", "--stage", "-z"]).current_dir(folder).stdin(Stdio::null());
    let Some(output) = git.output().ok().filter(|output| output.status.success()) else {
        // Without Git's answer, any file of a repository that uses these features may be left out.
        let marks = [".git/info/sparse-checkout", ".gitmodules"];
        let is_partial = |top: &&Path| marks.iter().any(|mark| top.join(mark).exists());
        return folder.ancestors().find(is_partial).map(Path::to_owned).into_iter().collect();
    };
    // An entry reads `S 100644 HASH 0<tab>PATH`. `S` is "skipped", and mode 160000 a submodule.
    let entries = String::from_utf8_lossy(&output.stdout);
    let absent = entries.split('\0').filter_map(|entry| {
        let (facts, name) = entry.split_once('\t')?;
        let is_uncloned = facts.contains(" 160000 ") && !folder.join(name).join(".git").exists();
        (facts.starts_with('S') || is_uncloned).then(|| folder.join(name))
    });
    absent.collect()
}
