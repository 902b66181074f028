//! Takes out of a text what differs between runs, or between machines, without meaning anything.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::case::Settings;
use crate::parse;
use crate::run::replace_folder;
use crate::trace::Trace;

/// A regex and its replacement, behind a cheap test: most messages need no regex compiled.
struct Rule {
    applies: fn(&str) -> bool,
    regex: LazyLock<Regex>,
    replacement: &'static str,
}

macro_rules! rule {
    ($applies:expr, $regex:literal => $replacement:literal) => {
        Rule {
            applies: $applies,
            regex: LazyLock::new(|| Regex::new($regex).expect("a valid regex")),
            replacement: $replacement,
        }
    };
}

/// What differs between two runs on one machine.
static BETWEEN_RUNS: [Rule; 6] = [
    // Colour codes, also as a `repr` spells them.
    rule!(|text| text.contains('\x1b') || text.contains("\\x1b"), r"(\x1b|\\x1b)\[[0-9;]*m" => ""),
    // A short hexadecimal number is a value, unless the text calls it a place.
    rule!(|text| text.contains("0x"), r"(?-u)(?<at>\bat )0x[0-9a-fA-F]{4,}\b|\b0x[0-9a-fA-F]{9,16}\b" => "${at}[address]"),
    // Python's `id` is an address in decimal.
    rule!(|text| has_digits(text, 14), r"(?-u)\b(1[2-4][0-9]{13}|9[3-9][0-9]{12}|10[0-9]{13}|(18|2[5-8])[0-9]{13})\b" => "[address]"),
    rule!(|text| text.contains("[temp]"), r#"\[temp\][/\\][^/\\ \t\n"'`:,)\]]+"# => "[temp]"),
    rule!(|text| text.contains("[scratch]"), r"(?-u)\[scratch\][/\\]tmp[a-z0-9_]{8}" => "[temp]"),
    rule!(|text| text.contains("trytrace-"), r#"[^ \t\n"'`(=]*trytrace-[0-9a-zA-Z]{6}[/\\]([0-9]+|probe\.py)"# => "[scratch]"),
];

/// What also differs between machines, and between edits above the failure.
static BETWEEN_CHECKOUTS: [Rule; 5] = [
    rule!(|text| text.contains("-packages"), r#"[^ \t\n"'`(=]*[/\\](site|dist)-packages[/\\]"# => "[packages]/"),
    rule!(|text| text.contains("/python3."), r#"[^ \t\n"'`(=]*/lib(64)?/python3\.[0-9]+t?/"# => "[python]/"),
    rule!(
        |text| text.contains(':') && text.contains('.') && has_digits(text, 1) && has_source_file(text),
        r#"(?<file>\.(py|rs|[cm]?js|ts|go|java)"?):[0-9]+(:[0-9]+)?"# => "${file}:[line]"
    ),
    rule!(|text| text.contains(" line ") && has_source_file(text), r#"(?<file>\.py["']?,? (at )?line) [0-9]+"# => "${file} [line]"),
    rule!(|text| text.starts_with("maximum recursion depth"), r"^(?<core>maximum recursion depth exceeded).*" => "${core}"),
];

fn has_digits(text: &str, in_a_row: usize) -> bool {
    text.split(|c: char| !c.is_ascii_digit())
        .any(|digits| digits.len() >= in_a_row)
}

fn has_source_file(text: &str) -> bool {
    [".py", ".rs", "js", ".ts", ".go", ".java"]
        .iter()
        .any(|ending| text.contains(ending))
}

pub(crate) struct Normaliser<'a> {
    redact: &'a [(Arc<Regex>, String)],
    project: &'a Path,
}

impl<'a> Normaliser<'a> {
    pub(crate) fn new(settings: &'a Settings, project: &'a Path) -> Self {
        Normaliser {
            redact: &settings.redact,
            project,
        }
    }

    /// `text` as the audit compares it.
    pub(super) fn between_runs<'t>(&self, text: &'t str) -> Cow<'t, str> {
        apply(&BETWEEN_RUNS, self.redacted(text))
    }

    /// `text` after the case's own `redact` alone.
    pub(super) fn redacted<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let own = self
            .redact
            .iter()
            .map(|(regex, replacement)| (&**regex, replacement.as_str()));
        own.fold(Cow::Borrowed(text), replace)
    }

    /// `text` as a snapshot holds it.
    pub(crate) fn between_checkouts(&self, text: &str) -> String {
        let mut text = self.between_runs(text).into_owned();
        if text.contains(['/', '\\']) {
            // The longer first, in case one is inside the other.
            let mut spellings = [
                self.project.to_owned(),
                self.project.canonicalize().unwrap_or_default(),
            ];
            spellings.sort_by_key(|path| std::cmp::Reverse(path.as_os_str().len()));
            text = spellings.iter().fold(text, |text, project| {
                replace_folder(&text, project, "[project]")
            });
        }
        apply(&BETWEEN_CHECKOUTS, text.into()).into_owned()
    }
}

fn apply<'t>(rules: &'static [Rule], text: Cow<'t, str>) -> Cow<'t, str> {
    rules
        .iter()
        .fold(text, |text, rule| match (rule.applies)(&text) {
            true => replace(text, (&rule.regex, rule.replacement)),
            false => text,
        })
}

fn replace<'t>(text: Cow<'t, str>, (regex, replacement): (&Regex, &str)) -> Cow<'t, str> {
    match regex.replace_all(&text, replacement) {
        Cow::Owned(replaced) => Cow::Owned(replaced),
        Cow::Borrowed(_) => text,
    }
}

/// What an error says beside any stack in its message. Where a framework has wrapped the user's
/// error in such a stack, that is the user's message.
pub(super) fn own_words(error: &Trace) -> String {
    if error.embedded.is_empty() {
        return error.message.clone();
    }
    let words = parse::without_stacks(&error.message);
    let wrapped = error.embedded.iter().find_map(|stack| {
        words
            .strip_prefix(stack.kind.as_deref()?)?
            .strip_prefix(':')
    });
    wrapped.unwrap_or(&words).trim().to_owned()
}
