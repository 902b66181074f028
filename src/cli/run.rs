//! `trytrace run`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Exit;
use super::execute::RunOptions;
use super::reporter::{Output, Reporter};
use crate::case::Listing;
use crate::check::snapshot::{Policy, is_ci};
use crate::engine::{Engine, Plan, Test};
use crate::finding::{Identity, Rule};
use crate::paths::shown;
use crate::problem::{Problem, unknown};
use crate::report::human::{NextSteps, command_line, debug_command};
use crate::stable_hash::stable_hash;

#[derive(clap::Args, Clone)]
pub(super) struct Args {
    /// Case files, or folders of them
    #[arg(default_value = "cases", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only the tests whose name holds this text; may be repeated
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Have --filter match whole names
    #[arg(long, requires = "filter")]
    exact: bool,
    /// Run only this mode; may be repeated
    #[arg(long, value_name = "NAME")]
    mode: Vec<String>,
    /// Run the Ith of N parts of the suite, counting from 1
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<(u64, u64)>,
    /// Write the snapshot of every test that passes its other checks
    #[arg(long)]
    update: bool,
    /// Show the matcher's attempts, the best first
    #[arg(long)]
    explain: bool,
    /// Name the selected tests, and run none
    #[arg(long)]
    pub(super) list: bool,
    #[command(flatten)]
    pub(super) run_options: RunOptions,
    #[command(flatten)]
    pub(super) output: Output,
}

pub(super) fn run(args: &Args) -> Exit {
    if let Some(exit) = super::single::run(args) {
        return exit;
    }
    let engine = args.engine(false)?;
    let listings = args.listings()?;
    let is_full_run = args.filter.is_empty() && args.mode.is_empty() && args.shard.is_none();
    let mut tests = Vec::new();
    for listing in listings {
        let is_whole = listing.is_whole();
        let mut plan = Plan::of(listing.root, listing.files);
        if is_whole && is_full_run && is_ci() {
            plan.add_stale_check();
        }
        tests.append(&mut plan.tests);
    }
    args.refuse_empty_selection(&tests)?;
    tests.retain(|test| args.passes_filters(test));
    let (tests, other_shards): (Vec<_>, Vec<_>) =
        tests.into_iter().partition(|test| args.selects(test));
    if args.list {
        return list(&tests);
    }
    let next_steps = |test: &Identity| args.next_steps(test, &engine);
    let mut reporter = Reporter::new(&args.output, tests.len(), &next_steps);
    args.run_options.execute(&engine, tests, |mut outcome| {
        let prune = || root_command("prune", &outcome.identity.root);
        for finding in outcome.findings.iter_mut().filter(|it| it.rule == Rule::StaleSnapshot) {
            finding.help = Some(format!("remove them with `{}`", prune()));
        }
        reporter.add(outcome)
    });
    let is_run = |mut test: Test| {
        engine.prepare(&mut test);
        test.skip_reason().is_none()
    };
    reporter.is_part = reporter.is_all_skipped() && other_shards.into_iter().any(is_run);
    reporter.finish()
}

fn list(tests: &[Test]) -> Exit {
    let names: String = tests
        .iter()
        .map(|test| format!("{}\n", crate::trace::printable(&test.identity.name)))
        .collect();
    super::print(names.as_bytes())?;
    tests
        .iter()
        .find_map(Test::problem)
        .map_or(Ok(std::process::ExitCode::SUCCESS), |problem| Err(problem.clone().into()))
}

impl Args {
    pub(super) fn engine(&self, watch: bool) -> Result<Engine, Problem> {
        let policy = if self.update { Policy::UPDATE } else { Policy::from_environment()? };
        Ok(self.run_options.engine(policy, self.explain, watch))
    }

    /// The path and the name, if these arguments ask for one test and for nothing else.
    pub(super) fn single_test(&self) -> Option<(&Path, &str)> {
        let ([path], [name]) = (&self.paths[..], &self.filter[..]) else { return None };
        let is_narrowed = !self.mode.is_empty() || self.shard.is_some();
        (self.exact && !is_narrowed && !self.list && self.output.junit.is_none())
            .then_some((path, name))
    }

