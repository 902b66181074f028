//! The generated Cargo project. All processes that test one host share it, and take turns.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::cargo::{self, Report};
use super::host::Host;
use super::manifest::manifest;
use super::test_build::TestBuild;
use super::unit::Unit;
use super::{compiler, held, profile};
use crate::problem::Problem;
use crate::run::cache::cache_folder;
use crate::run::session::{Session, cannot_write, write_file};
use crate::stable_hash::stable_hash;

const OVERRIDES: &str = "overrides.toml";

/// No other process can use the folder until this is dropped.
pub(super) struct Project {
    pub(super) folder: PathBuf,
    /// Where Cargo builds.
    target: PathBuf,
    _lock: File,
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
        Ok(Project { _lock: held::lock(&folder)?, target: folder.join("target"), folder })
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
        self.update(Path::new("build.rs"), compiler::BUILD_SCRIPT.as_bytes())?;
        self.update(Path::new(OVERRIDES), profile::overrides(host).to_string().as_bytes())?;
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

    /// Has Cargo build every program that was written. `folder` is where its configuration is from.
    pub(super) fn build(
        &self,
        host: Option<&Host>,
        folder: &Path,
        session: &Session,
    ) -> Result<Report, Problem> {
        let mut command = cargo::command(folder);
        command.args(["build", "--examples", "--keep-going"]);
        command.args(host.map_or(&TestBuild::default(), |host| &host.build).arguments());
        command.arg("--manifest-path").arg(self.folder.join("Cargo.toml"));
        command.arg("--config").arg(self.folder.join(OVERRIDES));
        cargo::build(command.arg("--target-dir").arg(&self.target), session)
    }
}

/// Makes `target/` with the `CACHEDIR.TAG` that tells watchers and backups to skip it. Cargo writes
/// that file only if it makes the folder itself.
fn make_target(target: &Path) -> io::Result<()> {
    if target.exists() {
        return Ok(());
    }
    std::fs::create_dir_all(target)?;
    let tag = "Signature: 8a477f597d28d172789f06886806bc55\n";
    std::fs::write(target.join("CACHEDIR.TAG"), tag)
}
