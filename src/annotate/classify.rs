//! Decides whose code a frame runs. The filter under test is never asked.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::paths::{bases, python_library_part};
use crate::case::{Classes, Selector};
use crate::language::{LANGUAGES, Language, NODE, PYTHON, is_library_folder};
use crate::record::Roots;
use crate::run::package_around;
use crate::trace::{Class, Frame, plain_rust_path};

pub(super) struct Classifier<'a> {
    classes: &'a Classes,
    roots: &'a Roots,
    /// Where each name in the classes is imported from. Absent if it names no package.
    packages: HashMap<&'a str, Vec<PathBuf>>,
}

impl<'a> Classifier<'a> {
    /// A package that the runtime said nothing of is looked for in the project, and around `frames`.
    pub(super) fn new(classes: &'a Classes, roots: &'a Roots, frames: &[&Frame]) -> Self {
        let mut packages = HashMap::new();
        for name in classes.package_names() {
            let told = roots.packages.get(name).cloned();
            let mut places = told.unwrap_or_else(|| places_among(name, roots, frames));
            // Some runtimes report paths with their links resolved, and some do not.
            let resolved: Vec<PathBuf> =
                places.iter().filter_map(|place| place.canonicalize().ok()).collect();
            places.extend(resolved);
            if !places.is_empty() || frames.iter().any(|frame| is_in_crate(frame, name)) {
                packages.insert(name, places);
            }
        }
        Classifier { classes, roots, packages }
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
                _ if self.classes.internal.iter().any(|name| runs_in(frame, name)) => {
                    Class::Internal
                }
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
        // A frame with no file, such as V8's `Array.map (<anonymous>)`, is native code if other frames
        // have one. A Rust program built without debug information has no files either, so there
        // one of the user's frames has to have one.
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
            let mut own = self.roots.own.iter();
            path.strip_prefix(place).is_ok_and(|rest| !rest.iter().any(is_library_folder))
                && !own.any(|own| path.starts_with(own) && own.starts_with(place))
        };
        // A user's `impl` for a crate's type bears that crate's name, so the file is asked first.
        match places.is_empty() || !path.is_absolute() {
            true => {
                (is_in_crate(frame, name) || is_compiled_in(frame, name) || frame.is_in_file(name))
                    && !self.roots.own.iter().any(|own| path.starts_with(own))
            }
            false => places.iter().any(is_inside),
        }
    }

    /// Whether the frame is the language's own, as those of the standard library are.
    fn is_language(&self, frame: &Frame) -> bool {
        static NATIVE_FILES: LazyLock<Regex> = LazyLock::new(|| {
            let places = r"^native$|[/\\]rustlib[/\\]src[/\\]|(^|/)(sysdeps|csu|nptl)/.*\.(c|h|S)$";
            Regex::new(places).expect("a valid regex")
        });
        let (path, function) = (full_path(frame), frame.function_name());
        let starts = |text: &str, starts: &[&str]| starts.iter().any(|at| text.starts_with(at));
        if LANGUAGES.iter().any(|language| starts(path, language.runtime_files)) {
            return true;
        }
        match Language::of_file(path) {
            Some(language) if language == PYTHON => {
                python_library_part(Path::new(path), self.roots).is_some()
            }
            Some(language) if starts(function, language.runtime_functions) => true,
            Some(language) if language.name == "go" => is_go_library(function, path),
            _ if path.is_empty() => {
                ["std", "core", "alloc", "__rustc"].iter().any(|name| is_in_crate(frame, name))
                    || starts(function, &["__rust_", "__libc_", "rust_begin_unwind"])
                    || function == "_start"
            }
            _ => NATIVE_FILES.is_match(path),
        }
    }
}

/// Go's own packages have no host in their names, and `sort.Slice` lies in `GOROOT/src/sort`.
fn is_go_library(function: &str, path: &str) -> bool {
    let package = function.split('.').next().unwrap_or(function);
    let folder = Path::new(path).parent().unwrap_or(Path::new(""));
    let in_root = folder.ends_with(Path::new("src").join(package));
    let root = folder.ancestors().nth(package.split('/').count() + 1);
    // A project may have a `src/shop` of its own, with a `go.mod` beside it.
    let is_project = root.is_some_and(|root| root.join("go.mod").exists());
    function == "panic" || (package != "main" && in_root && !is_project)
}

/// Whether a frame is that of a package's Cython module, as `numpy/random/mtrand.pyx` is numpy's.
fn is_compiled_in(frame: &Frame, package: &str) -> bool {
    let path = Path::new(full_path(frame));
    Language::of_file(path).is_some_and(|language| language.name == "cython")
        && path.starts_with(package.replace('.', "/"))
}

/// Whether a live Python frame runs in a package's module, whatever file its code names.
fn runs_in(frame: &Frame, selector: &Selector) -> bool {
    let module = frame.site.as_ref().and_then(|site| site.module.as_deref());
    let (Selector::Name(package), Some(module)) = (selector, module) else { return false };
    module.strip_prefix(package).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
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
fn places_among(name: &str, roots: &Roots, frames: &[&Frame]) -> Vec<PathBuf> {
    let as_path = name.replace('.', "/");
    let spellings = [
        name.to_owned(),
        format!("{as_path}.py"),
        format!("{name}.js"),
        format!("{name}.rs"),
        as_path,
    ];
    let local = bases(roots)
        .flat_map(|base| [base.clone(), base.join("src")])
        .flat_map(|base| spellings.iter().map(move |spelling| base.join(spelling)));
    let mut places: Vec<PathBuf> = local.filter(|place| place.exists()).take(1).collect();

    let mut paths: Vec<&str> = frames.iter().map(|frame| full_path(frame)).collect();
    paths.sort_unstable();
    paths.dedup();
    for path in paths.into_iter().map(Path::new) {
        let install =
            path.ancestors().find(|folder| folder.file_name().is_some_and(is_library_folder));
        let installed = install
            .into_iter()
            .flat_map(|folder| spellings.iter().map(|spelling| folder.join(spelling)));
        places.extend(installed.filter(|place| path.starts_with(place)));
        places.extend(
            Some(path)
                .filter(|path| path.is_absolute() && NODE.has_file(path))
                .and_then(package_around)
                .filter(|(package, _)| package == name)
                .map(|(_, folder)| folder),
        );
    }
    places
}
