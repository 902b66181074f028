//! Runs the tests that guests ask for, as long as the owner lives.

use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use serde::Serialize;

use super::Share;
use super::link::{self, Question, Reply};
use crate::engine::STACK_BYTES;
use crate::report::human::Painter;
use crate::run::Interest;

pub(super) fn serve<T: Serialize>(
    share: &Share,
    work: impl Fn(&str, Painter) -> Option<T> + Send + Sync + 'static,
) {
    let listener = io::stdin().as_fd().try_clone_to_owned().map(UnixListener::from);
    let (Some(end_of_owner), Ok(listener)) = (link::end_of(share.owner), listener) else { return };
    let (work, setup) = (Arc::new(work), link::setup(&share.settings));
    loop {
        let mut awaited = [end_of_owner.as_fd(), listener.as_fd()]
            .map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN));
        match poll(&mut awaited, None) {
            Err(rustix::io::Errno::INTR) => continue,
            Ok(_) if awaited[0].revents().is_empty() => {}
            _ => return,
        }
        let Ok((guest, _)) = listener.accept() else { return };
        if link::is_own_user(&guest) {
            let work = Arc::clone(&work);
            // Whatever goes wrong from here on closes the connection, and the guest runs its test.
            let _ = thread::Builder::new().spawn(move || attend(&guest, setup, &*work));
        }
    }
}

fn attend<T: Serialize>(
    mut guest: &UnixStream,
    setup: u64,
    work: &(impl Fn(&str, Painter) -> Option<T> + Sync),
) -> io::Result<()> {
    let question: Question = link::receive(guest)?;
    if question.setup != setup {
        return link::send(guest, &Reply::<T>::OtherSetup);
    }
    let (interest, painter) = (Interest::default(), Painter { colour: question.colour });
    let answer = {
        let (interest, guest) = (interest.clone(), guest);
        move || {
            if let Some(answer) = interest.run(|| work(&question.test, painter)) {
                let _ = link::send(guest, &Reply::Answer(answer));
            }
            guest.shutdown(Shutdown::Both)
        }
    };
    thread::scope(|scope| {
        thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, answer)?;
        // A guest says no more. So this returns when it is answered, or when it has been killed.
        let _ = guest.read_exact(&mut [0]);
        interest.abandon();
        Ok(())
    })
}
