//! The half of the `location` rule that needs no baseline: a frame against the file it names.

use crate::language::PYTHON;
use crate::trace::{Frame, SiteLine};

/// What the file says against `frame`, as in "is at line 3, which holds no code".
pub(super) fn disagreement_with_file(frame: &Frame) -> Option<String> {
    let (site, line) = (frame.site.as_ref()?, frame.line?);
    // A filter that rebuilds an entry from its frame's last instruction gets that of a `finally`.
    if let Some(other) = site.instruction_line {
        return Some(format!("is at line {line}, and the `traceback` module prints line {other}"));
    }
    let text = match &site.line {
        SiteLine::Unknown => return None,
        SiteLine::OutsideFile => {
            return Some(format!("is at line {line}, which its file does not have"));
        }
        SiteLine::Text(text) => text,
    };
    if let Some(printed) = frame.source.as_ref().filter(|_| site.source_printed) {
        // Renderers cut long lines and join continued ones, so one need only start the other.
        let squeezed =
            |text: &str| text.trim_end_matches(['\\', '…']).split_whitespace().collect::<String>();
        let (printed, actual) = (squeezed(printed), squeezed(text));
        // A converted lambda is printed without the statement around it.
        let is_lambda = printed.starts_with("lambda")
            && actual.match_indices("lambda").any(|(at, _)| actual[at..].starts_with(&printed));
        if !is_lambda
            && !actual.starts_with(&printed)
            && (actual.is_empty() || !printed.starts_with(&actual))
        {
            return Some(format!("is printed with another source than line {line} has: `{text}`"));
        }
    }
    let (scopes, function) = (site.scopes.as_ref()?, frame.function.as_deref()?);
    let unqualified = function.rsplit('.').next().unwrap_or(function);
    // Python normalises the Unicode in names, and the file is read as it is spelled.
    let agrees = scopes.iter().any(|scope| scope == unqualified || !scope.is_ascii())
        // A function starts at its decorators, which is where Hypothesis puts its wrapper's frame.
        || text.starts_with('@');
    (!agrees).then(|| match scopes.last() {
        Some(scope) => format!("is at line {line}, which belongs to `{scope}`"),
        None => format!("is at line {line}, which holds no code"),
    })
}

/// Whether the frame's code only names a place in the user's file, and was not compiled from it.
pub(super) fn borrows_its_place(frame: &Frame) -> bool {
    let Some(site) = &frame.site else { return true };
    // Hypothesis compiles its wrappers in a module of their own, and puts them at the decorators.
    let is_wrapper = site.module.is_some()
        && matches!(&site.line, SiteLine::Text(text) if text.starts_with('@'));
    // Jinja's compiled templates name the template's file, with the lines of the compiled code.
    is_wrapper || !PYTHON.has_file(&site.path) || disagreement_with_file(frame).is_some()
}
