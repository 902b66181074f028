//! `trytrace serve`: the judge behind the Python package. It reads a request from each line of its
//! input, and answers those that have a reply with a line of its own.

mod audit;
mod cases;
mod collect;
mod framework;
mod injection;

use std::io::{self, BufRead, Write};
use std::process::ExitCode;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Exit;
use crate::engine::STACK_BYTES;
use crate::problem::Problem;
use crate::record::{Record, Roots};
use audit::{Audit, Seen};
use cases::Cases;
use collect::Collector;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
enum Request {
    /// Chooses the preset and the mode for the requests below, and tells what they need of Python.
    Settings(framework::Options),
    /// Holds a record against an `[expect]` table.
    Expect {
        expect: Value,
        record: Record,
    },
    /// Audits a record. The verdict comes with `Summary`, so that the tests need not wait for it.
    Audit(Seen),
    /// The calls of a test that has passed. No reply.
    Calls(injection::Calls),
    /// Gives the runs with an injected error that are still to be made.
    Plan {},
    /// What became of one such run. No reply.
    Injected(injection::Ending),
    /// The interpreter and the framework's version, for the summary. No reply.
    Tested(Roots),
    Summary {
        #[serde(default)]
        colour: bool,
    },
    /// Gives the tests of a file, which has none if it is no case.
    List(collect::File),
    Run(cases::Wanted),
    Quit,
}

#[derive(Default)]
struct Server {
    audit: Option<Audit>,
    collector: Collector,
    cases: Cases,
}

pub(super) fn run() -> Exit {
    let serve = || match cases::host() {
        true => Ok(()),
        false => Server::default().serve(),
    };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(serve)?;
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    Ok(ExitCode::SUCCESS)
}

impl Server {
    fn serve(&mut self) -> io::Result<()> {
        for (line, number) in io::stdin().lock().lines().zip(1..) {
            let unreadable = |why: &dyn std::fmt::Display| {
                io::Error::other(format!("line {number} of the input: {why}"))
            };
            let reply = match serde_json::from_str(&line?).map_err(|why| unreadable(&why))? {
                Request::Quit => break,
                request => self.answer(request).map_err(|why| unreadable(&why))?,
            };
            if let Some(reply) = reply {
                let reply = reply.unwrap_or_else(|problem| json!({ "error": problem.to_string() }));
                io::stdout().write_all(format!("{reply}\n").as_bytes())?;
            }
        }
        Ok(())
    }

    /// The outer error is a request out of turn, and ends the process.
    fn answer(&mut self, request: Request) -> Result<Option<Result<Value, Problem>>, &'static str> {
        let audit = self.audit.as_mut().ok_or("this request needs `settings` before it");
        let reply = match request {
            Request::Settings(options) => {
                Audit::new(options).map(|audit| self.audit.insert(audit).framework.for_python())
            }
            Request::Expect { expect, record } => audit?.framework.expect(expect, record),
            Request::Plan {} => Ok(audit?.plan()),
            Request::Summary { colour } => audit?.summary(colour),
            Request::List(file) => self.collector.list(&file),
            Request::Run(wanted) => self.cases.run(&wanted),
            Request::Audit(seen) => return audit.map(|audit| audit.add(seen)).map(|()| None),
            Request::Calls(calls) => return audit.map(|it| it.add_calls(calls)).map(|()| None),
            Request::Injected(ending) => return audit.map(|it| it.add_run(ending)).map(|()| None),
            Request::Tested(roots) => return audit.map(|it| it.add_tested(roots)).map(|()| None),
            Request::Quit => return Ok(None),
        };
        Ok(Some(reply))
    }
}
