//! Reads each message once, into its own words and the stacks in it, with no frame of the probe's.

use crate::frameworks::xla;
use crate::parse;
use crate::trace::{StackKind, Trace};

/// Fills in `embedded` and `words` throughout `trace`. `probe` is the probe's folder.
pub(super) fn read(trace: &mut Trace, kinds: &[StackKind], probe: Option<&str>) {
    let probes = || probe.into_iter().flat_map(xla::printed_paths);
    let mut pending = vec![&mut *trace];
    while let Some(error) = pending.pop() {
        for text in [&mut error.message].into_iter().chain(&mut error.notes) {
            probes().for_each(|probe| remove_probe(text, probe));
        }
        if error.embedded.is_empty() {
            let (stacks, words) = parse::read_message(&error.message, kinds);
            error.words = (!stacks.is_empty()).then(|| words.into_owned());
            error.embedded = stacks;
            let in_notes = error.notes.iter().flat_map(|note| parse::read_note(note, kinds).0);
            error.embedded.extend(in_notes);
        }
        pending.extend(error.cause.as_deref_mut().into_iter().chain(error.context.as_deref_mut()));
        pending.extend(&mut error.members);
    }
    let probes: Vec<&str> = probes().collect();
    let is_probe = |file: &str| probes.iter().any(|probe| file.starts_with(probe));
    trace.edit_all(|error| {
        error.frames.retain(|frame| !frame.file.as_deref().is_some_and(is_probe))
    });
}

/// Drops the probe's frames from a stack that a framework wrote into a message.
fn remove_probe(text: &mut String, probe: &str) {
    if !text.contains(probe) {
        return;
    }
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut dropped_indent = None;
    let kept = text.split_inclusive('\n').filter(|line| {
        let is_its_source =
            !line.trim().is_empty() && dropped_indent.is_some_and(|frame| indent(line) > frame);
        if !is_its_source {
            dropped_indent = is_frame_in(line, probe).then(|| indent(line));
        }
        dropped_indent.is_none()
    });
    *text = kept.collect();
}

/// Whether `line` is one frame of a printed stack, in `folder`, rather than words that name a file.
fn is_frame_in(line: &str, folder: &str) -> bool {
    let Some((before, in_folder)) = line.split_once(folder) else { return false };
    let Some((_, after)) = in_folder.split_once(".py") else { return false };
    match before.trim_start_matches([' ', '\t', '|']).trim_end_matches('/') {
        "File \"" => after.starts_with("\", line "),
        "" | "at " => after.starts_with([':', '(']),
        // An MLIR call site holds a whole stack on one line, which has to stay.
        before => {
            before.contains("loc(") && after.starts_with("\":") && !line.contains("callsite(")
        }
    }
}
