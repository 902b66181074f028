//! Gives each frame its file, source line, comment and class.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::classify::Classifier;
use super::paths::{resolve, shorten};
use super::sources::{Source, Sources, trailing_comment};
use crate::language::Language;
use crate::problem::Problem;
use crate::record::{Record, Scope, SourceFile};
use crate::trace::{Class, Frame, SiteLine, Trace};

/// Each frame has a copy of its line, and a minified bundle is a single one.
const MAX_LINE_BYTES: usize = 1024;
const HIDE_FLAG: &str = "__tracebackhide__";

pub(super) struct Annotator<'a> {
    record: &'a Record,
    sources: &'a Sources,
    /// By the name that the trace prints. A deep recursion names the same few again and again.
    files: HashMap<String, File<'a>>,
    /// `None` if the case asks for no source maps.
    #[cfg(feature = "source-map")]
    maps: Option<super::source_map::Maps>,
}

struct File<'a> {
    full: String,
    short: String,
    source: Option<Arc<Source>>,
    described: Option<&'a SourceFile>,
    lines: HashMap<u32, LineFacts>,
}

#[derive(Clone, Default)]
struct LineFacts {
    comment: Option<String>,
    scopes: Option<Vec<String>>,
    is_in_coroutine: bool,
    /// The line's function sets `__tracebackhide__`.
    asks_to_hide: bool,
}

impl<'a> Annotator<'a> {
    pub(super) fn new(record: &'a Record, sources: &'a Sources, source_maps: bool) -> Self {
        // Without the feature, a case that asks for source maps is refused when it loads.
        let _ = source_maps;
        Annotator {
            record,
            sources,
            files: HashMap::new(),
            #[cfg(feature = "source-map")]
            maps: source_maps.then(Default::default),
        }
    }

    /// Gives each frame its file and line, which is all that classes go by.
    pub(super) fn locate(&mut self, trace: &mut Trace) {
        trace.edit_all(|error| {
            let frames = error.frames.iter_mut().chain(error.location.as_deref_mut());
            frames.for_each(|frame| self.locate_frame(frame));
        });
    }

    fn locate_frame(&mut self, frame: &mut Frame) {
        let (record, sources) = (self.record, self.sources);
        let site = Arc::make_mut(frame.site.get_or_insert_default());
        if !site.path.is_empty() {
            return;
        }
        site.source_printed = frame.source.is_some();
        let mut file = frame.file.take().map(|printed| {
            self.files.entry(printed).or_insert_with_key(|name| File::open(name, record, sources))
        });
        if let Some(file) = &file {
            (site.path, frame.file) = (file.full.clone(), Some(file.short.clone()));
        }
        let source = file.as_ref().and_then(|file| file.source.clone());
        let in_file = source.as_ref().zip(frame.line).map(|(source, number)| source.line(number));
        // AutoGraph prints a lambda alone, so it has to be looked for all along its line.
        let is_lambda = frame.source.as_ref().is_some_and(|printed| printed.starts_with("lambda"));
        site.line = match in_file {
            None => SiteLine::Unknown,
            Some(None) => SiteLine::OutsideFile,
            Some(Some(text)) if is_lambda => SiteLine::Text(text.to_owned()),
            Some(Some(text)) => SiteLine::Text(clip(text)),
        };
        let facts = match (&mut file, frame.line, in_file.flatten()) {
            (Some(file), Some(number), Some(text)) => file.line(number, text),
            _ => {
                let comment = frame.source.as_deref().and_then(|text| comment_in(text, &site.path));
                LineFacts { comment, ..LineFacts::default() }
            }
        };
        (frame.comment, site.scopes) = (facts.comment, facts.scopes);
        site.is_in_coroutine = facts.is_in_coroutine;
        // A live frame tells for itself, and text does not.
        frame.hidden |= facts.asks_to_hide && record.live.is_none();
        // pytest's long style names a function only by showing its `def`, which a lambda lacks.
        if frame.function.is_none() && site.source_printed {
            let mut scopes = site.scopes.iter().flatten();
            frame.function = scopes.rfind(|scope| scope.starts_with('<')).cloned();
        }
        frame.source = frame.source.take().or_else(|| in_file.flatten().map(clip));
    }

    /// Gives each frame its class, and the facts that depend on that.
    pub(super) fn describe(
        &mut self,
        trace: &mut Trace,
        classifier: &Classifier<'_>,
    ) -> Result<(), Problem> {
        let mut result = Ok(());
        trace.edit_all(|error| {
            classifier.classify(&mut error.frames);
            if let Some(location) = error.location.as_deref_mut() {
                classifier.classify(std::slice::from_mut(location));
            }
            for frame in error.frames.iter_mut().chain(error.location.as_deref_mut()) {
                self.shorten_by_package(frame, classifier);
                if frame.class != Class::Runtime && result.is_ok() {
                    result = self.translate(frame, classifier);
                }
            }
        });
        result
    }

