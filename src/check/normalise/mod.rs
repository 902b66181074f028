//! Takes out of a text what differs between runs, or between machines, without meaning anything.

mod lines;

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::annotate::{without_machine, without_project, without_random_names};
use crate::case::Settings;
use lines::{without_line_numbers, without_listings};

/// A regex and its replacement, behind a cheap test: most messages need no regex compiled.
struct Substitution {
    applies: fn(&str) -> bool,
    regex: LazyLock<Regex>,
    replacement: &'static str,
}

macro_rules! substitution {
    ($applies:expr, $regex:expr => $replacement:literal) => {
        Substitution {
            applies: $applies,
            regex: LazyLock::new(|| Regex::new($regex).expect("a valid regex")),
            replacement: $replacement,
        }
    };
}

/// What differs between two runs on one machine.
static BETWEEN_RUNS: [Substitution; 4] = [
    // Colour codes, also as a `repr` spells them.
    substitution!(|text| text.contains('\x1b') || text.contains("\\x1b"), r"(\x1b|\\x1b)\[[0-9;]*m" => ""),
    // pytest cuts the middle out of a long `repr`, as in `<app.Bo...7f12f86c54a0>`.
    substitution!(|text| text.contains("...") && text.contains('>'), r"(?-u)(\b0x[0-9a-f]*\.\.\.[0-9a-f]*|\.\.\.(0?x[0-9a-f]{4,16}|[0-9a-f]{5,16}))>" => "...[address]>"),
    // A short hexadecimal number is a value, unless the text calls it a place.
    substitution!(|text| text.contains("0x"), r"(?-u)(?<at>\bat )0x[0-9a-fA-F]{4,}\b|\b0x[0-9a-fA-F]{9,16}\b" => "${at}[address]"),
    // Python's `id` is an address in decimal.
    substitution!(|text| has_digits(text, 14), r"(?-u)\b(1[2-4][0-9]{13}|9[3-9][0-9]{12}|10[0-9]{13}|(18|2[5-8])[0-9]{13})\b" => "[address]"),
];

/// What also differs between machines, and between versions of Python.
static BETWEEN_CHECKOUTS: [Substitution; 5] = [
    substitution!(|text| text.contains("-packages"), r#"[^ \t\n"'`(=]*[/\\](site|dist)-packages[/\\]"# => "[packages]/"),
    substitution!(|text| text.contains("/python3."), r#"[^ \t\n"'`(=]*/lib(64)?/python3\.[0-9]+t?/"# => "[python]/"),
    // The `repr` of one of the probe's frames.
    substitution!(|text| text.contains("[scratch]', line "), r"(?<file>\[scratch\]', line) [0-9]+" => "${file} [line]"),
    // Each Python underlines the source lines of a quoted traceback in its own way.
    substitution!(|text| text.contains('^') && text.contains("File \""), r#"(?m)(?<frame>^ *File ".*\n.*\n) +[~^]+\n"# => "${frame}"),
    substitution!(|text| text.starts_with("maximum recursion depth"), r"^(?<core>maximum recursion depth exceeded).*" => "${core}"),
];

/// The line numbers that snapshots in format 1 leave out. Stored snapshots depend on this list.
static LINES_IN_FORMAT_1: [Substitution; 2] = [
    substitution!(|text| text.contains(':') && has_digits(text, 1), r#"(?<file>\.(py|rs|[cm]?js|ts|go|java)"?):[0-9]+(:[0-9]+)?"# => "${file}:[line]"),
    substitution!(|text| text.contains(" line "), r#"(?<file>\.py["']?,? (at )?line) [0-9]+"# => "${file} [line]"),
];

fn has_digits(text: &str, in_a_row: usize) -> bool {
    text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() >= in_a_row)
}

pub(crate) struct Normaliser<'a> {
    redact: &'a [(Arc<Regex>, String)],
    project: &'a Path,
}

impl<'a> Normaliser<'a> {
    pub(crate) fn new(settings: &'a Settings, project: &'a Path) -> Self {
        Normaliser { redact: &settings.redact, project }
    }

    /// `text` as the audit compares it.
    pub(super) fn between_runs<'t>(&self, text: &'t str) -> Cow<'t, str> {
        without_random_names(apply(&BETWEEN_RUNS, self.redacted(text)))
    }

    /// `text` after the case's own `redact` alone.
    pub(super) fn redacted<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let own = self.redact.iter().map(|(regex, replacement)| (&**regex, replacement.as_str()));
        own.fold(Cow::Borrowed(text), replace)
    }

    /// `text` as a snapshot holds it.
    pub(crate) fn between_checkouts(&self, text: &str) -> String {
        let text = without_machine(&self.in_any_format(text), self.project);
        without_listings(&without_line_numbers(&text))
    }

    /// `text` as a snapshot in format 1 holds it.
    pub(super) fn in_format_1(&self, text: &str) -> String {
        apply(&LINES_IN_FORMAT_1, self.in_any_format(text).into()).into_owned()
    }

    fn in_any_format(&self, text: &str) -> String {
        let text = without_project(self.between_runs(text).into_owned(), self.project);
        apply(&BETWEEN_CHECKOUTS, text.into()).into_owned()
    }
}

