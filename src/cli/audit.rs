//! `trytrace audit`: each program stands for a case that has only a preset.

use std::path::{Path, PathBuf};

use super::Exit;
use super::execute::RunOptions;
use super::reporter::{Output, Reporter};
use crate::case::{Capture, CaseFile, Loader, Root};
use crate::check::snapshot::Policy;
use crate::engine::Plan;
use crate::finding::Identity;
use crate::paths::{relative_path, shown, slashed};
use crate::problem::Problem;
use crate::report::human::{NextSteps, command_line, debug_command};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Programs that fail under the framework, or with --inject pass
    #[arg(required = true, value_name = "PROGRAM")]
    programs: Vec<PathBuf>,
    #[command(flatten)]
    framework: Framework,
    #[command(flatten)]
    run_options: RunOptions,
    #[command(flatten)]
    output: Output,
}

/// The settings of a case that has no file yet.
#[derive(clap::Args)]
pub(super) struct Framework {
    /// A built-in preset, such as jax, tensorflow or rust, or a .toml file of your own
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// The framework's package or a path glob, in place of the preset's; may be repeated
    #[arg(long, value_name = "NAME")]
    internal: Vec<String>,
    /// Make each function that the framework calls fail in turn, in a program that passes
    #[arg(long)]
    pub(super) inject: bool,
}

pub(super) fn run(args: &Args) -> Exit {
    let mut loader = Loader::default();
    let mut tests = Vec::new();
    for program in &args.programs {
        let (root, path) = locate(program)?;
        let name = slashed(&shown(&path).with_extension(""));
        // These settings have no file, and are named so that nobody looks for one.
        let as_case = CaseFile { name: name.clone(), path: path.with_file_name("<command line>") };
        let mut layer = args.framework.layer(&path, &as_case.path)?;
        layer.insert("snapshot".into(), false.into());
        let mut case = loader.load_data(&root, as_case.clone(), &layer)?;
        if !case.is_audited
            && args.framework.preset.is_some()
            && case.settings(None)?.program.capture == Capture::Exception
        {
            layer.insert("baseline".into(), true.into());
            case = loader.load_data(&root, as_case, &layer)?;
        }
        if !case.is_audited {
            return Err(
                "there is nothing to audit against: name the framework with --internal, or give a --preset that has a `baseline`".into()
            );
        }
        let mut plan = Plan::new(root);
        plan.add(CaseFile { name, path }, Ok(case));
        tests.append(&mut plan.tests);
    }
    let engine = args.run_options.engine(Policy::from_environment()?, false, false);
    let next_steps = |test: &Identity| {
        let words = [
            vec![shown(&test.path).display().to_string()],
            args.framework.flags(),
            args.run_options.flags(),
        ]
        .concat();
        let rerun =
            command_line(["trytrace", "audit"].into_iter().chain(words.iter().map(String::as_str)));
        let debug = Some(debug_command(test, &words[1..]));
        NextSteps { rerun, debug, update: String::new(), review: None }
    };
    let mut reporter = Reporter::new(&args.output, tests.len(), &next_steps);
    if args.framework.inject {
        reporter.follow(&engine);
        reporter.report_by_route();
    }
    args.run_options.execute(&engine, tests, |outcome| reporter.add(outcome));
    reporter.finish()
}

/// A program's root, and its path in full.
pub(super) fn locate(program: &Path) -> Result<(Root, PathBuf), Problem> {
    let (root, path) = Root::enclosing(program)?;
    match path.is_file() && path.extension().is_none_or(|extension| extension != "toml") {
        true => Ok((root, path)),
        false => Err(Problem::new(format!(
            "{} is not a program; `trytrace run` takes cases",
            program.display()
        ))),
    }
}

impl Framework {
    /// The settings of a case at `case` that runs `program`.
    pub(super) fn layer(&self, program: &Path, case: &Path) -> Result<toml::Table, Problem> {
        let mut layer = toml::Table::new();
        if let Some(preset) = &self.preset {
            let preset = match preset.ends_with(".toml") {
                true => relative_path(&Root::enclosing(Path::new(preset))?.1, case),
                false => preset.clone(),
            };
            layer.insert("preset".into(), preset.into());
        }
        if !self.internal.is_empty() {
            layer.insert("internal".into(), self.internal.clone().into());
        }
        if self.preset.is_none() && !self.internal.is_empty() {
            layer.insert("baseline".into(), true.into());
        }
        if self.inject {
            layer.insert("inject".into(), true.into());
            // Each route has runs of its own, and they should not each import the framework.
            let is_module = |name: &&String| {
                name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
                    && !name.ends_with(".py")
            };
            let preload: Vec<_> =
                self.internal.iter().filter(is_module).map(|name| format!("{name}?")).collect();
            if self.preset.is_none() && !preload.is_empty() {
                layer.insert("preload".into(), preload.into());
            }
        }
        layer.insert("program".into(), relative_path(program, case).into());
        Ok(layer)
    }

    pub(super) fn flags(&self) -> Vec<String> {
        let preset = self.preset.iter().map(|preset| ("--preset", preset));
        let flags = preset.chain(self.internal.iter().map(|name| ("--internal", name)));
        let words = flags.flat_map(|(flag, value)| [flag.to_owned(), value.clone()]);
        words.chain(self.inject.then(|| "--inject".to_owned())).collect()
    }
}
