//! Which keys have something due when. It is an index, rebuilt from saved state.

use std::collections::BTreeMap;

use crate::{Key, Timestamp};

/// Hands out keys in order of (end, key). Many keys share an end, so noting one is a push, and they
/// are sorted together when their time comes.
pub(crate) struct Agenda<K> {
    later: BTreeMap<Timestamp, Vec<K>>,
    /// The end that is being handed out, and its remaining keys, the last first.
    current: (Timestamp, Vec<K>),
}

impl<K: Key> Agenda<K> {
    pub fn new() -> Self {
        Self { later: BTreeMap::new(), current: (Timestamp::MIN, Vec::new()) }
    }

    #[inline]
    pub fn note(&mut self, end: Timestamp, key: K) {
        self.later.entry(end).or_default().push(key);
    }

    /// Once in every `count` keys that it hands out for one end, the `count` that come next.
    #[inline]
    pub fn preview(&self, count: usize) -> &[K] {
        let keys = &self.current.1;
        if keys.len().is_multiple_of(count) {
            &keys[keys.len().saturating_sub(count)..]
        } else {
            &[]
        }
    }

    #[inline]
    pub fn pop_due(&mut self, time: Timestamp) -> Option<(Timestamp, K)> {
        if self.current.1.is_empty() {
            let (end, mut keys) =
                self.later.first_entry().filter(|first| *first.key() <= time)?.remove_entry();
            // Most were noted in order as the end before was handed out, which this sort exploits.
            keys.sort();
            keys.dedup();
            keys.reverse();
            self.current = (end, keys);
        }
        Some((self.current.0, self.current.1.pop()?))
    }
}
