//! Writes the `known` and `[expect]` parts of a case from the outcomes of its modes.

use std::fmt::Write;

use crate::case::{Case, Root, Settings};
use crate::check::{Normaliser, visible, without_overflow};
use crate::finding::{Outcome, Rule, Status};
use crate::problem::Problem;
use crate::trace::{Class, Frame, Trace};

/// Patterns quote this many characters of a source line or a message.
const QUOTED_WIDTH: usize = 60;
/// Links further down are left to the snapshot.
const DEPTH: usize = 8;

/// Whether the test gave a trace, and found nothing that `known` cannot hold.
pub(super) fn can_describe(outcome: &Outcome) -> bool {
    (outcome.trace.is_some() || !outcome.routes.is_empty())
        && outcome.status != Status::Error
        && outcome.findings.iter().all(|finding| Rule::AUDIT.contains(&finding.rule))
}

/// The case's own `known` replaces any that it inherits, so it lists all the findings, or none.
pub(super) fn checks(case: &Case, root: &Root, outcomes: &[Outcome]) -> Result<String, Problem> {
    // Outcomes come in the order of finishing.
    let in_order = case
        .modes
        .iter()
        .filter_map(|mode| outcomes.iter().find(|outcome| outcome.identity.mode == mode.name));
    let outcomes: Vec<&Outcome> = in_order.collect();
    let (mut shared, mut by_mode) = (Vec::new(), String::new());
    let mut inherits_known = false;
    for outcome in &outcomes {
        let mode = outcome.identity.mode.as_deref();
        let settings = case.settings(mode)?;
        inherits_known |= !settings.known.is_empty();
        // A test with `inject` has many traces, which are left to its snapshot.
        let Some(trace) = &outcome.trace else { continue };
        let trace = visible(trace, settings.show_runtime, false);
        let writer =
            Expect { normaliser: Normaliser::new(&settings, &root.project), settings: &settings };
        shared.push(writer.table("expect", false, &trace, 0));
        by_mode += &writer.table(
            &format!("mode.{}.expect", key(mode.unwrap_or_default())),
            false,
            &trace,
            0,
        );
    }
    shared.dedup();
    let mut known = known(&outcomes);
    if known.is_empty() && inherits_known {
        known += "known = []\n";
    }
    Ok(known + if shared.len() == 1 { &shared[0] } else { &by_mode })
}

/// What a `known` entry says of its finding.
#[derive(PartialEq)]
struct Accepted<'a> {
    rule: Rule,
    frames: Vec<String>,
    says: &'a str,
    entry: Option<&'a str>,
}

/// One entry for each distinct finding, with the modes in which it is found.
fn known(outcomes: &[&Outcome]) -> String {
    let mut entries: Vec<(Accepted<'_>, &str, Vec<String>)> = Vec::new();
    for outcome in outcomes {
        let mode = quoted(outcome.identity.mode.as_deref().unwrap_or_default());
        for finding in &outcome.findings {
            let mut frames: Vec<String> = finding.frames.iter().map(known_frame).collect();
            frames.sort();
            frames.dedup();
            let entry = finding.entry.as_deref();
            let what = Accepted { rule: finding.rule, frames, says: finding.gist(), entry };
            match entries.iter_mut().find(|(known, ..)| *known == what) {
                Some((.., modes)) if modes.contains(&mode) => {}
                Some((.., modes)) => modes.push(mode.clone()),
                None => entries.push((what, &finding.headline, vec![mode.clone()])),
            }
        }
    }
    let mut text = String::new();
    for (Accepted { rule, frames, says, entry }, headline, modes) in entries {
        text += "\n[[known]]\n";
        let why = format!("Not looked into yet: {headline}");
        let keys = [
            ("rule", rule.name()),
            ("entry", entry.unwrap_or_default()),
            ("says", says),
            ("why", &why),
        ];
        for (key, value) in keys.into_iter().filter(|(_, value)| !value.is_empty()) {
            let _ = writeln!(text, "{key} = {}", quoted(value));
        }
        if !frames.is_empty() {
            text += &list("frames", &frames);
        }
        if modes.len() < outcomes.len() {
            let _ = writeln!(text, "modes = [{}]", modes.join(", "));
        }
    }
    text
}

fn known_frame(frame: &Frame) -> String {
    let file =
        frame.file.as_deref().filter(|file| frame.class != Class::Generated && !file.contains('*'));
    let file = file.map(|file| format!(", file = {}", quoted(file))).unwrap_or_default();
    format!("{{ function = {}{file} }}", quoted(frame.function_name()))
}

struct Expect<'a> {
    settings: &'a Settings,
    normaliser: Normaliser<'a>,
}

