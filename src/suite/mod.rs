//! Runs a suite under `cargo test` and nextest.

mod request;

use std::panic::Location;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{ColorSetting, Failed, Trial};

use crate::case::{Listing, Root};
use crate::check::snapshot::{Policy, Store, is_ci};
use crate::engine::{Engine, Options, Plan, STACK_BYTES, Test};
use crate::finding::Status;
use crate::parse::Format;
use crate::paths::shown;
use crate::problem::Problem;
use crate::report::human::{NextSteps, Painter, command_line};
use crate::trace::printable;
use request::{Request, SKIP_MARK};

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

/// What every trial needs in order to run and report.
struct Harness {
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
        let options = Options {
            python: self.python,
            formats: self.formats,
            snapshots: Policy::from_environment()?,
            explain: request.explain,
            watch: false,
        };
        let selected = plan.tests.iter().filter(|test| request.selects(test)).count();
        let harness = Arc::new(Harness {
            engine: Engine::new(options),
            painter,
            target,
            has_spare_core: Some(selected * 2) <= request.arguments.test_threads,
        });

        // libtest-mimic takes one filter, and libtest takes many. So the tests are selected here,
        // and the others get a name that it is told to skip, which makes its summary count them.
        const LEFT_OUT: &str = "\0";
        let mut trials = Vec::new();
        for mut test in plan.tests {
            if !request.selects(&test) {
                trials.push(Trial::test(LEFT_OUT, || Err("this test was not selected".into())));
                continue;
            }
            harness.engine.prepare(&mut test);
            let mut name = test.identity.name.clone();
            let skip_reason = test.skip_reason().filter(|_| !request.deny_skips);
            match skip_reason.map(printable) {
                Some(reason) if is_nextest() => name = format!("{name}{SKIP_MARK}{reason})"),
                // Not on standard output, which may be the list of tests.
                Some(reason) => eprintln!("skipping {name}: {reason}"),
                None => {}
            }
            let is_ignored = skip_reason.is_some();
            let harness = Arc::clone(&harness);
            trials
                .push(Trial::test(name, move || harness.trial(test)).with_ignored_flag(is_ignored));
        }
        (request.arguments.filter, request.arguments.skip) = (None, vec![LEFT_OUT.to_owned()]);
        Ok(libtest_mimic::run(&request.arguments, trials).exit_code())
    }

    fn plan(&self, request: &Request) -> Result<Plan, Problem> {
        let (root, path) = Root::enclosing(&self.path)?;
        let references = std::env::var_os("INSTA_SNAPSHOT_REFERENCES_FILE").map(PathBuf::from);
        // nextest starts a process for each test, which should load only its own case. The process
        // that listed the tests has already told cargo-insta which snapshots are in use.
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

impl Harness {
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

/// The name for `cargo test --test`: `tracebacks`, if `source` is `tests/tracebacks.rs` and this
/// binary is `tracebacks-HASH`.
fn target_name(source: &Path) -> Option<String> {
    let named = if source.ends_with("main.rs") { source.parent()? } else { source };
    let name = named.file_stem()?.to_str()?;
    let binary = std::env::current_exe().ok()?;
    let (stem, _hash) = binary.file_stem()?.to_str()?.rsplit_once('-')?;
    (stem == name.replace('-', "_")).then(|| name.to_owned())
}
