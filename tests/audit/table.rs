//! Runs many small cases in one go, and holds each to the rules that it should break.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Project, Ran};

/// A framework with a correct filter. `sabotage` is where a test breaks it.
pub(crate) const TINY: &str = include_str!("tiny.py");

/// The settings that go with [`TINY`].
pub(crate) const TINY_MODES: &str = r#"
internal = ["tiny"]
baseline = "off"
mode.off.env.TINY_MODE = "off"
mode.quiet = { env.TINY_MODE = "quiet", note = "tiny cut its frames" }
mode.wrap = { env.TINY_MODE = "wrap", original = "Unfiltered" }
mode.flag = { env.TINY_MODE = "flag", filter = "tracebackhide" }
"#;

/// [`TINY_MODES`] with only the baseline and `mode`.
pub(crate) fn only(mode: &str) -> String {
    let is_other =
        |line: &str| line.contains(" = {") && !line.starts_with(&format!("mode.{mode} "));
    TINY_MODES.split_inclusive('\n').filter(|line| !is_other(line)).collect()
}

/// Defines `outer`, which fails three calls down.
pub(crate) const CALLS: &str = r#"import tiny

def leaf(text):
    raise ValueError(text)

def middle(text):
    return leaf(text)

def outer(text="bad value"):
    return middle(text)

"#;

/// [`TINY`], running `code` on each `error` that it has filtered.
pub(crate) fn sabotaged(code: &str) -> String {
    let body = code.replace('\n', "\n    ");
    format!("{TINY}\ndef sabotage(error):\n    {body}\n")
}

/// A case with no pattern and no snapshot, so that the audit alone judges it.
pub(crate) fn case(settings: &str, framework: &str, program: &str) -> String {
    format!(
        "snapshot = false\nsource = '''\n{program}\n'''\nfiles.'tiny.py' = '''\n{framework}\n'''\n{settings}\n"
    )
}

/// As [`case`], for a program that needs no made-up framework.
pub(crate) fn bare_case(settings: &str, program: &str) -> String {
    format!("snapshot = false\nsource = '''\n{program}\n'''\n{settings}\n")
}

/// A case in the mode `quiet` of [`sabotaged`], whose program can use [`CALLS`].
pub(crate) fn quiet(code: &str, settings: &str, program: &str) -> String {
    case(&(only("quiet") + settings), &sabotaged(code), &format!("{CALLS}{program}"))
}

pub(crate) struct Table {
    pub(crate) project: Project,
    expected: BTreeMap<String, BTreeSet<String>>,
}

impl Table {
    pub(crate) fn new() -> Table {
        Table { project: Project::new(), expected: BTreeMap::new() }
    }

    /// A table whose cases share these settings, which may name `packages`.
    pub(crate) fn sharing(settings: &str) -> Table {
        let table = Table::new();
        table.project.write("cases/trytrace.toml", settings);
        table
    }

    /// Adds a case, each of whose modes breaks exactly `rules`, which are separated by spaces.
    pub(crate) fn add(&mut self, name: &str, case: &str, rules: &str) {
        let name = name.replace([' ', ','], "_");
        self.project.write(&format!("cases/{name}.toml"), case);
        let rules = rules.split_whitespace().map(str::to_owned).collect();
        assert!(self.expected.insert(name, rules).is_none(), "two cases have one name");
    }

    #[track_caller]
    pub(crate) fn check(&self) -> Ran {
        let ran = match self.project.has("cases/trytrace.toml") {
            true => Ran::of(&mut self.project.command_with_packages("run --format json")),
            false => self.project.run("run --format json"),
        };
        let (mut wrong, mut seen) = (String::new(), BTreeSet::new());
        for test in ran.tests() {
            let name = test["test"].as_str().unwrap();
            let case = name.split("::").next().unwrap();
            seen.insert(case.to_owned());
            let findings = test["findings"].as_array().unwrap();
            let rules: BTreeSet<String> = findings
                .iter()
                .map(|finding| finding["rule"].as_str().unwrap().to_owned())
                .collect();
            let expected = &self.expected[case];
            let status = if expected.is_empty() { "passed" } else { "failed" };
            if rules != *expected || test["status"] != status {
                wrong += &format!("\n{name}: expected {expected:?}, found {rules:?}\n");
                for finding in findings {
                    wrong += &format!("{}\n", finding["message"].as_str().unwrap());
                }
            }
        }
        assert!(wrong.is_empty(), "{wrong}");
        assert!(seen.iter().eq(self.expected.keys()), "some cases did not run:\n{}", ran.stderr);
        ran
    }
}
