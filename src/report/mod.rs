//! Outcomes for people, and as JSON, JUnit and GitHub annotations.

#[cfg(feature = "cli")]
pub(crate) mod entries;
#[cfg(feature = "cli")]
pub(crate) mod github;
pub(crate) mod human;
#[cfg(feature = "cli")]
pub(crate) mod json;
#[cfg(feature = "cli")]
pub(crate) mod junit;

pub(crate) const ALL_SKIPPED: &str = "every test was skipped, so nothing was checked";

/// `text` with a backslash in each `##[` and `##vso[`. The runners of GitHub and Azure take those
/// for the start of a command anywhere in a line, as in `ValueError: ##[stop-commands]`.
pub(crate) fn inert(text: &str) -> String {
    without_commands(text, "\\[")
}

/// The same, with another way to write the bracket, which JSON and XML read back as it was.
pub(crate) fn without_commands(text: &str, bracket: &str) -> String {
    text.replace("##[", &format!("##{bracket}")).replace("##vso[", &format!("##vso{bracket}"))
}
