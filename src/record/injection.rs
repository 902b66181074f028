//! The calls that other code made to the user's functions, and whether one was made to fail.

use serde::{Deserialize, Serialize};

use super::live::LiveFrame;

#[derive(Serialize, Deserialize)]
pub(crate) struct Injection {
    /// Each distinct call once. Empty in a run that was to make one fail.
    pub(crate) calls: Vec<RecordedCall>,
    /// `false` if there were more distinct calls than the probe lists.
    pub(crate) is_complete: bool,
    /// This Python has `ExceptionGroup`.
    pub(crate) has_groups: bool,
    /// The call came, and the error was raised in it.
    pub(crate) has_fired: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RecordedCall {
    /// What the probe knows this call by in another run of the same mode.
    pub(crate) signature: String,
    /// What it knows the called function by in any mode.
    pub(crate) callback: String,
    /// From the user's last frame down to the called function.
    pub(crate) frames: Vec<LiveFrame>,
}
