//! Holds the stack in AutoGraph's message against the calls that the witness saw.
//!
//! The traceback has only the generated code of a converted function, so the message is the one
//! place where a reader finds that function.

use std::sync::Arc;

use super::Audit;
use super::fault::{Culprit, Fault, FrameFault};
use crate::finding::Rule;
use crate::frameworks::autograph::{converted_function, named_error};
use crate::trace::{Class, Frame, Site, SiteLine, Trace};

impl<'a> Audit<'a> {
    /// `path` are the printed errors that stand for `meant`.
    pub(super) fn converted_calls(&mut self, meant: &'a Trace, subject: &str, path: &[&'a Trace]) {
        let raised = &meant.frames;
        let Some(innermost) = raised.iter().rposition(|frame| converted_function(frame).is_some())
        else {
            return;
        };
        let block = path.iter().find_map(|error| named_error(error));
        let listed = block.map_or(&[][..], |block| &block.frames);
        let subject = &format!("the message of {subject}");
        let mut lost = FrameFault::witnessed(Rule::LostFrame, subject, listed, raised);
        let mut extra = FrameFault::witnessed(Rule::ExtraFrame, subject, listed, raised);

        let mut rest = listed;
        for (index, frame) in raised.iter().enumerate() {
            // Of the functions that were not converted, a block lists those under the last that was.
            let is_listed = converted_function(frame).is_some()
                || (index > innermost && frame.class == Class::User);
            match rest.iter().position(|listed| stands_for(listed, frame)).filter(|_| is_listed) {
                Some(at) => rest = &rest[at + 1..],
                None if is_listed && !is_lambda(frame) => {
                    lost.culprits.push(Culprit {
                        seen: None,
                        base: Some(index),
                        complaint: "is gone".to_owned(),
                    });
                }
                None => {}
            }
        }
        let (mut rest, is_complete) = (&raised[..], lost.culprits.is_empty());
        for (index, frame) in listed.iter().enumerate().filter(|(_, at)| at.class == Class::User) {
            // A lambda in a converted function is listed under the name of that function.
            let is_call = |call: &Frame| stands_for(frame, call) || is_lambda(call);
            let at = rest.iter().position(is_call);
            rest = &rest[at.map_or(0, |at| at + 1)..];
            if at.is_none() && is_complete {
                let complaint = "is not where the calls were made".to_owned();
                extra.culprits.push(Culprit { seen: Some(index), base: None, complaint });
            }
            let has_line = |site: &Arc<Site>| matches!(site.line, SiteLine::Text(_));
            if !frame.source_printed() && frame.site.as_ref().is_some_and(has_line) {
                let complaint = "is printed without its source".to_owned();
                lost.culprits.push(Culprit { seen: Some(index), base: None, complaint });
            }
        }
        let faults = [lost, extra].into_iter().filter(|fault| !fault.culprits.is_empty());
        self.faults.extend(faults.map(Fault::Frames));
    }
}

fn is_lambda(frame: &Frame) -> bool {
    frame.class == Class::Generated && matches!(frame.function_name(), "<lambda>" | "tf__lam")
}

/// Whether a frame in the message is that of `call`.
fn stands_for(listed: &Frame, call: &Frame) -> bool {
    let name = listed.function_name();
    match converted_function(call) {
        // A name that is taken gets a number, as in `tf__step_1`.
        Some(converted) => converted.strip_prefix(name).is_some_and(|rest| {
            rest.is_empty()
                || rest.strip_prefix('_').is_some_and(|number| number.parse::<u32>().is_ok())
        }),
        None if call.class == Class::Generated => call.function_name() == name,
        None => (call.function_name(), call.line) == (name, listed.line),
    }
}
