//! The body of a snapshot: the visible trace, without whatever an unrelated change would move.

use std::path::Path;

use super::file::Format;
use crate::annotate::{Run, outside_name};
use crate::case::Settings;
use crate::check::filter;
use crate::check::normalise::Normaliser;
use crate::check::visible::{own_words, visible, without_overflow};
use crate::trace::{Class, Frame, plain_rust_path};

struct Renderer<'a> {
    format: Format,
    normaliser: Normaliser<'a>,
    project: &'a Path,
}

pub(crate) fn render(run: &Run, settings: &Settings, format: Format) -> String {
    let normaliser = Normaliser::new(settings, &run.project);
    let renderer = Renderer { format, normaliser, project: &run.project };
    let trace = run.in_format_1.as_ref().filter(|_| format == Format::One).unwrap_or(run.trace());
    let additions = settings.promises.additions();
    let mut shown = visible(&filter::of_mode(trace, settings), settings.show_runtime, false);
    let prints_source = !run.is_live() && shown.all_frames().any(Frame::source_printed);
    shown.edit_all(|error| {
        if additions.original_of(error).is_some()
            && let Some(wrapper) = &mut error.cause
        {
            // The audit checks what it holds, and the framework is free to rearrange that.
            (wrapper.frames, wrapper.embedded) = (Vec::new(), Vec::new());
            wrapper.message = "[the unfiltered stack]".to_owned();
        }
        error.message = renderer.text(own_words(error));
        for stack in &mut error.embedded {
            stack.message.clear();
        }
        for text in error.notes.iter_mut().chain(&mut error.kind).chain(&mut error.name) {
            *text = renderer.text(text);
        }
        error.location = error.location.take().filter(|_| format > Format::One).map(|place| {
            Box::new(match place.class == Class::Runtime && !settings.show_runtime {
                true => Frame { file: Some("[runtime]".to_owned()), ..Frame::default() },
                false => renderer.frame(&place, false),
            })
        });
        let before_recursion = without_overflow(error).map(<[Frame]>::len);
        error.frames.truncate(before_recursion.unwrap_or(usize::MAX));
        error.frames =
            error.frames.iter().map(|frame| renderer.frame(frame, prints_source)).collect();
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

/// The lines of a dependency such as anyhow change with each `cargo update`.
fn is_downloaded_crate(frame: &Frame) -> bool {
    let path = frame.site.as_ref().map(|site| site.path.replace('\\', "/")).unwrap_or_default();
    ["/registry/src/", "/git/checkouts/"].iter().any(|folder| path.contains(folder))
}

impl Renderer<'_> {
    fn text(&self, text: &str) -> String {
        match self.format {
            Format::One => self.normaliser.in_format_1(text),
            Format::Two => self.normaliser.between_checkouts(text),
        }
    }

    /// `prints_source` says whether the trace shows the source lines of other frames.
    fn frame(&self, frame: &Frame, prints_source: bool) -> Frame {
        let source = frame.source.as_deref().map(|source| self.normaliser.redacted(source));
        let (file, source) = match frame.class {
            Class::Generated => (Some("[generated]".to_owned()), None),
            _ if prints_source && !frame.source_printed() => {
                (self.file(frame), Some("[source not printed]".into()))
            }
            _ if self.format > Format::One && is_downloaded_crate(frame) => {
                (self.file(frame), None)
            }
            _ => (self.file(frame), source),
        };
        let function = match self.format {
            Format::One => frame.function.as_deref().map(plain_rust_path),
            Format::Two => frame.portable_function(),
        };
        Frame {
            file,
            source: source.map(Into::into),
            function: function.map(|name| self.normaliser.between_runs(&name).into_owned()),
            mark: frame.mark,
            is_async: frame.is_async && self.format > Format::One,
            is_constructor: frame.is_constructor && self.format > Format::One,
            ..Frame::default()
        }
    }

    fn file(&self, frame: &Frame) -> Option<String> {
        let short = frame.file.as_deref()?;
        let file = self.normaliser.between_runs(short);
        let is_outside =
            file == short && (short.starts_with("../") || Path::new(short).is_absolute());
        Some(match &frame.site {
            _ if self.format == Format::One => file.into_owned(),
            Some(site) if is_outside => outside_name(short, Path::new(&site.path), self.project),
            // Such a name may hold a place, as in `<lambda at /code/train.py:3>`.
            _ if short.starts_with('<') || short.contains(' ') => self.text(short),
            _ => file.into_owned(),
        })
    }
}
