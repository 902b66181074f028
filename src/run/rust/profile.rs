//! Changes to the host's profile that keep a stack readable, and the host built as in its own tests.

use std::path::Path;

use toml::{Table, Value, toml};

use super::host::Host;
use super::manifest::{PACKAGE, table_at};

/// The settings that change what a program does, with their values in `dev` and in `release`.
const BEHAVIOUR: [(&str, Value, Value); 3] = [
    ("opt-level", Value::Integer(0), Value::Integer(3)),
    ("debug-assertions", Value::Boolean(true), Value::Boolean(false)),
    ("overflow-checks", Value::Boolean(true), Value::Boolean(false)),
];

/// A file for `cargo --config`, which wins over the manifest, the environment and `.cargo/config.toml`.
pub(super) fn overrides(host: Option<&Host>) -> Table {
    let profiles = Profiles::of(host);
    let mut config = Table::new();
    // `cargo test` ignores `panic = "abort"`, and so has built the dependencies without it.
    let settable = profiles.names.iter().find(|name| !matches!(**name, "test" | "bench"));
    table_at(&mut config, &["profile", settable.unwrap_or(&"dev")])
        .insert("panic".to_owned(), "unwind".into());

    let packages = table_at(&mut config, &["profile", profiles.names[0], "package"]);
    for name in host.into_iter().flat_map(|host| local_crates(host, profiles.lacks_lines())) {
        // Less than this gives inlined functions no full names.
        table_at(packages, &[profiles.key_for(name)]).insert("debug".to_owned(), 1.into());
    }
    // `[profile.dev.package."*"]` is meant for other people's crates. To the generated workspace
    // the host's crates are such too, so they are given back the profile's own values.
    for (key, in_dev, in_release) in BEHAVIOUR {
        if profiles.setting(&["package", "*", key]).is_none() {
            continue;
        }
        let built_in = if profiles.is_release() { in_release } else { in_dev };
        for member in host.iter().flat_map(|host| &host.members) {
            let package = profiles.key_for(&member.name);
            let value = profiles.setting(&["package", package, key]).or(profiles.setting(&[key]));
            table_at(packages, &[package])
                .insert(key.to_owned(), value.unwrap_or(&built_in).clone());
        }
    }
    *table_at(packages, &[PACKAGE]) = toml! {
        debug = 1
        strip = false
        opt-level = 0
        incremental = false
    };
    config
}

/// The profile in use, and then those that it inherits from, as the host's manifest states them.
struct Profiles<'a> {
    names: Vec<&'a str>,
    stated: Option<&'a Value>,
}

impl<'a> Profiles<'a> {
    fn of(host: Option<&'a Host>) -> Self {
        let stated = host.and_then(|host| host.workspace_manifest.get("profile"));
        let first = host.map_or("test", |host| &host.build.profile);
        let parent = |name: &&'a str| match *name {
            "test" => Some("dev"),
            "bench" => Some("release"),
            _ => stated?.get(*name)?.get("inherits")?.as_str(),
        };
        // Cargo refuses a circle of `inherits`, but only once we have run it.
        Profiles { names: std::iter::successors(Some(first), parent).take(32).collect(), stated }
    }

    fn is_release(&self) -> bool {
        self.names.contains(&"release")
    }

    fn setting(&self, path: &[&str]) -> Option<&'a Value> {
        let in_profile =
            |name| path.iter().try_fold(self.stated?.get(name)?, |at, key| at.get(key));
        self.names.iter().copied().find_map(in_profile)
    }

    /// The key under which the host already has settings for a package, such as `grid@1.2.0`.
    /// Cargo refuses two keys that match one package.
    fn key_for(&self, package: &'a str) -> &'a str {
        let tables = self.names.iter().filter_map(|name| self.stated?.get(name)?.get("package"));
        let mut keys = tables.filter_map(Value::as_table).flat_map(Table::keys);
        keys.find(|key| key.split(['@', ':']).next() == Some(package)).map_or(package, |key| key)
    }

    fn lacks_lines(&self) -> bool {
        let level = self.names.iter().find_map(|name| {
            let variable = format!("CARGO_PROFILE_{}_DEBUG", name.to_uppercase().replace('-', "_"));
            let stated = || Some(self.stated?.get(name)?.get("debug")?.to_string());
            std::env::var(variable).ok().or_else(stated)
        });
        level.map_or(self.is_release(), |it| ["0", "false", "none"].contains(&it.trim_matches('"')))
    }
}

/// The crates that get debug information. Those inside the workspace lose nothing by it, since
/// Cargo shares no build of them with another workspace. The others get it only if they have none.
fn local_crates(host: &Host, lacks_lines: bool) -> impl Iterator<Item = &str> {
    let dependencies = host.members.iter().flat_map(|member| &member.dependencies);
    let is_local = move |path: &String| lacks_lines || Path::new(path).starts_with(&host.workspace);
    dependencies
        .filter(move |dependency| dependency.path.as_ref().is_some_and(is_local))
        .map(|dependency| dependency.name.as_str())
        .chain(host.members.iter().map(|member| member.name.as_str()))
}
