//! The set that keeps only its newest entries.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Crdt, Writable, Writer, hash_of};
use crate::{Data, Timestamp};

/// A time, a replica, and a sequence among that replica's entries of that time.
type Stamp = (Timestamp, u64, u64);

/// The `bound` greatest entries by time, replica and sequence. It reads oldest first, and equal
/// values are separate entries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoundedLwwSet<T>(usize, BTreeMap<Stamp, T>);

impl<T: Data> BoundedLwwSet<T> {
    /// An empty set that keeps `bound` entries.
    pub fn new(bound: usize) -> Self {
        Self(bound, BTreeMap::new())
    }

    /// The delta that inserts `value` as the newest entry.
    #[must_use = "a delta changes nothing until it is merged"]
    pub fn insert(&self, value: T, writer: Writer) -> Self {
        let newest = self.1.last_key_value().map(|((time, ..), _)| *time);
        self.insert_at(value, writer.time_after(newest), writer)
    }

    /// The delta that inserts `value` with a time of its own, such as that of a sample.
    #[must_use = "a delta changes nothing until it is merged"]
    pub fn insert_at(&self, value: T, time: Timestamp, Writer { replica, .. }: Writer) -> Self {
        let mut alike = self.1.range((time, replica, 0)..=(time, replica, u64::MAX));
        let sequence = alike.next_back().map_or(0, |((.., last), _)| last.saturating_add(1));
        let stamp = (time, replica, sequence);
        // A stamp below the cut may be that of an entry which was pushed out.
        Self(self.0, self.admits(&stamp).then_some((stamp, value)).into_iter().collect())
    }

    fn admits(&self, stamp: &Stamp) -> bool {
        self.1.len() < self.0 || self.1.first_key_value().is_some_and(|(least, _)| stamp > least)
    }
}

impl<T: Data> Crdt for BoundedLwwSet<T> {
    type Value = Vec<T>;

    fn merge(&mut self, other: &Self) -> bool {
        let mut changed = false;
        for (stamp, value) in &other.1 {
            if self.admits(stamp) && !self.1.contains_key(stamp) {
                self.1.insert(*stamp, value.clone());
                if self.1.len() > self.0 {
                    self.1.pop_first();
                }
                changed = true;
            }
        }
        changed
    }

    fn value(&self) -> Vec<T> {
        self.1.values().cloned().collect()
    }

    fn parts(&self) -> Vec<Self> {
        self.1.iter().map(|(stamp, value)| Self(self.0, [(*stamp, value.clone())].into())).collect()
    }

    fn fingerprint(&self) -> u64 {
        hash_of(&Vec::from_iter(self.1.keys()))
    }

    fn kind(&self) -> String {
        format!("BoundedLwwSet of {}", self.0)
    }
}

impl<T: Data> Writable<T> for BoundedLwwSet<T> {
    fn write(&self, value: T, writer: Writer) -> Self {
        self.insert(value, writer)
    }
}
