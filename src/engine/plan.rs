//! Turns case files into tests.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::runs::CaseRuns;
use crate::case::{Case, CaseFile, Loader, Root};
use crate::check::snapshot::Store;
use crate::finding::Identity;
use crate::problem::Problem;

const STALE_TEST: &str = "stale-snapshots";

/// The tests of some of one suite's cases.
pub(crate) struct Plan {
    root: Arc<Root>,
    store: Arc<Store>,
    pub(crate) tests: Vec<Test>,
}

pub(crate) struct Test {
    pub(crate) identity: Identity,
    pub(super) work: Work,
}

pub(super) enum Work {
    /// The mode at this index of a case, and the store that holds its snapshot.
    Run(Arc<CaseRuns>, usize, Arc<Store>),
    Skip(String),
    /// The case did not load, or its requirements could not be looked into.
    Broken(Problem),
    Stale(Vec<PathBuf>),
}

impl Plan {
    pub(crate) fn new(root: Root) -> Plan {
        Plan { store: Arc::new(Store::of(&root)), root: Arc::new(root), tests: Vec::new() }
    }

    pub(crate) fn of(root: Root, files: Vec<CaseFile>) -> Plan {
        let (mut plan, mut loader) = (Plan::new(root), Loader::default());
        for file in files {
            let case = loader.load(&plan.root, file.clone());
            plan.add(file, case);
        }
        plan
    }

    /// Adds a test for each mode, or one that fails if the case did not load.
    pub(crate) fn add(&mut self, file: CaseFile, case: Result<Case, Problem>) {
        let root = &self.root.folder;
        let case = match case {
            Ok(case) => case,
            Err(problem) => {
                return self.tests.push(Test {
                    identity: Identity::new(root, &file.name, &file.path, None),
                    work: Work::Broken(problem),
                });
            }
        };
        let runs = Arc::new(CaseRuns::new(case, Arc::clone(&self.root)));
        self.tests.extend(runs.case.modes.iter().enumerate().map(|(index, mode)| Test {
            identity: Identity::new(root, &file.name, &file.path, mode.name.clone()),
            work: Work::Run(Arc::clone(&runs), index, Arc::clone(&self.store)),
        }));
    }

    /// The snapshot files that the tests use, and the suite's other ones. A case that did not load
    /// may use any that bears its name.
    pub(crate) fn snapshots(&self) -> (HashSet<PathBuf>, Vec<PathBuf>) {
        let store = &self.store;
        let mut used: HashSet<PathBuf> =
            self.tests.iter().filter_map(Test::snapshot_path).collect();
        let broken: HashSet<&str> = self
            .tests
            .iter()
            .filter(|test| test.problem().is_some())
            .map(|test| &*test.identity.case)
            .collect();
        let is_claimed =
            |path: &PathBuf| store.case_of(path).is_some_and(|case| broken.contains(&*case));
        let (claimed, stale): (Vec<_>, Vec<_>) =
            store.others(&used).into_iter().partition(is_claimed);
        used.extend(claimed);
        (used, stale)
    }

    /// Adds a test that fails if a snapshot belongs to no test. The plan has to hold every case.
    pub(crate) fn add_stale_check(&mut self) {
        let (_, mut stale) = self.snapshots();
        stale.retain(|path| path.extension().is_some_and(|extension| extension == "snap"));
        if !stale.is_empty() {
            let root = &self.root.folder;
            let file = CaseFile { name: STALE_TEST.to_owned(), path: root.clone() };
            self.tests.push(Test {
                identity: Identity::new(root, &file.name, &file.path, None),
                work: Work::Stale(stale),
            });
        }
    }
}

impl Test {
    pub(crate) fn problem(&self) -> Option<&Problem> {
        match &self.work {
            Work::Broken(problem) => Some(problem),
            _ => None,
        }
    }

    pub(crate) fn skip_reason(&self) -> Option<&str> {
        match &self.work {
            Work::Skip(reason) => Some(reason),
            _ => None,
        }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn case(&self) -> Option<&Case> {
        match &self.work {
            Work::Run(runs, ..) => Some(&runs.case),
            _ => None,
        }
    }

    pub(crate) fn snapshot_path(&self) -> Option<PathBuf> {
        let Work::Run(runs, index, store) = &self.work else {
            return None;
        };
        let mode = &runs.case.modes[*index];
        mode.has_snapshot.then(|| store.path(&runs.case.file.name, mode.name.as_deref()))
    }

    /// Whether `filter` picks this test. A broken case has no modes, and stands for any that it might have.
    pub(crate) fn matches(&self, filter: &str, exact: bool) -> bool {
        let Identity { name, case, .. } = &self.identity;
        let of_broken_mode =
            filter.split_once("::").filter(|_| self.problem().is_some()).map(|(start, _)| start);
        match exact {
            true => name == filter || of_broken_mode == Some(case),
            false => {
                name.contains(filter) || of_broken_mode.is_some_and(|start| case.ends_with(start))
            }
        }
    }
}
