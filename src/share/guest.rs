//! Finds the run's host, or starts it, and asks it for a test.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::de::DeserializeOwned;

use super::link::{self, Question, Reply};
use super::{HOST_NAME, Share};
use crate::problem::Problem;
use crate::report::human::Painter;

/// A setup script of nextest's may give some tests other variables, and those need another host.
/// But if every test has its own, the hosts must not pile up, each with a framework in memory.
const MAX_HOSTS: usize = 4;

pub(super) fn ask<T: DeserializeOwned>(
    share: &Share,
    test: &str,
    painter: Painter,
) -> Result<Option<T>, Problem> {
    let Some(end_of_owner) = link::end_of(share.owner) else { return Ok(None) };
    let question = Question {
        setup: link::setup(&share.settings),
        test: test.to_owned(),
        colour: painter.colour,
    };
    for index in 0..MAX_HOSTS {
        let reply = connect(share, index).and_then(|host| {
            link::send(&host, &question)?;
            link::receive(&host)
        });
        match reply {
            Ok(Reply::Answer(answer)) => return Ok(answer),
            Ok(Reply::OtherSetup) => {}
            Err(_) => break,
        }
    }
    match poll(&mut [PollFd::new(&end_of_owner, PollFlags::IN)], Some(&Timespec::default())) {
        Ok(1) => Err(Problem::new("the test runner has ended")),
        _ => Ok(None),
    }
}

fn connect(share: &Share, index: usize) -> io::Result<UnixStream> {
    let program = std::env::current_exe()?;
    let key = link::hash_of((&share.run, &program, index));
    let address = SocketAddr::from_abstract_name(format!("trytrace-{}-{key:016x}", share.owner))?;
    let host = match UnixListener::bind_addr(&address) {
        // Guests can connect from now on, and the host finds them waiting.
        Ok(listener) => {
            let host = UnixStream::connect_addr(&address)?;
            start_host(Command::new(program), listener, share.owner)?;
            host
        }
        Err(_) => UnixStream::connect_addr(&address)?,
    };
    if link::is_own_user(&host) { Ok(host) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

/// nextest kills a test's whole process group, and calls a test leaky if its output stays open. So
/// the host has a part in neither.
fn start_host(mut host: Command, listener: UnixListener, owner: u32) -> io::Result<()> {
    host.arg0(format!("{HOST_NAME}{owner}")).args(std::env::args_os().skip(1));
    host.env_clear().envs(link::shared_variables()).process_group(0);
    host.stdin(OwnedFd::from(listener)).stdout(Stdio::null());
    host.stderr(standard_error_of(owner).map_or_else(Stdio::null, Stdio::from));
    host.spawn().map(drop)
}

/// There the user sees that packages are being installed. And a script that reads nextest's output
/// to its end then waits for the host's cleanup too.
fn standard_error_of(process: u32) -> Option<File> {
    let mut options = File::options();
    // Opening a named pipe would otherwise wait for a reader.
    options.write(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
    let file = options.open(format!("/proc/{process}/fd/2")).ok()?;
    rustix::io::ioctl_fionbio(&file, false).ok()?;
    (file.is_terminal() || file.metadata().ok()?.file_type().is_fifo()).then_some(file)
}
