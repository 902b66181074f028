//! What the witness saw of each error, from its raise to the end of the program.

use serde::{Deserialize, Serialize};

use super::live::{ErrorType, Link, LiveFrame};

/// One error. A link or `handled` names another by its index in the same list.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sighting {
    #[serde(rename = "type")]
    pub(crate) kind: ErrorType,
    pub(crate) events: Vec<Event>,
    pub(crate) handled: Option<Handled>,
}

/// The error that was being handled when another was raised, and how many events it had had.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Handled {
    pub(crate) error: usize,
    pub(crate) events: usize,
}

/// The error was raised in a frame or has reached it, and the frame has not handled it yet.
#[derive(Serialize, Deserialize)]
pub(crate) struct Event {
    /// The addresses of the frame and of its caller. 0 for a look at the error outside any frame.
    pub(crate) frame: u64,
    pub(crate) caller: u64,
    /// The traceback is `frames`, and then the traceback of the event at this index.
    pub(crate) goes_on_from: Option<usize>,
    pub(crate) frames: Vec<LiveFrame>,
    /// `None` if nothing has changed since the last event.
    pub(crate) state: Option<State>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) message: String,
    pub(crate) notes: Vec<String>,
    pub(crate) links: Vec<Link>,
}
