//! Supervises one process group: its output, its time, and its end.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::abandon;
use super::group::{in_own_group, kill_group};
use super::session::{Scratch, Session};
use crate::problem::Problem;

/// The most that a program may write to one stream.
pub(super) const MAX_OUTPUT: usize = 64 << 20;
/// How long killed processes get to let go of the pipes.
const GRACE: Duration = Duration::from_millis(250);

pub(super) enum Event {
    Started(u32),
    Ended(Ending),
    /// One of the two streams reached its end.
    Closed,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Flooded,
    /// The process that would have told of the end is gone.
    Orphaned,
}

pub(super) struct Finished {
    pub(super) ending: Ending,
    pub(super) stdout: Vec<u8>,
    pub(super) stderr: Vec<u8>,
}

/// Reads a process's two streams, and hears of its start and end from whoever starts it.
pub(super) struct Supervisor {
    pub(super) events: Sender<Event>,
    inbox: Receiver<Event>,
    streams: [Arc<Mutex<Vec<u8>>>; 2],
}

impl Supervisor {
    /// Also gives the ends that are to be the process's standard output and error.
    pub(super) fn new() -> io::Result<(Supervisor, [PipeWriter; 2])> {
        let (events, inbox) = channel();
        let supervisor = Supervisor { events, inbox, streams: Default::default() };
        let follow = |stream: &Arc<Mutex<Vec<u8>>>| {
            let (reader, writer) = io::pipe()?;
            let (stream, events) = (Arc::clone(stream), supervisor.events.clone());
            std::thread::Builder::new().spawn(move || collect(reader, &stream, &events))?;
            io::Result::Ok(writer)
        };
        let writers = [follow(&supervisor.streams[0])?, follow(&supervisor.streams[1])?];
        Ok((supervisor, writers))
    }

    /// Waits for the process to end, and then ends whatever it has started.
    pub(super) fn finish(
        self,
        timeout: Duration,
        scratch: &Scratch,
        session: &Session,
    ) -> Finished {
        let (mut leader, mut open_streams) = (None, 2);
        let began = Instant::now();
        abandon::tell(&self.events);
        let mut ending = loop {
            match self.inbox.recv_timeout(timeout.saturating_sub(began.elapsed())) {
                Ok(Event::Started(pid)) => {
                    session.group_started(pid);
                    leader = Some(pid);
                }
                Ok(Event::Closed) => open_streams -= 1,
                Ok(Event::Ended(ending)) => break ending,
                Err(_) => break Ending::TimedOut,
            }
        };
        if let Some(leader) = leader {
            kill_group(leader, !matches!(ending, Ending::Exited(_)));
            session.group_ended(leader);
        }
        let mut drain = || {
            while open_streams > 0 {
                match self.inbox.recv_timeout(GRACE) {
                    Ok(Event::Closed) => open_streams -= 1,
                    Ok(Event::Started(pid)) => kill_group(pid, true),
                    Ok(Event::Ended(Ending::Flooded)) => ending = Ending::Flooded,
                    Ok(Event::Ended(_)) => {}
                    Err(_) => return false,
                }
            }
            matches!(ending, Ending::Exited(_))
        };
        if !drain() {
            session.sweep(scratch);
            drain();
        }
        abandon::unwind_if_abandoned();
        let [stdout, stderr] = self
            .streams
            .map(|stream| std::mem::take(&mut *stream.lock().expect("readers do not panic")));
        Finished { ending, stdout, stderr }
    }
}

fn collect(mut reader: PipeReader, stream: &Mutex<Vec<u8>>, events: &Sender<Event>) {
    let mut chunk = [0; 16 << 10];
    loop {
        let count = match reader.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => break,
            Ok(count) => count,
        };
        let mut stream = stream.lock().expect("readers do not panic");
        if stream.len() + count > MAX_OUTPUT {
            // A send fails only once the run has been given up, and then nobody needs to know.
            let _ = events.send(Event::Ended(Ending::Flooded));
            break;
        }
        stream.extend_from_slice(&chunk[..count]);
    }
    let _ = events.send(Event::Closed);
}

/// Runs `command` to its end, with no input.
pub(super) fn run(
    mut command: Command,
    timeout: Duration,
    scratch: &Scratch,
    session: &Session,
) -> Result<Finished, Problem> {
    if session.is_foreground {
        return Err(super::foreground::take_over(command, scratch));
    }
    let name = command.get_program().to_owned();
    let start = || {
        let (supervisor, [stdout, stderr]) = Supervisor::new()?;
        let mut child = in_own_group(&mut command)
            .stdin(Stdio::null())
            .stdout(stdout)
            .stderr(stderr)
            .spawn()?;
        // The command holds our copies of the pipes, which would keep them from closing.
        drop(command);
        let events = supervisor.events.clone();
        let _ = events.send(Event::Started(child.id()));
        std::thread::Builder::new().spawn(move || {
            let _ =
                events.send(Event::Ended(child.wait().map_or(Ending::Orphaned, Ending::Exited)));
        })?;
        io::Result::Ok(supervisor)
    };
    let supervisor = start().map_err(|error| cannot_start(&name, &error))?;
    Ok(supervisor.finish(timeout, scratch, session))
}

pub(super) fn cannot_start(program: &std::ffi::OsStr, error: &io::Error) -> Problem {
    Problem::new(format!("cannot start `{}`: {error}", program.display()))
}

/// The standard output of a tool that has to succeed, such as an installer.
pub(super) fn output_of(command: &mut Command, purpose: &str) -> Result<String, Problem> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|error| cannot_start(command.get_program(), &error))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        false => Err(Problem::new(format!(
            "cannot {purpose}\n{}",
            String::from_utf8_lossy(&output.stderr)
        ))),
    }
}
