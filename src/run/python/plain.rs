//! Runs a Python program with no probe, for `trytrace debug`.

use std::path::Path;

use serde_json::json;

use super::{Interpreters, first_on_path, import_path, lossy};
use crate::problem::Problem;
use crate::run::session::{Scratch, Session, write_file};
use crate::run::{Job, Ran, process};

const RUN_THE_PROGRAM: &str = r#"
try:
    exec(compile(open(__file__, "rb").read(), __file__, "exec"))
except Exception as error:
    sys.excepthook(type(error), error, error.with_traceback(error.__traceback__.tb_next).__traceback__)
    sys.exit(1)
"#;

impl Interpreters {
    /// Runs a short script that does what the probe would, and that the user can read and edit.
    pub(in crate::run) fn run_plainly(
        &self,
        job: Job<'_>,
        scratch: &Scratch,
        session: &Session,
    ) -> Result<Ran, Problem> {
        let script = Path::new("start.py");
        write_file(&scratch.folder, script, start_script(job, scratch).as_bytes())?;
        let mut command =
            job.command_in(self.for_program(job.program, job.root, session)?, scratch);
        command.arg(scratch.folder.join(script)).args(job.args(scratch));
        Ok(process::run(command, job.program.timeout, scratch, session)?.into())
    }
}

/// Python reads JSON's strings and lists as its own.
fn start_script(job: Job<'_>, scratch: &Scratch) -> String {
    let mut lines = vec![
        "# Sets up what the case asks for, and then runs its program.\nimport sys\n".to_owned(),
        "if not getattr(sys.flags, \"safe_path\", False):".to_owned(),
        format!("    sys.path[:1] = {}", json!(first_on_path(job, scratch))),
        format!(
            "sys.path[{0}:{0}] = {1}",
            first_on_path(job, scratch).len(),
            json!(import_path(job.root))
        ),
        format!("sys.path.append({})", json!(lossy(job.program.folder()))),
        format!("sys.argv[0] = __file__ = {}", json!(lossy(&job.entry_path(scratch)))),
    ];
    let required = job.program.preload.iter().filter(|name| !name.ends_with('?'));
    lines.extend(required.map(|name| format!("__import__({})", json!(name))));
    let preludes = job.program.preludes.iter();
    lines.extend(preludes.map(|(key, code, _)| format!("\n# The case's `{key}`.\n{code}")));
    lines.join("\n") + "\n" + RUN_THE_PROGRAM
}
