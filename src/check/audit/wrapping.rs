//! What a framework has put around the user's message, judged as it is printed.

use super::Audit;
use super::fault::Breach;
use super::identity::unquoted;
use crate::case::Rewrite;
use crate::finding::{Finding, Row, Rule, Sign, abridged};
use crate::frameworks::autograph::converted_function;
use crate::trace::{Class, Frame, Trace};

impl Audit<'_> {
    /// Fails a message that still holds the one from `before`, but that nobody can read.
    pub(super) fn printed_form(&mut self, subject: &str, before: &str, seen: &Trace) {
        let escapes = |text: &str| text.matches("\\n").count();
        // A `KeyError` prints the `repr` of whatever Keras has wrapped around its key.
        let is_flat = |line: &&str| {
            escapes(line) >= escapes(before) + 2
                && (line.contains("File ") || unquoted(line.trim()).is_some())
        };
        let (what, text) = match seen.message.lines().find(is_flat) {
            Some(line) => ("is flattened into one line, with `\\n` spelled out", line),
            None if leaves_colour_on(&seen.message) && !leaves_colour_on(before) => {
                ("sets a colour and never resets it", &*seen.message)
            }
            None => return,
        };
        let finding = Finding::new(Rule::Identity, format!("the message of {subject} {what}"));
        self.report(
            Breach::Garbled,
            finding.showing(abridged(Row::lines(Sign::Fault, text).collect())),
        );
    }

    /// Checks the groups `class` and `function` of a `wrap`, which say whose method failed.
    pub(super) fn named_callers(&mut self, meant: &Trace, subject: &str, path: &[&Trace]) {
        let wraps = self.promises.rewrites.iter().filter_map(|rewrite| match rewrite {
            Rewrite::Wrap(regex) if !regex.is_match(&meant.message) => Some(regex),
            _ => None,
        });
        for (regex, error) in wraps.flat_map(|regex| path.iter().map(move |it| (regex, it))) {
            let text = unquoted(&error.message).unwrap_or_else(|| error.message.clone());
            let Some(groups) = regex.captures(&text) else { continue };
            let [class, function] =
                ["class", "function"].map(|name| groups.name(name).map(|it| it.as_str()));
            let named: Vec<&str> = class.into_iter().chain(function).collect();
            let failed = failed_methods(&meant.frames, function);
            let is_named = |frame: &&Frame| class.is_none_or(|name| owner_of(frame) == Some(name));
            if named.is_empty() || failed.iter().any(is_named) {
                continue;
            }
            let named = named.join(".");
            let headline =
                format!("the message of {subject} blames `{named}`, where it was not raised");
            let rows = failed.iter().filter_map(|frame| {
                let method = format!("{}.{}", owner_of(frame)?, frame.function_name());
                Some(Row::new(Sign::Missing, method))
            });
            let finding = Finding::new(Rule::Identity, headline).showing(abridged(rows.collect()));
            self.report(Breach::Changed, finding);
        }
    }
}

/// The frames called `function`, from the innermost such method that the framework called. Keras's
/// outer layers have failed too, but it is the innermost one that the user has to look at.
fn failed_methods<'f>(frames: &'f [Frame], function: Option<&str>) -> Vec<&'f Frame> {
    let has_name = |frame: &Frame| {
        let name = converted_function(frame).unwrap_or(frame.function_name());
        function.is_none_or(|function| function == name)
    };
    let is_callback = |pair: &[Frame]| {
        pair[0].class != Class::User
            && pair[1].class.is_user_or_generated()
            && has_name(&pair[1])
            && owner_of(&pair[1]).is_some()
    };
    let start = frames.windows(2).rposition(is_callback).map_or(0, |at| at + 1);
    frames[start..].iter().filter(|frame| has_name(frame)).collect()
}

fn owner_of(frame: &Frame) -> Option<&str> {
    frame.site.as_ref()?.owner.as_deref()
}

/// Whether the last colour code in `text` turns something on.
fn leaves_colour_on(text: &str) -> bool {
    let codes = text.split("\x1b[").skip(1).filter_map(|after| Some(after.split_once('m')?.0));
    let last = codes.filter(|code| code.bytes().all(|it| it.is_ascii_digit() || it == b';')).last();
    last.is_some_and(|code| {
        !code.split(';').all(|part| matches!(part.parse().unwrap_or(0), 0 | 21..=29 | 39 | 49))
    })
}
