//! Moves through a text on behalf of the formats in a table. It knows no format itself.

mod clean;
mod input;
pub(super) mod lines;
pub(super) mod margin;
pub(super) mod message;
mod records;
mod scanner;
mod table;

pub(super) use clean::clean;
pub(super) use lines::Family;
pub use scanner::{Found, Scanner};
pub(super) use table::{Builtin, FormatTable};
