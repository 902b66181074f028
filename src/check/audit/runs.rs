//! The rules about a run as a whole: `cycle` and `unexercised`.

use std::collections::HashSet;

use super::Side;
use crate::finding::{Finding, Row, Rule, Sign, abridged};
use crate::record::Held;
use crate::trace::{Class, Frame};

pub(super) fn cycle(seen: &Side<'_>, base: &Side<'_>) -> Option<Finding> {
    let (now, before) = (seen.run.cycles.as_ref()?, base.run.cycles.as_ref()?);
    // A cycle that the program makes in both runs also holds the frames that only this one has.
    let functions: HashSet<&str> = frames(base).map(Frame::function_name).collect();
    let describe = |held: &Held| match held {
        Held::Error => Some("the error".to_owned()),
        Held::Frame { function } if before.is_empty() || functions.contains(&**function) => {
            Some(format!("the frame of `{function}`"))
        }
        Held::Frame { .. } => None,
    };
    let objects = now.difference(before).filter_map(describe);
    let mut rows: Vec<Row> = objects.map(|object| Row::new(Sign::Fault, object)).collect();
    if rows.is_empty() {
        return None;
    }
    rows.insert(0, Row::new(Sign::Heading, "alive until the garbage collector runs:"));
    let finding = Finding::new(Rule::Cycle, "filtering left the traceback in a reference cycle");
    Some(finding.showing(abridged(rows)).helping(
        "in the filter, `del` each variable that holds the error or a traceback, in a `finally`",
    ))
}

pub(super) fn unexercised(seen: &Side<'_>, base: &Side<'_>) -> Option<Finding> {
    let is_to_filter = |frame: &Frame| matches!(frame.class, Class::Internal | Class::Generated);
    let is_mapped = |frame: &Frame| frame.site.as_ref().is_some_and(|site| site.origin.is_some());
    let is_translated =
        [seen, base].iter().any(|side| side.run.trace().all_frames().any(is_mapped));
    if is_translated || frames(base).any(is_to_filter) {
        return None;
    }
    let headline =
        format!("the baseline `{}` has no internal frame, so this case tests no filter", base.mode);
    let rows = base.trace.frames.iter().map(|frame| Row::frame(Sign::Context, frame));
    Some(Finding::new(Rule::Unexercised, headline).showing(abridged(rows.collect())).helping(
        "raise the error under the framework, and check that `internal` names the framework and that the baseline turns its filter off",
    ))
}

fn frames<'a>(run: &Side<'a>) -> impl Iterator<Item = &'a Frame> {
    run.trace.walk().flat_map(|error| &error.frames)
}
