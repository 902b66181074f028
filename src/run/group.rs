//! Process groups, by which a program is ended together with all that it started.

use std::process::Command;

pub(super) fn in_own_group(command: &mut Command) -> &mut Command {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command
}

/// `leader_lives` also kills a leader that has yet to make its group, or has left it.
#[cfg(unix)]
pub(super) fn kill_group(leader: u32, leader_lives: bool) {
    use rustix::process::{Pid, Signal, kill_process, kill_process_group};
    // Failing means that there is nothing left to kill.
    if let Some(leader) = i32::try_from(leader).ok().and_then(Pid::from_raw) {
        if leader_lives {
            let _ = kill_process(leader, Signal::KILL);
        }
        let _ = kill_process_group(leader, Signal::KILL);
    }
}

#[cfg(not(unix))]
pub(super) fn kill_group(leader: u32, leader_lives: bool) {
    if leader_lives {
        let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &leader.to_string()]).output();
    }
}
