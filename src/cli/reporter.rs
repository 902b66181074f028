//! Prints outcomes as they come, in the chosen format, and gives the exit code.

use std::ffi::OsString;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use super::Exit;
use crate::engine::Engine;
use crate::finding::{Finding, Identity, Outcome, RouteOutcome, Rule, Status, counted};
use crate::report::human::{NextSteps, Painter, Tested};
use crate::report::junit::Junit;
use crate::report::{ALL_SKIPPED, entries, github, inert, json};
use crate::trace::printable;

#[derive(clap::Args, Clone, Debug, Default)]
pub(super) struct Output {
    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    /// Also write a JUnit report to this file
    #[arg(long, value_name = "FILE")]
    pub(super) junit: Option<PathBuf>,
    /// Fail the tests whose `requires` are not met
    #[arg(long, env = "TRYTRACE_DENY_SKIPS", value_parser = clap::builder::FalseyValueParser::new())]
    deny_skips: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
enum ReportFormat {
    /// For people
    #[default]
    Human,
    /// JSON Lines, one test a line
    Json,
    /// JUnit XML
    Junit,
    /// Annotations for GitHub Actions
    Github,
}

pub(super) struct Reporter<'a> {
    out: Box<dyn Write + Send + 'a>,
    output: &'a Output,
    next_steps: &'a (dyn Fn(&Identity) -> NextSteps + Sync),
    painter: Painter,
    progress: ProgressBar,
    junit: Junit,
    /// By test name, to be printed together at the end.
    failures: Vec<(String, String)>,
    tally: Tally,
    tested: Tested,
    began: Instant,
    /// Other shards or rounds check something, so this one may skip all of its tests.
    pub(super) is_part: bool,
    /// The routes of all tests, if they are to be reported together and by entry.
    routes: Option<Vec<RouteOutcome>>,
    /// What went wrong with standard output, after which nothing more is printed.
    write_error: Option<io::Error>,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    skipped: usize,
    errors: usize,
    recorded: usize,
}

/// Replaces the report that `--junit` names with one that fails, or CI would read an earlier run's
/// results after this one has been refused or killed. It goes by the bare words, since clap gives
/// nothing for a command line with a mistake in it.
pub(super) fn void_old_junit(words: impl Iterator<Item = OsString>) {
    let mut words = words.skip_while(|word| !word.as_encoded_bytes().starts_with(b"--junit"));
    let path = match words.next().as_ref().and_then(|flag| flag.to_str()) {
        Some("--junit") => words.next().map(PathBuf::from),
        flag => flag.and_then(|flag| flag.strip_prefix("--junit=")).map(PathBuf::from),
    };
    let is_report = |path: &PathBuf| {
        path.is_file() && std::fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"<?xml"))
    };
    if let Some(path) = path.filter(is_report) {
        let mut junit = Junit::default();
        junit.add_error("the run did not finish: see its output");
        // If the file cannot be written, the end of the run says so.
        let _ = junit.into_xml().and_then(|xml| std::fs::write(path, xml));
    }
}

