//! Fills in what the disk knows of each frame, while the run's files still exist.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::classify::Classifier;
use super::node::SCRIPTS;
use super::paths::{Paths, replace_folder, replace_path};
use super::python::probe_path;
use super::session::{Scratch, Session};
use super::sources::{Source, Sources, trailing_comment};
use super::{Job, Needs, Ran};
use crate::case::{Classes, Selector};
use crate::parse;
use crate::problem::{Problem, nearest};
use crate::trace::{Class, Frame, Site, SiteLine, Trace};

/// Each frame has a copy of its line, and a minified bundle is a single one.
const MAX_LINE_BYTES: usize = 1024;

struct Annotator<'a> {
    paths: Paths<'a>,
    sources: &'a Sources,
    /// Holds files that are written anew for each run.
    session: Option<&'a Path>,
    needs: Needs,
    /// A deep recursion names the same few files again and again.
    resolved: HashMap<String, (String, String)>,
    texts: HashMap<String, Option<Arc<Source>>>,
    /// The comments of long lines, by file and line.
    comments: HashMap<(String, Option<u32>), Option<String>>,
    #[cfg(feature = "source-map")]
    maps: HashMap<String, Option<crate::origin::SourceMap>>,
}

pub(super) fn annotate(
    trace: &mut Trace,
    job: Job<'_>,
    ran: &Ran,
    scratch: &Scratch,
    session: &Session,
    sources: &Sources,
) -> Result<(), Problem> {
    let probe = probe_path(session).to_string_lossy().into_owned();
    // XLA prints paths without their leading slash.
    let rootless = probe.trim_start_matches('/');
    trace.edit_all(|error| {
        for text in [&mut error.message].into_iter().chain(&mut error.notes) {
            *text = without_probe(text, rootless);
        }
    });
    find_embedded(trace);
    trace.edit_all(|error| error.frames.retain(|frame| frame.file.as_ref() != Some(&probe)));

    let bases: Vec<PathBuf> = [scratch.work()]
        .into_iter()
        .chain(ran.bases.clone())
        .chain([job.project().into()])
        .collect();
    let standard_library = ran.standard_library.as_deref();
    let paths = Paths {
        bases: &bases,
        nearby: folders_of_command(job, scratch),
        temp: Some(scratch.temp()),
        standard_library,
    };
    let mut annotator = Annotator::new(paths, sources, Some(session.folder()), job.needs);
    annotator.locate(trace);
    refuse_slips(job.classes, ran, trace)?;
    let own = own_places(job, scratch);
    let classifier =
        Classifier::new(job.classes, &ran.packages, &bases, standard_library, &own, trace);
    annotator.describe(trace, &classifier)?;

    let labels = [(scratch.work(), "[scratch]"), (scratch.temp(), "[temp]")];
    let labels: Vec<_> = labels
        .into_iter()
        .chain(ran.bases.iter().map(|base| (base.clone(), "[scratch]")))
        .collect();
    trace.edit_all(|error| {
        for text in [&mut error.message].into_iter().chain(&mut error.notes) {
            for (folder, label) in &labels {
                *text = replace_folder(text, folder, label);
            }
            *text = without_interpreter(text, ran, job.project());
        }
    });
    Ok(())
}

/// A misspelt package would make its frames the user's, and so hide their leaks.
fn refuse_slips(classes: &Classes, ran: &Ran, trace: &Trace) -> Result<(), Problem> {
    for selector in &classes.internal {
        let Selector::Name(name) = selector else { continue };
        let Some(loaded) = ran.possibly_meant.get(name) else { continue };
        let is_unnamed = |module: &&str| !ran.packages.contains_key(*module);
        let others: Vec<&str> = loaded.iter().map(String::as_str).filter(is_unnamed).collect();
        let mut frames = trace.walk().flat_map(|error| &error.frames);
        if let Some(meant) = nearest(name, &others)
            && !name.ends_with(".py")
            && !frames.any(|frame| selector.names(frame))
        {
            return Err(Problem::new(format!(
                "`{name}` in `internal` is no package, file or function: did you mean `{meant}`?"
            )));
        }
    }
    Ok(())
}

fn without_interpreter(text: &str, ran: &Ran, project: &Path) -> String {
    let mut text = text.to_owned();
    if let Some(interpreter) = ran.interpreter.as_ref().filter(|path| path.is_absolute()) {
        let is_versioned = |rest: &str| {
            rest.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_numeric))
        };
        text = replace_path(&text, interpreter, "[interpreter]", |rest| !is_versioned(rest));
    }
    for prefix in ran.prefixes.iter().filter(|prefix| *prefix != project) {
        // Most of what lies under such a prefix has nothing to do with Python.
        let is_shared = Path::new("/usr/local").starts_with(prefix) || project.starts_with(prefix);
        text = match is_shared {
            true => replace_path(&text, prefix, "[prefix]", |rest| !rest.starts_with(['/', '\\'])),
            false => replace_folder(&text, prefix, "[prefix]"),
        };
    }
    text
}

