//! What a test ran against, so that nobody takes the result for that of another copy.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::paths::shown;

/// A Python interpreter, and the framework as that found it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Environment {
    pub(crate) interpreter: String,
    pub(crate) version: String,
    /// Sorted by name.
    pub(crate) packages: Vec<TestedPackage>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct TestedPackage {
    pub(crate) name: String,
    pub(crate) version: Option<String>,
    /// For a module that is one file, that file.
    pub(crate) folder: String,
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |path: &str| shown(&PathBuf::from(path)).display().to_string();
        write!(f, "Python {} ({})", self.version, short(&self.interpreter))?;
        for TestedPackage { name, version, folder } in &self.packages {
            let version = version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
            write!(f, ", {name}{version} ({})", short(folder))?;
        }
        Ok(())
    }
}
