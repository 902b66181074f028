//! What a guest and a host say to each other, and what both need in order to say it.
//!
//! The socket has a name in Linux's abstract namespace. Only one process can take such a name, and
//! it is gone with that process, so there is no lock to hold and no file to remove.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::process::{Pid, PidfdFlags, geteuid, pidfd_open};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The starts of the variables by which runners tell a test which one it is. A host has none.
const PER_TEST: &[&str] = &[
    "NEXTEST_ATTEMPT",
    "NEXTEST_STRESS_",
    "NEXTEST_TEST_",
    "NEXTEST_TOTAL_ATTEMPTS",
    "__NEXTEST_ATTEMPT",
    "PYTEST_CURRENT_TEST",
    "PYTEST_XDIST_WORKER",
];

#[derive(Serialize, Deserialize)]
pub(super) struct Question {
    /// The guest's `setup`.
    pub(super) setup: u64,
    pub(super) test: String,
    pub(super) colour: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply<T> {
    /// The host's `setup` is not the guest's.
    OtherSetup,
    Answer(Option<T>),
}

/// The environment that the tests of one run have in common.
pub(super) fn shared_variables() -> Vec<(OsString, OsString)> {
    let is_per_test = |name: &OsString| {
        PER_TEST.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    std::env::vars_os().filter(|(name, _)| !is_per_test(name)).collect()
}

/// A hash of all that two processes need to agree on for one to run the other's test. Each works
/// out its own, since a test binary's `main` may set variables before it runs the suite.
pub(super) fn setup(settings: &str) -> u64 {
    let mut variables = shared_variables();
    variables.sort_unstable();
    hash_of((settings, variables, std::env::current_dir().ok()))
}

pub(super) fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A descriptor that becomes readable when the process ends, however that happens.
pub(super) fn end_of(process: u32) -> Option<OwnedFd> {
    pidfd_open(Pid::from_raw(process.try_into().ok()?)?, PidfdFlags::empty()).ok()
}

/// An abstract name has no permissions, so both sides ask the kernel whom they are talking to.
pub(super) fn is_own_user(peer: &UnixStream) -> bool {
    rustix::net::sockopt::socket_peercred(peer).is_ok_and(|peer| peer.uid == geteuid())
}

pub(super) fn send(mut peer: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    peer.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

pub(super) fn receive<T: DeserializeOwned>(peer: &UnixStream) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(peer).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
