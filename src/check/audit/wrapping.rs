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
        let promises = self.promises;
        for (error, rewrite) in
            path.iter().flat_map(|error| promises.rewrites.iter().map(move |it| (error, it)))
        {
            let Rewrite::Wrap(regex) = rewrite else { continue };
            let text = unquoted(&error.message).unwrap_or_else(|| error.message.clone());
            let Some(groups) = regex.captures(&text).filter(|_| !regex.is_match(&meant.message))
            else {
                continue;
            };
            let [class, function] =
                ["class", "function"].map(|name| groups.name(name).map(|it| it.as_str()));
            let is_method = |frame: &Frame| {
                function.is_none_or(|name| {
                    converted_function(frame).unwrap_or(frame.function_name()) == name
                })
            };
            // An outer layer has failed too, but it is the innermost that the user has to look at.
            let is_callback = |pair: &[Frame]| {
                pair[0].class != Class::User
                    && is_method(&pair[1])
                    && owner_of(&pair[1]).is_some()
                    && matches!(pair[1].class, Class::User | Class::Generated)
            };
            let failed = meant.frames.windows(2).rposition(is_callback).map_or(0, |at| at + 1);
            let is_named = |frame: &Frame| {
                is_method(frame) && class.is_none_or(|name| owner_of(frame) == Some(name))
            };
            if !meant.frames[failed..].iter().any(is_named) && class.or(function).is_some() {
                let named: Vec<&str> = class.into_iter().chain(function).collect();
                let headline = format!(
                    "the message of {subject} blames `{}`, where it was not raised",
                    named.join(".")
                );
                let rows = meant.frames[failed..]
                    .iter()
                    .filter(|frame| owner_of(frame).is_some() && is_method(frame));
                let rows = rows.map(|frame| {
                    Row::new(
                        Sign::Missing,
                        format!(
                            "{}.{}",
                            owner_of(frame).unwrap_or_default(),
                            frame.function_name()
                        ),
                    )
                });
                self.report(
                    Breach::Changed,
                    Finding::new(Rule::Identity, headline).showing(abridged(rows.collect())),
                );
            }
        }
    }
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
