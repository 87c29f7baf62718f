//! Sets of unbounded size.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::observed::Observed;
use super::{Crdt, Writable, Writer};
use crate::Key;

/// A set that only grows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(bound = "T: Key")]
pub struct GSet<T>(BTreeSet<T>);

impl<T: Key> GSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        Self(BTreeSet::new())
    }

    /// The delta that inserts `element`.
    #[must_use = "a delta changes nothing until it is merged"]
    pub fn insert(&self, element: T) -> Self {
        Self([element].into())
    }
}

impl<T: Key> Default for GSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Key> Crdt for GSet<T> {
    type Value = BTreeSet<T>;

    fn merge(&mut self, other: &Self) -> bool {
        let before = self.0.len();
        self.0.extend(other.0.iter().cloned());
        self.0.len() > before
    }

    fn value(&self) -> BTreeSet<T> {
        self.0.clone()
    }

    fn parts(&self) -> Vec<Self> {
        self.0.iter().map(|element| self.insert(element.clone())).collect()
    }
}

impl<T: Key> Writable<T> for GSet<T> {
    fn write(&self, element: T, _: Writer) -> Self {
        self.insert(element)
    }
}

/// An observed-remove set: of an insertion and a removal that did not see it, the insertion wins.
/// A removed element leaves nothing behind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(bound = "T: Key")]
pub struct OrSet<T>(Observed<T, ()>);

impl<T: Key> OrSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        Self(Observed::default())
    }

    /// Whether it holds `element`.
    pub fn contains(&self, element: &T) -> bool {
        self.0.get(element).next().is_some()
    }

    /// The delta that inserts `element`.
    #[must_use = "a delta changes nothing until it is merged"]
    pub fn insert(&self, element: T, writer: Writer) -> Self {
        Self(self.0.put(element, writer.replica, |_| true, drop))
    }

    /// The delta that undoes the insertions of `element` that this replica has seen.
    #[must_use = "a delta changes nothing until it is merged"]
    pub fn remove(&self, element: &T) -> Self {
        Self(self.0.remove(element))
    }
}

impl<T: Key> Default for OrSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Key> Crdt for OrSet<T> {
    type Value = BTreeSet<T>;

    fn merge(&mut self, other: &Self) -> bool {
        self.0.merge(&other.0)
    }

    fn value(&self) -> BTreeSet<T> {
        self.0.keys().cloned().collect()
    }

    fn parts(&self) -> Vec<Self> {
        self.0.parts().map(Self).collect()
    }

    fn fingerprint(&self) -> u64 {
        self.0.fingerprint()
    }
}

impl<T: Key> Writable<T> for OrSet<T> {
    fn write(&self, element: T, writer: Writer) -> Self {
        self.insert(element, writer)
    }
}
