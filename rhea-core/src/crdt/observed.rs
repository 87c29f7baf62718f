//! What the observed-remove types share: a removal takes the entries that its replica has seen.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::dots::{Dot, Dots};
use super::hash_of;
use crate::{Data, Key};

const SHARDS: u64 = 64;

/// Tagged entries by key. A tag that was seen and has no entry was removed, so there are no
/// tombstones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(bound = "K: Key, V: Data")]
struct Shard<K, V>(BTreeMap<K, BTreeMap<Dot, V>>, Dots);

impl<K, V> Default for Shard<K, V> {
    fn default() -> Self {
        Self(BTreeMap::new(), Dots::default())
    }
}

impl<K: Key, V: Data> Shard<K, V> {
    fn merge(&mut self, Self(theirs, their_seen): &Self) -> bool {
        let Self(ours, seen) = self;
        let mut has_removed = false;
        if seen.overlaps(their_seen) {
            ours.retain(|key, entries| {
                let (before, kept) = (entries.len(), theirs.get(key));
                entries.retain(|dot, _| {
                    !their_seen.contains(*dot) || kept.is_some_and(|kept| kept.contains_key(dot))
                });
                has_removed |= entries.len() < before;
                !entries.is_empty()
            });
        }
        for (key, entries) in theirs {
            for (dot, value) in entries.iter().filter(|(dot, _)| !seen.contains(**dot)) {
                ours.entry(key.clone()).or_default().insert(*dot, value.clone());
            }
        }
        seen.add_all(their_seen) | has_removed
    }
}

/// Keys are spread over independent shards, which are the parts. An entry thus never travels apart
/// from the removal of those that it replaces, and no reader sees its key vanish in between.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(bound = "K: Key, V: Data")]
pub(super) struct Observed<K, V>(BTreeMap<u8, Shard<K, V>>);

impl<K, V> Default for Observed<K, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

fn shard_of(key: &impl Key) -> u8 {
    (hash_of(key) % SHARDS) as u8
}

impl<K: Key, V: Data> Observed<K, V> {
    pub fn get(&self, key: &K) -> impl Iterator<Item = (&Dot, &V)> + Clone + use<'_, K, V> {
        self.0.get(&shard_of(key)).and_then(|shard| shard.0.get(key)).into_iter().flatten()
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.values().flat_map(|shard| shard.0.keys())
    }

    /// The delta that removes every entry of `key`.
    pub fn remove(&self, key: &K) -> Self {
        let mut seen = Dots::default();
        self.get(key).for_each(|(dot, _)| seen.insert(*dot));
        let shard = (!seen.is_empty()).then(|| (shard_of(key), Shard(BTreeMap::new(), seen)));
        Self(shard.into_iter().collect())
    }

    /// The delta that puts a new entry of `replica` in place of those that `replaces` picks.
    pub fn put(
        &self,
        key: K,
        replica: u64,
        replaces: impl Fn(&Dot) -> bool,
        value: impl FnOnce(Dot) -> V,
    ) -> Self {
        let shard = shard_of(&key);
        let dot = self.0.get(&shard).map_or((replica, 1), |shard| shard.1.next(replica));
        let mut seen = Dots::default();
        let replaced = self.get(&key).map(|(dot, _)| *dot).filter(replaces);
        replaced.chain([dot]).for_each(|dot| seen.insert(dot));
        Self([(shard, Shard([(key, [(dot, value(dot))].into())].into(), seen))].into())
    }

    pub fn merge(&mut self, other: &Self) -> bool {
        let merge = |(number, shard): (&u8, _)| self.0.entry(*number).or_default().merge(shard);
        other.0.iter().map(merge).fold(false, |any, changed| any | changed)
    }

    pub fn parts(&self) -> impl Iterator<Item = Self> {
        self.0.iter().map(|(number, shard)| Self([(*number, shard.clone())].into()))
    }

    /// A tag stands for its value, whose encoding may differ between machines.
    pub fn fingerprint(&self) -> u64 {
        let tags = self.0.iter().map(|(number, Shard(entries, seen))| {
            (number, Vec::from_iter(entries.values().flat_map(BTreeMap::keys)), seen)
        });
        hash_of(&Vec::from_iter(tags))
    }
}
