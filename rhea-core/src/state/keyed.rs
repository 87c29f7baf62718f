//! A value for each key, which knows what changed since it was last saved.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::Extent;
use crate::{Error, Key, Result};

/// An operator's state by key. Nothing that it returns depends on hash order.
#[derive(Clone)]
pub struct KeyedState<K, V> {
    values: HashMap<K, V>,
    /// `None` until the first save, so that a flow that never saves pays nothing.
    changed: Option<foldhash::HashSet<K>>,
    /// The keys of the latest save, whose queues are saved next.
    just_saved: Vec<K>,
    /// By field, what is stored of each key's queue.
    extents: BTreeMap<&'static str, HashMap<K, Extent>>,
}

crate::brief_debug!([K, V] KeyedState<K, V>);

impl<K: Key, V> Default for KeyedState<K, V> {
    fn default() -> Self {
        Self {
            values: HashMap::default(),
            changed: None,
            just_saved: Vec::new(),
            extents: BTreeMap::new(),
        }
    }
}

#[inline]
fn touch<K: Key>(changed: &mut Option<foldhash::HashSet<K>>, key: &K) {
    if let Some(changed) = changed
        && !changed.contains(key)
    {
        changed.insert(key.clone());
    }
}

/// A function of its own, with no call in it, keeps the table's fields in registers.
#[inline(never)]
fn update_known<'a, K: Key, V, R>(
    values: &mut HashMap<K, V>,
    rows: impl Iterator<Item = (&'a K, R)>,
    update: impl Fn(&mut V, R),
) -> usize {
    rows.map_while(|(key, row)| values.get_mut(key).map(|value| update(value, row))).count()
}

impl<K: Key, V> KeyedState<K, V> {
    /// State with no keys.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many keys have a value.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether none has.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The value of `key`.
    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        self.values.get(key)
    }

    /// The value of `key`, to change it.
    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let value = self.values.get_mut(key)?;
        touch(&mut self.changed, key);
        Some(value)
    }

    /// The value of `key`, made by `initial` if it has none.
    ///
    /// # Errors
    /// If a new key would pass `max_keys`, which
    /// [`Context::limits`](crate::operator::Context::limits) has.
    #[inline]
    pub fn entry(
        &mut self,
        key: &K,
        max_keys: usize,
        initial: impl FnOnce() -> V,
    ) -> Result<&mut V> {
        if self.values.len() >= max_keys && !self.values.contains_key(key) {
            return Err(Error::cap("the number of keys", "max_keys", max_keys));
        }
        touch(&mut self.changed, key);
        Ok(self.values.entry(key.clone()).or_insert_with(initial))
    }

    /// Sets the value of `key`, with no cap, and returns the former one.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        touch(&mut self.changed, &key);
        self.values.insert(key, value)
    }

    /// Takes the value of `key` out.
    pub fn remove(&mut self, key: &K) -> Option<V> {
        let value = self.values.remove(key)?;
        touch(&mut self.changed, key);
        Some(value)
    }

    /// Every key, in order.
    pub fn keys(&self) -> BTreeSet<K> {
        self.values.keys().cloned().collect()
    }

    /// Every entry, in an order that must not reach a result.
    pub(crate) fn unordered(&self) -> impl Iterator<Item = (&K, &V)> {
        self.values.iter()
    }

    /// The values of the keys that the latest save held, for parts that are saved by other means.
    pub(crate) fn for_each_just_saved(
        &mut self,
        mut each: impl FnMut(&K, &mut V) -> Result<()>,
    ) -> Result<()> {
        let mut keys = self.just_saved.iter();
        keys.try_for_each(|key| self.values.get_mut(key).map_or(Ok(()), |value| each(key, value)))
    }

    /// Updates the value of each row's key, until a key has none. Returns how many rows it took.
    #[inline]
    pub(crate) fn update_while_known<'a, R>(
        &mut self,
        mut rows: impl Iterator<Item = (&'a K, R)>,
        update: impl Fn(&mut V, R),
    ) -> usize {
        // A stream without keys has the one key `()`.
        if size_of::<K>() == 0 {
            let Some((key, first)) = rows.next() else { return 0 };
            let Some(value) = self.get_mut(key) else { return 0 };
            update(value, first);
            return 1 + rows.map(|(_, row)| update(value, row)).count();
        }
        if self.changed.is_some() {
            return rows
                .map_while(|(key, row)| self.get_mut(key).map(|value| update(value, row)))
                .count();
        }
        update_known(&mut self.values, rows, update)
    }

    /// Takes every entry out, in an order that must not reach a result.
    pub(crate) fn drain_unordered(&mut self) -> impl Iterator<Item = (K, V)> {
        if let Some(changed) = &mut self.changed {
            changed.extend(self.values.keys().cloned());
        }
        // Draining walks the whole table, so one burst of keys must not leave it large for good.
        self.values.shrink_to(self.values.len() * 4);
        self.values.drain()
    }

    pub(super) fn take_changes(
        &mut self,
        mut save: impl FnMut(&K, Option<&V>) -> Result<()>,
    ) -> Result<()> {
        let mut keys: Vec<_> = match &self.changed {
            Some(changed) => changed.iter().cloned().collect(),
            None => self.values.keys().cloned().collect(),
        };
        keys.sort_unstable();
        keys.iter().try_for_each(|key| save(key, self.values.get(key)))?;
        // A new set, since walking one costs what it once held.
        (self.changed, self.just_saved) = (Some(Default::default()), keys);
        Ok(())
    }

    pub(super) fn queue_parts(
        &mut self,
        field: &'static str,
    ) -> (&mut HashMap<K, V>, &[K], &mut HashMap<K, Extent>) {
        (&mut self.values, &self.just_saved, self.extents.entry(field).or_default())
    }

    pub(super) fn restore(&mut self, entries: impl Iterator<Item = Result<(K, V)>>) -> Result<()> {
        self.values = entries.collect::<Result<_>>()?;
        self.changed = Some(Default::default());
        Ok(())
    }
}
