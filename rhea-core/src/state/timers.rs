//! At most one timer for each key.

use std::collections::BTreeSet;

use super::KeyedState;
use crate::Key;

/// Timers by key, over item time ([`Timestamp`](crate::Timestamp)) or the machine's clock
/// ([`Moment`](crate::Moment)). They fire in order of time, then of key.
#[derive(Clone)]
pub struct Timers<K, T> {
    pub(super) by_key: KeyedState<K, T>,
    by_time: BTreeSet<(T, K)>,
}

crate::brief_debug!([K, T] Timers<K, T>);

impl<K: Key, T: Key + Copy> Default for Timers<K, T> {
    fn default() -> Self {
        Self { by_key: KeyedState::new(), by_time: BTreeSet::new() }
    }
}

impl<K: Key, T: Key + Copy> Timers<K, T> {
    /// No timers.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn len(&self) -> usize {
        self.by_key.len()
    }

    /// Sets the timer of `key`, in place of any that it had.
    pub fn set(&mut self, key: K, time: T) {
        if let Some(former) = self.by_key.insert(key.clone(), time) {
            self.by_time.remove(&(former, key.clone()));
        }
        self.by_time.insert((time, key));
    }

    /// Removes the timer of `key`.
    pub fn cancel(&mut self, key: &K) {
        if let Some(time) = self.by_key.remove(key) {
            self.by_time.remove(&(time, key.clone()));
        }
    }

    /// When the timer of `key` fires.
    pub fn get(&self, key: &K) -> Option<T> {
        self.by_key.get(key).copied()
    }

    /// When the first timer fires.
    pub fn earliest(&self) -> Option<T> {
        self.by_time.first().map(|(time, _)| *time)
    }

    /// Takes out the first timer, if its time is `now` or earlier.
    pub fn pop_due(&mut self, now: T) -> Option<(T, K)> {
        self.earliest().filter(|time| *time <= now)?;
        let (time, key) = self.by_time.pop_first()?;
        self.by_key.remove(&key);
        Some((time, key))
    }

    pub(super) fn reindex(&mut self) {
        self.by_time = self.by_key.unordered().map(|(key, time)| (*time, key.clone())).collect();
    }
}
