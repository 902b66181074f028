//! What became of one error that reached the user through one entry, and many of them as one report.

use super::{Finding, Row, Sign, counted};
use crate::trace::{Frame, Trace};

#[derive(Clone)]
pub(crate) struct RouteOutcome {
    /// The framework's function that the user called.
    pub(crate) entry: Frame,
    /// The name of the user's function that failed, and of its error's type.
    pub(crate) callback: String,
    pub(crate) error: String,
    /// The test in which to see it.
    pub(crate) test: String,
    pub(crate) reach: Reach,
    pub(crate) findings: Vec<Finding>,
    pub(crate) trace: Option<Trace>,
}

/// How far an injected error got. Only one that was audited can pass or fail.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Audited,
    Handled,
    NotCalled,
}

impl Reach {
    /// Why there is no verdict.
    pub(crate) fn reason(self) -> Option<&'static str> {
        match self {
            Reach::Audited => None,
            Reach::Handled => Some("the error was caught and dealt with"),
            Reach::NotCalled => Some("the call did not come again"),
        }
    }
}

impl RouteOutcome {
    pub(crate) fn entry_key(&self) -> (&str, Option<&str>) {
        (self.entry.function_name(), self.entry.file.as_deref())
    }
}

impl Finding {
    /// The part of the headline that says what is wrong, and not with which error or frame: of
    /// "a cause of the error is gone: KeyError", all before the colon. Empty for a rule about frames.
    pub(crate) fn gist(&self) -> &str {
        let headline = self
            .entry
            .as_ref()
            .and_then(|_| self.headline.split_once(": "))
            .map_or(&*self.headline, |(_, rest)| rest);
        let end = [": ", " from ", " `"].iter().filter_map(|mark| headline.find(mark)).min();
        if self.rule.is_about_frames() { "" } else { &headline[..end.unwrap_or(headline.len())] }
    }
}

/// One finding for each fault of each entry, however many routes, errors and tests show it.
pub(crate) fn by_entry(routes: &[RouteOutcome]) -> Vec<Finding> {
    let mut all: Vec<(&RouteOutcome, &Finding)> =
        routes.iter().flat_map(|route| route.findings.iter().map(move |it| (route, it))).collect();
    fn fault<'r>((route, finding): &(&'r RouteOutcome, &'r Finding)) -> impl Ord + use<'r> {
        (route.entry_key(), finding.rule.name(), finding.gist())
    }
    all.sort_by_key(fault);
    let merged = all.chunk_by(|a, b| fault(a) == fault(b)).map(|same| {
        let (route, first) = same[0];
        let RouteOutcome { callback, error, test, .. } = route;
        let mut seen = format!("where `{callback}` raises {error} in {test}");
        if same.len() > 1 {
            seen += &format!(", and in {}", counted(same.len() - 1, "more run"));
        }
        let entry = route.entry.function_name();
        Finding {
            headline: format!("through `{entry}`: {}", first.headline),
            evidence: [Row::new(Sign::Heading, seen)]
                .into_iter()
                .chain(first.evidence.clone())
                .collect(),
            frames: same.iter().flat_map(|(_, finding)| finding.frames.clone()).collect(),
            entry: Some(entry.to_owned()),
            ..first.clone()
        }
    });
    merged.collect()
}
