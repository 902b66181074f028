//! Patterns and assertions in ordinary Rust tests.

use crate::annotate::{Sources, Wanted, annotate};
use crate::case::Classes;
use crate::check::{is_comprehension, visible};
use crate::language::PYTHON;
use crate::pattern::Pattern;
use crate::record::{Printed, Record, Roots, VERSION};
use crate::report::human::Painter;
use crate::run::Runner;
use crate::trace::{Frame, Trace};

/// Makes a [`Pattern`] from a list written as a case's `frames` is. Panics if it is not valid.
///
/// A value is a literal, a list, a table, a variable, or an expression in parentheses.
///
/// ```
/// let leaf = "parse_config";
/// let pattern = trytrace::pattern!(["main", { function = "descend", times = "2.." }, "...", leaf]);
/// assert!(pattern.check(&[]).is_err());
/// ```
#[macro_export]
macro_rules! pattern {
    ([$($items:tt)*]) => {
        $crate::__private::pattern(&$crate::__toml!([$($items)*]))
    };
}

/// Asserts that the last trace in a text has the frames that a pattern lists.
///
/// The subject is text, bytes or a [`Trace`], and the pattern a list as [`pattern!`] takes it, or a
/// [`Pattern`]. As in a case, runtime frames are left out, and a source line that the text lacks
/// is read from its file. Evaluates to the trace that was matched.
///
/// ```
/// let stderr = "\
/// Traceback (most recent call last):
///   File \"app.py\", line 9, in main
///   File \"app.py\", line 5, in load
///   File \"app.py\", line 2, in parse_config
/// KeyError: 'port'
/// ";
/// let trace = trytrace::assert_trace!(stderr, ["main", "...", "parse_config"]);
/// assert_eq!(trace.message, "'port'");
/// ```
#[macro_export]
macro_rules! assert_trace {
    ($subject:expr, [$($items:tt)*] $(,)?) => {
        $crate::assert_trace!($subject, $crate::pattern!([$($items)*]))
    };
    ($subject:expr, $pattern:expr $(,)?) => {{
        use $crate::__private::Subject as _;
        $crate::__private::assert_trace((&$subject).trace_under_test(), &$pattern)
    }};
}

/// Spells Rust tokens as TOML, so that one reader serves macros and case files.
#[doc(hidden)]
#[macro_export]
macro_rules! __toml {
    ([$($item:tt),* $(,)?]) => {
        ::std::format!("[{}]", <[::std::string::String]>::join(&[$($crate::__toml!($item)),*], ", "))
    };
    ([$($item:expr),* $(,)?]) => {
        $crate::__toml!([$(($item)),*])
    };
    ({ $($($key:ident)-+ = $value:tt),* $(,)? }) => {
        ::std::format!("{{ {} }}", <[::std::string::String]>::join(&[$(
            ::std::format!("{} = {}", [$(::std::stringify!($key)),+].join("-"), $crate::__toml!($value))
        ),*], ", "))
    };
    ($value:expr) => {
        $crate::__private::literal(&$value)
    };
}

/// What [`assert_trace!`] can find a trace in.
pub trait Subject {
    /// The trace, or the text in which there is none.
    fn trace_under_test(&self) -> Result<Trace, String>;
}

impl Subject for str {
    fn trace_under_test(&self) -> Result<Trace, String> {
        Trace::parse(self).ok_or_else(|| self.to_owned())
    }
}

impl Subject for [u8] {
    fn trace_under_test(&self) -> Result<Trace, String> {
        String::from_utf8_lossy(self).trace_under_test()
    }
}

impl Subject for Trace {
    fn trace_under_test(&self) -> Result<Trace, String> {
        Ok(self.clone())
    }
}

/// A string, number or boolean as TOML, which spells them as JSON does.
pub fn literal(value: &(impl serde::Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("a string, number or boolean")
}

/// The body of [`pattern!`].
#[track_caller]
pub fn pattern(list: &str) -> Pattern {
    match Pattern::parse(list) {
        Ok(pattern) => pattern,
        Err(error) => panic!("invalid pattern: {error}"),
    }
}

/// The body of [`assert_trace!`].
#[track_caller]
pub fn assert_trace(subject: Result<Trace, String>, pattern: &Pattern) -> Trace {
    let trace = match subject {
        Ok(trace) => trace,
        Err(text) => {
            panic!("there is no trace in this text:\n{}", crate::finding::clipped(&text, 4_000))
        }
    };
    let trace = visible(&annotated(trace), false, pattern.names_function(is_comprehension));
    if let Err(mismatch) = pattern.check(&trace.frames) {
        panic!("{}", Painter { colour: false }.finding(&mismatch.finding, None));
    }
    trace
}

/// `trace` with the source lines of its files, which are looked for from the current folder.
fn annotated(trace: Trace) -> Trace {
    let here = std::env::current_dir().unwrap_or_default();
    // Cargo runs a test in its package, and compiles it from the workspace above.
    let is_workspace = |above: &&std::path::Path| above.join("Cargo.toml").exists();
    let nearby = here.ancestors().skip(1).filter(is_workspace).map(Into::into).collect();
    // pytest's long style does not name a lambda or a module, and only an interpreter can.
    let is_unnamed = |frame: &Frame| {
        frame.function.is_none() && frame.file.as_ref().is_some_and(|file| PYTHON.has_file(file))
    };
    let needs_interpreter = trace.all_frames().any(is_unnamed);
    let mut record = Record {
        version: VERSION,
        printed: vec![Printed { format: String::new(), trace }],
        roots: Roots { project: here, nearby, ..Roots::default() },
        ..Record::default()
    };
    if needs_interpreter {
        Runner::default().describe_printed(&mut record);
    }
    let wanted = Wanted { classes: &Classes::default(), source_maps: false };
    let run = annotate(&record, wanted, &Sources::default()).ok();
    run.and_then(|mut run| run.traces.pop()).expect("only a case's settings can be refused")
}
