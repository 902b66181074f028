//! Why a run gave nothing to check.

use super::Finding;
use crate::problem::Problem;

#[derive(Clone)]
pub(crate) enum Failure {
    /// The program ran and gave no trace, which fails its test.
    Program(Box<Finding>),
    /// The program could not be run, so nothing was checked.
    Harness(Problem),
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Failure::Harness(problem)
    }
}

impl From<Finding> for Failure {
    fn from(finding: Finding) -> Self {
        Failure::Program(Box::new(finding))
    }
}
