//! Runs a program with Node, with the host project's packages in its reach.

mod elision;
mod loader;
mod packages;

use std::path::PathBuf;

use super::session::{Scratch, Session};
use super::{Job, Ran, process};
use crate::problem::Problem;
use loader::host_loader;
use packages::{MODULES, packages_in_reach};

#[cfg(feature = "cli")]
pub(crate) use packages::linked_packages;
pub(crate) use packages::package_around;

pub(super) fn run(job: Job<'_>, scratch: &Scratch, session: &Session) -> Result<Ran, Problem> {
    let mut command = job.command_in("node", scratch);
    command
        .arg("--stack-trace-limit=1000000")
        .args(host_loader(job, scratch))
        .arg(job.entry_path(scratch))
        .args(job.args(scratch));
    with_packages(job, scratch, session, |modules| {
        // A program on disk is not under the folder that holds `modules`.
        if let Some(modules) = modules.filter(|_| !job.program.env.contains_key("NODE_PATH")) {
            let inherited = std::env::var_os("NODE_PATH");
            let folders = inherited.iter().flat_map(std::env::split_paths);
            let path = std::env::join_paths([modules].into_iter().chain(folders));
            command.envs(path.map(|path| ("NODE_PATH", path)));
        }
        Ok(process::run(command, job.program.timeout, scratch, session)?.into())
    })
}

/// Links the host's packages into `../node_modules`, as seen from the scratch folder, and calls
/// `launch` with that folder if there are any. The `mocha` preset finds Mocha there.
pub(super) fn with_packages(
    job: Job<'_>,
    scratch: &Scratch,
    session: &Session,
    launch: impl FnOnce(Option<PathBuf>) -> Result<Ran, Problem>,
) -> Result<Ran, Problem> {
    let packages = packages_in_reach(job.program.folder());
    // One level above the program, so that a `node_modules` among its `files` comes first.
    let modules = (!packages.is_empty()).then(|| scratch.folder.join(MODULES));
    if let Some(modules) = &modules {
        packages::link(&packages, modules, session)?;
    }
    let mut ran = launch(modules)?;
    ran.finished.edit_output(elision::restore);
    let folder_of = |name: &str| {
        let among_files = Some(scratch.work().join(MODULES).join(name)).filter(|own| own.exists());
        let folder = among_files.or_else(|| packages.get(name).cloned())?;
        Some((name.to_owned(), vec![folder]))
    };
    ran.record.roots.packages = job.classes.package_names().filter_map(folder_of).collect();
    Ok(ran)
}
