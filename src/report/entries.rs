//! The summary of injection, and of a test suite's audit: each fault once, and each entry's verdict.

use std::collections::BTreeSet;
use std::fmt::Write;

use anstyle::AnsiColor;

use super::human::Painter;
use crate::finding::{Reach, RouteOutcome, by_entry, counted};
use crate::trace::printable;

pub(crate) fn summary(routes: &[RouteOutcome], painter: Painter) -> String {
    let mut text = String::new();
    for finding in by_entry(routes) {
        text = text + "\n" + &painter.finding(&finding, None);
    }
    let mut sorted: Vec<&RouteOutcome> = routes.iter().collect();
    sorted.sort_by_key(|route| route.entry_key());
    let entries: Vec<_> = sorted.chunk_by(|a, b| a.entry_key() == b.entry_key()).collect();
    if !entries.is_empty() {
        let noun = if entries.len() == 1 { "entry was" } else { "entries were" };
        let _ = writeln!(text, "\n{} {noun} reached:", entries.len());
    }
    for same in entries {
        let findings = same.iter().flat_map(|route| &route.findings);
        let rules: BTreeSet<&str> = findings.map(|finding| finding.rule.name()).collect();
        let callbacks = |reach: Reach| -> BTreeSet<&str> {
            same.iter().filter(|route| route.reach == reach).map(|route| &*route.callback).collect()
        };
        let audited = callbacks(Reach::Audited);
        let (colour, word) = match (rules.is_empty(), audited.is_empty()) {
            (false, _) => (AnsiColor::Red, "FAIL"),
            (true, false) => (AnsiColor::Green, "pass"),
            (true, true) => (AnsiColor::Yellow, "none"),
        };
        let (function, file) = same[0].entry_key();
        let mut line = format!(
            "{function} ({}), {}",
            file.unwrap_or_default(),
            counted(audited.len(), "callback")
        );
        if !rules.is_empty() {
            line = format!("{line}: {}", Vec::from_iter(rules).join(", "));
        }
        let _ =
            writeln!(text, "{}  {}", painter.paint(colour.on_default(), word), printable(&line));
        for reach in [Reach::Handled, Reach::NotCalled] {
            let names = Vec::from_iter(callbacks(reach)).join(", ");
            if let Some(reason) = reach.reason().filter(|_| !names.is_empty()) {
                let _ = writeln!(text, "        {}: {reason}", printable(&names));
            }
        }
    }
    text
}
