//! Judges a run against its baseline and its settings. This is a pure function of the three.

use super::audit::{Side, Uses, audit};
use super::visible::{is_comprehension, visible};
use super::{filter, renames};
use crate::annotate::Run;
use crate::case::{Baseline, Filter, Settings};
use crate::finding::{Finding, Row, Rule};
use crate::trace::{Class, Frame, Trace};

/// A run, with the mode that it was made in.
#[derive(Clone, Copy)]
pub(crate) struct InMode<'a> {
    pub(crate) run: &'a Run,
    /// Empty in a case with no modes.
    pub(crate) mode: &'a str,
    pub(crate) settings: &'a Settings,
}

#[derive(Default)]
pub(crate) struct Judgement {
    pub(crate) findings: Vec<Finding>,
    /// The matcher's attempts, if they were asked for.
    pub(crate) attempts: Vec<Row>,
    /// The trace after the mode's reference filter. `None` if the error was an accident.
    pub(crate) trace: Option<Trace>,
    is_audited: bool,
}

/// Makes every check but that of the snapshot. `baseline` is the run of the mode that has filtering
/// off, if the settings name one.
pub(crate) fn judge(seen: InMode<'_>, baseline: Option<InMode<'_>>, explain: bool) -> Judgement {
    let mut uses = Uses::new(&seen.settings.known, seen.mode);
    let mut judgement = judge_one_of_many(seen, baseline, explain, &mut uses);
    if judgement.is_audited {
        judgement.findings.extend(uses.stale());
    }
    judgement
}

/// As `judge`, for a test with several errors. A `known` entry is stale only if none of them uses it.
pub(crate) fn judge_one_of_many(
    seen: InMode<'_>,
    baseline: Option<InMode<'_>>,
    explain: bool,
    uses: &mut Uses<'_>,
) -> Judgement {
    let InMode { run, settings, .. } = seen;
    let mut judgement = Judgement::default();
    if let Some(accident) = accident(run.trace(), run.is_live(), settings) {
        judgement.findings.push(accident);
        return judgement;
    }
    let filtered = |run: &Run, settings| -> Vec<Trace> {
        run.traces.iter().map(|trace| filter::of_mode(trace, settings).into_owned()).collect()
    };
    let mut traces = filtered(run, settings);
    if let Some((expect, trace)) = settings.expect.as_ref().zip(traces.last()) {
        let shown = visible(trace, settings.show_runtime, expect.names_function(is_comprehension));
        let judged = expect.judge(&shown, trace, settings.promises.additions(), explain);
        (judgement.findings, judgement.attempts) = (judged.findings, judged.attempts);
    }
    judgement.is_audited = baseline.is_some() || settings.baseline == Some(Baseline::Witness);
    if judgement.is_audited {
        // Frames that this mode translates are compared where they came from.
        let translates = settings.filter == Some(Filter::SourceMap);
        let mut base_traces = baseline
            .map(|base| filtered(base.run, if translates { settings } else { base.settings }));
        base_traces.iter_mut().flatten().for_each(|base| renames::adopt(base, &traces));
        let base = baseline.zip(base_traces.as_deref());
        let base = base.map(|(base, traces)| Side { mode: base.mode, run: base.run, traces });
        let seen = Side { mode: seen.mode, run, traces: &traces };
        judgement.findings.extend(audit(&seen, base.as_ref(), settings, uses));
    }
    judgement.trace = traces.pop();
    judgement
}

/// Refuses an error that is no failure of the program, unless the case expects just that.
/// A snapshot would otherwise record it, and pass from then on.
fn accident(trace: &Trace, is_live: bool, settings: &Settings) -> Option<Finding> {
    let expected = settings.expect.as_ref().and_then(|expect| expect.kind.as_ref());
    // The place of a syntax error is printed like a frame, but with neither of these.
    let has_run = |frame: &Frame| {
        frame.class == Class::User && (frame.function.is_some() || frame.column.is_some())
    };
    let headline = match trace.kind.as_deref()? {
        _ if expected.is_some_and(|kind| kind.names_type_of(trace)) => return None,
        "SystemExit" if is_live => format!(
            "the program ended without raising an exception: it called sys.exit({})",
            trace.message
        ),
        "bdb.BdbQuit" => "the program stopped at a `breakpoint()`, and has no input".to_owned(),
        "SyntaxError" | "IndentationError" | "TabError" if !trace.frames.iter().any(has_run) => {
            format!("the program does not compile: {}", trace.summary())
        }
        _ => return None,
    };
    Some(
        Finding::new(Rule::NoTrace, headline)
            .helping("if that is the error under test, name it in `expect.type`"),
    )
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::*;
    use crate::annotate::{Sources, Wanted, annotate};
    use crate::case::{Loader, Root};

    /// The JSON of a run in which `main` failed under these functions of a package `jobs`.
    fn saved(internal: &[&str], line: u32) -> String {
        let frame =
            |file, function, line| json!({ "file": file, "function": function, "line": line });
        let mut frames = vec![frame("/gone/app.py", "<module>", 3)];
        frames.extend(internal.iter().map(|function| frame("/gone/jobs/run.py", function, 1)));
        frames.push(frame("/gone/app.py", "task", line));
        let kind = json!({ "module": "builtins", "qualified": "E", "name": "E", "bases": [] });
        let scopes =
            json!([{ "name": "<module>", "lines": [1, 3] }, { "name": "task", "lines": [1, 2] }]);
        json!({
            "version": 1,
            "live": { "errors": [{ "type": kind, "message": "", "notes": [], "frames": frames, "links": [] }] },
            "roots": { "project": "/gone", "packages": { "jobs": ["/gone/jobs"] } },
            "files": { "/gone/app.py": { "text": "def task():\n    raise E\nsubmit(task)\n", "scopes": scopes } },
        })
        .to_string()
    }

    #[test]
    fn saved_records_are_judged_with_no_process_and_no_files() {
        let (root, folder) = Root::enclosing(Path::new(env!("CARGO_MANIFEST_DIR"))).unwrap();
        let text = "source = ''\ninternal = ['jobs']\nbaseline = 'off'\nmode = { off = {}, on = {} }\n\
                    expect.frames = ['...', 'task: raise E']";
        let file = root.case_file(folder.join("case.toml"));
        let case = Loader::default().load_text(&root, file, text).unwrap();
        let settings = &case.settings(Some("on")).unwrap();
        let run = |json: String| {
            let wanted = Wanted { classes: &settings.classes, source_maps: false };
            annotate(&serde_json::from_str(&json).unwrap(), wanted, &Sources::default())
                .ok()
                .unwrap()
        };
        let off = run(saved(&["submit"], 2));
        let rules = |on: Run| {
            let in_mode = |run, mode| InMode { run, mode, settings };
            let judgement = judge(in_mode(&on, "on"), Some(in_mode(&off, "off")), false);
            judgement.findings.iter().map(|finding| finding.rule).collect::<Vec<_>>()
        };
        assert_eq!(rules(run(saved(&[], 2))), []);
        assert_eq!(rules(run(saved(&["submit"], 2))), [Rule::Leak]);
        assert_eq!(rules(run(saved(&[], 3))), [Rule::Pattern, Rule::Location]);
    }
}
