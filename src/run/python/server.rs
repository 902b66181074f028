//! A warm interpreter that forks for each run.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, PipeWriter};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, ExitStatus};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::Deserialize;

use super::Launch;
use super::answer::Failed;
use crate::problem::Problem;
use crate::run::Job;
use crate::run::group::{in_own_group, kill_group};
use crate::run::process::{Ending, Event, Finished, Supervisor, cannot_start};
use crate::run::session::{Scratch, Session, cannot_write};

/// Importing a framework with no bytecode cached can take a minute.
const IMPORT_TIMEOUT: Duration = Duration::from_secs(180);

/// Who waits to hear of each run; `None` once the interpreter is gone.
type Listeners = Arc<Mutex<Option<HashMap<u64, Sender<Event>>>>>;

pub(super) struct Server {
    process: Child,
    socket: UnixStream,
    listeners: Listeners,
    pub(super) forks: bool,
    pub(super) import_time: Duration,
    pub(super) read: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Greeting {
    failed: Option<Failed>,
    forks: bool,
    read: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct News {
    run: u64,
    pid: Option<u32>,
    status: Option<i32>,
}

impl Server {
    pub(super) fn start(
        job: Job<'_>,
        launch: &Launch,
        session: &Session,
    ) -> Result<Server, Problem> {
        let began = Instant::now();
        let log_path = session.folder().join(format!("{}.log", session.next_number()));
        let log = File::create(&log_path).map_err(|error| cannot_write(&log_path, &error))?;
        let spawn = || {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_read_timeout(Some(IMPORT_TIMEOUT.max(job.program.timeout)))?;
            let news = BufReader::new(ours.try_clone()?);
            let mut command = launch.command(job, "serve");
            session.mark(&mut command);
            if !launch.env.contains_key("TMPDIR") {
                command.env("TMPDIR", session.folder());
            }
            in_own_group(&mut command)
                .stdin(OwnedFd::from(theirs))
                .stdout(log.try_clone()?)
                .stderr(log);
            io::Result::Ok((command.spawn()?, ours, news))
        };
        let (process, socket, mut news) =
            spawn().map_err(|error| cannot_start(launch.interpreter.as_os_str(), &error))?;
        let listeners = Arc::new(Mutex::new(Some(HashMap::new())));
        let mut server = Server {
            process,
            socket,
            listeners,
            forks: false,
            import_time: Duration::ZERO,
            read: Vec::new(),
        };

        let mut line = String::new();
        let heard = news.read_line(&mut line);
        let Ok(greeting) = serde_json::from_str::<Greeting>(&line) else {
            let what = if heard.is_err() {
                "timed out while importing `preload`"
            } else {
                "ended before it was ready"
            };
            let log = std::fs::read(&log_path).unwrap_or_default();
            let log = String::from_utf8_lossy(&log[log.len().saturating_sub(4096)..]);
            let interpreter = launch.interpreter.display();
            return Err(Problem::new(format!(
                "`{interpreter}`, which has to be Python 3.9 or later, {what}\n{log}"
            )));
        };
        if let Some(failed) = greeting.failed {
            return Err(failed.problem(job.program));
        }
        (server.forks, server.read, server.import_time) =
            (greeting.forks, greeting.read, began.elapsed());
        let listeners = Arc::clone(&server.listeners);
        let listen = server
            .socket
            .set_read_timeout(None)
            .and_then(|()| std::thread::Builder::new().spawn(move || relay(news, &listeners)));
        listen.map_err(|error| cannot_start(launch.interpreter.as_os_str(), &error))?;
        Ok(server)
    }

    pub(super) fn is_alive(&self) -> bool {
        self.listeners.lock().expect("no panic under the lock").is_some()
    }

    /// Forks a child for the run whose request lies in `scratch`, and waits for it.
    pub(super) fn run(
        &self,
        scratch: &Scratch,
        timeout: Duration,
        session: &Session,
    ) -> Result<Finished, Problem> {
        let (supervisor, outputs) =
            Supervisor::new().map_err(|error| cannot_start("python".as_ref(), &error))?;
        let is_listed = match &mut *self.listeners.lock().expect("no panic under the lock") {
            Some(listeners) => {
                listeners.insert(scratch.number, supervisor.events.clone()).is_none()
            }
            None => false,
        };
        if !is_listed || self.send(scratch.number, &outputs).is_err() {
            let _ = supervisor.events.send(Event::Ended(Ending::Orphaned));
        }
        drop(outputs);
        Ok(supervisor.finish(timeout, scratch, session))
    }

    fn send(&self, number: u64, outputs: &[PipeWriter; 2]) -> io::Result<usize> {
        let descriptors = [outputs[0].as_fd(), outputs[1].as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
        Ok(sendmsg(
            &self.socket,
            &[IoSlice::new(&number.to_le_bytes())],
            &mut ancillary,
            SendFlags::empty(),
        )?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        kill_group(self.process.id(), true);
        let _ = self.process.wait();
    }
}

/// Passes the interpreter's news to the runs that wait for it, until the interpreter is gone.
fn relay(news: BufReader<UnixStream>, listeners: &Listeners) {
    let lock = || listeners.lock().expect("no panic under the lock");
    for news in news.lines().map_while(|line| serde_json::from_str::<News>(&line.ok()?).ok()) {
        let mut guard = lock();
        let Some(waiting) = &mut *guard else { return };
        let (listener, event) = match (news.pid, news.status) {
            (Some(pid), _) => (waiting.get(&news.run).cloned(), Event::Started(pid)),
            (None, status) => {
                let ending = status.map_or(Ending::Orphaned, |status| {
                    Ending::Exited(ExitStatus::from_raw(status))
                });
                (waiting.remove(&news.run), Event::Ended(ending))
            }
        };
        // A run that timed out no longer listens.
        let _ = listener.map(|listener| listener.send(event));
    }
    for listener in lock().take().into_iter().flat_map(HashMap::into_values) {
        let _ = listener.send(Event::Ended(Ending::Orphaned));
    }
}
