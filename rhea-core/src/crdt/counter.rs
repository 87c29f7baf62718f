//! Counters, in which each replica owns one entry.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Crdt, Writable, Writer};

/// A counter that only grows. It stops at `u64::MAX`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GCounter(BTreeMap<u64, u64>);

impl GCounter {
    /// Zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// The delta that adds `amount`.
    #[must_use = "a delta changes nothing until it is merged"]
    pub fn add(&self, amount: u64, writer: Writer) -> Self {
        let own = self.0.get(&writer.replica).unwrap_or(&0).saturating_add(amount);
        Self((own > 0).then_some((writer.replica, own)).into_iter().collect())
    }

    fn total(&self) -> i128 {
        self.0.values().copied().map(i128::from).sum()
    }
}

impl Crdt for GCounter {
    type Value = u64;

    fn merge(&mut self, other: &Self) -> bool {
        other.0.iter().fold(false, |changed, (replica, &count)| {
            let is_higher = count > *self.0.get(replica).unwrap_or(&0);
            if is_higher {
                self.0.insert(*replica, count);
            }
            changed | is_higher
        })
    }

    fn value(&self) -> u64 {
        self.total().try_into().unwrap_or(u64::MAX)
    }

    fn parts(&self) -> Vec<Self> {
        self.0.iter().map(|(&replica, &count)| Self([(replica, count)].into())).collect()
    }
}

impl Writable<u64> for GCounter {
    fn write(&self, amount: u64, writer: Writer) -> Self {
        self.add(amount, writer)
    }
}

/// A counter that goes up and down. Its value stops at the ends of `i64`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PnCounter(GCounter, GCounter);

impl PnCounter {
    /// Zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// The delta that adds `amount`, which may be negative.
    #[must_use = "a delta changes nothing until it is merged"]
    pub fn add(&self, amount: i64, writer: Writer) -> Self {
        let [up, down] = [amount.max(0), amount.min(0)].map(i64::unsigned_abs);
        Self(self.0.add(up, writer), self.1.add(down, writer))
    }
}

impl Crdt for PnCounter {
    type Value = i64;

    fn merge(&mut self, other: &Self) -> bool {
        self.0.merge(&other.0) | self.1.merge(&other.1)
    }

    fn value(&self) -> i64 {
        (self.0.total() - self.1.total()).clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    /// A replica's ups travel with its downs, or a reader could see a value that it never had.
    fn parts(&self) -> Vec<Self> {
        let only_down = self.1.0.keys().filter(|replica| !self.0.0.contains_key(replica));
        let of = |&replica| self.add(0, Writer::new(replica, crate::Timestamp::EPOCH));
        self.0.0.keys().chain(only_down).map(of).collect()
    }
}

impl Writable<i64> for PnCounter {
    fn write(&self, amount: i64, writer: Writer) -> Self {
        self.add(amount, writer)
    }
}
