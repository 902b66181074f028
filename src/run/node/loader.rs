//! Lets a program on disk `import` the package that it lies in, by that package's name.
//!
//! Other imports are served by links in `node_modules`. This one needs a module loader, which costs
//! Node a thread, so only the programs that need it get one.

use serde_json::json;

use super::packages::{manifest_in, package_around};
use crate::case::ProgramFile;
use crate::run::Job;
use crate::run::session::Scratch;

/// The option that lets a program on disk `import` the package around it, which Node itself allows
/// only if that package has `exports`.
pub(super) fn host_loader(job: Job<'_>, scratch: &Scratch) -> Option<String> {
    let Some(ProgramFile::OnDisk(program)) = &job.program.entry else {
        return None;
    };
    let (name, folder) = package_around(job.program.folder())?;
    let text = std::fs::read_to_string(program).ok()?;
    let is_named = ['"', '\''].iter().any(|quote| text.contains(&format!("{quote}{name}")));
    if !is_named || !text.contains("import") || manifest_in(&folder)?.get("exports").is_some() {
        return None;
    }
    let (prefix, linked) = (json!(format!("{name}/")), json!(scratch.work().to_str()?));
    // The hook returns before `next` runs, so that no error's stack has a frame of it.
    let hook = format!(
        "import {{ pathToFileURL }} from 'node:url';
        export function resolve(name, context, next) {{
          const isHost = `${{name}}/`.startsWith({prefix});
          const parentURL = isHost ? pathToFileURL({linked}).href : context.parentURL;
          return Promise.resolve().then(next.bind(null, name, {{ ...context, parentURL }}));
        }}"
    );
    let register =
        format!("import {{ register }} from 'node:module'; register({});", json!(data_url(&hook)));
    Some(format!("--import={}", data_url(&register)))
}

fn data_url(script: &str) -> String {
    let escaped = percent_encoding::utf8_percent_encode(script, percent_encoding::NON_ALPHANUMERIC);
    format!("data:text/javascript,{escaped}")
}
