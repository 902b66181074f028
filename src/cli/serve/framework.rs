//! The preset and the mode that a process's records are judged under.

use std::collections::HashMap;
use std::mem::take;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::annotate::{Run, Sources, Wanted, annotate};
use crate::case::{Baseline, Capture, Case, CaseFile, Loader, Root, Settings};
use crate::check::{InMode, judge};
use crate::finding::{Failure, Finding};
use crate::problem::{Problem, unknown};
use crate::record::{Record, SourceFile};
use crate::report::human::Painter;
use crate::report::inert;
use crate::trace::MAX_FRAMES;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Options {
    project: PathBuf,
    /// A name, or the path of a file.
    preset: Option<String>,
    internal: Vec<String>,
    mode: Option<String>,
    /// The summary should have the JSON lines too.
    pub(super) lines: bool,
}

pub(super) struct Framework {
    pub(super) options: Options,
    /// Empty if there are no modes.
    pub(super) mode: String,
    /// Those of the audit, which is always against the witness.
    pub(super) settings: Settings,
    pub(super) sources: Sources,
    loader: Loader,
    /// A record leaves out the files that an earlier one has described.
    files: HashMap<String, SourceFile>,
}

impl Framework {
    pub(super) fn new(options: Options) -> Result<Framework, Problem> {
        let mut loader = Loader::default();
        let case = options.load(&mut loader, "<options>", Map::new())?;
        let names = case.mode_names();
        let mode = match &options.mode {
            Some(mode) if !names.contains(&&**mode) => {
                return Err(Problem::new(unknown("mode", mode, &names)));
            }
            mode => mode.clone().or_else(|| case.modes.last()?.name.clone()),
        };
        let witnessed = Map::from_iter([("baseline".to_owned(), true.into())]);
        let refusal =
            "this preset reads printed text, and a test's error is a live Python exception";
        if case.settings(mode.as_deref())?.program.capture != Capture::Exception {
            return Err(Problem::new(refusal));
        }
        let case = options.load(&mut loader, "<options>", witnessed)?;
        let mut settings = case.settings(mode.as_deref())?;
        // The test has checked the type, so a `SyntaxError` is no sign of a broken program.
        let any_type = Map::from_iter([("expect".to_owned(), json!({ "type": { "regex": "" } }))]);
        let expect = Options::default().load(&mut loader, "<options>", any_type)?.settings(None)?;
        (settings.baseline, settings.expect) = (Some(Baseline::Witness), expect.expect);
        if options.preset.is_some() && settings.classes.internal.is_empty() {
            return Err(Problem::new("the preset names no framework: give it an `internal`"));
        }
        let (mode, sources, files) = (mode.unwrap_or_default(), Sources::default(), HashMap::new());
        Ok(Framework { options, mode, settings, sources, loader, files })
    }

    /// What Python needs in order to switch to the mode and to make records.
    pub(super) fn for_python(&self) -> Value {
        let (program, project) = (&self.settings.program, self.options.project.to_string_lossy());
        let filled = |value: &String| Value::from(value.replace("{project}", &project));
        json!({
            "project": project,
            "packages": Vec::from_iter(self.settings.classes.package_names()),
            "env": Map::from_iter(program.env.iter().map(|(name, it)| (name.clone(), filled(it)))),
            "preludes": Vec::from_iter(program.preludes.iter().map(|(key, code, _)| [key, &**code])),
            "inject": self.settings.inject,
            "timeout": program.timeout.as_secs_f64(),
            "max_frames": MAX_FRAMES,
        })
    }

    pub(super) fn annotate(&mut self, record: &mut Record) -> Result<Run, Failure> {
        annotate_among(&mut self.files, record, &self.settings, &self.sources)
    }

    /// The reply's `report` is null if the error is as `expect` says.
    pub(super) fn expect(&mut self, expect: Value, mut record: Record) -> Result<Value, Problem> {
        // Even if `expect` is refused, the files have been sent, and will not be sent again.
        self.files.extend(take(&mut record.files));
        let layer = Map::from_iter([("expect".to_owned(), expect)]);
        let case = self.options.load(&mut self.loader, "<trytrace.raises>", layer)?;
        let mut settings = case.settings(Some(&*self.mode).filter(|mode| !mode.is_empty()))?;
        settings.baseline = None;
        let findings = match annotate_among(&mut self.files, &mut record, &settings, &self.sources)
        {
            Ok(run) => {
                judge(InMode { run: &run, mode: &self.mode, settings: &settings }, None, false)
                    .findings
            }
            Err(Failure::Program(finding)) => vec![*finding],
            Err(Failure::Harness(problem)) => return Err(problem),
        };
        let text = |finding: &Finding| inert(&Painter { colour: false }.finding(finding, None));
        let report = findings.iter().map(text).reduce(|all, next| all + "\n" + &next);
        Ok(json!({ "report": report }))
    }
}

fn annotate_among(
    files: &mut HashMap<String, SourceFile>,
    record: &mut Record,
    settings: &Settings,
    sources: &Sources,
) -> Result<Run, Failure> {
    files.extend(take(&mut record.files));
    record.files = take(files);
    let run = annotate(record, Wanted { classes: &settings.classes, source_maps: false }, sources);
    *files = take(&mut record.files);
    run
}

impl Options {
    /// A case with no program. Reports call the file of its own `layer` by `name`.
    fn load(
        &self,
        loader: &mut Loader,
        name: &str,
        mut layer: Map<String, Value>,
    ) -> Result<Case, Problem> {
        layer.insert("source".into(), "".into());
        layer.extend(self.preset.iter().map(|preset| ("preset".into(), preset.as_str().into())));
        if !self.internal.is_empty() {
            layer.insert("internal".into(), self.internal.clone().into());
        }
        // No folder lies in this root, so no `trytrace.toml` applies unless it is the preset.
        let root = Root { folder: name.into(), project: self.project.clone() };
        let case =
            loader.load_data(&root, CaseFile { name: name.into(), path: name.into() }, &layer);
        // Nobody wrote the lines of `layer`, so their numbers would tell nothing.
        case.map_err(|mut problem| {
            problem.place.take_if(|place| place.path() == root.folder);
            problem
        })
    }
}
