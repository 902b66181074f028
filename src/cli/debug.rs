//! `trytrace debug`: runs one test's program on the terminal, and checks nothing.

use std::path::{Path, PathBuf};

use super::Exit;
use super::audit::{Framework, locate};
use crate::case::{Case, CaseFile, Listing, Loader, Root};
use crate::problem::{Problem, unknown};
use crate::run::Runner;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A test's name such as jax/scan::auto, a case file, or a bare program
    test: String,
    /// The mode to run, which may be the baseline [default: the first that is tested]
    #[arg(long, value_name = "NAME")]
    mode: Option<String>,
    /// The suite in which to look for a test's name
    #[arg(long, default_value = "cases", value_name = "PATH")]
    suite: PathBuf,
    /// Use this interpreter as it is, in place of the case's `packages` [env: TRYTRACE_PYTHON]
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    #[command(flatten)]
    framework: Framework,
}

pub(super) fn run(args: &Args) -> Exit {
    let (name, mode) = match args.test.rsplit_once("::") {
        Some((name, mode)) if args.mode.is_none() => (name, Some(mode)),
        Some(_) => return Err("name the mode after `::` or with --mode, not both".into()),
        None => (args.test.as_str(), args.mode.as_deref()),
    };
    let (root, case) = args.load(name)?;
    if let Some(mode) = mode.filter(|mode| !case.mode_names().contains(mode)) {
        return Err(unknown("mode", mode, &case.mode_names()).into());
    }
    let mode = mode.or(case.modes[0].name.as_deref());
    let settings = case.settings(mode)?;
    let runner = Runner::in_foreground(args.python.clone())?;
    if let Some(reason) = runner.unmet_requirement(&settings, &root)? {
        return Err(format!("this test is skipped: it {reason}").into());
    }
    if let Some(mode) = mode {
        eprintln!("Running the mode `{mode}`.");
    }
    Err(runner.debug(&settings, &root).into())
}

impl Args {
    fn load(&self, name: &str) -> Result<(Root, Case), Problem> {
        let (given, mut loader) = (Path::new(name), Loader::default());
        if given.is_file() && given.extension() != Some("toml".as_ref()) {
            let (root, program) = locate(given)?;
            let file =
                CaseFile { name: name.into(), path: program.with_file_name("<command line>") };
            let layer = self.framework.layer(&program, &file.path)?;
            return loader.load_data(&root, file, &layer).map(|case| (root, case));
        }
        if !self.framework.flags().is_empty() {
            return Err(Problem::new("--preset and --internal are for a bare program"));
        }
        let listings = Listing::all_under(if given.is_file() { given } else { &self.suite })?;
        let cases = || listings.iter().flat_map(|at| at.files.iter().map(|file| (&at.root, file)));
        let named: Vec<_> =
            cases().filter(|(_, file)| given.is_file() || file.name == name).collect();
        match named[..] {
            [(root, file)] => Ok((root.clone(), loader.load(root, file.clone())?)),
            [] => {
                let names: Vec<&str> = cases().map(|(_, file)| file.name.as_str()).collect();
                Err(Problem::new(unknown("case", name, &names)))
            }
            _ => Err(Problem::new(format!("several suites have a case `{name}`: give its file"))),
        }
    }
}
