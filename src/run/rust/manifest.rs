//! The generated project's manifest. It asks for dependencies just as the host does, so that Cargo
//! finds them already built.

use std::path::Path;

use toml::{Table, Value, toml};

use super::host::{Dependency, Host};
use super::unit::Unit;

pub(super) const PACKAGE: &str = "trytrace-cases";

pub(super) fn manifest(host: Option<&Host>, units: &[Unit]) -> Table {
    let edition = host.map_or("2024", |host| host.package.edition.as_str());
    // Examples see the dev-dependencies, as the host's tests do.
    let examples: Vec<Table> = units.iter().map(example).collect();
    let mut manifest = toml! {
        example = examples

        [package]
        name = PACKAGE
        version = "0.0.0"
        edition = edition

        [workspace]

        // These programs are meant to fail, also under `-D warnings`.
        [lints.rust]
        arithmetic_overflow = "allow"
        unconditional_panic = "allow"
        unconditional_recursion = "allow"
        unused = "allow"
    };
    if let Some(host) = host {
        add_dependencies(&mut manifest, host);
        add_workspace_settings(&mut manifest, host);
    }
    manifest
}

fn example(unit: &Unit) -> Table {
    let (name, path) = (unit.name.as_str(), text(&unit.path()));
    toml! {
        name = name
        path = path
    }
}

fn add_dependencies(manifest: &mut Table, host: &Host) {
    let package = &host.package;
    for dependency in &package.dependencies {
        let section = match &dependency.kind {
            Some(kind) => format!("{kind}-dependencies"),
            None => "dependencies".to_owned(),
        };
        let section = match &dependency.target {
            Some(platform) => table_at(manifest, &["target", platform, &section]),
            None => table_at(manifest, &[&section]),
        };
        let key = dependency.rename.as_ref().unwrap_or(&dependency.name);
        section.insert(key.clone(), requirement(dependency).into());
    }
    for (feature, enables) in &package.features {
        let of_host = package.has_library().then(|| format!("{}/{feature}", package.name));
        let enables: Vec<String> = enables.iter().cloned().chain(of_host).collect();
        table_at(manifest, &["features"]).insert(feature.clone(), enables.into());
    }
    if package.has_library() {
        let path = text(package.folder());
        *table_at(manifest, &["dependencies", &package.name]) = toml! {
            path = path
            default-features = false
        };
    }
}

fn requirement(dependency: &Dependency) -> Table {
    let mut table = Table::new();
    let mut set = |key: &str, value: Value| table.insert(key.to_owned(), value);
    set("features", dependency.features.clone().into());
    set("optional", dependency.optional.into());
    set("default-features", dependency.uses_default_features.into());
    if dependency.rename.is_some() {
        set("package", dependency.name.as_str().into());
    }
    let source = dependency.source.as_deref().unwrap_or_default();
    if let Some(path) = &dependency.path {
        set("path", path.as_str().into());
    } else if let Some(git) = source.strip_prefix("git+") {
        let (repository, reference) = git.split_once('?').unwrap_or((git, ""));
        set("git", repository.into());
        if let Some((kind, name)) = reference.split_once('=') {
            set(kind, name.into());
        }
    } else {
        set("version", dependency.req.as_str().into());
        if let Some(index) = &dependency.registry {
            set("registry-index", index.as_str().into());
        }
    }
    table
}

/// Copies what Cargo reads only from the root of a workspace.
fn add_workspace_settings(manifest: &mut Table, host: &Host) {
    let root = &host.workspace_manifest;
    for key in ["profile", "patch", "replace"] {
        if let Some(mut section) = root.get(key).cloned() {
            anchor_paths(&mut section, &host.workspace);
            manifest.insert(key.to_owned(), section);
        }
    }
    let stated = ["workspace", "package"]
        .iter()
        .find_map(|section| root.get(*section)?.get("resolver")?.as_str());
    let mut members = host.members.iter();
    let root_package = members.find(|member| member.folder() == host.workspace);
    let implied = match root_package.map(|package| package.edition.as_str()) {
        None | Some("2015" | "2018") => "1",
        Some("2021") => "2",
        Some(_) => "3",
    };
    let resolver = stated.unwrap_or(implied);
    table_at(manifest, &["workspace"]).insert("resolver".to_owned(), resolver.into());
}

fn anchor_paths(value: &mut Value, base: &Path) {
    for (key, inner) in value.as_table_mut().into_iter().flatten() {
        match inner {
            Value::String(path) if key == "path" => *path = text(&base.join(&path)),
            _ => anchor_paths(inner, base),
        }
    }
}

pub(super) fn table_at<'t>(table: &'t mut Table, keys: &[&str]) -> &'t mut Table {
    keys.iter().fold(table, |table, key| {
        let value = table.entry(*key).or_insert_with(|| Table::new().into());
        value.as_table_mut().expect("Cargo has read it as a table")
    })
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
