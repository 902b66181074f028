//! The settings that say what to run, and how to get its trace.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::keys;
use crate::language::{Language, Launcher, PYTHON};
use crate::parse::{FrameOrder, RegexFormat};
use crate::paths::shown;
use crate::problem::{Place, Problem};
use crate::toml::{self, Node, Table};

/// What only the embedded Python probe can honour.
const PROBE_KEYS: &[&str] = &["preload", "switch", "setup"];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Program {
    /// The case file, whose folder holds what the program imports from beside it.
    pub(crate) case: PathBuf,
    /// Only a `command` can do without one.
    pub(crate) entry: Option<ProgramFile>,
    /// Written to the scratch folder, inline source included.
    pub(crate) files: Vec<(PathBuf, Arc<str>)>,
    pub(crate) language: &'static Language,
    pub(crate) command: Vec<String>,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) timeout: Duration,
    pub(crate) packages: Vec<String>,
    /// Installed only if the default interpreter lacks `preload`.
    pub(crate) fallback_packages: Vec<String>,
    /// The host crate's Cargo features, without which the test is skipped.
    pub(crate) features: Vec<(String, Place)>,
    pub(crate) preload: Vec<String>,
    /// `switch` and `setup`, by key, in the order in which they run.
    pub(crate) preludes: Vec<(&'static str, Arc<str>, Place)>,
    pub(crate) capture: Capture,
    pub(crate) format: Option<TextFormat>,
    pub(crate) pick: Option<Pick>,
}

