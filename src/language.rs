//! The one table of languages: how their files are named, read and run.

use std::ffi::OsStr;
use std::path::Path;

#[derive(Debug, PartialEq)]
pub(crate) struct Language {
    /// Its name in a case's `language`.
    pub(crate) name: &'static str,
    /// The first is the ending that inline source gets.
    pub(crate) endings: &'static [&'static str],
    /// What starts a comment that runs to the end of the line.
    pub(crate) comment: &'static str,
    /// What opens a string, in which the comment marker means nothing.
    pub(crate) quotes: &'static [char],
    /// How the files of the language's own frames start, as `node:` in `node:fs`.
    pub(crate) runtime_files: &'static [&'static str],
    /// How the functions of the language's own frames start, as `java.` in `java.util.List.get`.
    pub(crate) runtime_functions: &'static [&'static str],
    /// The names of the folders that other people's packages are installed in.
    pub(crate) library_folders: &'static [&'static str],
    /// How the message of a stack overflow starts.
    pub(crate) overflow: &'static [&'static str],
    /// `None` for a language that appears in stacks, and that only a `command` can run.
    pub(crate) launcher: Option<Launcher>,
}

/// How a program is started if its case has no `command`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Launcher {
    Probe,
    Cargo,
    Node,
    Command(&'static [&'static str]),
}

const PLAIN: Language = Language {
    name: "",
    endings: &[],
    comment: "#",
    quotes: &['"', '\''],
    runtime_files: &[],
    runtime_functions: &[],
    library_folders: &[],
    overflow: &[],
    launcher: None,
};

const LIKE_C: Language = Language { comment: "//", quotes: &['"'], ..PLAIN };

pub(crate) const PYTHON: &Language = &Language {
    name: "python",
    endings: &["py", "pyw"],
    runtime_files: &["<frozen "],
    library_folders: &["site-packages", "dist-packages"],
    overflow: &["maximum recursion depth exceeded", "Stack overflow (used"],
    launcher: Some(Launcher::Probe),
    ..PLAIN
};

pub(crate) const RUST: &Language = &Language {
    name: "rust",
    endings: &["rs"],
    runtime_files: &["/rustc/", "/rust/deps/", "rust:library/"],
    launcher: Some(Launcher::Cargo),
    ..LIKE_C
};

pub(crate) const NODE: &Language = &Language {
    name: "node",
    endings: &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"],
    quotes: &['"', '\'', '`'],
    runtime_files: &["node:"],
    library_folders: &["node_modules"],
    overflow: &["Maximum call stack size exceeded"],
    launcher: Some(Launcher::Node),
    ..LIKE_C
};

pub(crate) const LANGUAGES: &[&Language] = &[
    PYTHON,
    RUST,
    NODE,
    &Language {
        name: "ruby",
        endings: &["rb"],
        runtime_files: &["<internal:"],
        library_folders: &["gems"],
        overflow: &["stack level too deep"],
        launcher: Some(Launcher::Command(&["ruby", "{program}"])),
        ..PLAIN
    },
    &Language {
        name: "java",
        endings: &["java"],
        runtime_functions: &["java.", "javax.", "jdk.", "sun.", "com.sun."],
        launcher: Some(Launcher::Command(&["java", "{program}"])),
        ..LIKE_C
    },
    &Language {
        name: "go",
        // Part of Go's runtime is written in assembly.
        endings: &["go", "s"],
        runtime_functions: &["runtime.", "runtime/", "testing.", "reflect."],
        launcher: Some(Launcher::Command(&["go", "run", "{program}"])),
        ..LIKE_C
    },
    &Language { name: "c", endings: &["c", "h", "cc", "cpp"], ..LIKE_C },
    &Language { name: "cython", endings: &["pyx", "pxd"], ..PLAIN },
    &Language { name: "shell", endings: &["sh"], ..PLAIN },
    &Language { name: "template", endings: &["html", "jinja", "j2", "erb", "vue"], ..PLAIN },
];

impl Language {
    /// The language of a file, going by its ending.
    pub(crate) fn of_file(file: impl AsRef<Path>) -> Option<&'static Language> {
        let ending = file.as_ref().extension()?.to_str()?;
        LANGUAGES.iter().copied().find(|language| language.endings.contains(&ending))
    }

    /// The same, with `#` comments and nothing else for an ending that is not known.
    pub(crate) fn of_file_or_plain(file: impl AsRef<Path>) -> &'static Language {
        Language::of_file(file).unwrap_or(&PLAIN)
    }

    /// The languages that a case can name.
    pub(crate) fn runnable() -> impl Iterator<Item = &'static Language> {
        LANGUAGES.iter().copied().filter(|language| language.launcher.is_some())
    }

    pub(crate) fn has_file(&self, file: impl AsRef<Path>) -> bool {
        Language::of_file(file).is_some_and(|language| language.name == self.name)
    }
}

/// Whether some language installs packages in a folder of this name.
pub(crate) fn is_library_folder(name: &OsStr) -> bool {
    LANGUAGES.iter().flat_map(|language| language.library_folders).any(|folder| name == *folder)
}
