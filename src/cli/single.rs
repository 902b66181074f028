//! `trytrace run` for one test of a runner's, such as pytest's, which has a host run it.

use std::process::ExitCode;

use serde::{Deserialize, Serialize};

use super::Exit;
use super::reporter::Reporter;
use super::run::Args;
use crate::case::Root;
use crate::engine::{Engine, Test};
use crate::finding::Identity;
use crate::report::human::Painter;
use crate::share::{Share, Stock};

/// What the command would have printed, and how it would have ended.
#[derive(Serialize, Deserialize)]
struct Answer {
    printed: String,
    exit: Result<u8, String>,
}

/// `None` if this process has to run what `args` select itself.
pub(super) fn run(args: &Args) -> Option<Exit> {
    let (path, name) = args.single_test()?;
    let (root, path) = Root::enclosing(path).ok()?;
    root.case_of_test(name).filter(|file| file.path.starts_with(&path))?;
    let share = Share::of_test(name, format!("{root:?} {}", args.settings()))?;
    if share.is_host() {
        let (engine, stock, args) = (args.engine(false).ok()?, Stock::new(root), args.clone());
        share.serve(move |name, painter| {
            Some(answer(&args, &engine, stock.take(name, &engine)?, painter))
        });
        return Some(Ok(ExitCode::SUCCESS));
    }
    let conclude = |answer: Answer| {
        super::print(answer.printed.as_bytes())?;
        Ok(ExitCode::from(answer.exit?))
    };
    let answer = share.ask(name, Painter::for_stdout()).transpose()?;
    Some(answer.map_err(Into::into).and_then(conclude))
}

fn answer(args: &Args, engine: &Engine, test: Test, painter: Painter) -> Answer {
    let (mut printed, next_steps) = (Vec::new(), |test: &Identity| args.next_steps(test, engine));
    let mut reporter = Reporter::printing_to(&mut printed, painter, &args.output, &next_steps);
    let _ = reporter.add(engine.run(test, false));
    let number = |code| (0..2).find(|number| ExitCode::from(*number) == code).unwrap_or(2);
    let exit = reporter.finish().map(number).map_err(|error| error.to_string());
    Answer { printed: String::from_utf8_lossy(&printed).into_owned(), exit }
}
