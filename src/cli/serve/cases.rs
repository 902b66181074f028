//! Runs the tests of case files, one at each request, on one engine.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::case::Root;
use crate::check::snapshot::Policy;
use crate::engine::{Engine, Options, Plan, Test};
use crate::finding::{Finding, Rule, Status};
use crate::paths::shown;
use crate::problem::Problem;
use crate::report::human::{NextSteps, Painter, Tested, command_line, debug_command};
use crate::report::{inert, json};
use crate::share::{Share, Stock};

#[derive(Serialize, Deserialize)]
pub(super) struct Wanted {
    path: PathBuf,
    mode: Option<String>,
    /// pytest's id for the test, and the argument that selects it from the current folder.
    test: String,
    argument: String,
    deny_skips: bool,
}

#[derive(Default)]
pub(super) struct Cases {
    engine: OnceLock<Result<Engine, Problem>>,
    /// By the folder of the root.
    stocks: Mutex<HashMap<PathBuf, Arc<Stock>>>,
}

/// Under xdist, each worker's process is a guest of one host, which has the warm interpreters.
fn share() -> Option<Share> {
    Share::of_test("", "serve".to_owned())
}

/// Serves as that host, and tells whether this process was started to.
pub(super) fn host() -> bool {
    let Some(share) = share().filter(Share::is_host) else { return false };
    let cases = Cases::default();
    share.serve(move |wanted, _| cases.run_first(&serde_json::from_str(wanted).ok()?).ok()?);
    true
}

impl Cases {
    pub(super) fn run(&self, wanted: &Wanted) -> Result<Value, Problem> {
        let first = match share() {
            Some(share) => share.ask(&json!(wanted).to_string(), Painter { colour: false })?,
            None => None,
        };
        if let Some(reply) = first.map_or_else(|| self.run_first(wanted), |it| Ok(Some(it)))? {
            return Ok(reply);
        }
        // A test that is run again gets new runs, and no longer shares its baseline.
        let (root, path) = Root::enclosing(&wanted.path)?;
        let file = root.case_file(path);
        let is_wanted = |it: &Test| it.identity.mode == wanted.mode || it.problem().is_some();
        let found = Plan::of(root, vec![file]).tests.into_iter().find(is_wanted);
        let mut test = found.ok_or_else(|| Problem::new("the case no longer has this mode"))?;
        self.engine()?.prepare(&mut test);
        self.reply(test, wanted)
    }

    /// `None` if the test has been run before.
    fn run_first(&self, wanted: &Wanted) -> Result<Option<Value>, Problem> {
        let (root, path) = Root::enclosing(&wanted.path)?;
        let case = root.case_file(path).name;
        let name = wanted.mode.as_ref().map_or(case.clone(), |mode| format!("{case}::{mode}"));
        let mut stocks = self.stocks.lock().expect("no work is done under the lock");
        let stock = stocks.entry(root.folder.clone()).or_insert_with(|| Stock::new(root).into());
        let stock = Arc::clone(stock);
        drop(stocks);
        stock.take(&name, self.engine()?).map(|test| self.reply(test, wanted)).transpose()
    }

    fn engine(&self) -> Result<&Engine, Problem> {
        let start = || {
            let (snapshots, formats) = (Policy::from_environment()?, Vec::new());
            let options =
                Options { python: None, formats, snapshots, explain: false, watch: false };
            Ok(Engine::new(options))
        };
        self.engine.get_or_init(start).as_ref().map_err(Problem::clone)
    }

    /// `report` is null unless the test has failed, and `skipped` unless it was skipped.
    fn reply(&self, test: Test, wanted: &Wanted) -> Result<Value, Problem> {
        let (engine, painter) = (self.engine()?, Painter { colour: false });
        let mut outcome = engine.run(test, true);
        let skipped = match &outcome.status {
            Status::Skipped(reason) => Some(reason.clone()),
            _ => None,
        };
        if let Some(reason) = skipped.as_ref().filter(|_| wanted.deny_skips) {
            let headline = format!("skipped under TRYTRACE_DENY_SKIPS: {reason}");
            outcome.findings.push(Finding::new(Rule::Skipped, headline));
            outcome.status = Status::Failed;
        }
        let report = matches!(outcome.status, Status::Failed | Status::Error).then(|| {
            let rerun = command_line(["pytest", &wanted.argument]);
            let root = shown(&outcome.identity.root).to_string_lossy();
            let next = NextSteps {
                update: format!("INSTA_UPDATE=always {rerun}"),
                rerun,
                debug: Some(debug_command(&outcome.identity, &[])),
                review: (!engine.is_read_only())
                    .then(|| command_line(["trytrace", "review", &root])),
            };
            let mut tested = Tested::default();
            tested.add(&outcome);
            inert(&(painter.failure(&outcome, &next) + &tested.lines()))
        });
        let mut lines = Vec::new();
        outcome.identity.name.clone_from(&wanted.test);
        json::write(&mut lines, &outcome).expect("memory can be written to");
        Ok(
            json!({ "report": report, "skipped": skipped, "lines": String::from_utf8_lossy(&lines) }),
        )
    }
}