fn apply<'t>(rules: &'static [Substitution], text: Cow<'t, str>) -> Cow<'t, str> {
    rules.iter().fold(text, |text, rule| match (rule.applies)(&text) {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn plain() -> Normaliser<'static> {
        Normaliser { redact: &[], project: Path::new("/srv/shop") }
    }

    #[test]
    fn what_differs_between_runs_is_taken_out() {
        for (text, expected) in [
            ("\x1b[1mbad\x1b[0m", "bad"),
            (r"'\x1b[1;31mbad\x1b[0m'", "'bad'"),
            ("<Box object at 0x7f3a5c0d1e90>", "<Box object at [address]>"),
            ("[<app.Bo...7f12f86c54a0>]", "[<app.Bo...[address]>]"),
            ("<Box at 0x7f1...c54a0>", "<Box at ...[address]>"),
            ("freed at 0x1a2b", "freed at [address]"),
            ("Graph(id=140378879738928)", "Graph(id=[address])"),
            ("File \"[temp]/generated_k2j4.py\"", "File \"[temp]\""),
            ("in [scratch]/tmpa1b2c3_4/log", "in [temp]/log"),
            ("'/tmp/trytrace-Q6ONtp/12/main.py'", "'[scratch]/main.py'"),
        ] {
            assert_eq!(plain().between_runs(text), expected);
        }
    }

    #[test]
    fn what_differs_between_checkouts_is_taken_out_of_snapshots_only() {
        for (text, expected) in [
            ("no /srv/shop/data", "no [project]/data"),
            ("in /env/lib/python3.11/site-packages/box/a", "in [packages]/box/a"),
            ("in /usr/lib64/python3.13t/json", "in [python]/json"),
            ("at src/main.rs:14:2", "at src/main.rs:[line]"),
            ("at page.tsx:1:2,view.rb:30:in", "at page.tsx:[line],view.rb:[line]:in"),
            ("src/a.ts(12,3): bad", "src/a.ts([line]): bad"),
            ("http://localhost:80/a.js:7", "http://localhost:80/a.js:[line]"),
            ("'index.html' at line 4", "'index.html' at line [line]"),
            ("bad\n   9 | f(\n> 10 |   x)\n     |   ^\nend", "bad\n> [line] |   x)\nend"),
            ("in /opt/node_modules/box/a", "in [packages]/box/a"),
            ("in /srv/shop/node_modules/box/a", "in [packages]/box/a"),
            ("(/c/registry/src/i-0123456789abcdef/box-1.2.3/src/a)", "([packages]/box/src/a)"),
            ("no '/root/.config/a'", "no '[home]/.config/a'"),
            ("File \"a.py\", line 3, in f", "File \"a.py\", line [line], in f"),
            ("maximum recursion depth exceeded in comparison", "maximum recursion depth exceeded"),
            (
                "  File \"a.py\", in f\n    g(x)\n    ~^^^\nHalt",
                "  File \"a.py\", in f\n    g(x)\nHalt",
            ),
        ] {
            assert_eq!(plain().between_checkouts(text), expected);
            assert_eq!(plain().between_runs(text), text);
        }
    }

    #[test]
    fn near_misses_stay() {
        for text in [
            "bad magic 0xdeadbeef, flags 0x1f",
            "that 0x1234 is odd",
            "x[1m] and [0m",
            "at 1700000000000 ms, order 55378879738928",
            "[scratch]/tmp/data.csv",
            "/srv/root/list, ./root and </root>",
            "https://docs.rs:443 and job.go(3)",
            "  1 | one\n  2 | two\n",
            "<wait...> or <a...dead>",
            "/srv/shopping/list",
            "my-packages/box",
            "example.com:8080 at 12:30",
            "line 3 of data.json:7",
            "expected a value:\n    1 +\n      ^\n",
            "set the maximum recursion depth exceeded flag",
        ] {
            assert_eq!(plain().between_checkouts(text), text);
        }
    }

    #[test]
    fn a_redaction_sees_the_text_as_it_was() {
        let redact = [(Arc::new(Regex::new("at 0x(..).*").unwrap()), "in page $1".to_owned())];
        let normaliser = Normaliser { redact: &redact, ..plain() };
        assert_eq!(normaliser.between_runs("at 0x7f3a5c0d1e90"), "in page 7f");
    }
}
