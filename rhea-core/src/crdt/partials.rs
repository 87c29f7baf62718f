//! The partial aggregates of every replica, by window and key.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Crdt, Writer, hash_of};
use crate::{Data, Key, Timestamp};

/// The start and end of a window.
pub(crate) type Span = (Timestamp, Timestamp);
/// By key and replica: how often the replica has changed its partial, and the partial.
type Entries<K, P> = BTreeMap<(K, u64), (u64, P)>;

/// How many windows it keeps, which are the newest, and their entries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(bound = "K: Key, P: Data")]
pub(crate) struct Partials<K, P>(usize, BTreeMap<Span, Entries<K, P>>);

impl<K: Key, P: Data> Partials<K, P> {
    pub fn new(windows: usize) -> Self {
        Self(windows, BTreeMap::new())
    }

    /// Whether the window is among those kept, or would be.
    pub fn admits(&self, span: &Span) -> bool {
        self.1.len() < self.0 || self.1.first_key_value().is_some_and(|(oldest, _)| span >= oldest)
    }

    /// The delta that replaces the writer's own partial by what `change` makes of it.
    pub fn update(
        &self,
        span: Span,
        key: K,
        writer: Writer,
        change: impl FnOnce(Option<&P>) -> P,
    ) -> Self {
        let place = (key, writer.replica);
        let own = self.1.get(&span).and_then(|entries| entries.get(&place));
        let entry = (own.map_or(1, |own| own.0 + 1), change(own.map(|own| &own.1)));
        Self(self.0, [(span, [(place, entry)].into())].into())
    }

    fn entries(&self) -> impl Iterator<Item = (Span, &(K, u64), &(u64, P))> {
        self.1.iter().flat_map(|(span, all)| all.iter().map(|(place, it)| (*span, place, it)))
    }
}

impl<K: Key, P: Data> Crdt for Partials<K, P> {
    /// In order of window, key and replica.
    type Value = Vec<(Span, K, P)>;

    fn merge(&mut self, other: &Self) -> bool {
        let mut changed = false;
        for (span, place, entry) in other.entries() {
            if !self.admits(&span) {
                continue;
            }
            let entries = self.1.entry(span).or_default();
            if entries.get(place).is_none_or(|known| known.0 < entry.0) {
                entries.insert(place.clone(), entry.clone());
                changed = true;
            }
            if self.1.len() > self.0 {
                self.1.pop_first();
            }
        }
        changed
    }

    fn value(&self) -> Self::Value {
        self.entries().map(|(span, (key, _), (_, it))| (span, key.clone(), it.clone())).collect()
    }

    fn parts(&self) -> Vec<Self> {
        let part = |(span, place, entry): (Span, &(K, u64), &(u64, P))| {
            Self(self.0, [(span, [(place.clone(), entry.clone())].into())].into())
        };
        self.entries().map(part).collect()
    }

    fn fingerprint(&self) -> u64 {
        hash_of(&Vec::from_iter(self.entries().map(|(span, place, entry)| (span, place, entry.0))))
    }
}
