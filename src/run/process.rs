//! Supervises one process group: its output, its time, and its end.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::session::{Scratch, Session};
use crate::case::Capture;
use crate::finding::{Finding, Row, Rule, Sign, clipped};
use crate::problem::Problem;

/// The most that a program may write to one stream.
const MAX_OUTPUT: usize = 64 << 20;
/// How long killed processes get to let go of the pipes.
const GRACE: Duration = Duration::from_millis(250);
const SHOWN_OUTPUT_LINES: usize = 20;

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

impl Finished {
    /// Fails a program that had to be stopped, whatever it printed before.
    pub(super) fn ensure_ended(&self, timeout: Duration) -> Result<(), Box<Finding>> {
        let finding = match self.ending {
            Ending::Exited(_) => return Ok(()),
            Ending::TimedOut => {
                let limit = humantime::format_duration(timeout);
                Finding::new(
                    Rule::Timeout,
                    format!("the program timed out: it was still running after {limit}"),
                )
                .helping("if it needs longer, raise `timeout`")
            }
            Ending::Flooded => Finding::new(
                Rule::Flood,
                format!("the program's output went over the limit of {} MiB", MAX_OUTPUT >> 20),
            ),
            Ending::Orphaned => Finding::new(
                Rule::NoTrace,
                "the program killed the interpreter that it was forked from",
            ),
        };
        Err(Box::new(finding.showing(self.last_output())))
    }

    pub(super) fn without_trace(&self, capture: Capture) -> Finding {
        let ending = match self.ending {
            Ending::Exited(status) if !status.success() => format!(" ({status})"),
            _ => String::new(),
        };
        let headline = match capture {
            Capture::Exception => format!("the program ended without raising an exception{ending}"),
            Capture::Stderr => {
                format!("the program ended with no trace on its standard error{ending}")
            }
            Capture::Stdout => {
                format!("the program ended with no trace on its standard output{ending}")
            }
        };
        Finding::new(Rule::NoTrace, headline).showing(self.last_output())
    }

    pub(super) fn last_output(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        for (name, bytes) in [("standard output", &self.stdout), ("standard error", &self.stderr)] {
            let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(16 << 10)..]);
            let lines: Vec<&str> = text.trim_end().lines().collect();
            if !lines.is_empty() {
                rows.push(Row::new(Sign::Heading, format!("the end of its {name}:")));
                let last = &lines[lines.len().saturating_sub(SHOWN_OUTPUT_LINES)..];
                rows.extend(last.iter().map(|line| Row::new(Sign::Context, clipped(line, 240))));
            }
        }
        rows
    }
}
