//! Finding, layering and validating case files.

mod discover;
mod layers;
mod modes;
mod preset;
mod program;
mod promises;
mod requirement;
mod selector;
mod settings;
mod unchecked;

pub(crate) use discover::{CaseFile, Listing, Root, case_of_snapshot, snapshot_source};
#[cfg(feature = "cli")]
pub(crate) use discover::{is_case_or_settings, is_tool_folder};
pub(crate) use layers::{Case, Loader};
pub(crate) use program::{Capture, Pick, Program, ProgramFile, TextFormat};
pub(crate) use promises::{Filter, Known, Promises, Rewrite};
pub(crate) use requirement::{Requirement, Subject};
pub(crate) use selector::Selector;
pub(crate) use settings::{Baseline, Classes, Settings};
