//! What to write when a trace and its snapshot differ, by insta's variables.

use crate::problem::{Problem, unknown};

#[derive(Clone, Copy)]
pub(crate) struct Policy {
    update: Update,
    /// `cargo insta test` lets mismatches pass, so as to collect every pending snapshot.
    pub(super) excuses_mismatch: bool,
}

/// The values of `INSTA_UPDATE`.
#[derive(Clone, Copy, PartialEq)]
enum Update {
    No,
    New,
    Unseen,
    Always,
    Force,
}

/// Where the new trace is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Destination {
    Nowhere,
    Pending,
    InPlace,
}

impl Policy {
    #[cfg(feature = "cli")]
    pub(crate) const UPDATE: Policy = Policy { update: Update::Always, excuses_mismatch: false };

    pub(crate) fn from_environment() -> Result<Policy, Problem> {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let update = match variable("INSTA_UPDATE").as_str() {
            "" | "auto" if is_ci() => Update::No,
            "" | "auto" | "new" => Update::New,
            "no" => Update::No,
            "unseen" => Update::Unseen,
            "always" | "1" => Update::Always,
            "force" => Update::Force,
            other => {
                let known = ["auto", "always", "force", "new", "no", "unseen"];
                return Err(Problem::new(unknown("INSTA_UPDATE value", other, &known)));
            }
        };
        Ok(Policy { update, excuses_mismatch: variable("INSTA_FORCE_PASS") == "1" })
    }

    pub(crate) fn is_read_only(self) -> bool {
        self.update == Update::No
    }

    pub(super) fn overwrites(self) -> bool {
        matches!(self.update, Update::Always | Update::Force)
    }

    pub(super) fn destination(self, exists: bool, matches: bool) -> Destination {
        match self.update {
            Update::Force => Destination::InPlace,
            Update::No => Destination::Nowhere,
            _ if matches => Destination::Nowhere,
            Update::Always => Destination::InPlace,
            Update::Unseen if !exists => Destination::InPlace,
            Update::Unseen | Update::New => Destination::Pending,
        }
    }
}

/// Whether this is a CI run, by the variables that insta reads. Azure sets only `TF_BUILD`.
pub(crate) fn is_ci() -> bool {
    match std::env::var("CI") {
        Ok(value) => !["", "0", "false"].contains(&value.as_str()),
        Err(_) => std::env::var_os("TF_BUILD").is_some(),
    }
}