impl Expect<'_> {
    fn table(&self, name: &str, is_list_item: bool, error: &Trace, depth: usize) -> String {
        let mut text =
            if is_list_item { format!("\n[[{name}]]\n") } else { format!("\n[{name}]\n") };
        if let Some(kind) = &error.kind {
            let _ = writeln!(text, "type = {}", quoted(kind));
        }
        let message = self.stable_part(&error.message);
        if !message.is_empty() {
            let _ = writeln!(text, "message = {}", quoted(message));
        }
        let additions = self.settings.promises.additions();
        let notes = error.notes.iter().filter(|note| !additions.is_promised(note));
        let notes: Vec<String> = notes.map(|note| quoted(self.stable_part(note))).collect();
        if !notes.is_empty() {
            text += &list("notes", &notes);
        }
        text += &list("frames", &stack(error));
        if depth < DEPTH {
            let chain = additions.chain_of(error);
            let single = [
                ("cause", chain.cause.as_deref()),
                ("context", chain.context.as_deref()),
                ("embedded", error.embedded.first()),
            ];
            let links = single.into_iter().filter_map(|(key, link)| Some((key, false, link?)));
            for (key, is_list_item, link) in
                links.chain(error.members.iter().map(|member| ("members", true, member)))
            {
                text += &self.table(&format!("{name}.{key}"), is_list_item, link, depth + 1);
            }
        }
        text
    }

    /// The start of `text`, up to the first thing in it that another run or checkout would change.
    fn stable_part<'t>(&self, text: &'t str) -> &'t str {
        let line = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let normalised = self.normaliser.between_checkouts(line);
        let same = line
            .char_indices()
            .zip(normalised.chars())
            .take(QUOTED_WIDTH)
            .take_while(|((_, a), b)| a == b);
        line[..same.last().map_or(0, |((at, c), _)| at + c.len_utf8())].trim()
    }
}

fn stack(error: &Trace) -> Vec<String> {
    let before_recursion = without_overflow(error);
    let frames = before_recursion.unwrap_or(&error.frames);
    let runs = frames.chunk_by(|a, b| (&a.function, &a.source) == (&b.function, &b.source));
    runs.map(|run| pattern(&run[0], run.len()))
        .chain(before_recursion.map(|_| quoted("...")))
        .collect()
}

fn pattern(frame: &Frame, times: usize) -> String {
    let function = frame.function_name();
    let source = frame.source.as_deref().filter(|_| frame.class == Class::User).unwrap_or_default();
    let source: String = source.chars().take(QUOTED_WIDTH).collect();
    let source = source.trim_end();
    let is_plain = !function.replace("::", "").contains(':')
        && function.trim() == function
        && !["", "..."].contains(&function);
    if times == 1 && is_plain {
        return quoted(&if source.is_empty() {
            function.to_owned()
        } else {
            format!("{function}: {source}")
        });
    }
    let mut fields = vec![format!("function = {}", quoted(function))];
    fields.extend((!source.is_empty()).then(|| format!("source = {}", quoted(source))));
    fields.extend((times > 1).then(|| format!("times = {times}")));
    format!("{{ {} }}", fields.join(", "))
}

fn list(key: &str, items: &[String]) -> String {
    let on_one_line = format!("{key} = [{}]\n", items.join(", "));
    match on_one_line.len() <= 100 {
        true => on_one_line,
        false => format!(
            "{key} = [\n{}]\n",
            items.iter().map(|item| format!("  {item},\n")).collect::<String>()
        ),
    }
}

fn key(name: &str) -> String {
    match name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        true => name.to_owned(),
        false => quoted(name),
    }
}

/// `text` as a TOML string on one line.
fn quoted(text: &str) -> String {
    let is_literal =
        text.contains(['"', '\\']) && !text.contains(|c: char| c == '\'' || c.is_control());
    match is_literal {
        true => format!("'{text}'"),
        // JSON leaves this one control character bare, and TOML does not.
        false => serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f"),
    }
}
