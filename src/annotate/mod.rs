//! Turns a record into traces that the checks can judge with no disk and no process.
//!
//! Each frame gets its source line, its comment and its class, each message its stacks, and each
//! path of this machine a label.

mod calls;
mod classify;
mod frames;
mod labels;
mod machine;
mod meant;
mod messages;
mod paths;
#[cfg(feature = "source-map")]
mod source_map;
mod sources;

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::case::{Classes, Selector};
use crate::finding::{Failure, Finding, Rule};
use crate::problem::{Problem, nearest};
use crate::record::{Held, Record, Roots, VERSION};
use crate::trace::{Frame, StackKind, Trace};
use classify::Classifier;
use frames::Annotator;

pub(crate) use calls::{Call, calls};
pub(crate) use labels::without_random_names;
pub(crate) use machine::{outside_name, without_machine, without_project};
pub(crate) use meant::Witness;
pub(crate) use sources::Sources;

/// What one run showed.
#[derive(Default)]
pub(crate) struct Run {
    /// Never empty. Patterns and the snapshot take the last.
    pub(crate) traces: Vec<Trace>,
    pub(crate) reading: Reading,
    pub(crate) has_failed: bool,
    /// What a reference cycle kept alive. `None` if nobody looked, as in any printed trace.
    pub(crate) cycles: Option<BTreeSet<Held>>,
    pub(crate) witness: Option<Witness>,
    /// A witness was asked for and missed the error, as when the program calls `sys.settrace` under
    /// a profiler.
    pub(crate) has_lost_witness: bool,
    /// The last trace as snapshots in format 1 hold it, with every kind of stack in its messages
    /// that was known then. `None` if that makes no difference.
    pub(crate) in_format_1: Option<Trace>,
    pub(crate) project: PathBuf,
}

/// Where a run's traces were read from, which decides what they can show.
#[derive(Clone, Default, PartialEq)]
pub(crate) enum Reading {
    #[default]
    Live,
    /// With the name of the format.
    Printed(String),
}

/// What a case asks of the annotation.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub(crate) classes: &'a Classes,
    pub(crate) source_maps: bool,
}

impl Reading {
    pub(crate) fn is_pytest(&self) -> bool {
        matches!(self, Reading::Printed(format) if format == "pytest")
    }
}

impl Run {
    /// The trace that patterns and the snapshot are about.
    pub(crate) fn trace(&self) -> &Trace {
        self.traces.last().expect("a run has a trace")
    }

    pub(crate) fn is_live(&self) -> bool {
        self.reading == Reading::Live
    }
}