    /// The arguments that bear on the result and the report of a `single_test`.
    pub(super) fn settings(&self) -> String {
        format!("{:?}", (self.update, self.explain, self.run_options.flags(), &self.output))
    }

    /// The case files that the paths name, each once, grouped by suite.
    pub(super) fn listings(&self) -> Result<Vec<Listing>, Problem> {
        let mut listings: Vec<Listing> = Vec::new();
        let mut seen = HashSet::new();
        for given in &self.paths {
            for mut found in Listing::all_under(given)? {
                if found.files.is_empty() {
                    return Err(Problem::new(format!("there are no cases in {}", given.display())));
                }
                found.files.retain(|file| seen.insert(file.path.clone()));
                let Some(listing) = listings.iter_mut().find(|listing| listing.root == found.root)
                else {
                    listings.push(found);
                    continue;
                };
                listing.files.append(&mut found.files);
                if found.is_whole() {
                    listing.path = found.path;
                }
            }
        }
        Ok(listings)
    }

    pub(super) fn selects(&self, test: &Test) -> bool {
        let in_shard =
            |(index, count): (u64, u64)| stable_hash(&test.identity.case) % count == index - 1;
        self.passes_filters(test) && self.shard.is_none_or(in_shard)
    }

    fn passes_filters(&self, test: &Test) -> bool {
        let has_mode = test.identity.mode.as_ref().is_some_and(|mode| self.mode.contains(mode));
        (self.filter.is_empty()
            || self.filter.iter().any(|filter| test.matches(filter, self.exact)))
            && (self.mode.is_empty() || has_mode || test.problem().is_some())
    }

    /// A `--filter` or `--mode` that selects nothing is probably a typo. An empty shard is allowed,
    /// since a small suite has some.
    pub(super) fn refuse_empty_selection(&self, tests: &[Test]) -> Result<(), Problem> {
        let mut modes: Vec<&str> =
            tests.iter().filter_map(|test| test.identity.mode.as_deref()).collect();
        modes.sort_unstable();
        modes.dedup();
        let all_loaded = tests.iter().all(|test| test.problem().is_none());
        if let Some(mode) =
            self.mode.iter().find(|mode| all_loaded && !modes.contains(&mode.as_str()))
        {
            return Err(Problem::new(unknown("mode", mode, &modes)));
        }
        match tests.iter().any(|test| self.passes_filters(test)) {
            true => Ok(()),
            false => {
                Err(Problem::new("no test matches --filter and --mode; --list shows the names"))
            }
        }
    }

    pub(super) fn next_steps(&self, test: &Identity, engine: &Engine) -> NextSteps {
        let path = |path| shown(path).display().to_string();
        // A case's own path may not lead back to a root that has a different name than `cases`.
        let selection = match (test.root.ends_with("cases"), &test.mode) {
            (true, Some(mode)) => vec![path(&test.path), "--mode".to_owned(), mode.clone()],
            (true, None) => vec![path(&test.path)],
            (false, _) => vec![
                path(&test.root),
                "--exact".to_owned(),
                "--filter".to_owned(),
                test.name.clone(),
            ],
        };
        let words = [selection, self.run_options.flags()].concat();
        let words = words.iter().map(String::as_str);
        // The check for stale snapshots has the root for its path, and is part of `run` only in CI.
        let rerun = match test.path == test.root {
            true => root_command("prune --check", &test.root),
            false => command_line(["trytrace", "run"].into_iter().chain(words)),
        };
        NextSteps {
            update: format!("{rerun} --update"),
            rerun,
            debug: Some(debug_command(test, &self.run_options.flags())),
            review: (!engine.is_read_only()).then(|| root_command("review", &test.root)),
        }
    }
}

/// A command on a whole suite, which needs no path for the default one.
fn root_command(verb: &str, root: &Path) -> String {
    let root = shown(root).to_string_lossy();
    let path = (root != "cases").then_some(&*root);
    command_line(["trytrace"].into_iter().chain(verb.split(' ')).chain(path))
}

fn parse_shard(text: &str) -> Result<(u64, u64), String> {
    let numbers = text
        .split_once('/')
        .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    numbers
        .filter(|(index, count)| (1..=*count).contains(index))
        .ok_or_else(|| "expected I/N, with I from 1 to N".to_owned())
}
