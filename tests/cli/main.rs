//! The binary, driven in throwaway projects.

#![cfg(feature = "cli")]

mod cases;
mod debug;
mod expectations;
#[cfg(target_os = "linux")]
mod faults;
mod gating;
mod packages;
mod plain_python;
mod python;
mod reports;
#[cfg(target_os = "linux")]
mod sharing;
mod snapshots;
#[path = "../support/mod.rs"]
mod support;
mod watch;

/// A case that passes, with no snapshot. Tests put keys before it, and tables after it.
const PASSING: &str = r#"
snapshot = false
source = '''
def step():
    raise ValueError("bad step")

step()
'''
expect.frames = ["<module>", "step"]
"#;

/// A case that runs `source`, and has no snapshot.
fn case(source: &str, rest: &str) -> String {
    format!("snapshot = false\nsource = '''\n{source}\n'''\n{rest}\n")
}
