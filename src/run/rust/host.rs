//! The Cargo package that the cases belong to, as Cargo itself reads it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::cargo::{self, Target};
use super::test_build::TestBuild;
use crate::problem::Problem;
use crate::run::process::output_of;

pub(super) struct Host {
    pub(super) package: Package,
    /// Every package of the workspace, the host among them.
    pub(super) members: Vec<Package>,
    pub(super) workspace: PathBuf,
    /// Holds what the metadata leaves out: profiles, patches and the resolver.
    pub(super) workspace_manifest: toml::Table,
    pub(super) target: PathBuf,
    pub(super) build: TestBuild,
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_root: PathBuf,
    target_directory: PathBuf,
}

/// A package, with all that it inherits from its workspace filled in.
#[derive(Clone, Deserialize)]
pub(super) struct Package {
    pub(super) name: String,
    pub(super) edition: String,
    pub(super) dependencies: Vec<Dependency>,
    pub(super) features: BTreeMap<String, Vec<String>>,
    manifest_path: PathBuf,
    targets: Vec<Target>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Dependency {
    pub(super) name: String,
    pub(super) rename: Option<String>,
    pub(super) req: String,
    /// `dev` or `build`.
    pub(super) kind: Option<String>,
    /// The platform, as in `cfg(unix)`.
    pub(super) target: Option<String>,
    pub(super) optional: bool,
    pub(super) uses_default_features: bool,
    pub(super) features: Vec<String>,
    pub(super) path: Option<String>,
    pub(super) source: Option<String>,
    pub(super) registry: Option<String>,
}

impl Host {
    pub(super) fn at_or_above(folder: &Path) -> Result<Option<Host>, Problem> {
        // A manifest that cannot be read is left for Cargo to complain of.
        let is_package = |path: &PathBuf| {
            path.is_file() && read_manifest(path).is_none_or(|table| table.contains_key("package"))
        };
        let mut manifests = folder.ancestors().map(|above| above.join("Cargo.toml"));
        let Some(manifest) = manifests.find(is_package) else {
            return Ok(None);
        };
        let purpose = format!("read {}", manifest.display());
        let unreadable = |why: &str| Problem::new(format!("cannot {purpose}: {why}"));
        let mut command = cargo::command(manifest.parent().unwrap_or(folder));
        command.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
        let metadata: Metadata = serde_json::from_str(&output_of(&mut command, &purpose)?)
            .map_err(|error| unreadable(&error.to_string()))?;
        let resolved = manifest.canonicalize().ok();
        let package = metadata
            .packages
            .iter()
            .find(|package| package.manifest_path.canonicalize().ok() == resolved)
            .ok_or_else(|| unreadable("Cargo lists no package there"))?;
        let has_features = !package.features.is_empty();
        Ok(Some(Host {
            build: TestBuild::of(&package.name, has_features, &metadata.target_directory)?,
            package: package.clone(),
            workspace_manifest: read_manifest(&metadata.workspace_root.join("Cargo.toml"))
                .ok_or_else(|| unreadable("its workspace's manifest is not TOML"))?,
            members: metadata.packages,
            workspace: metadata.workspace_root,
            target: metadata.target_directory,
        }))
    }

    /// Cargo puts no hash in the file names of a dynamic library, so in a shared folder our build
    /// of one would overwrite the host's.
    pub(super) fn can_share_target(&self) -> bool {
        let mut targets = self.members.iter().flat_map(|member| &member.targets);
        !targets.any(|target| target.is_any(&["dylib", "cdylib"]))
    }

    /// Whether programs are built with this feature of the host's.
    pub(super) fn is_on(&self, feature: &str) -> bool {
        if let Some(features) = &self.build.features {
            return features.iter().any(|on| on == feature);
        }
        let mut on = vec!["default"];
        for next in 0.. {
            let Some(name) = on.get(next) else { break };
            for enabled in self.package.features.get(*name).into_iter().flatten() {
                // `serde/derive` also turns on the feature of an optional `serde`.
                let name = enabled.split('/').next().unwrap_or(enabled);
                if !on.contains(&name) {
                    on.push(name);
                }
            }
        }
        on.contains(&feature)
    }
}

impl Package {
    pub(super) fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(Path::new(""))
    }

    pub(super) fn has_library(&self) -> bool {
        self.targets.iter().any(Target::is_library)
    }

    pub(super) fn binaries(&self) -> impl Iterator<Item = &Target> {
        self.targets.iter().filter(|target| target.is_any(&["bin"]))
    }
}

fn read_manifest(path: &Path) -> Option<toml::Table> {
    std::fs::read_to_string(path).ok()?.parse().ok()
}
