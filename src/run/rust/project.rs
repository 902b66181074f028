//! The generated project's folder, which every process that tests the same host takes turns in.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::host::Host;
use super::manifest::manifest;
use super::unit::Unit;
use crate::problem::Problem;
use crate::run::cache::cache_folder;
use crate::run::session::{cannot_write, write_file};
use crate::stable_hash::stable_hash;

const LOCK: &str = "lock";

/// Ours alone until it is dropped.
pub(super) struct Project {
    pub(super) folder: PathBuf,
    /// Where Cargo builds.
    pub(super) target: PathBuf,
    _lock: File,
}

/// Holds the binaries of one build, out of reach of the next, until it is dropped.
pub(super) struct Keep {
    /// Tells that the folder's owner lives. First, since Windows removes no open file.
    _lock: File,
    folder: TempDir,
}

impl Project {
    /// In the host's target folder or, if there is none that can be written, in the user's cache.
    pub(super) fn lock(host: Option<&Host>, project: &Path) -> Result<Project, Problem> {
        let owner = host.map_or(project, |host| host.package.folder());
        let name = format!("{:016x}", stable_hash(&owner.to_string_lossy()));
        if let Some(host) = host
            && make_target(&host.target).is_ok()
            && let Ok(mut project) = Project::lock_at(&host.target.join("trytrace").join(&name))
        {
            if host.can_share_target() {
                project.target.clone_from(&host.target);
            }
            return Ok(project);
        }
        let folder = cache_folder()?.join("rust").join(name);
        Project::lock_at(&folder).map_err(|error| cannot_write(&folder, &error))
    }

    fn lock_at(folder: &Path) -> io::Result<Project> {
        std::fs::create_dir_all(folder)?;
        // The compiler records the resolved path.
        let folder = match cfg!(unix) {
            true => folder.canonicalize()?,
            false => folder.to_owned(),
        };
        Ok(Project { _lock: locked(&folder)?, target: folder.join("target"), folder })
    }

    pub(super) fn write(&self, host: Option<&Host>, units: &[Unit]) -> Result<(), Problem> {
        for unit in units {
            for (name, text) in &unit.files {
                self.update(&Path::new(&unit.folder).join(name), text.as_bytes())?;
            }
        }
        if let Some(Ok(pins)) = host.map(|host| std::fs::read(host.workspace.join("Cargo.lock"))) {
            self.update(Path::new("Cargo.lock"), &pins)?;
        }
        let manifest = manifest(host, units).to_string();
        self.update(Path::new("Cargo.toml"), manifest.as_bytes())
    }

    /// Leaves an equal file alone, since Cargo would take its new time for an edit.
    fn update(&self, name: &Path, bytes: &[u8]) -> Result<(), Problem> {
        match std::fs::read(self.folder.join(name)) {
            Ok(present) if present == bytes => Ok(()),
            _ => write_file(&self.folder, name, bytes),
        }
    }

    /// Also removes the keeps of processes that were killed.
    pub(super) fn keep(&self) -> Result<Keep, Problem> {
        let keeps = self.folder.join("running");
        let make = || {
            std::fs::create_dir_all(&keeps)?;
            for other in std::fs::read_dir(&keeps)?.flatten() {
                let lock = File::open(other.path().join(LOCK));
                if lock.is_ok_and(|lock| lock.try_lock().is_ok()) {
                    // What resists is tried again by the next build.
                    let _ = std::fs::remove_dir_all(other.path());
                }
            }
            let folder = tempfile::tempdir_in(&keeps)?;
            let _lock = locked(folder.path())?;
            Ok(Keep { _lock, folder })
        };
        make().map_err(|error| cannot_write(&keeps, &error))
    }
}

impl Keep {
    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn hold(&self, executable: &Path) -> Result<PathBuf, Problem> {
        let held = self.folder().join(executable.file_name().unwrap_or_default());
        std::fs::hard_link(executable, &held)
            .or_else(|_| std::fs::copy(executable, &held).map(drop))
            .map_err(|error| cannot_write(&held, &error))?;
        Ok(held)
    }
}

/// Cargo tags its folder for watchers and backups to pass over, but only if it is the one to make it.
fn make_target(target: &Path) -> io::Result<()> {
    if target.exists() {
        return Ok(());
    }
    std::fs::create_dir_all(target)?;
    let tag = "Signature: 8a477f597d28d172789f06886806bc55\n";
    std::fs::write(target.join("CACHEDIR.TAG"), tag)
}

fn locked(folder: &Path) -> io::Result<File> {
    let file = File::create(folder.join(LOCK))?;
    file.lock()?;
    Ok(file)
}
