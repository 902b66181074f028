//! Builds and runs Rust programs.

use super::session::{Scratch, Session};
use super::{Job, Ran};
use crate::case::{Program, Root};
use crate::document::Problem;

#[derive(Default)]
pub(super) struct Builds {}

impl Builds {
    pub(super) fn announce(&self, _program: &Program, _root: &Root) {}

    pub(super) fn run(
        &self,
        _job: Job<'_>,
        _scratch: &Scratch,
        _session: &Session,
    ) -> Result<Ran, Problem> {
        Err(Problem::new("Rust cases are not built yet"))
    }
}
