//! The kinds of finding, under the names that reports and `known` use.

use std::fmt;

/// What a finding is a breach of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rule {
    Leak,
    ChainLeak,
    LostFrame,
    ExtraFrame,
    Location,
    Identity,
    Chain,
    Notes,
    Original,
    Cycle,
    Unexercised,
    Known,
    Pattern,
    Snapshot,
    StaleSnapshot,
    NoTrace,
    Timeout,
    Flood,
    Skipped,
    Case,
    CannotCheck,
}

impl Rule {
    /// The rules of the audit, which are the ones that `known` can accept.
    pub(crate) const AUDIT: [Rule; 11] = [
        Rule::Leak,
        Rule::ChainLeak,
        Rule::LostFrame,
        Rule::ExtraFrame,
        Rule::Location,
        Rule::Identity,
        Rule::Chain,
        Rule::Notes,
        Rule::Original,
        Rule::Cycle,
        Rule::Unexercised,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Rule::Leak => "leak",
            Rule::ChainLeak => "chain-leak",
            Rule::LostFrame => "lost-frame",
            Rule::ExtraFrame => "extra-frame",
            Rule::Location => "location",
            Rule::Identity => "identity",
            Rule::Chain => "chain",
            Rule::Notes => "notes",
            Rule::Original => "original",
            Rule::Cycle => "cycle",
            Rule::Unexercised => "unexercised",
            Rule::Known => "known",
            Rule::Pattern => "pattern",
            Rule::Snapshot => "snapshot",
            Rule::StaleSnapshot => "stale-snapshot",
            Rule::NoTrace => "no-trace",
            Rule::Timeout => "timeout",
            Rule::Flood => "flood",
            Rule::Skipped => "skipped",
            Rule::Case => "case",
            Rule::CannotCheck => "cannot-check",
        }
    }

    /// Whether its findings blame particular frames, which a `known` entry then has to name.
    pub(crate) fn is_about_frames(self) -> bool {
        use Rule::{ChainLeak, ExtraFrame, Leak, Location, LostFrame};
        matches!(self, Leak | ChainLeak | LostFrame | ExtraFrame | Location)
    }

    /// What to do about a finding that has no advice of its own.
    pub(super) fn help(self) -> Option<&'static str> {
        Some(match self {
            Rule::Leak | Rule::ChainLeak => {
                "if it is meant to show, list it in `allow`; to accept the leak for now, in `known`"
            }
            Rule::LostFrame => {
                "if it is the framework's, add it to `internal`, or to `generated` if it may also stay"
            }
            Rule::Cycle => {
                "in the filter, `del` each variable that holds the error or a traceback, in a `finally`"
            }
            Rule::Unexercised => {
                "raise the error under the framework, and check that `internal` names the framework and that the baseline turns its filter off"
            }
            Rule::Known => "remove it, or list the `modes` in which it still occurs",
            Rule::Timeout => "if it needs longer, raise `timeout`",
            _ => return None,
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
