//! The tests that a host has yet to be asked for.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::case::{Loader, Root};
use crate::engine::{Engine, Plan, Test};

/// Loads a case when the first of its tests is wanted, so that all of them share its runs.
pub(crate) struct Stock {
    root: Root,
    state: Mutex<State>,
}

struct State {
    loader: Loader,
    /// Empty between loads.
    plan: Plan,
    /// By the path of their case.
    tests: HashMap<PathBuf, Vec<Test>>,
}

impl Stock {
    pub(crate) fn new(root: Root) -> Stock {
        let plan = Plan::new(root.clone());
        let state = State { loader: Loader::default(), plan, tests: HashMap::new() };
        Stock { root, state: Mutex::new(state) }
    }

    /// Gives each test once, ready to run. A retry must not be told what the first try found, nor
    /// that an import or a build failed then, and so it is left to its own process.
    pub(crate) fn take(&self, name: &str, engine: &Engine) -> Option<Test> {
        let file = self.root.case_of_test(name)?;
        let mut state = self.state.lock().ok()?;
        let State { loader, plan, tests } = &mut *state;
        let tests = tests.entry(file.path.clone()).or_insert_with(|| {
            plan.add(file.clone(), loader.load(&self.root, file));
            std::mem::take(&mut plan.tests)
        });
        let mut test = tests.swap_remove(tests.iter().position(|test| test.matches(name, true))?);
        tests.shrink_to_fit();
        drop(state);
        engine.prepare(&mut test);
        Some(test)
    }
}
