//! Refuses whatever a case says that no test would ever check.

use super::layers::{Case, mode_entries};
use super::settings::Settings;
use crate::paths::shown;
use crate::problem::{Place, Problem};
use crate::toml::Table;

/// `tests` are the settings of the case's modes. The last of `layers` is the case file itself: a
/// shared one may say what only some of its cases use.
pub(super) fn refuse_unchecked(
    case: &Case,
    tests: &[Settings],
    layers: &[Table],
) -> Result<(), Problem> {
    let (own, shared) = layers.split_last().expect("the case file is a layer");
    let modes = || case.modes.iter().map(|mode| mode.name.as_deref()).zip(tests);
    let is_own = |place: &Place| place.path() == case.file.path;

    for mode in mode_entries(own) {
        let name = Some(&*mode.key);
        let is_tested = modes().any(|(tested, _)| tested == name);
        let is_baseline = tests.iter().any(|test| test.baseline.as_deref() == name);
        let is_shared = shared.iter().flat_map(mode_entries).any(|shared| shared.key == mode.key);
        // Whoever lists `modes` beside it has left it out on purpose.
        if !is_tested && !is_baseline && !is_shared && own.get("modes").is_none() {
            return Err(mode
                .key_place
                .problem(format!("mode `{}` never runs: add it to `modes`", mode.key)));
        }
        let expect = mode.node.as_table().and_then(|table| table.entry("expect"));
        if let Some(expect) = expect.filter(|_| is_baseline && !is_tested) {
            let message =
                format!("the baseline `{}` is no test: add it to `modes` to check this", mode.key);
            return Err(expect.key_place.problem(message));
        }
    }

    if let Some((mode, test)) = modes().find(|(_, test)| !test.checks_something()) {
        let path = shown(&case.file.path).display();
        let what = mode.map_or(path.to_string(), |mode| format!("mode `{mode}` of {path}"));
        let message =
            format!("{what} checks nothing: give it an [expect], a baseline or a snapshot");
        return Err(Problem { message, place: test.snapshot_place.clone() });
    }

    let mut originals = tests.iter().filter_map(|test| test.expect.as_ref()?.original_place());
    if let Some(place) = originals.find(|place| is_own(place))
        && tests.iter().all(|test| test.promises.original.is_none())
    {
        return Err(place.problem("no mode of this case promises an `original`"));
    }

    for known in tests.iter().flat_map(|test| &test.known).filter(|known| is_own(&known.place)) {
        if !modes().any(|(mode, test)| test.baseline.is_some() && known.applies_to(mode)) {
            return Err(known
                .place
                .problem("this finding cannot occur: none of its modes is audited"));
        }
    }
    Ok(())
}
