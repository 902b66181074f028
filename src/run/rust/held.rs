//! Links to the binaries of one build, so that the next build cannot replace them while they run.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::problem::Problem;
use crate::run::session::cannot_write;

const LOCK: &str = "lock";

/// A folder of such links, which is removed when this is dropped.
pub(super) struct HeldBinaries {
    /// Tells other processes that the folder is in use. First, since Windows removes no open file.
    _lock: File,
    folder: TempDir,
}

impl HeldBinaries {
    /// A new folder in `parent`. Also removes those that killed processes have left there.
    pub(super) fn new(parent: &Path) -> Result<Self, Problem> {
        let make = || {
            std::fs::create_dir_all(parent)?;
            for other in std::fs::read_dir(parent)?.flatten() {
                let lock = File::open(other.path().join(LOCK));
                if lock.is_ok_and(|lock| lock.try_lock().is_ok()) {
                    // If this fails, the next build tries again.
                    let _ = std::fs::remove_dir_all(other.path());
                }
            }
            let folder = tempfile::tempdir_in(parent)?;
            Ok(HeldBinaries { _lock: lock(folder.path())?, folder })
        };
        make().map_err(|error| cannot_write(parent, &error))
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }
}

/// Gives `executable` a second name in `folder`.
pub(super) fn link_into(folder: &Path, executable: &Path) -> Result<PathBuf, Problem> {
    let link = folder.join(executable.file_name().unwrap_or_default());
    std::fs::hard_link(executable, &link)
        .or_else(|_| std::fs::copy(executable, &link).map(drop))
        .map_err(|error| cannot_write(&link, &error))?;
    Ok(link)
}

/// Waits until no other process has locked `folder`. The lock lasts as long as the file is open.
pub(super) fn lock(folder: &Path) -> io::Result<File> {
    let file = File::create(folder.join(LOCK))?;
    file.lock()?;
    Ok(file)
}
