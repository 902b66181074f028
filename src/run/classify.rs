//! Decides whose code a frame runs. The filter under test is never asked.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::node::{SCRIPTS, package_around};
use crate::case::{Classes, Selector};
use crate::trace::{Class, Frame, Trace, plain_rust_path};

pub(super) struct Classifier<'a> {
    classes: &'a Classes,
    /// Where each name in the classes is imported from. Absent if it names no package.
    packages: HashMap<&'a str, Vec<PathBuf>>,
    standard_library: Option<&'a Path>,
    /// The program and its suite, which are no part of a package that they lie in.
    own: &'a [PathBuf],
}

impl<'a> Classifier<'a> {
    /// `imported` is the interpreter's own word on packages. Without it they are looked for in `bases`.
    pub(super) fn new(
        classes: &'a Classes,
        imported: &HashMap<String, Vec<PathBuf>>,
        bases: &[PathBuf],
        standard_library: Option<&'a Path>,
        own: &'a [PathBuf],
        trace: &Trace,
    ) -> Self {
        let mut packages = HashMap::new();
        for name in classes.package_names() {
            let mut places =
                imported.get(name).cloned().unwrap_or_else(|| places_among(name, bases, trace));
            // Some runtimes report paths with their links resolved, and some do not.
            let resolved: Vec<PathBuf> =
                places.iter().filter_map(|place| place.canonicalize().ok()).collect();
            places.extend(resolved);
            let frames = || trace.walk().flat_map(|error| &error.frames);
            if !places.is_empty() || frames().any(|frame| is_in_crate(frame, name)) {
                packages.insert(name, places);
            }
        }
        Classifier { classes, packages, standard_library, own }
    }

    pub(super) fn classify(&self, frames: &mut [Frame]) {
        let mut placeless = Vec::new();
        let is_rust = frames.iter().any(|frame| frame.function_name().contains("::"));
        for (index, frame) in frames.iter_mut().enumerate() {
            let picks = |selectors: &[Selector]| {
                selectors.iter().any(|selector| self.picks(selector, frame))
            };
            frame.class = match &self.classes.runtime {
                _ if picks(&self.classes.internal) => Class::Internal,
                _ if picks(&self.classes.generated) => Class::Generated,
                Some(added) if added.is_empty() => Class::User,
                Some(added) if picks(added) => Class::Runtime,
                _ if self.is_language(frame) => Class::Runtime,
                _ if is_rust && is_native_entry(frame) => Class::Runtime,
                _ => Class::User,
            };
            let has_default_runtime =
                self.classes.runtime.as_ref().is_none_or(|added| !added.is_empty());
            if frame.class == Class::User && frame.file.is_none() && has_default_runtime {
                placeless.push(index);
            }
        }
        // Having no file marks native code if other frames have one. In Rust those have to be the
        // user's, whose code loses its files with its debug information.
        if frames
            .iter()
            .any(|frame| frame.file.is_some() && (frame.class == Class::User || !is_rust))
        {
            for index in placeless {
                frames[index].class = Class::Runtime;
            }
        }
    }

    /// The package that holds `path`, as the folder above it.
    pub(super) fn package_base(&self, path: &Path) -> Option<&Path> {
        self.packages.values().flatten().find(|place| path.starts_with(place))?.parent()
    }

    fn picks(&self, selector: &Selector, frame: &Frame) -> bool {
        let Selector::Name(name) = selector else {
            return selector.names(frame);
        };
        let Some(places) = self.packages.get(name.as_str()) else {
            return selector.names(frame);
        };
        let path = Path::new(full_path(frame));
        let is_inside = |place: &PathBuf| {
            let mut own = self.own.iter();
            path.strip_prefix(place).is_ok_and(|rest| !rest.iter().any(is_install_folder))
                && !own.any(|own| path.starts_with(own) && own.starts_with(place))
        };
        // A user's `impl` for a crate's type bears that crate's name, so the file is asked first.
        match places.is_empty() || !path.is_absolute() {
            true => is_in_crate(frame, name) && !self.own.iter().any(|own| path.starts_with(own)),
            false => places.iter().any(is_inside),
        }
    }

