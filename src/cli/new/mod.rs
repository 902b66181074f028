//! `trytrace new`: runs a program, writes down what it did, and runs the result as a case.

mod draft;

use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::Exit;
use super::audit::{Framework, locate};
use super::execute::RunOptions;
use super::reporter::{Output, Reporter};
use crate::case::{Loader, Root};
use crate::check::snapshot::Policy;
use crate::engine::Plan;
use crate::finding::Identity;
use crate::paths::shown;
use crate::report::human::{NextSteps, command_line};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A program that fails, or with --inject passes
    program: PathBuf,
    /// The case file to write [default: beside a program under `cases`, and else in ./cases]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    framework: Framework,
    #[command(flatten)]
    run_options: RunOptions,
}

/// Folders made for the case, innermost first. Those that stay empty are removed again.
struct NewFolders<'a>(Vec<&'a Path>);

impl Drop for NewFolders<'_> {
    fn drop(&mut self) {
        for folder in &self.0 {
            let _ = std::fs::remove_dir(folder);
        }
    }
}

pub(super) fn run(args: &Args) -> Exit {
    let (program_root, program) = locate(&args.program)?;
    let beside = program.with_extension("toml");
    let in_cases = || Path::new("cases").join(beside.file_name().unwrap_or_default());
    let wanted = args.output.clone().unwrap_or_else(|| {
        if program_root.folder.ends_with("cases") { beside.clone() } else { in_cases() }
    });
    let cannot_write = |error| format!("cannot write {}: {error}", shown(&wanted).display());
    let refuse = |why| format!("{} {why}: name another with --output", shown(&wanted).display());
    if wanted.symlink_metadata().is_ok() {
        return Err(refuse("already exists").into());
    }
    if wanted.extension().is_none_or(|extension| extension != "toml") {
        return Err(refuse("is not a .toml file").into());
    }
    let folder =
        wanted.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let _made = NewFolders(folder.ancestors().filter(|folder| !folder.exists()).collect());
    std::fs::create_dir_all(folder).map_err(cannot_write)?;
    let (root, folder) = Root::enclosing(folder)?;
    let file = root.case_file(folder.join(wanted.file_name().unwrap_or_default()));
    file.refuse_bad_name().map_err(|problem| format!("{problem}; --output names another"))?;
    let mut layer = args.framework.layer(&program, &file.path)?;

    let engine = args.run_options.engine(Policy::UPDATE, false, false);
    let plan_of = |case| {
        let mut plan = Plan::new(root.clone());
        plan.add(file.clone(), case);
        plan
    };
    let head = layer.to_string();
    let mut loader = Loader::default();
    // The trial run only finds out what the program does, and writes no snapshot.
    layer.insert("snapshot".into(), false.into());
    let inheriting = loader.load_data(&root, file.clone(), &layer);
    // Findings that a shared `known` would excuse have to show, since the draft's replaces it.
    layer.insert("known".into(), toml::Value::Array(Vec::new()));
    let trial = plan_of(loader.load_data(&root, file.clone(), &layer));
    let mut outcomes = Vec::new();
    args.run_options.execute(&engine, trial.tests, |outcome| {
        outcomes.push(outcome);
        ControlFlow::Continue(())
    });

    let output = Output::default();
    let is_complete = outcomes.iter().all(draft::can_describe);
    let next_steps = |_: &Identity| {
        let (verb, path) = if is_complete { ("run", &file.path) } else { ("new", &program) };
        let rerun = command_line(["trytrace", verb, &shown(path).to_string_lossy()]);
        NextSteps { update: format!("{rerun} --update"), rerun, debug: None, review: None }
    };
    let mut reporter = Reporter::new(&output, outcomes.len(), &next_steps);
    if !is_complete {
        let _ = outcomes
            .into_iter()
            .filter(|outcome| !draft::can_describe(outcome))
            .try_for_each(|outcome| reporter.add(outcome));
        return reporter.finish();
    }

    let text = head + &draft::checks(&inheriting?, &root, &outcomes)?;
    std::fs::File::create_new(&file.path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(cannot_write)?;
    super::print(format!("wrote {}\n", shown(&file.path).display()).as_bytes())?;
    let written = plan_of(loader.load(&root, file.clone()));
    args.run_options.execute(&engine, written.tests, |outcome| reporter.add(outcome));
    reporter.finish()
}
