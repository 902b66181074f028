//! The record of one run: all that the checks will ever know of it, as plain data.
//!
//! The runner and the pytest plugin both make records, and neither judges them.

mod injection;
mod live;
mod witness;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::trace::Trace;

pub(crate) use injection::Injection;
pub(crate) use live::{Held, Link, Live, Relation};
pub(crate) use witness::{Sighting, State};

/// The version of the record's layout. The probe's `errors.py` writes the same number.
pub(crate) const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    pub(crate) version: u32,
    /// The exception that ended a Python program, if it was read from the objects themselves.
    pub(crate) live: Option<Live>,
    /// Otherwise, the traces that the program printed, in the order of the text.
    pub(crate) printed: Vec<Printed>,
    /// The program died of an error, or exited with another code than 0.
    pub(crate) has_failed: bool,
    /// `None` unless the run listed its calls, or was to make one fail.
    pub(crate) injection: Option<Injection>,
    pub(crate) roots: Roots,
    /// What the interpreter said of source files, by their names in the frames.
    pub(crate) files: HashMap<String, SourceFile>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Printed {
    /// The name of the format that the trace was read in.
    pub(crate) format: String,
    pub(crate) trace: Trace,
}

/// The folders that say whose a file is, and that have to stay out of snapshots.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Roots {
    /// The program's current folder, if it was made for this run.
    pub(crate) scratch: Option<PathBuf>,
    pub(crate) temp: Option<PathBuf>,
    /// Further folders that relative paths may start from, such as the one that Cargo built in.
    pub(crate) bases: Vec<PathBuf>,
    pub(crate) project: PathBuf,
    /// Where to look for a file that is printed by its name alone, as Java prints `Main.java`.
    pub(crate) nearby: Vec<PathBuf>,
    /// The program and its suite, which are the user's even if they lie inside the framework.
    pub(crate) own: Vec<PathBuf>,
    /// Where the runtime finds each package that the case names.
    pub(crate) packages: HashMap<String, Vec<PathBuf>>,
    /// For each name that is no package, the modules that were loaded. It may be a typo for one.
    pub(crate) possibly_meant: HashMap<String, Vec<String>>,
    pub(crate) standard_library: Option<PathBuf>,
    pub(crate) interpreter: Option<PathBuf>,
    pub(crate) interpreter_version: Option<String>,
    /// The folder and the version of each of the framework's packages.
    pub(crate) tested: BTreeMap<String, (String, Option<String>)>,
    /// The interpreter's environment, and the installation behind that.
    pub(crate) prefixes: Vec<PathBuf>,
    /// The folder of the probe, whose frames are no part of any trace.
    pub(crate) probe: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SourceFile {
    pub(crate) text: String,
    /// The comment of each line that has one, if a line alone might not tell.
    pub(crate) comments: Option<BTreeMap<u32, String>>,
    /// The file's code objects, outer ones first.
    pub(crate) scopes: Option<Vec<Scope>>,
}

/// A function, class body, lambda or module.
#[derive(Serialize, Deserialize)]
pub(crate) struct Scope {
    pub(crate) name: String,
    /// The lines that its instructions belong to, sorted.
    pub(crate) lines: Vec<u32>,
    #[serde(default)]
    pub(crate) is_async: bool,
}
