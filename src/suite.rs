//! The front for `cargo test` and nextest.

use std::panic::Location;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::builder::FalseyValueParser;
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches};
use libtest_mimic::{Arguments, ColorSetting, Failed, Trial};

use crate::case::{Listing, Root};
use crate::check::snapshot::{Policy, Store, is_ci};
use crate::engine::{Engine, Options, Plan, STACK_BYTES, Test, default_jobs};
use crate::finding::Status;
use crate::parse::Format;
use crate::paths::shown;
use crate::problem::Problem;
use crate::report::human::{NextSteps, Painter, command_line};
use crate::trace::printable;

/// nextest shows nothing of a skipped test but its name, so there the reason follows this in the name.
const SKIP_MARK: &str = " (skipped: ";

/// A folder of case files, run as one test for each case and mode.
///
/// Call it from a test file with `harness = false`:
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     trytrace::Suite::new("cases").run()
/// }
/// ```
///
/// It takes libtest's arguments, and also `--explain` and `--deny-skips`.
#[must_use = "a suite does nothing until it is run"]
pub struct Suite {
    path: PathBuf,
    python: Option<PathBuf>,
    formats: Vec<Arc<dyn Format>>,
}

/// The command line, with what libtest takes and libtest-mimic does not.
struct Request {
    arguments: Arguments,
    filters: Vec<String>,
    explain: bool,
    deny_skips: bool,
}

/// What every trial needs in order to run and report.
struct Front {
    engine: Engine,
    painter: Painter,
    /// The name of this test binary for Cargo, if it is known.
    target: Option<String>,
    has_spare_core: bool,
}

impl Suite {
    /// The cases at or under `path`. Cargo runs tests in the package's folder.
    pub fn new(path: impl Into<PathBuf>) -> Suite {
        Suite { path: path.into(), python: None, formats: Vec::new() }
    }

    /// Runs Python cases with this interpreter as it is, in place of their `packages`.
    pub fn python(mut self, interpreter: impl Into<PathBuf>) -> Suite {
        self.python = Some(interpreter.into());
        self
    }

    /// Adds a text format that cases can name in `format`.
    pub fn format(mut self, format: impl Format + 'static) -> Suite {
        self.formats.push(Arc::new(format));
        self
    }

    /// Runs the tests that the process's arguments select. Return the result from `main`.
    #[track_caller]
    #[must_use = "return this from `main`, or a failed test goes unnoticed"]
    pub fn run(self) -> ExitCode {
        let target = target_name(Path::new(Location::caller().file()));
        self.try_run(Request::from_process(), target).unwrap_or_else(|problem| {
            eprintln!("error: {problem}");
            ExitCode::from(2)
        })
    }

    fn try_run(self, mut request: Request, target: Option<String>) -> Result<ExitCode, Problem> {
        let plan = self.plan(&request)?;
        let painter = match request.arguments.color {
            Some(ColorSetting::Always) => Painter { colour: true },
            Some(ColorSetting::Never) => Painter { colour: false },
            _ => Painter::for_stdout(),
        };
        let (python, formats) = (self.python, self.formats);
        let options = Options {
            python,
            formats,
            snapshots: Policy::from_environment()?,
            explain: request.explain,
            watch: false,
        };
        let selected = plan.tests.iter().filter(|test| request.selects(test)).count();
        let front = Arc::new(Front {
            engine: Engine::new(options),
            painter,
            target,
            has_spare_core: Some(selected * 2) <= request.arguments.test_threads,
        });

        // libtest-mimic knows one filter at most, so it only counts what ours leave out.
        const LEFT_OUT: &str = "\0";
        let mut trials = Vec::new();
        for mut test in plan.tests {
            if !request.selects(&test) {
                trials.push(Trial::test(LEFT_OUT, || Err("this test was not selected".into())));
                continue;
            }
            front.engine.prepare(&mut test);
            let mut name = test.identity.name.clone();
            let skip_reason = test.skip_reason().filter(|_| !request.deny_skips);
            match skip_reason.map(printable) {
                Some(reason) if is_nextest() => name = format!("{name}{SKIP_MARK}{reason})"),
                // Not on standard output, which may be the list of tests.
                Some(reason) => eprintln!("skipping {name}: {reason}"),
                None => {}
            }
            let is_ignored = skip_reason.is_some();
            let front = Arc::clone(&front);
            trials.push(Trial::test(name, move || front.trial(test)).with_ignored_flag(is_ignored));
        }
        (request.arguments.filter, request.arguments.skip) = (None, vec![LEFT_OUT.to_owned()]);
        Ok(libtest_mimic::run(&request.arguments, trials).exit_code())
    }

