//! The arguments that `cargo test` and nextest pass to a test binary.

use clap::builder::FalseyValueParser;
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches};
use libtest_mimic::{Arguments, ColorSetting};

use crate::engine::{Test, default_jobs};
use crate::report::human::Painter;

/// nextest shows nothing of a skipped test but its name, so the reason goes into the name, as in
/// `group (skipped: requires python>=3.11)`.
pub(super) const SKIP_MARK: &str = " (skipped: ";

/// libtest-mimic's arguments, and those that only libtest or trytrace knows.
pub(super) struct Request {
    pub(super) arguments: Arguments,
    pub(super) filters: Vec<String>,
    pub(super) explain: bool,
    pub(super) deny_skips: bool,
    pub(super) fail_fast: bool,
}

impl Request {
    pub(super) fn from_process() -> Request {
        let flag = |name: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue);
        let deny_skips = flag("deny-skips").env("TRYTRACE_DENY_SKIPS");
        let matches = Arguments::command()
            .mut_arg("filter", |filter| filter.num_args(1..).action(ArgAction::Append))
            .mut_arg("nocapture", |nocapture| nocapture.alias("no-capture"))
            .mut_arg("test_threads", |threads| threads.env("RUST_TEST_THREADS"))
            .arg(flag("explain").help("Show the matcher's attempts"))
            .arg(deny_skips.value_parser(FalseyValueParser::new()).help("Fail the skipped tests"))
            .arg(flag("fail-fast").help("Start no more tests after one has failed"))
            .args([flag("report-time").hide(true), flag("shuffle").hide(true)])
            .get_matches();
        let mut arguments =
            Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        if *arguments.test_threads.get_or_insert_with(default_jobs) == 0 {
            Arguments::command()
                .error(clap::error::ErrorKind::InvalidValue, "--test-threads must be at least 1")
                .exit();
        }
        let filters = matches.get_many::<String>("filter").unwrap_or_default();
        let test_name = |filter: &String| filter.split(SKIP_MARK).next().map(str::to_owned);
        Request {
            arguments,
            filters: filters.filter_map(test_name).collect(),
            explain: matches.get_flag("explain"),
            deny_skips: matches.get_flag("deny-skips"),
            fail_fast: matches.get_flag("fail-fast"),
        }
    }

    pub(super) fn painter(&self) -> Painter {
        match self.arguments.color {
            Some(ColorSetting::Always) => Painter { colour: true },
            Some(ColorSetting::Never) => Painter { colour: false },
            _ => Painter::for_stdout(),
        }
    }

    pub(super) fn selects(&self, test: &Test) -> bool {
        let (name, exact) = (&test.identity.name, self.arguments.exact);
        let excludes = |skip: &String| if exact { name == skip } else { name.contains(skip) };
        let includes = |filter: &String| test.matches(filter, exact);
        (self.filters.is_empty() || self.filters.iter().any(includes))
            && !self.arguments.skip.iter().any(excludes)
    }
}
