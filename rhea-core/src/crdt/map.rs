//! A map whose values are CRDTs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::dots::Dot;
use super::observed::Observed;
use super::{Crdt, Writable, Writer, hash_of};
use crate::Key;

/// An observed-remove map. A key starts from `C::default()`, and again after it is removed.
///
/// An update that a removal did not see keeps the key, with all that the updating replica has
/// contributed to it. What the other replicas contributed is gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(bound = "K: Key, C: Crdt")]
pub struct OrMap<K, C>(Observed<K, Contribution<C>>);

/// One replica's changes to one key, and the id under which it makes them. That id is new after
/// each removal, so that a tag inside the value is never used twice.
type Contribution<C> = (u64, C);

impl<K: Key, C: Crdt + Default> OrMap<K, C> {
    /// An empty map.
    pub fn new() -> Self {
        Self(Observed::default())
    }

    /// The CRDT under `key`.
    pub fn get(&self, key: &K) -> Option<C> {
        self.0.get(key).next().is_some().then(|| joined(self.0.get(key)))
    }

    /// The delta that applies to `key` the delta that `change` returns.
    #[must_use = "a delta changes nothing until it is merged"]
    pub fn update(&self, key: K, writer: Writer, change: impl FnOnce(&C, Writer) -> C) -> Self {
        let is_own = |dot: &Dot| dot.0 == writer.replica;
        let all = self.0.get(&key);
        let own = all.clone().filter(|(dot, _)| is_own(dot));
        Self(self.0.put(key, writer.replica, is_own, |dot| {
            let replica = own.clone().last().map_or_else(|| hash_of(&dot), |(_, (id, _))| *id);
            let mut contribution = joined(own);
            contribution.merge(&change(&joined(all), Writer { replica, ..writer }));
            (replica, contribution)
        }))
    }

    /// The delta that removes `key`, as far as this replica has seen it.
    #[must_use = "a delta changes nothing until it is merged"]
    pub fn remove(&self, key: &K) -> Self {
        Self(self.0.remove(key))
    }
}

fn joined<'a, C: Crdt + Default>(
    entries: impl Iterator<Item = (&'a Dot, &'a Contribution<C>)>,
) -> C {
    let mut all = C::default();
    entries.for_each(|(_, (_, contribution))| _ = all.merge(contribution));
    all
}

impl<K: Key, C: Crdt + Default> Default for OrMap<K, C> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Key, C: Crdt + Default> Crdt for OrMap<K, C> {
    type Value = BTreeMap<K, C::Value>;

    fn merge(&mut self, other: &Self) -> bool {
        self.0.merge(&other.0)
    }

    fn value(&self) -> Self::Value {
        self.0.keys().map(|key| (key.clone(), joined(self.0.get(key)).value())).collect()
    }

    fn parts(&self) -> Vec<Self> {
        self.0.parts().map(Self).collect()
    }

    fn fingerprint(&self) -> u64 {
        self.0.fingerprint()
    }

    fn kind(&self) -> String {
        format!("OrMap<{}>", C::default().kind())
    }
}

impl<K: Key, T, C: Writable<T> + Default> Writable<(K, T)> for OrMap<K, C> {
    fn write(&self, (key, item): (K, T), writer: Writer) -> Self {
        self.update(key, writer, |value, writer| value.write(item, writer))
    }
}
