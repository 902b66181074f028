//! `{bin:NAME}`: a binary of the host's workspace, such as the interpreter that it builds.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Builds;
use super::cargo::{self, LIBRARY_PATH};
use super::host::Host;
use crate::case::{Program, Root};
use crate::problem::{Problem, nearest};
use crate::run::session::Session;

const OPENING: &str = "{bin:";

#[derive(Clone)]
pub(super) struct HostBinary {
    path: PathBuf,
    /// `None` under Cargo or nextest, which have set it for this process.
    library_path: Option<OsString>,
}

impl Builds {
    /// `program` with the path of each binary that it names, which is built if need be.
    pub(in crate::run) fn with_binaries<'p>(
        &self,
        program: &'p Program,
        root: &Root,
        session: &Session,
    ) -> Result<Cow<'p, Program>, Problem> {
        let words = program.command.iter().chain(&program.args).chain(program.env.values());
        let names = words.flat_map(|word| word.split(OPENING).skip(1));
        let mut filled = Cow::Borrowed(program);
        for (name, _) in names.filter_map(|rest| rest.split_once('}')) {
            let binary = self.host_binaries.get((root.project.clone(), name.to_owned()), || {
                let host = self.host_for(&format!("{OPENING}{name}}}"), root)?;
                find_or_build(&host, name, session)
            })?;
            let Program { command, args, env, .. } = filled.to_mut();
            for word in command.iter_mut().chain(args).chain(env.values_mut()) {
                *word = word.replace(&format!("{OPENING}{name}}}"), &binary.path.to_string_lossy());
            }
            if let Some(folders) = binary.library_path {
                env.entry(LIBRARY_PATH.to_owned())
                    .or_insert(folders.to_string_lossy().into_owned());
            }
        }
        Ok(filled)
    }
}

fn find_or_build(host: &Host, name: &str, session: &Session) -> Result<HostBinary, Problem> {
    let binaries = || {
        let packages = [&host.package].into_iter().chain(&host.members);
        packages.flat_map(|package| package.binaries().map(move |target| (package, target)))
    };
    let Some((package, target)) = binaries().find(|(_, target)| target.name == name) else {
        let names: Vec<&str> = binaries().map(|(_, target)| target.name.as_str()).collect();
        let hint = nearest(name, &names).map(|meant| format!(": did you mean `{meant}`?"));
        let (package, hint) = (&host.package.name, hint.unwrap_or_default());
        return Err(Problem::new(format!("`{package}` has no binary named `{name}`{hint}")));
    };

    let is_hosts = package.name == host.package.name;
    // Before its tests, Cargo builds each of the package's binaries whose features are on.
    if is_hosts
        && host.build.is_running
        && target.required_features.iter().all(|feature| host.is_on(feature))
        && let Some(path) = ["NEXTEST_BIN_EXE_", "CARGO_BIN_EXE_"]
            .into_iter()
            .find_map(|prefix| std::env::var_os(format!("{prefix}{name}")))
    {
        return Ok(HostBinary { path: path.into(), library_path: None });
    }

    let mut command = cargo::command(package.folder());
    command.args(["build", "--bin", name, "--features", &target.required_features.join(",")]);
    match is_hosts {
        true => command.args(host.build.arguments()),
        false => command.args(["--profile", &host.build.profile]),
    };
    let mut report = cargo::build(&mut command, session)?;
    let Some(path) = report.executables.remove(name) else {
        return Err(Problem::new(report.failure(name, &format!("the binary `{name}`"))));
    };
    let library_path = report.library_path(path.parent().unwrap_or(Path::new("")), None, None);
    Ok(HostBinary { path, library_path: Some(library_path) })
}
