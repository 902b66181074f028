//! Outcomes for people, and as JSON, JUnit and GitHub annotations.

#[cfg(feature = "cli")]
pub(crate) mod github;
pub(crate) mod human;
#[cfg(feature = "cli")]
pub(crate) mod json;
#[cfg(feature = "cli")]
pub(crate) mod junit;
