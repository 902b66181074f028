//! A JUnit report, which is written whole at the end.

use std::io;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::without_commands;
use crate::finding::{Outcome, Status};
use crate::trace::printable;

#[derive(Default)]
pub(crate) struct Junit(Vec<TestCase>);

impl Junit {
    /// `details` is the failure as people read it.
    pub(crate) fn add(&mut self, outcome: &Outcome, details: impl FnOnce() -> String) {
        let mut status = match &outcome.status {
            Status::Passed => TestCaseStatus::success(),
            Status::Skipped(_) => TestCaseStatus::skipped(),
            Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        if let Status::Skipped(reason) = &outcome.status {
            status.set_message(line(reason));
        } else if let Some(first) = outcome.findings.first() {
            status
                .set_type(first.rule.name())
                .set_message(line(&first.headline))
                .set_description(legal(&details()));
        }
        let mut test = TestCase::new(line(&outcome.identity.name), status);
        test.set_classname(line(&outcome.identity.case)).set_time(outcome.duration);
        self.0.push(test);
    }

    pub(crate) fn into_xml(self) -> io::Result<String> {
        let mut tests = self.0;
        tests.sort_by(|a, b| a.name.as_str().cmp(b.name.as_str()));
        let mut suite = TestSuite::new("trytrace");
        suite.add_test_cases(tests);
        let mut report = Report::new("trytrace");
        report.add_test_suite(suite);
        Ok(without_commands(&report.to_string().map_err(io::Error::other)?, "&#91;"))
    }

    /// Adds an error of the run as a whole.
    pub(crate) fn add_error(&mut self, message: &str) {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(message);
        self.0.push(TestCase::new("trytrace", status));
    }
}

fn line(text: &str) -> String {
    legal(&printable(text))
}

/// XML has no way to write these two characters.
fn legal(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
