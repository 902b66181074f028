//! Process groups, by which a program is ended together with all that it started.

use std::process::Command;

pub(super) fn in_own_group(command: &mut Command) -> &mut Command {
    #[cfg(unix)]
    heed_signals(std::os::unix::process::CommandExt::process_group(command, 0));
    command
}

/// A shell starts a background job with SIGINT ignored, and a program would inherit that. Python
/// would then never raise `KeyboardInterrupt`.
#[cfg(unix)]
#[expect(unsafe_code, reason = "the standard library has no way to reset a child's signals")]
fn heed_signals(command: &mut Command) {
    for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP] {
        // SAFETY: All zeros is a valid `sigaction`, and with no new action the call only reads.
        let is_ignored = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action);
            action.sa_sigaction == libc::SIG_IGN
        };
        // Only then, because `pre_exec` rules out the faster `posix_spawn`.
        if is_ignored {
            // SAFETY: `signal` may be called between `fork` and `exec`.
            unsafe {
                std::os::unix::process::CommandExt::pre_exec(command, move || {
                    libc::signal(signal, libc::SIG_DFL);
                    Ok(())
                })
            };
        }
    }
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
