//! Refuses whatever a case says that no test would ever check.

use std::path::Path;

use super::modes::mode_entries;
use super::settings::Settings;
use crate::paths::shown;
use crate::problem::{Place, Problem};
use crate::toml::Table;

/// A test's mode and its settings.
type ModeSettings<'a> = (Option<&'a str>, &'a Settings);

/// The problem with the first test that has no expectation, baseline or snapshot.
pub(super) fn checks_nothing(case: &Path, tests: &[ModeSettings<'_>]) -> Option<Problem> {
    let (mode, test) = tests.iter().find(|(_, test)| !test.checks_something())?;
    let path = shown(case).display();
    let what = mode.map_or(path.to_string(), |mode| format!("mode `{mode}` of {path}"));
    let message = format!("{what} checks nothing: give it an [expect], a baseline or a snapshot");
    Some(Problem { message, place: test.snapshot_place.clone() })
}

/// Only the last of `layers`, the case file itself, is held to this. A shared layer may say things
/// that only some of its cases use.
pub(super) fn refuse_unchecked(
    case: &Path,
    named: &[ModeSettings<'_>],
    layers: &[Table],
) -> Result<(), Problem> {
    let (own, shared) = layers.split_last().expect("the case file is a layer");
    let modes = || named.iter().copied();
    let tests: Vec<&Settings> = modes().map(|(_, test)| test).collect();
    let is_own = |place: &Place| place.path() == case;

    for mode in mode_entries(own) {
        let name = Some(&*mode.key);
        let is_tested = modes().any(|(tested, _)| tested == name);
        let is_baseline = tests.iter().any(|test| test.baseline_mode() == name);
        let is_shared = shared.iter().flat_map(mode_entries).any(|shared| shared.key == mode.key);
        // A case that has its own `modes` has left this one out on purpose.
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

    let mut originals = tests.iter().filter_map(|test| test.expect.as_ref()?.original_place());
    if let Some(place) = originals.find(|place| is_own(place))
        && tests.iter().all(|test| test.promises.original.is_none())
    {
        return Err(place.problem("no mode of this case promises an `original`"));
    }

    for known in tests.iter().flat_map(|test| &test.known).filter(|known| is_own(&known.place)) {
        if known.entry.is_some() && tests.iter().all(|test| !test.inject) {
            return Err(known.place.problem("only a case with `inject = true` has entries"));
        }
        if !modes().any(|(mode, test)| test.baseline.is_some() && known.applies_to(mode)) {
            return Err(known
                .place
                .problem("this finding cannot occur: none of its modes is audited"));
        }
    }
    Ok(())
}
