//! `trytrace watch`: keeps interpreters warm, and reruns the cases that an edit can affect.

mod files;
mod folders;

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::Exit;
use super::reporter::Reporter;
use super::run;
use crate::case::Listing;
use crate::engine::{Engine, Plan, Test};
use crate::finding::{Identity, Status};
use files::{Doubt, FileId, Files};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(flatten)]
    run: run::Args,
}

/// The files that the last result of a case depends on.
#[derive(Default)]
struct Inputs {
    files: HashSet<FileId>,
    /// The program may have read other files too, as a Node program may, or missed one.
    is_incomplete: bool,
}

struct Watch<'a> {
    args: &'a run::Args,
    engine: Engine,
    files: Files,
    inputs: HashMap<PathBuf, Inputs>,
}

pub(super) fn run(args: &Args) -> Exit {
    let args = &args.run;
    if args.list {
        return run::run(args);
    }
    let (engine, files) = (args.engine(true)?, Files::new(args.output.junit.as_deref())?);
    let mut watch = Watch { args, engine, files, inputs: HashMap::new() };
    let mut listings = args.listings()?;
    let mut tests = watch.affected(&listings, &Doubt::default())?;
    args.refuse_empty_selection(&tests)?;
    loop {
        tests.retain(|test| args.selects(test));
        if !tests.is_empty() {
            if !watch.round(tests, &listings)? {
                return Ok(ExitCode::from(2));
            }
            let _ = writeln!(std::io::stderr(), "Waiting for edits. Ctrl-C ends the watch.");
        }
        let (doubt, files) = (watch.files.wait()?, &watch.files);
        watch.engine.forget(&|path| {
            doubt.everything || files.known(path).is_some_and(|file| doubt.files.contains(&file))
        });
        watch.files.forget(&doubt);
        // Cases may be missing for a moment, as when a branch is switched.
        listings = args
            .listings()
            .inspect_err(|problem| eprintln!("error: {problem}"))
            .unwrap_or_default();
        tests = watch.affected(&listings, &doubt)?;
    }
}

impl Watch<'_> {
    /// The tests of the cases that are new, or whose last result is in doubt.
    fn affected(&mut self, listings: &[Listing], doubt: &Doubt) -> notify::Result<Vec<Test>> {
        let listed: HashSet<&PathBuf> =
            listings.iter().flat_map(|listing| &listing.files).map(|file| &file.path).collect();
        self.inputs.retain(|case, inputs| {
            let is_doubtful = doubt.everything
                || (inputs.is_incomplete && doubt.incomplete)
                || !inputs.files.is_disjoint(&doubt.files);
            listed.contains(case) && !is_doubtful
        });
        let mut tests = Vec::new();
        for Listing { root, files, .. } in listings {
            self.files.watch_suite(root)?;
            let doubtful = files.iter().filter(|file| !self.inputs.contains_key(&file.path));
            tests.append(&mut Plan::of(root.clone(), doubtful.cloned().collect()).tests);
        }
        for test in &tests {
            let case = &test.identity.path;
            let mut settings: Vec<PathBuf> =
                test.case().map(|case| case.layer_paths.clone()).unwrap_or_default();
            settings.extend([case.clone()].into_iter().chain(test.snapshot_path()));
            self.depend(case, &settings)?;
        }
        let folders: HashSet<&Path> =
            tests.iter().filter_map(|test| test.identity.path.parent()).collect();
        folders.into_iter().try_for_each(|folder| self.files.watch_linked_packages(folder))?;
        Ok(tests)
    }

    /// Runs `tests`, and says whether anybody still reads the report.
    fn round(
        &mut self,
        tests: Vec<Test>,
        listings: &[Listing],
    ) -> Result<bool, Box<dyn std::error::Error>> {
        let next_steps = |test: &Identity| self.args.next_steps(test, &self.engine);
        let mut reporter = Reporter::new(&self.args.output, tests.len(), &next_steps);
        reporter.is_part = true;
        let (mut reads, mut written) = (Vec::new(), HashSet::new());
        self.args.run_options.execute(&self.engine, tests, |mut outcome| {
            reads.push((
                outcome.identity.path.clone(),
                outcome.read.take(),
                outcome.status == Status::Error,
            ));
            written.extend(outcome.written.drain(..));
            reporter.add(outcome)
        });
        let is_read = !reporter.is_output_closed();
        reporter.finish()?;
        for (case, read, is_error) in reads {
            self.depend(&case, read.as_deref().unwrap_or_default())?.is_incomplete |=
                read.is_none() || is_error;
        }
        if self.inputs.values().any(|inputs| inputs.is_incomplete) {
            listings.iter().try_for_each(|listing| self.files.watch_surroundings(&listing.root))?;
        }
        self.engine.sweep();
        self.files.end_round(&written)?;
        Ok(is_read)
    }

    fn depend(&mut self, case: &Path, files: &[PathBuf]) -> notify::Result<&mut Inputs> {
        let inputs = self.inputs.entry(case.to_owned()).or_default();
        for path in files {
            inputs.files.extend(self.files.follow(path)?);
        }
        Ok(inputs)
    }
}
