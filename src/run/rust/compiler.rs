//! What only a build script is told: the compiler that Cargo runs, and the flags that it passes.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::cargo::Report;

/// The generated project's `build.rs`. Cargo repeats its answers in every report, without running it
/// again. It has to compile in every edition.
pub(super) const BUILD_SCRIPT: &str = r#"use std::env::var;

fn main() {
    let flags = var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut rustc = std::process::Command::new(var("RUSTC").unwrap());
    let printed = rustc.args(&["--print=target-libdir", "--target", &var("TARGET").unwrap()]).output();
    let folder = printed.map(|printed| printed.stdout).unwrap_or_default();
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rustc-env=TRYTRACE_RUSTFLAGS={}", flags);
    println!("cargo:rustc-env=TRYTRACE_LIBDIR={}", String::from_utf8_lossy(&folder).trim());
}
"#;

pub(super) struct Compiler {
    /// Where the standard library lies, which a program needs if it links to a Rust `dylib`.
    pub(super) library_folder: Option<PathBuf>,
    /// Each `--remap-path-prefix FROM=TO`, the last first, since that is the one that counts.
    remaps: Vec<(PathBuf, PathBuf)>,
}

impl Compiler {
    pub(super) fn of(report: &Report) -> Compiler {
        let answer = |name| report.variables.get(name).filter(|answer| !answer.is_empty());
        let flags = answer("TRYTRACE_RUSTFLAGS").cloned().unwrap_or_default();
        let flags = flags.replace("--remap-path-prefix\x1f", "--remap-path-prefix=");
        let remaps = flags.rsplit('\x1f').filter_map(|flag| {
            let (from, to) = flag.strip_prefix("--remap-path-prefix=")?.rsplit_once('=')?;
            Some((from.into(), to.into()))
        });
        Compiler {
            library_folder: answer("TRYTRACE_LIBDIR").map(PathBuf::from),
            remaps: remaps.collect(),
        }
    }

    /// `text` with each remapped source file named by its real path, so that its lines can be read.
    pub(super) fn unmapped(&self, text: &str) -> String {
        // A colour code is matched too, so that its `[35m` does not count as the start of a path.
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"\x1b\[[0-9;]*m|[^\x1b \t\n"'(:]+\.rs"#).expect("a valid regex")
        });
        if self.remaps.is_empty() {
            return text.to_owned();
        }
        let real = |found: &Captures<'_>| {
            let mut sources = self.remaps.iter().filter_map(|(from, to)| {
                Some(from.join(Path::new(&found[0]).strip_prefix(to).ok()?))
            });
            let source = sources.find(|source| source.is_file());
            source.map_or_else(|| found[0].to_owned(), |it| it.to_string_lossy().into_owned())
        };
        PATH.replace_all(text, real).into_owned()
    }
}