impl<'a> Reporter<'a> {
    pub(super) fn new(
        output: &'a Output,
        tests: usize,
        next_steps: &'a (dyn Fn(&Identity) -> NextSteps + Sync),
    ) -> Self {
        // It draws only on a terminal.
        let progress = ProgressBar::new(tests as u64);
        progress.set_style(
            ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed}")
                .expect("a valid template"),
        );
        progress.tick();
        let plain = Reporter::printing_to(io::stdout(), Painter::for_stdout(), output, next_steps);
        Reporter { progress, ..plain }
    }

    /// With no progress bar.
    pub(super) fn printing_to(
        out: impl Write + Send + 'a,
        painter: Painter,
        output: &'a Output,
        next_steps: &'a (dyn Fn(&Identity) -> NextSteps + Sync),
    ) -> Self {
        Reporter {
            out: Box::new(out),
            output,
            next_steps,
            painter,
            progress: ProgressBar::hidden(),
            junit: Junit::default(),
            failures: Vec::new(),
            tally: Tally::default(),
            tested: Tested::default(),
            began: Instant::now(),
            is_part: false,
            routes: None,
            write_error: None,
        }
    }

    /// Counts each run of a test with `inject` in the progress bar.
    pub(super) fn follow(&self, engine: &Engine) {
        let progress = self.progress.clone();
        engine.on_progress(move |added, ended| {
            progress.inc_length(added as u64);
            progress.inc(ended as u64);
        });
    }

    /// Reports each route in JSON, and for people each entry, in place of each test.
    pub(super) fn report_by_route(&mut self) {
        self.routes = Some(Vec::new());
    }

    pub(super) fn add(&mut self, mut outcome: Outcome) -> ControlFlow<()> {
        if let (true, Status::Skipped(reason)) = (self.output.deny_skips, &outcome.status) {
            outcome
                .findings
                .push(Finding::new(Rule::Skipped, format!("skipped under --deny-skips: {reason}")));
            outcome.status = Status::Failed;
        }
        *match outcome.status {
            Status::Passed => &mut self.tally.passed,
            Status::Failed => &mut self.tally.failed,
            Status::Skipped(_) => &mut self.tally.skipped,
            Status::Error => &mut self.tally.errors,
        } += 1;
        self.tally.recorded += usize::from(outcome.recorded);
        self.tested.add(&outcome);

        let next_steps = || (self.next_steps)(&outcome.identity);
        if self.output.junit.is_some() || self.output.format == ReportFormat::Junit {
            self.junit.add(&outcome, || Painter { colour: false }.failure(&outcome, &next_steps()));
        }
        let is_by_route = self.routes.is_some() && !outcome.routes.is_empty();
        if is_by_route && matches!(self.output.format, ReportFormat::Human | ReportFormat::Json) {
            outcome.findings.retain(|finding| finding.entry.is_none());
        }
        let next_steps = || (self.next_steps)(&outcome.identity);
        match self.output.format {
            ReportFormat::Json if is_by_route => self.print(|out| {
                let mut routes = outcome.routes.iter();
                routes.try_for_each(|route| json::write_route(out, &outcome.identity, route))?;
                if outcome.findings.is_empty() { Ok(()) } else { json::write(out, &outcome) }
            }),
            ReportFormat::Human => {
                let mut text = self.status_line(&outcome);
                match outcome.findings.is_empty() {
                    true => text += &self.painter.rows(&outcome.attempts),
                    false => self.failures.push((
                        outcome.identity.name.clone(),
                        self.painter.failure(&outcome, &next_steps()),
                    )),
                }
                self.print_text(&text);
            }
            ReportFormat::Json => self.print(|out| json::write(out, &outcome)),
            ReportFormat::Github if outcome.status != Status::Passed => {
                self.print_text(&github::annotations(&outcome, &next_steps().rerun));
            }
            ReportFormat::Github | ReportFormat::Junit => {}
        }
        self.routes.iter_mut().for_each(|routes| routes.append(&mut outcome.routes));
        self.progress.inc(1);
        // After `trytrace run | head` has closed the pipe, only the exit code is still wanted.
        // One failure decides that, so the other tests need not run.
        let is_settled = self.write_error.is_some()
            && self.output.junit.is_none()
            && self.tally.failed + self.tally.errors > 0;
        if is_settled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub(super) fn finish(mut self) -> Exit {
        self.progress.finish_and_clear();
        let mut text = String::new();
        self.failures.sort();
        for (name, failure) in &self.failures {
            let heading =
                self.painter.paint(Style::new().bold(), format!("---- {} ----", printable(name)));
            text += &format!("\n{heading}\n{failure}");
        }
        if let Some(routes) =
            self.routes.as_mut().filter(|_| self.output.format == ReportFormat::Human)
        {
            routes.sort_by(|a, b| a.test.cmp(&b.test));
            text += &entries::summary(routes, self.painter);
        }
        let is_all_skipped = self.is_all_skipped() && !self.is_part;
        if is_all_skipped {
            self.junit.add_error(ALL_SKIPPED);
        }
        let junit = std::mem::take(&mut self.junit).into_xml()?;
        match self.output.format {
            ReportFormat::Human | ReportFormat::Github => {
                text += &self.summary();
                self.print_text(&text);
            }
            ReportFormat::Junit => self.print(|out| out.write_all(junit.as_bytes())),
            ReportFormat::Json => {}
        }
        if let Some(path) = &self.output.junit {
            let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
            let written = folder.and_then(|()| std::fs::write(path, junit));
            written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        if let Some(error) =
            self.write_error.filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
        {
            return Err(format!("cannot write the report: {error}").into());
        }
        if is_all_skipped {
            return Err(ALL_SKIPPED.into());
        }
        Ok(ExitCode::from(match self.tally {
            Tally { errors: 1.., .. } => 2,
            Tally { failed: 1.., .. } => 1,
            _ => 0,
        }))
    }

    pub(super) fn is_all_skipped(&self) -> bool {
        matches!(self.tally, Tally { skipped: 1.., passed: 0, failed: 0, errors: 0, .. })
    }

    pub(super) fn is_output_closed(&self) -> bool {
        self.write_error.is_some()
    }

    fn status_line(&self, outcome: &Outcome) -> String {
        let (colour, word, detail) = match &outcome.status {
            Status::Passed if outcome.recorded => {
                (AnsiColor::Green, "pass ", " (snapshot written)".to_owned())
            }
            Status::Passed => (AnsiColor::Green, "pass ", String::new()),
            Status::Failed => (AnsiColor::Red, "FAIL ", String::new()),
            Status::Error => (AnsiColor::Red, "ERROR", String::new()),
            Status::Skipped(reason) => {
                (AnsiColor::Yellow, "skip ", format!(": {}", printable(reason)))
            }
        };
        format!(
            "{} {}{detail}\n",
            self.painter.paint(colour.on_default(), word),
            printable(&outcome.identity.name)
        )
    }

    fn summary(&self) -> String {
        let Tally { passed, failed, skipped, errors, recorded } = self.tally;
        let extras = [
            (skipped, format!("{skipped} skipped")),
            (errors, format!("{errors} could not be checked")),
            (recorded, format!("{} written", counted(recorded, "snapshot"))),
        ];
        let extras: String = extras
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(_, text)| format!(", {text}"))
            .collect();
        format!(
            "\n{}{passed} passed, {failed} failed{extras} in {:.2}s\n",
            self.tested.lines(),
            self.began.elapsed().as_secs_f64()
        )
    }

    fn print_text(&mut self, text: &str) {
        self.print(|out| out.write_all(inert(text).as_bytes()));
    }

    fn print(&mut self, write: impl FnOnce(&mut Box<dyn Write + Send + 'a>) -> io::Result<()>) {
        if self.write_error.is_none() {
            let out = &mut self.out;
            self.write_error =
                self.progress.suspend(|| write(out).and_then(|()| out.flush())).err();
        }
    }
}
