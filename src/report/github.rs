//! Workflow commands that annotate the case's line in a pull request.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::finding::{Outcome, Status};
use crate::paths::shown;
use crate::trace::printable;

/// One line for each finding or skip. Users' text stands only inside a command, escaped.
pub(crate) fn annotations(outcome: &Outcome, rerun: &str) -> String {
    let (name, case) = (&outcome.identity.name, &outcome.identity.path);
    let mut lines = String::new();
    if let Status::Skipped(reason) = &outcome.status {
        annotate(&mut lines, "notice", case, 1, &format!("{name} skipped"), &printable(reason));
    }
    for finding in &outcome.findings {
        // A built-in preset has a name for its path, and GitHub could not show that file.
        let place = finding.place.as_ref().filter(|place| place.path().is_absolute());
        let (file, line) = place.map_or((case.as_path(), 1), |place| (place.path(), place.line()));
        let message = format!("{finding}\nrerun: {}", printable(rerun));
        annotate(&mut lines, "error", file, line, &format!("{name}: {}", finding.rule), &message);
    }
    lines
}

fn annotate(lines: &mut String, level: &str, file: &Path, line: usize, title: &str, message: &str) {
    let checkout = std::env::var_os("GITHUB_WORKSPACE").map(PathBuf::from);
    let file =
        checkout.and_then(|checkout| file.strip_prefix(checkout).ok()).unwrap_or(shown(file));
    let (file, title) = (property(&file.to_string_lossy()), property(&printable(title)));
    let _ = writeln!(lines, "::{level} file={file},line={line},title={title}::{}", data(message));
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
