//! The folder in which environments and builds outlast a run of the harness.

use std::path::PathBuf;

use crate::problem::Problem;

pub(super) fn cache_folder() -> Result<PathBuf, Problem> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_cache = || {
        variable("XDG_CACHE_HOME")
            .or_else(|| variable("LOCALAPPDATA"))
            .or_else(|| Some(std::env::home_dir()?.join(".cache")))
    };
    let folder = variable("TRYTRACE_CACHE_DIR").or_else(|| Some(user_cache()?.join("trytrace")));
    let folder = folder.and_then(|folder| std::path::absolute(folder).ok());
    folder.ok_or_else(|| {
        Problem::new(
            "there is no home folder to keep builds and `packages` in: set TRYTRACE_CACHE_DIR",
        )
    })
}
