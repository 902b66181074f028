//! Findings for people.

use std::collections::BTreeSet;
use std::fmt::Write;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};

use crate::finding::{Finding, Identity, Outcome, Row, Rule, Sign, clipped};
use crate::paths::shown;
use crate::trace::printable;

/// The commands that a failure ends with, which differ between Cargo and the `trytrace` command.
pub(crate) struct NextSteps {
    pub(crate) rerun: String,
    /// `None` where the `trytrace` command is not at hand.
    pub(crate) debug: Option<String>,
    pub(crate) update: String,
    /// `None` where no pending snapshot was written.
    pub(crate) review: Option<String>,
}

/// Renders with or without colour.
#[derive(Clone, Copy)]
pub(crate) struct Painter {
    pub(crate) colour: bool,
}

impl Painter {
    pub(crate) fn for_stdout() -> Painter {
        Painter {
            colour: anstream::AutoStream::choice(&std::io::stdout())
                != anstream::ColorChoice::Never,
        }
    }

    pub(crate) fn paint(self, style: Style, text: impl std::fmt::Display) -> String {
        if self.colour { format!("{style}{text}{style:#}") } else { text.to_string() }
    }

    /// Everything that there is to say of a test that did not pass.
    pub(crate) fn failure(self, outcome: &Outcome, next: &NextSteps) -> String {
        let mut text = String::new();
        for finding in &outcome.findings {
            text += &self.finding(finding, Some(&outcome.identity.path));
            text.push('\n');
        }
        text += &self.rows(&outcome.attempts);
        if !outcome.output.is_empty() {
            text = text + &self.rows(&outcome.output) + "\n";
        }
        let mut step = |label: &str, command: &str| {
            let _ =
                writeln!(text, "{} {}", self.paint(Style::new().bold(), label), printable(command));
        };
        step("rerun:", &next.rerun);
        let has_no_program = [Rule::Case, Rule::Skipped, Rule::StaleSnapshot];
        if outcome.findings.iter().any(|finding| !has_no_program.contains(&finding.rule)) {
            next.debug.iter().for_each(|debug| step("debug:", debug));
        }
        if outcome.findings.iter().any(|finding| finding.rule == Rule::Snapshot) {
            step("if the new trace is right:", &next.update);
            next.review.iter().for_each(|review| step("or look at every change:", review));
        }
        text
    }

    /// A finding with no place of its own points at `case`.
    pub(crate) fn finding(self, finding: &Finding, case: Option<&std::path::Path>) -> String {
        let headline = clipped(&printable(&finding.headline), 600);
        let mut group =
            Group::with_title(Level::ERROR.primary_title(headline).id(finding.rule.name()));
        let path_of = |path| printable(&shown(path).to_string_lossy()).into_owned();
        if let Some(place) = &finding.place {
            let snippet = Snippet::source(place.document_text()).path(path_of(place.path()));
            group = group.element(snippet.annotation(AnnotationKind::Primary.span(place.span())));
        } else if let Some(case) = case {
            group = group.element(Origin::path(path_of(case)));
        }
        let renderer = if self.colour { Renderer::styled() } else { Renderer::plain() };
        let mut text = renderer.render(&[group]) + "\n";
        if !finding.evidence.is_empty() {
            text = text + "\n" + &self.rows(&finding.evidence);
        }
        if let Some(help) = &finding.help {
            let _ = writeln!(
                text,
                "{} {}",
                self.paint(AnsiColor::Cyan.on_default().bold(), "help:"),
                printable(help)
            );
        }
        text
    }

    /// Each row starts with a bar, since GitHub's runner obeys a line that starts with `::`, and a
    /// program's message may have one.
    pub(crate) fn rows(self, rows: &[Row]) -> String {
        let mut text = String::new();
        for row in rows {
            let style = match row.sign {
                Sign::Heading => Style::new().bold(),
                Sign::Context => Style::new(),
                Sign::Missing => AnsiColor::Red.on_default(),
                Sign::Surplus => AnsiColor::Green.on_default(),
                Sign::Fault => AnsiColor::Yellow.on_default().bold(),
            };
            let _ = writeln!(
                text,
                "  | {}",
                self.paint(style, clipped(row.to_string().trim_end(), 600))
            );
        }
        text
    }
}

/// The command that runs this test's program on the terminal.
pub(crate) fn debug_command(test: &Identity, flags: &[String]) -> String {
    let path = shown(&test.path).to_string_lossy();
    let mode = test.mode.iter().flat_map(|mode| ["--mode", mode]);
    let flags = flags.iter().map(String::as_str);
    command_line(["trytrace", "debug", &path].into_iter().chain(mode).chain(flags))
}

/// The interpreters and frameworks that a run's tests have used, each once.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Tested(BTreeSet<String>);

impl Tested {
    pub(crate) fn add(&mut self, outcome: &Outcome) {
        self.0.extend(outcome.environment.iter().map(ToString::to_string));
    }

    pub(crate) fn merge(&mut self, other: Tested) {
        self.0.extend(other.0);
    }

    pub(crate) fn lines(&self) -> String {
        self.0.iter().map(|line| format!("tested with {}\n", printable(line))).collect()
    }
}

/// `words` as one command, quoted for a shell.
pub(crate) fn command_line<'w>(words: impl IntoIterator<Item = &'w str>) -> String {
    let quoted =
        |word| shlex::try_quote(word).map_or(format!("{word:?}"), |quoted| quoted.into_owned());
    words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
}
