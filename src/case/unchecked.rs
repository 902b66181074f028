//! Refuses whatever a case says that no test would ever check.

use super::layers::Case;
use super::settings::Settings;
use crate::document::{Node, Place, Problem, Table, shown};

/// `tests` are the settings of the case's modes, and `own` is the case file itself. A shared layer
/// may say what only some of its cases use.
pub(super) fn refuse_unchecked(
    case: &Case,
    tests: &[Settings],
    own: &Table,
) -> Result<(), Problem> {
    let modes = || {
        case.modes
            .iter()
            .map(|mode| mode.name.as_deref())
            .zip(tests)
    };
    let is_own = |place: &Place| place.path() == case.file.path;

    let runs = |name: &str| {
        modes().any(|(mode, test)| mode == Some(name) || test.baseline.as_deref() == Some(name))
    };
    let own_modes = own
        .get("mode")
        .and_then(Node::as_table)
        .map(Table::entries)
        .unwrap_or_default();
    for mode in own_modes {
        let is_tested = modes().any(|(name, _)| name == Some(&mode.key));
        let expect = mode.node.as_table().and_then(|table| table.entry("expect"));
        let turns_audit_off = own.get("baseline").and_then(Node::as_flag) == Some(false);
        if !runs(&mode.key) && (expect.is_some() || !turns_audit_off) {
            return Err(mode
                .key_place
                .problem(format!("mode `{}` never runs: add it to `modes`", mode.key)));
        }
        if let (false, Some(expect)) = (is_tested, expect) {
            let message = format!(
                "the baseline `{}` is no test: add it to `modes` to check this",
                mode.key
            );
            return Err(expect.key_place.problem(message));
        }
    }

    if let Some((mode, test)) = modes().find(|(_, test)| !test.checks_something()) {
        let path = shown(&case.file.path).display();
        let what = mode.map_or(path.to_string(), |mode| format!("mode `{mode}` of {path}"));
        let message =
            format!("{what} checks nothing: give it an [expect], a baseline or a snapshot");
        return Err(Problem {
            message,
            place: test.snapshot_place.clone(),
        });
    }

    let mut originals = tests
        .iter()
        .filter_map(|test| test.expect.as_ref()?.original_place());
    if let Some(place) = originals.find(|place| is_own(place))
        && tests.iter().all(|test| test.promises.original.is_none())
    {
        return Err(place.problem("no mode of this case promises an `original`"));
    }

    for known in tests
        .iter()
        .flat_map(|test| &test.known)
        .filter(|known| is_own(&known.place))
    {
        if !modes().any(|(mode, test)| test.baseline.is_some() && known.applies_to(mode)) {
            return Err(known
                .place
                .problem("this finding cannot occur: none of its modes is audited"));
        }
    }
    Ok(())
}
