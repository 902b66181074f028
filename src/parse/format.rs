//! What every format can do, whether it is built in or the user's own.

use super::omission::Omission;
use super::scan::clean;
use crate::Trace;

/// A way of printing traces. Implement it to read one that trytrace does not know.
pub trait Format: Send + Sync {
    /// What the format is called.
    fn name(&self) -> &str;

    /// The traces in `text`, in text order, each with its frames outermost first.
    ///
    /// [`find_as`](super::find_as) undoes colour codes, CRLF, a byte order mark and log prefixes
    /// before it calls this.
    fn parse(&self, text: &str) -> Vec<Trace>;

    /// The same, for text that has not been cleaned, and with what was left out.
    #[doc(hidden)]
    fn parse_raw(&self, text: &str) -> (Vec<Trace>, Vec<Omission>) {
        (self.parse(&clean(text)), Vec::new())
    }
}