    fn plan(&self, request: &Request) -> Result<Plan, Problem> {
        let (root, path) = Root::enclosing(&self.path)?;
        let references = std::env::var_os("INSTA_SNAPSHOT_REFERENCES_FILE").map(PathBuf::from);
        // nextest starts a process for each test, after one that lists them all and so references them all.
        if let [name] = &request.filters[..]
            && request.arguments.exact
            && (references.is_none() || (is_nextest() && !request.arguments.list))
            && let Some(file) = root.case_of_test(name).filter(|file| file.path.starts_with(&path))
        {
            return Ok(Plan::of(root, vec![file]));
        }

        let mut listings = Listing::all_under(&path)?.into_iter();
        let path = shown(&path).display();
        let listing = match (listings.next(), listings.next()) {
            (Some(listing), None) if !listing.files.is_empty() => listing,
            (_, None) => return Err(Problem::new(format!("there are no cases in {path}"))),
            (_, Some(other)) => {
                let other = shown(&other.path).display();
                return Err(Problem::new(format!("{path} holds another suite: rename {other}")));
            }
        };
        let (is_whole, Listing { root, files, .. }) = (listing.is_whole(), listing);
        let mut plan = Plan::of(root.clone(), files);
        if let Some(list) = &references {
            let whole = if is_whole { &plan } else { &Plan::of(root.clone(), root.all_cases()?) };
            Store::record_references(list, whole.snapshots().0.iter())?;
        }
        // With a list of references, cargo-insta deals with stale snapshots itself.
        if is_whole
            && is_ci()
            && references.is_none()
            && (request.filters.is_empty() || request.arguments.exact)
        {
            plan.add_stale_check();
        }
        Ok(plan)
    }
}

impl Request {
    fn from_process() -> Request {
        let flag = |name: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue);
        let matches = Arguments::command()
            .mut_arg("filter", |filter| filter.num_args(1..).action(ArgAction::Append))
            .mut_arg("nocapture", |nocapture| nocapture.alias("no-capture"))
            .arg(flag("explain").help("Show the matcher's attempts"))
            .arg(
                flag("deny-skips")
                    .env("TRYTRACE_DENY_SKIPS")
                    .value_parser(FalseyValueParser::new())
                    .help("Fail the tests whose requirements are not met"),
            )
            .args([flag("report-time").hide(true), flag("shuffle").hide(true)])
            .get_matches();
        let mut arguments =
            Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let from_environment = || std::env::var("RUST_TEST_THREADS").ok()?.parse().ok();
        arguments.test_threads =
            arguments.test_threads.or_else(from_environment).or(Some(default_jobs()));
        if arguments.test_threads == Some(0) {
            Arguments::command()
                .error(clap::error::ErrorKind::InvalidValue, "--test-threads must be at least 1")
                .exit();
        }
        let filters = matches.get_many::<String>("filter").unwrap_or_default();
        Request {
            arguments,
            filters: filters
                .map(|filter| filter.split(SKIP_MARK).next().unwrap_or(filter).to_owned())
                .collect(),
            explain: matches.get_flag("explain"),
            deny_skips: matches.get_flag("deny-skips"),
        }
    }

    fn selects(&self, test: &Test) -> bool {
        let (name, exact) = (&test.identity.name, self.arguments.exact);
        let is_skipped = self
            .arguments
            .skip
            .iter()
            .any(|skip| if exact { name == skip } else { name.contains(skip) });
        let is_picked = self.filters.is_empty()
            || self.filters.iter().any(|filter| test.matches(filter, exact));
        is_picked && !is_skipped
    }
}

impl Front {
    fn trial(&self, test: Test) -> Result<(), Failed> {
        let run = || {
            let outcome = self.engine.run(test, self.has_spare_core);
            match &outcome.status {
                Status::Passed => {
                    eprint!("{}", self.painter.rows(&outcome.attempts));
                    Ok(())
                }
                // Only `--ignored` or `--deny-skips` gets here, and a test that did not run must not pass.
                Status::Skipped(reason) => Err(format!("cannot run here: {reason}").into()),
                Status::Failed | Status::Error => Err(self
                    .painter
                    .failure(&outcome, &self.next_steps(&outcome.identity.name))
                    .into()),
            }
        };
        std::thread::scope(|scope| {
            let thread =
                std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run)?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn next_steps(&self, test: &str) -> NextSteps {
        let target = self.target.iter().flat_map(|target| ["--test", target]);
        let rerun = command_line(
            ["cargo", "test"].into_iter().chain(target).chain(["--", "--exact", test]),
        );
        let review = (!self.engine.is_read_only()).then(|| "cargo insta review".to_owned());
        NextSteps { update: format!("INSTA_UPDATE=always {rerun}"), rerun, review }
    }
}

fn is_nextest() -> bool {
    std::env::var_os("NEXTEST").is_some()
}

/// The target that Cargo makes of `source` by default, if this binary is named like it.
fn target_name(source: &Path) -> Option<String> {
    let named = if source.ends_with("main.rs") { source.parent()? } else { source };
    let name = named.file_stem()?.to_str()?;
    let binary = std::env::current_exe().ok()?;
    let (stem, _hash) = binary.file_stem()?.to_str()?.rsplit_once('-')?;
    (stem == name.replace('-', "_")).then(|| name.to_owned())
}