    fn is_language(&self, frame: &Frame) -> bool {
        static FILES: LazyLock<Regex> = LazyLock::new(|| {
            let places = [
                r"^<frozen |^node:|^native$",
                r"^/rustc/|^/rust/deps/|[/\\]rustlib[/\\]src[/\\]",
                r"(^|/)(sysdeps|csu|nptl)/.*\.(c|h|S)$",
            ];
            Regex::new(&places.join("|")).expect("a valid regex")
        });
        let path = full_path(frame);
        let function = frame.function_name();
        let starts_with_any =
            |prefixes: &[&str]| prefixes.iter().any(|prefix| function.starts_with(prefix));
        match Path::new(path).extension().and_then(|extension| extension.to_str()) {
            _ if FILES.is_match(path) => true,
            Some("py") => self.is_python_library(Path::new(path)),
            Some("java") => starts_with_any(&["java.", "javax.", "jdk.", "sun.", "com.sun."]),
            Some("go" | "s") => {
                function == "panic"
                    || starts_with_any(&["runtime.", "runtime/", "testing.", "reflect."])
            }
            _ if path.is_empty() => {
                ["std", "core", "alloc", "__rustc"].iter().any(|name| is_in_crate(frame, name))
                    || starts_with_any(&["__rust_", "__libc_", "rust_begin_unwind"])
                    || function == "_start"
            }
            _ => false,
        }
    }

    fn is_python_library(&self, path: &Path) -> bool {
        python_library_part(path, self.standard_library).is_some()
    }
}

/// The part of `path` inside Python's standard library, whose folder is guessed if it is not given.
pub(super) fn python_library_part<'p>(path: &'p Path, library: Option<&Path>) -> Option<&'p Path> {
    let looks_like_library = |folder: &&Path| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let is_versioned =
            name.strip_prefix("python3.").is_some_and(|minor| minor.starts_with(char::is_numeric));
        is_versioned
            && folder
                .parent()
                .is_some_and(|above| above.ends_with("lib") || above.ends_with("lib64"))
    };
    let library = library
        .filter(|library| path.starts_with(library))
        .or_else(|| path.ancestors().find(looks_like_library))?;
    path.strip_prefix(library).ok().filter(|rest| !rest.iter().any(is_install_folder))
}

pub(super) fn is_install_folder(name: &std::ffi::OsStr) -> bool {
    ["site-packages", "dist-packages", "node_modules"].iter().any(|folder| name == *folder)
}

/// What C puts around a Rust stack. A Rust `main` has its crate in its name.
fn is_native_entry(frame: &Frame) -> bool {
    frame.file.is_none() && frame.function.as_ref().is_none_or(|name| name == "main")
}

fn full_path(frame: &Frame) -> &str {
    frame.site.as_ref().map_or("", |site| &site.path)
}

fn is_in_crate(frame: &Frame, name: &str) -> bool {
    let path = plain_rust_path(frame.function_name());
    path.split_once("::")
        .is_some_and(|(root, _)| root.trim_start_matches('&') == name.replace('-', "_"))
}

/// The folders that a package can be imported from, for a runtime that does not tell.
fn places_among(name: &str, bases: &[PathBuf], trace: &Trace) -> Vec<PathBuf> {
    let as_path = name.replace('.', "/");
    let spellings = [
        name.to_owned(),
        format!("{as_path}.py"),
        format!("{name}.js"),
        format!("{name}.rs"),
        as_path,
    ];
    let local = bases
        .iter()
        .flat_map(|base| [base.clone(), base.join("src")])
        .flat_map(|base| spellings.iter().map(move |spelling| base.join(spelling)));
    let mut places: Vec<PathBuf> = local.filter(|place| place.exists()).take(1).collect();

    let mut paths: Vec<&str> =
        trace.walk().flat_map(|error| &error.frames).map(full_path).collect();
    paths.sort_unstable();
    paths.dedup();
    for path in paths.into_iter().map(Path::new) {
        let install =
            path.ancestors().find(|folder| folder.file_name().is_some_and(is_install_folder));
        let installed = install
            .into_iter()
            .flat_map(|folder| spellings.iter().map(|spelling| folder.join(spelling)));
        places.extend(installed.filter(|place| path.starts_with(place)));
        places.extend(
            Some(path)
                .filter(|path| path.is_absolute() && is_script(path))
                .and_then(package_around)
                .filter(|(package, _)| package == name)
                .map(|(_, folder)| folder),
        );
    }
    places
}

fn is_script(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    SCRIPTS.iter().any(|script| extension == *script)
}