    /// A file outside the project is named from its package, as in `jax/_src/api.py`.
    fn shorten_by_package(&self, frame: &mut Frame, classifier: &Classifier<'_>) {
        let (Some(site), Some(file)) = (&frame.site, &mut frame.file) else { return };
        let path = Path::new(&site.path);
        if (*file == site.path || file.starts_with("../")) && path.is_absolute() {
            *file = shorten(path, &self.record.roots, classifier.package_base(path));
        }
    }

    #[cfg(feature = "source-map")]
    fn translate(&mut self, frame: &mut Frame, classifier: &Classifier<'_>) -> Result<(), Problem> {
        let origin = self.maps.as_mut().map(|maps| maps.origin_of(frame)).transpose()?;
        let (Some(mut origin), Some(site)) = (origin.flatten(), &mut frame.site) else {
            return Ok(());
        };
        self.locate_frame(&mut origin);
        classifier.classify(std::slice::from_mut(&mut origin));
        Arc::make_mut(origin.site.get_or_insert_default()).source_printed = site.source_printed;
        Arc::make_mut(site).origin = Some(origin);
        Ok(())
    }

    #[cfg(not(feature = "source-map"))]
    fn translate(&mut self, _: &mut Frame, _: &Classifier<'_>) -> Result<(), Problem> {
        Ok(())
    }
}

impl<'a> File<'a> {
    fn open(printed: &str, record: &'a Record, sources: &Sources) -> File<'a> {
        let path = resolve(printed, &record.roots);
        let full = path.to_string_lossy().into_owned();
        let described = record.files.get(printed).or_else(|| record.files.get(&full));
        let source = match described {
            Some(file) => Some(Arc::new(Source::new(file.text.clone()))),
            None => path.is_absolute().then(|| sources.read(&path)).flatten(),
        };
        let short = match path.is_absolute() {
            true => shorten(&path, &record.roots, None),
            false => printed.to_owned(),
        };
        File { full, short, source, described, lines: HashMap::new() }
    }

    /// What is known of the line that has this number and text.
    fn line(&mut self, number: u32, text: &str) -> LineFacts {
        let (described, path, source) = (self.described, &self.full, self.source.as_deref());
        let look_up = || {
            let comment = match described.and_then(|file| file.comments.as_ref()) {
                Some(comments) => comments.get(&number).map(|comment| clip(comment)),
                None => comment_in(text, path),
            };
            let all = described.and_then(|file| file.scopes.as_deref());
            let scopes = all.map(|scopes| scopes_at(scopes, number, text));
            let innermost = scopes.as_ref().and_then(|scopes| scopes.last().copied());
            // The function's own flag comes before the module's.
            let mut flags = innermost.into_iter().chain(all.and_then(<[_]>::first));
            let has_flag = described.is_some_and(|file| file.text.contains(HIDE_FLAG));
            LineFacts {
                comment,
                is_in_coroutine: innermost.is_some_and(|scope| scope.is_async),
                asks_to_hide: has_flag && flags.find_map(|at| flag_in(at, source?)) == Some(true),
                scopes: scopes.map(|all| all.iter().map(|scope| scope.name.clone()).collect()),
            }
        };
        self.lines.entry(number).or_insert_with(look_up).clone()
    }
}

/// Whether a scope sets `__tracebackhide__` to something that may be true, if it sets it.
fn flag_in(scope: &Scope, source: &Source) -> Option<bool> {
    scope.lines.iter().find_map(|number| {
        let value =
            source.line(*number)?.strip_prefix(HIDE_FLAG)?.trim_start().strip_prefix('=')?;
        Some(!matches!(value.split('#').next()?.trim(), "False" | "None" | "0"))
    })
}

/// The code objects that can be running at a line, the innermost last.
fn scopes_at<'s>(scopes: &'s [Scope], number: u32, text: &str) -> Vec<&'s Scope> {
    let has_line = |scope: &&Scope| scope.lines.binary_search(&number).is_ok();
    let mut found: Vec<&Scope> = scopes.iter().filter(has_line).collect();
    // AutoGraph names the first line of a statement, and that of `if (` may have no instruction.
    if found.is_empty() && !text.is_empty() && !text.starts_with('#') {
        let is_around = |scope: &&Scope| {
            scope.lines.first() <= Some(&number) && Some(&number) <= scope.lines.last()
        };
        found.extend(scopes.iter().rfind(is_around).or(scopes.first()));
    }
    found
}

fn comment_in(line: &str, path: &str) -> Option<String> {
    let language = Language::of_file_or_plain(path);
    trailing_comment(line, language.comment, language.quotes).map(clip)
}

/// Marks the cut as renderers do, which the `location` rule allows for.
fn clip(line: &str) -> String {
    match line.floor_char_boundary(MAX_LINE_BYTES) {
        end if end < line.len() => format!("{}…", &line[..end]),
        _ => line.to_owned(),
    }
}
