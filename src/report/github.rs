//! Workflow commands that annotate the case's line in a pull request.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::inert;
use crate::finding::{Outcome, Status};
use crate::paths::shown;
use crate::trace::printable;

/// GitHub's runner drops what an annotation has beyond this many UTF-16 units.
const MAX_MESSAGE: usize = 4096;

/// One line for each finding or skip. Users' text stands only inside a command, escaped.
pub(crate) fn annotations(outcome: &Outcome, rerun: &str) -> String {
    let (name, case) = (&outcome.identity.name, &outcome.identity.path);
    let mut lines = String::new();
    if let Status::Skipped(reason) = &outcome.status {
        annotate(
            &mut lines,
            "notice",
            case,
            1,
            &format!("{name} skipped"),
            &fitted(&printable(reason), ""),
        );
    }
    for finding in &outcome.findings {
        // A built-in preset has a name for its path, and GitHub could not show that file.
        let place = finding.place.as_ref().filter(|place| place.path().is_absolute());
        let (file, line) = place.map_or((case.as_path(), 1), |place| (place.path(), place.line()));
        let output: String = outcome.output.iter().map(|row| format!("\n{row}")).collect();
        let message =
            fitted(&format!("{finding}{output}"), &format!("\nrerun: {}", printable(rerun)));
        annotate(&mut lines, "error", file, line, &format!("{name}: {}", finding.rule), &message);
    }
    lines
}

/// `text` and `ending` within GitHub's limit. The text loses its middle, since its first lines
/// say what is wrong and its last what to do.
fn fitted(text: &str, ending: &str) -> String {
    const GAP: &str = "\n[cut short]\n";
    let (text, ending) = (inert(text), inert(ending));
    let units: Vec<u16> = text.encode_utf16().collect();
    let room = MAX_MESSAGE.saturating_sub(ending.encode_utf16().count());
    if units.len() <= room {
        return text + &ending;
    }
    let room = room.saturating_sub(GAP.len());
    let (start, end) = (&units[..room - room / 4], &units[units.len() - room / 4..]);
    String::from_utf16_lossy(start) + GAP + &String::from_utf16_lossy(end) + &ending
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