/// The program and the folder of its suite, also with their links resolved.
fn own_places(job: Job<'_>, scratch: &Scratch) -> Vec<PathBuf> {
    // A bare program has no suite, and may lie anywhere in its framework.
    let is_case = job.program.case.extension() == Some("toml".as_ref());
    let suite = Some(job.root.folder.clone()).filter(|folder| is_case && folder != job.project());
    let program = job.program.entry.as_ref().map(|_| job.entry_path(scratch));
    let places = suite.into_iter().chain(program);
    places.flat_map(|place| place.canonicalize().into_iter().chain([place])).collect()
}

/// Where a command's own files are. Some runtimes, as Java does, print a file's name alone.
fn folders_of_command(job: Job<'_>, scratch: &Scratch) -> Vec<PathBuf> {
    if job.program.command.is_empty() {
        return Vec::new();
    }
    let files = job.program.files.iter();
    let files = files.map(|(name, _)| scratch.work().join(name));
    [job.entry_path(scratch), job.program.case.clone()]
        .into_iter()
        .chain(files)
        .filter_map(|file| Some(file.parent()?.to_owned()))
        .filter(|folder| folder.is_absolute())
        .collect()
}

/// Annotates a trace that came from no case, with files looked for from the current folder.
pub(crate) fn annotate_printed(trace: &mut Trace) {
    let here = std::env::current_dir().unwrap_or_default();
    // Cargo runs a test in its package, and compiles it from the workspace above.
    let mut bases: Vec<PathBuf> = here
        .ancestors()
        .skip(1)
        .filter(|above| above.join("Cargo.toml").exists())
        .map(Path::to_owned)
        .collect();
    bases.insert(0, here);
    let (sources, classes) = (Sources::default(), Classes::default());
    let paths = Paths { bases: &bases, nearby: Vec::new(), temp: None, standard_library: None };
    let mut annotator = Annotator::new(paths, &sources, None, Needs::default());
    annotator.locate(trace);
    let classifier = Classifier::new(&classes, &HashMap::new(), &bases, None, &[], trace);
    annotator.describe(trace, &classifier).expect("only a source map can be bad");
}

fn find_embedded(trace: &mut Trace) {
    let mut pending = vec![trace];
    while let Some(error) = pending.pop() {
        if error.embedded.is_empty() {
            error.embedded = parse::embedded(&error.message);
        }
        pending.extend(error.cause.as_deref_mut().into_iter().chain(error.context.as_deref_mut()));
        pending.extend(&mut error.members);
    }
}

