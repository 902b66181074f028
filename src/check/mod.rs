//! Judges a trace: reference filters, expectations, the audit and snapshots.
//! Each check returns findings and prints nothing.

mod audit;
pub mod filter;
mod judge;
mod normalise;
mod renames;
mod routes;
pub(crate) mod snapshot;
mod visible;

pub(crate) use audit::Uses;
pub(crate) use judge::{InMode, judge, judge_one_of_many};
#[cfg(feature = "cli")]
pub(crate) use normalise::Normaliser;
#[cfg(feature = "cli")]
pub(crate) use routes::entry_of;
pub(crate) use routes::{Route, injected_errors, is_dealt_with, routes};
#[cfg(feature = "cli")]
pub(crate) use visible::without_overflow;
pub(crate) use visible::{is_comprehension, visible};
