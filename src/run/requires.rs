//! Finds out whether this machine has what a case `requires`.

use std::path::PathBuf;
use std::process::Command;

use super::Runner;
use super::memo::Memo;
use super::process::output_of;
use super::python::Installed;
use crate::case::{Requirement, Root, Settings, Subject};
use crate::problem::Problem;

/// What each tool printed for `--version`.
pub(super) type Versions = Memo<PathBuf, Result<String, Problem>>;

impl Runner {
    /// Why a test with these settings has to be skipped, if it has to be.
    pub(crate) fn unmet_requirement(
        &self,
        settings: &Settings,
        root: &Root,
    ) -> Result<Option<String>, Problem> {
        let mut requirements: Vec<&Requirement> = settings.requires.iter().collect();
        requirements.sort_by_key(|requirement| &requirement.subject);
        for requirement in requirements {
            let (name, version) = match &requirement.subject {
                Subject::Platform(name)
                    if [std::env::consts::OS, std::env::consts::FAMILY].contains(&&**name) =>
                {
                    continue;
                }
                Subject::Platform(_) => {
                    return Ok(Some(format!(
                        "requires {}, but this is {}",
                        requirement.written,
                        std::env::consts::OS
                    )));
                }
                Subject::Node => ("node", self.tool_version("node".into()).ok()),
                Subject::Rust => ("rust", self.tool_version("rustc".into()).ok()),
                // With no Python at all, skipping would turn a whole suite green.
                Subject::Python => ("python", Some(self.tool_version(self.python.base())?)),
                Subject::Package(name) => {
                    let session = self.session()?;
                    let interpreter = self.python.for_program(&settings.program, root, session)?;
                    let has_bounds = requirement.written.contains(['<', '=', '>']);
                    let program = &settings.program;
                    match self.python.look_up(
                        name,
                        has_bounds,
                        interpreter,
                        program,
                        root,
                        session,
                    )? {
                        Installed::No => (name.as_str(), None),
                        Installed::Yes(_) if !has_bounds => continue,
                        // A skip would be for ever, and for no reason that anybody chose.
                        Installed::Yes(None) => {
                            return Err(Problem::new(format!(
                                "requires {}, but the version of {name} is not known\n\
                                 Give it a `__version__`, or drop the bound.",
                                requirement.written
                            )));
                        }
                        Installed::Yes(version) => (name.as_str(), version),
                    }
                }
            };
            let found = match version {
                Some(version) if requirement.accepts(&version) => continue,
                Some(version) => format!("{name} is {version}"),
                None => format!("{name} is not installed"),
            };
            return Ok(Some(format!("requires {}, but {found}", requirement.written)));
        }
        Ok(None)
    }

    fn tool_version(&self, tool: PathBuf) -> Result<String, Problem> {
        self.versions.get(tool.clone(), || {
            let printed = output_of(
                Command::new(&tool).arg("--version"),
                &format!("run {}", tool.display()),
            )?;
            let from_number = printed.trim_start_matches(|c: char| !c.is_ascii_digit());
            Ok(from_number.split_whitespace().next().unwrap_or_default().to_owned())
        })
    }
}
