//! Runs a suite under `cargo test` and nextest.

mod harness;
mod request;
mod single;

use std::panic::Location;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::Trial;

use crate::case::{Listing, Root};
use crate::check::snapshot::{Policy, Store, is_ci};
use crate::engine::{Engine, Options, Plan};
use crate::parse::Format;
use crate::paths::shown;
use crate::problem::Problem;
use crate::report::{ALL_SKIPPED, inert};
use crate::trace::printable;
use harness::Harness;
use request::{Request, SKIP_MARK};
use single::Single;

/// The test that fails in place of a suite whose selected tests are all skipped.
const ALL_SKIPPED_TEST: &str = "all-skipped";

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
            eprintln!("error: {}", inert(&problem.to_string()));
            ExitCode::from(2)
        })
    }

    fn try_run(self, mut request: Request, target: Option<String>) -> Result<ExitCode, Problem> {
        if let Some(single) = Single::find(&self, &request) {
            return single.run(self.harness(&request, target)?, request);
        }
        let plan = self.plan(&request)?;
        // nextest runs the test of this name in a process of its own, which has to find it again.
        if request.filters == [ALL_SKIPPED_TEST]
            && !plan.tests.iter().any(|test| request.selects(test))
        {
            request.filters.clear();
        }
        let selected = plan.tests.iter().filter(|test| request.selects(test)).count();
        let has_spare_core = Some(selected * 2) <= request.arguments.test_threads;
        let harness = Arc::new(Harness { has_spare_core, ..self.harness(&request, target)? });

        // libtest-mimic takes one filter, and libtest takes many. So the tests are selected here,
        // and the others get a name that it is told to skip, which makes its summary count them.
        const LEFT_OUT: &str = "\0";
        let (mut trials, mut skipped) = (Vec::new(), 0);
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
                Some(reason) => eprintln!("{}", inert(&format!("skipping {name}: {reason}"))),
                None => {}
            }
            let is_ignored = skip_reason.is_some();
            skipped += usize::from(is_ignored);
            let harness = Arc::clone(&harness);
            trials.push(
                Trial::ignorable_test(name, move || harness.trial(test))
                    .with_ignored_flag(is_ignored),
            );
        }
        if skipped > 0 && skipped == selected {
            trials.push(Trial::test(ALL_SKIPPED_TEST, || Err(ALL_SKIPPED.into())));
        }
        (request.arguments.filter, request.arguments.skip) = (None, vec![LEFT_OUT.to_owned()]);
        let conclusion = libtest_mimic::run(&request.arguments, trials);
        eprint!("{}", inert(&harness.tested.lock().expect("no panic under the lock").lines()));
        Ok(conclusion.exit_code())
    }

    fn harness(self, request: &Request, target: Option<String>) -> Result<Harness, Problem> {
        let python = self.python.iter().map(|python| python.display().to_string());
        let flags = python.flat_map(|python| ["--python".to_owned(), python]).collect();
        let options = Options {
            python: self.python,
            formats: self.formats,
            snapshots: Policy::from_environment()?,
            explain: request.explain,
            watch: false,
        };
        Ok(Harness {
            engine: Engine::new(options),
            painter: request.painter(),
            target,
            has_spare_core: false,
            fail_fast: request.fail_fast,
            has_failed: false.into(),
            flags,
            tested: Default::default(),
        })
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
                return Err(Problem::new(format!(
                    "{path} holds another suite, {other}: give each a `Suite` of its own"
                )));
            }
        };
        let (is_whole, Listing { root, files, .. }) = (listing.is_whole(), listing);
        let mut plan = Plan::of(root.clone(), files);
        if let Some(list) = &references {
            let whole = if is_whole { &plan } else { &Plan::of(root.clone(), root.all_cases()?) };
            Store::of(&root).record_references(list, &whole.snapshots().0)?;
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
