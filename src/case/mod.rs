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

#[cfg(feature = "cli")]
pub(crate) use discover::is_passed_over;
pub(crate) use discover::{CaseFile, Listing, Root};
pub(crate) use layers::{Case, Loader};
pub(crate) use program::{Capture, Pick, Program, ProgramFile, TextFormat};
pub(crate) use promises::{Filter, Known, Promises, Rewrite};
pub(crate) use requirement::{Requirement, Subject};
pub(crate) use selector::Selector;
pub(crate) use settings::{Classes, Settings};