#[derive(Clone)]
pub(crate) enum ProgramFile {
    /// One of `files`.
    Scratch(PathBuf),
    /// A file that runs where it is.
    OnDisk(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Capture {
    Exception,
    Stderr,
    Stdout,
}

#[derive(Clone)]
pub(crate) enum TextFormat {
    /// Looked up when the case runs, since a suite can add formats of its own.
    Named(String, Place),
    Regexes(Arc<RegexFormat>),
}

/// Which of several printed traces is the one under test.
#[derive(Clone, Copy)]
pub(crate) enum Pick {
    First,
    Last,
}

impl Program {
    pub(super) fn read(table: &Table, case: &Path) -> Result<Program, Problem> {
        let mut command = table.read("command", read_command)?.unwrap_or_default();
        let (language, ending) = read_language(table, !command.is_empty())?;
        if let (true, Some(Launcher::Command(words))) = (command.is_empty(), language.launcher) {
            command.extend(words.iter().map(|word| (*word).to_owned()));
        }
        let is_probed = language == PYTHON && command.is_empty();
        if !is_probed && let Some(entry) = PROBE_KEYS.iter().find_map(|key| table.entry(key)) {
            let message = format!("`{}` needs `language = \"python\"` and no `command`", entry.key);
            return Err(entry.key_place.problem(message));
        }

        let mut files = table.read("files", read_files)?.unwrap_or_default();
        let entry = read_entry(table, ending, &mut files)?;
        let needs_entry =
            command.is_empty() || command.iter().any(|word| word.contains("{program}"));
        if entry.is_none() && needs_entry {
            let case = shown(case).display();
            return Err(Problem::new(format!(
                "{case} has no program: give it `source` or `program`"
            )));
        }
        let mut preludes = Vec::new();
        for key in ["switch", "setup"] {
            preludes
                .extend(table.read(key, |code| Ok((key, shared_text(code)?, code.place.clone())))?);
        }
        let picks = [("first", Pick::First), ("last", Pick::Last)];
        Ok(Program {
            case: case.to_owned(),
            entry,
            files,
            language,
            command,
            args: table.read_each("args", Node::string)?,
            env: table.read("env", read_env)?.unwrap_or_default(),
            timeout: table.read("timeout", read_timeout)?.unwrap_or(DEFAULT_TIMEOUT),
            packages: table.read_each("packages", read_package)?,
            fallback_packages: table.read_each("fallback-packages", read_package)?,
            features: table.read_each("features", |it| Ok((it.string()?, it.place.clone())))?,
            preload: table.read_each("preload", Node::string)?,
            preludes,
            capture: read_capture(table, is_probed)?,
            format: table.read("format", read_format)?,
            pick: table.read("pick", |node| node.choice("pick", &picks))?,
        })
    }

    /// How the program is started. `None` if that is by its `command`.
    pub(crate) fn launcher(&self) -> Option<Launcher> {
        self.language.launcher.filter(|_| self.command.is_empty())
    }

    pub(crate) fn folder(&self) -> &Path {
        self.case.parent().unwrap_or(Path::new(""))
    }
}

/// The case's `language`, or else the one that its program's ending says, or else Python.
/// With it comes the ending that inline source gets.
fn read_language(table: &Table, has_command: bool) -> Result<(&'static Language, &str), Problem> {
    let Some(node) = table.get("language") else {
        return implied_language(table, has_command)
            .map(|language| (language, language.endings[0]));
    };
    let named: Vec<_> = Language::runnable().map(|language| (language.name, language)).collect();
    // A `command` can run any language, which is then named by its ending: "rhai" or ".rhai".
    let ending = node.text()?.trim_start_matches('.');
    let is_ending =
        !ending.is_empty() && ending.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    match node.choice("language", &named) {
        Err(_) if has_command && is_ending => {
            Ok((Language::of_file_or_plain(format!("main.{ending}")), ending))
        }
        named => named.map(|language| (language, language.endings[0])),
    }
}

fn implied_language(table: &Table, has_command: bool) -> Result<&'static Language, Problem> {
    let Some(program) = table.get("program") else { return Ok(PYTHON) };
    let file = Path::new(program.text()?);
    match (Language::of_file(file).filter(|found| found.launcher.is_some()), file.extension()) {
        (Some(language), _) => Ok(language),
        (None, Some(ending)) if !has_command => Err(program.place.problem(format!(
            "trytrace cannot tell how to run a file that ends in `.{}`: give `language` or `command`",
            ending.display()
        ))),
        (None, _) => Ok(PYTHON),
    }
}

fn shared_text(node: &Node) -> Result<Arc<str>, Problem> {
    node.as_text().cloned().ok_or_else(|| node.expected("a string"))
}

fn read_entry(
    table: &Table,
    ending: &str,
    files: &mut Vec<(PathBuf, Arc<str>)>,
) -> Result<Option<ProgramFile>, Problem> {
    let is_listed = |name: &Path| files.iter().any(|(path, _)| path.starts_with(name));
    if let Some(source) = table.get("source") {
        let mut name = format!("main.{ending}");
        while is_listed(Path::new(&name)) {
            name.insert(0, '_');
        }
        files.push((PathBuf::from(&name), shared_text(source)?));
        return Ok(Some(ProgramFile::Scratch(name.into())));
    }
    table.read("program", |node| {
        let name = Path::new(node.text()?);
        let path: PathBuf = node.place.folder().join(name).components().collect();
        match (is_listed(name), path.is_file()) {
            (true, _) => Ok(ProgramFile::Scratch(name.to_owned())),
            (false, true) => Ok(ProgramFile::OnDisk(path)),
            (false, false) => {
                Err(node.place.problem(format!("there is no file {}", shown(&path).display())))
            }
        }
    })
}

fn read_files(node: &Node) -> Result<Vec<(PathBuf, Arc<str>)>, Problem> {
    let read = |entry: &toml::Entry| {
        let path: PathBuf =
            Path::new(&*entry.key).components().filter(|part| *part != Component::CurDir).collect();
        let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        if !stays_inside || path.as_os_str().is_empty() {
            let message = format!(
                "`{}` leaves the scratch folder: use a relative path without `..`",
                entry.key
            );
            return Err(entry.key_place.problem(message));
        }
        if entry.node.as_table().is_some() {
            return Err(entry
                .key_place
                .problem("put a file's name in quotes, as in \"lib.py\" = '...'"));
        }
        Ok((path, shared_text(&entry.node)?))
    };
    node.table()?.entries().iter().map(read).collect()
}

fn read_command(node: &Node) -> Result<Vec<String>, Problem> {
    let words = node.each(Node::string)?;
    match words.is_empty() {
        true => Err(node.place.problem("`command` needs at least the program's name")),
        false => Ok(words),
    }
}

fn read_env(node: &Node) -> Result<BTreeMap<String, String>, Problem> {
    let read = |entry: &toml::Entry| match entry.key.is_empty() || entry.key.contains(['=', '\0']) {
        true => Err(entry.key_place.problem("this cannot be the name of an environment variable")),
        false => Ok((entry.key.to_string(), entry.node.string()?)),
    };
    node.table()?.entries().iter().map(read).collect()
}

fn read_timeout(node: &Node) -> Result<Duration, Problem> {
    let wanted = "a duration such as \"30s\"";
    let written = node.as_text().ok_or_else(|| node.expected(wanted))?;
    match humantime::parse_duration(written) {
        Ok(timeout) if timeout.is_zero() => {
            Err(node.place.problem("a timeout must be longer than zero"))
        }
        Ok(timeout) => Ok(timeout),
        Err(error) => Err(node.place.problem(format!("expected {wanted}: {error}"))),
    }
}

fn read_package(node: &Node) -> Result<String, Problem> {
    match node.text()?.trim() {
        option if option.starts_with('-') => {
            Err(node.place.problem("expected a requirement, not an installer's option"))
        }
        requirement => Ok(requirement.to_owned()),
    }
}

fn read_capture(table: &Table, is_probed: bool) -> Result<Capture, Problem> {
    let captures = [
        ("exception", Capture::Exception),
        ("stderr", Capture::Stderr),
        ("stdout", Capture::Stdout),
    ];
    let capture = table.read("capture", |node| match node.choice("capture", &captures)? {
        Capture::Exception if !is_probed => Err(node
            .place
            .problem("only `language = \"python\"` with no `command` has a live exception")),
        capture => Ok(capture),
    })?;
    let capture = capture.unwrap_or(if is_probed { Capture::Exception } else { Capture::Stderr });
    match table.entry("format") {
        Some(format) if capture == Capture::Exception && table.get("capture").is_none() => {
            Err(format
                .key_place
                .problem("`format` is for text: add `capture = \"stderr\"` or \"stdout\""))
        }
        _ => Ok(capture),
    }
}

fn read_format(node: &Node) -> Result<TextFormat, Problem> {
    if let Some(name) = node.as_text() {
        return Ok(TextFormat::Named(name.to_string(), node.place.clone()));
    }
    let table =
        node.as_table().ok_or_else(|| node.expected("a format's name or a table of regexes"))?;
    table.only(&keys::names(keys::FORMAT))?;
    let frame = table
        .read("frame", Node::text)?
        .ok_or_else(|| node.place.problem("a format needs a `frame` regex"))?;
    let orders = [
        ("outermost-first", FrameOrder::OutermostFirst),
        ("innermost-first", FrameOrder::InnermostFirst),
    ];
    let order = table.read("order", |order| order.choice("order", &orders))?.unwrap_or_default();
    match RegexFormat::new(frame, table.read("header", Node::text)?, order) {
        Ok(format) => Ok(TextFormat::Regexes(Arc::new(format))),
        Err(error) => Err(node.place.problem(error.to_string())),
    }
}
