//! Asks an interpreter about the files and packages that a printed Python trace names.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{Interpreters, import_path};
use crate::language::PYTHON;
use crate::record::Record;
use crate::run::Job;
use crate::run::process::output_of;
use crate::run::session::Session;

impl Interpreters {
    /// Adds to the record what the probe would have written, had it seen the exception.
    ///
    /// A `command` may bring a Python of its own to a machine that has no other. Its files are then
    /// read from the disk alone, as those of other languages are.
    pub(in crate::run) fn describe_printed(
        &self,
        record: &mut Record,
        job: Option<Job<'_>>,
        session: &Session,
    ) {
        let roots = &record.roots;
        let is_described = |file: &str| {
            let mut shared = roots.packages.values().flatten().chain(&roots.standard_library);
            record.files.contains_key(file)
                || shared.any(|folder| Path::new(file).starts_with(folder))
                || roots.probe.as_ref().is_some_and(|probe| file.starts_with(probe))
        };
        let frames = record.printed.iter().flat_map(|printed| printed.trace.all_frames());
        let files: BTreeSet<&str> = frames.filter_map(|frame| frame.file.as_deref()).collect();
        let files: Vec<&str> =
            files.into_iter().filter(|file| PYTHON.has_file(file) && !is_described(file)).collect();
        let Some(probe) = (!files.is_empty()).then(|| self.probe(session).ok()).flatten() else {
            return;
        };

        // Only the interpreter that ran the program knows where it finds a package.
        let job = job.filter(|_| roots.interpreter.is_some());
        let interpreter = roots.interpreter.clone().unwrap_or_else(|| self.base());
        let mut command = job.map_or(Command::new(&interpreter), |job| job.command(&interpreter));
        let folder = roots.scratch.as_ref().unwrap_or(&roots.project);
        let mut path = vec![folder.to_string_lossy().into_owned()];
        path.extend(job.iter().flat_map(|job| import_path(job.root)));
        let packages: Vec<&str> = job.iter().flat_map(|job| job.classes.package_names()).collect();
        let request = json!({ "path": path, "packages": packages, "files": files });
        command.arg(probe).args(["describe", &request.to_string()]).current_dir(folder);
        let printed = output_of(&mut command, "describe the trace's files").unwrap_or_default();
        let Some(Ok(told)) = printed.lines().last().map(serde_json::from_str::<Record>) else {
            return;
        };
        record.files.extend(told.files);
        if job.is_some() && record.roots.interpreter_version.is_none() {
            record.roots.interpreter_version = told.roots.interpreter_version;
            record.roots.tested = told.roots.tested;
        }
        let found = told.roots.packages.into_iter().filter(|(_, places)| !places.is_empty());
        for (name, places) in found {
            record.roots.packages.entry(name).or_insert(places);
        }
    }
}