/// Drops the probe's frames from a stack that a framework wrote into a message.
fn without_probe(text: &str, probe: &str) -> String {
    if !text.contains(probe) {
        return text.to_owned();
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
    kept.collect()
}

/// Whether `line` is one frame of a printed stack, in `file`, rather than words that name the file.
fn is_frame_in(line: &str, file: &str) -> bool {
    let Some((before, after)) = line.split_once(file) else { return false };
    match before.trim_start_matches([' ', '\t', '|']).trim_end_matches('/') {
        "File \"" => after.starts_with("\", line "),
        "" | "at " => after.starts_with([':', '(']),
        // An MLIR call site holds a whole stack on one line, which has to stay.
        before => {
            before.contains("loc(") && after.starts_with("\":") && !line.contains("callsite(")
        }
    }
}

/// Marks the cut as renderers do, which the `location` rule allows for.
fn clip(line: &str) -> String {
    match line.floor_char_boundary(MAX_LINE_BYTES) {
        end if end < line.len() => format!("{}…", &line[..end]),
        _ => line.to_owned(),
    }
}

impl<'a> Annotator<'a> {
    fn new(
        paths: Paths<'a>,
        sources: &'a Sources,
        session: Option<&'a Path>,
        needs: Needs,
    ) -> Self {
        Annotator {
            paths,
            sources,
            session,
            needs,
            resolved: HashMap::new(),
            texts: HashMap::new(),
            comments: HashMap::new(),
            #[cfg(feature = "source-map")]
            maps: HashMap::new(),
        }
    }

    /// Gives each frame its file and line, which is all that classes go by.
    fn locate(&mut self, trace: &mut Trace) {
        trace.edit_all(|error| error.frames.iter_mut().for_each(|frame| self.locate_frame(frame)));
    }

    fn locate_frame(&mut self, frame: &mut Frame) {
        let mut site = Site { source_printed: frame.source.is_some(), ..Site::default() };
        if let Some(printed) = frame.file.take() {
            let paths = &self.paths;
            let (full, short) = self.resolved.entry(printed).or_insert_with_key(|printed| {
                let full = paths.resolve(printed);
                let short =
                    if full.is_absolute() { paths.shorten(&full, None) } else { printed.clone() };
                (full.to_string_lossy().into_owned(), short)
            });
            (site.path, frame.file) = (full.clone(), Some(short.clone()));
        }
        let source = self.source(&site.path);
        let on_disk = source.as_ref().zip(frame.line).map(|(source, number)| source.line(number));
        // A converted lambda is printed alone, and is looked for all along its line.
        let is_lambda = frame.source.as_ref().is_some_and(|printed| printed.starts_with("lambda"));
        site.line = match on_disk {
            None => SiteLine::Unknown,
            Some(None) => SiteLine::OutsideFile,
            Some(Some(text)) if is_lambda => SiteLine::Text(text.to_owned()),
            Some(Some(text)) => SiteLine::Text(clip(text)),
        };
        let (marker, quotes) =
            match Path::new(&site.path).extension().and_then(|extension| extension.to_str()) {
                Some("rs" | "go" | "java" | "c" | "cpp") => ("//", &['"'][..]),
                Some(extension) if SCRIPTS.contains(&extension) => ("//", &['"', '\'', '`'][..]),
                _ => ("#", &['"', '\''][..]),
            };
        let comment = |line| trailing_comment(line, marker, quotes).map(clip);
        frame.comment = match on_disk.flatten() {
            Some(line) if line.len() > MAX_LINE_BYTES => {
                let known = self.comments.entry((site.path.clone(), frame.line));
                known.or_insert_with(|| comment(line)).clone()
            }
            line => line.or(frame.source.as_deref()).and_then(comment),
        };
        frame.source = frame.source.take().or_else(|| on_disk.flatten().map(clip));
        frame.site = Some(Arc::new(site));
    }

    /// Gives each frame its class, and the facts that only some classes are worth.
    fn describe(&mut self, trace: &mut Trace, classifier: &Classifier<'_>) -> Result<(), Problem> {
        let mut result = Ok(());
        trace.edit_all(|error| {
            classifier.classify(&mut error.frames);
            for frame in &mut error.frames {
                self.describe_frame(frame, classifier);
                if self.needs.source_maps && frame.class != Class::Runtime && result.is_ok() {
                    result = self.translate(frame, classifier);
                }
            }
        });
        result
    }

    fn describe_frame(&mut self, frame: &mut Frame, classifier: &Classifier<'_>) {
        let Some(site) = frame.site.as_mut().map(Arc::make_mut) else { return };
        let path = Path::new(&site.path);
        let is_outside =
            frame.file.as_ref().is_some_and(|file| *file == site.path || file.starts_with("../"));
        if is_outside && path.is_absolute() {
            frame.file = Some(self.paths.shorten(path, classifier.package_base(path)));
        }
        let SiteLine::Text(text) = &site.line else {
            return;
        };
        // Parsing a framework's files would cost more than running the program.
        let is_unnamed = frame.function.is_none() && site.source_printed;
        let is_worth_parsing =
            frame.class == Class::User && (self.needs.audit || is_unnamed || text.contains('#'));
        if let (true, Some(line)) = (is_worth_parsing && site.path.ends_with(".py"), frame.line)
            && let Some(source) = self.source(&site.path)
            && source.as_python().syntax_error().is_none()
        {
            let python = source.as_python();
            frame.comment = python.comment_at(line).map(clip);
            let scopes: Vec<String> =
                python.scopes_at(line).into_iter().map(str::to_owned).collect();
            // pytest's long style names a function only by showing its `def`.
            if is_unnamed {
                frame.function = scopes.iter().rfind(|scope| scope.starts_with('<')).cloned();
            }
            site.scopes = Some(scopes);
        }
    }

    #[cfg(feature = "source-map")]
    fn translate(&mut self, frame: &mut Frame, classifier: &Classifier<'_>) -> Result<(), Problem> {
        let Some(path) = frame.site.as_ref().map(|site| site.path.clone()) else {
            return Ok(());
        };
        if !self.maps.contains_key(&path) {
            let map = match self.source(&path) {
                Some(_) => crate::origin::SourceMap::for_generated_file(Path::new(&path)),
                None => Ok(None),
            };
            self.maps.insert(path.clone(), map.map_err(|error| Problem::new(error.to_string()))?);
        }
        let generated = Frame { file: Some(path.clone()), ..frame.clone() };
        let Some(mut origin) =
            self.maps[&path].as_ref().and_then(|map| map.translate_frame(&generated))
        else {
            return Ok(());
        };
        self.locate_frame(&mut origin);
        classifier.classify(std::slice::from_mut(&mut origin));
        if let (Some(site), Some(origin_site)) = (&mut frame.site, &mut origin.site) {
            Arc::make_mut(origin_site).source_printed = site.source_printed;
            Arc::make_mut(site).origin = Some(origin);
        }
        Ok(())
    }

    /// Without the feature, a case that asks for source maps is refused when it loads.
    #[cfg(not(feature = "source-map"))]
    fn translate(&mut self, _: &mut Frame, _: &Classifier<'_>) -> Result<(), Problem> {
        Ok(())
    }

    fn source(&mut self, path: &str) -> Option<Arc<Source>> {
        if !self.texts.contains_key(path) {
            let file = Path::new(path);
            let is_scratch = self.session.is_some_and(|session| file.starts_with(session));
            let source = file.is_absolute().then(|| self.sources.read(file, is_scratch)).flatten();
            self.texts.insert(path.to_owned(), source);
        }
        self.texts[path].clone()
    }
}
