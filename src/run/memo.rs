//! Work that many threads may ask for, and that one of them does.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock};

pub(super) struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// Waits only for a thread that is working on the same key.
    pub(super) fn get(&self, key: K, work: impl FnOnce() -> V) -> V {
        let cell = Arc::clone(
            self.0.lock().expect("no work is done under the lock").entry(key).or_default(),
        );
        cell.get_or_init(work).clone()
    }
}
