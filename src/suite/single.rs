//! One of nextest's test processes, which has a host run its test.

use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::Trial;

use super::Suite;
use super::harness::{Harness, Verdict, on_deep_stack};
use super::request::Request;
use crate::case::Root;
use crate::problem::Problem;
use crate::report::inert;
use crate::share::{Share, Stock};

pub(super) struct Single {
    share: Share,
    root: Root,
    name: String,
}

impl Single {
    /// `None` unless the request is to run one test of a case, and the runner lets tests share.
    pub(super) fn find(suite: &Suite, request: &Request) -> Option<Single> {
        let (arguments, [name]) = (&request.arguments, &request.filters[..]) else { return None };
        let runs_it = !(arguments.list || arguments.ignored || arguments.bench);
        if !(arguments.exact && runs_it && arguments.skip.is_empty()) {
            return None;
        }
        let (root, path) = Root::enclosing(&suite.path).ok()?;
        root.case_of_test(name).filter(|file| file.path.starts_with(&path))?;
        let settings = (&root, &suite.python, request.explain);
        let share = Share::of_test(name, format!("{settings:?}"))?;
        Some(Single { share, root, name: name.clone() })
    }

    pub(super) fn run(self, harness: Harness, mut request: Request) -> Result<ExitCode, Problem> {
        let Single { share, root, name } = self;
        let (harness, stock) = (Arc::new(harness), Stock::new(root));
        let own = Arc::clone(&harness);
        let work =
            move |name: &str, painter| Some(own.verdict(stock.take(name, &own.engine)?, painter));
        if share.is_host() {
            share.serve(work);
            return Ok(ExitCode::SUCCESS);
        }

        let own = Arc::clone(&harness);
        let trial = Trial::ignorable_test(name.clone(), move || {
            let verdict: Option<Verdict> =
                match share.ask(&name, own.painter).map_err(|it| it.to_string())? {
                    None => on_deep_stack(|| work(&name, own.painter))?,
                    answer => answer,
                };
            verdict.ok_or("the case no longer has this mode")?.conclude(&own.tested)
        });
        request.arguments.filter = None;
        let conclusion = libtest_mimic::run(&request.arguments, vec![trial]);
        eprint!("{}", inert(&harness.tested.lock().expect("no panic under the lock").lines()));
        Ok(conclusion.exit_code())
    }
}