/// Files that the record does not describe are read from the disk, through `sources`.
pub(crate) fn annotate(
    record: &Record,
    wanted: Wanted<'_>,
    sources: &Sources,
) -> Result<Run, Failure> {
    let (mut traces, reading) = traces_of(record)?;
    let roots = &record.roots;
    let read = |trace: &mut Trace, kinds: &[StackKind]| {
        messages::read(trace, kinds, roots.probe.as_deref());
    };
    let mut in_format_1 = traces.last().filter(|last| may_hold_stacks(last)).cloned();
    in_format_1.iter_mut().for_each(|trace| read(trace, &StackKind::OF_COMPILERS));
    traces.iter_mut().for_each(|trace| read(trace, &wanted.classes.stacks));
    in_format_1.take_if(|old| traces.last() == Some(old));

    let mut annotator = Annotator::new(record, sources, wanted.source_maps);
    let mut all: Vec<&mut Trace> = traces.iter_mut().chain(&mut in_format_1).collect();
    all.iter_mut().for_each(|trace| annotator.locate(trace));
    let frames: Vec<_> = all.iter().flat_map(|trace| trace.all_frames()).collect();
    refuse_typos(wanted.classes, roots, &frames)?;
    let classifier = Classifier::new(wanted.classes, roots, &frames);
    let sightings = record.live.as_ref().and_then(|live| live.witness.as_deref());
    let mut witnessed = meant::frames_of(sightings.unwrap_or_default());
    annotator.locate(&mut witnessed);
    annotator.describe(&mut witnessed, &classifier)?;
    let mut witness = sightings.and_then(|sightings| meant::witness(sightings, &witnessed.frames));
    if let Some(Witness { meant, passed, .. }) = &mut witness {
        if let Some(limit) = users_traceback_limit(record) {
            let cut =
                |frames: &mut Vec<Frame>| drop(frames.drain(..frames.len().saturating_sub(limit)));
            meant.edit_all(|error| cut(&mut error.frames));
            cut(passed);
        }
        read(meant, &wanted.classes.stacks);
        annotator.locate(meant);
        all.push(meant);
    }
    for trace in all {
        annotator.describe(trace, &classifier)?;
        trace.edit_all(|error| {
            let texts = [&mut error.message].into_iter().chain(&mut error.words);
            texts.chain(&mut error.notes).for_each(|text| *text = labels::labelled(text, roots));
        });
    }
    let cycles = record.live.as_ref().and_then(|live| live.cycles.as_ref());
    Ok(Run {
        traces,
        reading,
        has_failed: record.has_failed,
        cycles: cycles.map(|held| held.iter().cloned().collect()),
        has_lost_witness: sightings.is_some() && witness.is_none(),
        witness,
        in_format_1,
        project: roots.project.clone(),
    })
}

/// `sys.tracebacklimit`, if the user's own code sets it. Set by the framework, it loses frames.
fn users_traceback_limit(record: &Record) -> Option<usize> {
    let is_users = record.files.values().any(|file| file.text.contains("tracebacklimit"));
    record.live.as_ref()?.traceback_limit.filter(|_| is_users)
}

fn traces_of(record: &Record) -> Result<(Vec<Trace>, Reading), Failure> {
    if record.version != VERSION {
        let found = record.version;
        let message = format!("the record has version {found}, and this trytrace reads {VERSION}");
        return Err(Problem::new(message).into());
    }
    let flood =
        |over| Finding::new(Rule::Flood, format!("the exception is over the limit: it has {over}"));
    let live = record.live.as_ref().map(|live| live.trace()).transpose().map_err(flood)?;
    match (live.flatten(), record.printed.last()) {
        (Some(trace), _) => Ok((vec![trace], Reading::Live)),
        (None, Some(last)) => Ok((
            record.printed.iter().map(|printed| printed.trace.clone()).collect(),
            Reading::Printed(last.format.clone()),
        )),
        (None, None) => Err(Problem::new("the record holds no error").into()),
    }
}

/// Spares most traces a copy: every kind of stack names its files in quotes, or has a `loc(`.
fn may_hold_stacks(trace: &Trace) -> bool {
    let signs = ["\"", ".py:", "loc(", "unknown:", "in user code"];
    let mut texts = trace.walk().flat_map(|error| error.notes.iter().chain([&error.message]));
    texts.any(|text| signs.iter().any(|sign| text.contains(sign)))
}

/// A misspelt package would make its frames the user's, and so hide their leaks.
fn refuse_typos(classes: &Classes, roots: &Roots, frames: &[&Frame]) -> Result<(), Problem> {
    for selector in &classes.internal {
        let Selector::Name(name) = selector else { continue };
        let Some(loaded) = roots.possibly_meant.get(name) else { continue };
        let is_unnamed = |module: &&str| !roots.packages.contains_key(*module);
        let others: Vec<&str> = loaded.iter().map(String::as_str).filter(is_unnamed).collect();
        if let Some(meant) = nearest(name, &others)
            && !name.ends_with(".py")
            && !frames.iter().any(|frame| selector.names(frame))
        {
            return Err(Problem::new(format!(
                "`{name}` in `internal` is no package, file or function: did you mean `{meant}`?"
            )));
        }
    }
    Ok(())
}
