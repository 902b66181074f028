//! Hands the terminal to a program, for `trytrace debug`.

use std::process::Command;

use super::process::cannot_start;
use super::session::{MARK, Scratch};
use crate::problem::Problem;
use crate::trace::printable;

/// Says how to repeat the run, and then replaces this process by the program. Its input, Ctrl-C and
/// exit code so work as they would from a shell. Returns only if the program cannot start.
pub(super) fn take_over(mut command: Command, scratch: &Scratch) -> Problem {
    command.env_remove(MARK);
    let folder = scratch.folder.to_string_lossy();
    eprintln!("The run's files are kept in {}", printable(&folder));
    eprintln!("To repeat it without trytrace:\n  {}\n", printable(&shell_line(&command, scratch)));
    #[cfg(unix)]
    let error = std::os::unix::process::CommandExt::exec(&mut command);
    #[cfg(not(unix))]
    let error = match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    };
    cannot_start(command.get_program(), &error)
}

fn shell_line(command: &Command, scratch: &Scratch) -> String {
    let (mut removed, mut set) = (Vec::new(), Vec::new());
    for (name, value) in command.get_envs() {
        match (name.display(), value) {
            (name, Some(value)) => set.push(quoted(&format!("{name}={}", value.display()))),
            (shown, None) if std::env::var_os(name).is_some() => {
                removed.push(format!("-u {shown}"))
            }
            _ => {}
        }
    }
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words: Vec<String> = words.map(|word| quoted(&word.to_string_lossy())).collect();
    let folder = quoted(&scratch.work().to_string_lossy());
    format!("(cd {folder} && env {})", [removed, set, words].concat().join(" "))
}

/// A word with a NUL, which no shell can spell, also keeps the program from starting.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
