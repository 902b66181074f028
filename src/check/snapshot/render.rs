//! The body of a snapshot: the visible trace, without whatever an unrelated change would move.

use crate::case::Settings;
use crate::check::normalise::Normaliser;
use crate::check::visible::{own_words, visible, without_overflow};
use crate::trace::{Class, Frame, Trace, plain_rust_path};

pub(crate) fn render(
    trace: &Trace,
    is_live: bool,
    settings: &Settings,
    normaliser: &Normaliser<'_>,
) -> String {
    let additions = settings.promises.additions();
    let mut shown = visible(trace, settings.show_runtime, false);
    let prints_source =
        !is_live && shown.walk().flat_map(|error| &error.frames).any(Frame::source_printed);
    shown.edit_all(|error| {
        if additions.original_of(error).is_some()
            && let Some(wrapper) = &mut error.cause
        {
            // The audit checks what it holds, and the framework is free to rearrange that.
            (wrapper.frames, wrapper.embedded) = (Vec::new(), Vec::new());
            wrapper.message = "[the unfiltered stack]".to_owned();
        }
        error.message = normaliser.between_checkouts(own_words(error));
        for stack in &mut error.embedded {
            stack.message.clear();
        }
        for text in error.notes.iter_mut().chain(&mut error.kind).chain(&mut error.name) {
            *text = normaliser.between_checkouts(text);
        }
        let before_recursion = without_overflow(error).map(<[Frame]>::len);
        error.frames.truncate(before_recursion.unwrap_or(usize::MAX));
        error.frames =
            error.frames.iter().map(|frame| stable(frame, prints_source, normaliser)).collect();
        if before_recursion.is_some() {
            error.frames.push(Frame {
                file: Some("[and so on, until the stack overflowed]".to_owned()),
                ..Frame::default()
            });
        }
    });
    match shown.to_string().trim_end() {
        "" => "[a trace with no visible frame, type or message]".to_owned(),
        body => body.to_owned(),
    }
}

fn stable(frame: &Frame, prints_source: bool, normaliser: &Normaliser<'_>) -> Frame {
    let normalised = |text: &Option<String>| {
        text.as_deref().map(|text| normaliser.between_runs(text).into_owned())
    };
    let (file, source) = match frame.class {
        Class::Generated => (Some("[generated]".to_owned()), None),
        _ if prints_source && !frame.source_printed() => {
            (normalised(&frame.file), Some("[source not printed]".to_owned()))
        }
        _ => (
            normalised(&frame.file),
            frame.source.as_deref().map(|source| normaliser.redacted(source).into_owned()),
        ),
    };
    let function = frame.function.as_deref().map(|name| plain_rust_path(name).into_owned());
    Frame { file, source, function: normalised(&function), mark: frame.mark, ..Frame::default() }
}
