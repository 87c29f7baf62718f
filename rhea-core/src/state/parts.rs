//! The state of one operator for each key, saved as entries of the node that drives them.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::{Address, Changes, Direction, Saved, State, decode, encode, misfit};
use crate::{Key, Result};

/// Begins the name of each field of a part.
const PREFIX: &str = "each/";

/// Which entries are stored for each key, so that they can be removed with it.
pub(crate) struct Parts<K> {
    stored: HashMap<K, BTreeSet<Address>>,
    removed: Vec<Address>,
}

impl<K: Key> Parts<K> {
    pub fn new() -> Self {
        Self { stored: HashMap::default(), removed: Vec::new() }
    }

    /// Has the next [`flush`](Self::flush) remove what is stored for `key`.
    pub fn forget(&mut self, key: &K) {
        self.removed.extend(self.stored.remove(key).into_iter().flatten());
    }

    /// Call it before any [`save`](Self::save) of the same round.
    pub fn flush(&mut self, state: &mut State<'_>) {
        if let Direction::Save(changes) = &mut state.0 {
            changes.extend(self.removed.drain(..).map(|address| (address, None)));
        }
    }

    /// Saves what `list` lists, as the part of `key`.
    pub fn save(
        &mut self,
        key: &K,
        state: &mut State<'_>,
        list: impl FnOnce(&mut State<'_>) -> Result<()>,
    ) -> Result<()> {
        let State(Direction::Save(changes), tasks) = state else { return Ok(()) };
        let mut own = Changes::new();
        list(&mut State(Direction::Save(&mut own), tasks.as_deref_mut()))?;
        let encoded = encode(PREFIX, key)?;
        let stored = self.stored.entry(key.clone()).or_default();
        for (Address { field, key }, value) in own {
            let length = (encoded.len() as u32).to_be_bytes();
            let key = [&length[..], &encoded, &key].concat();
            let address = Address { field: format!("{PREFIX}{field}"), key };
            match value {
                Some(_) => stored.insert(address.clone()),
                None => stored.remove(&address),
            };
            changes.push((address, value));
        }
        Ok(())
    }

    /// While restoring: the saved state of each key.
    pub fn restore(&mut self, state: &State<'_>) -> Result<BTreeMap<K, Saved>> {
        let mut parts = BTreeMap::<K, Saved>::new();
        let Direction::Restore(saved) = state.0 else { return Ok(parts) };
        for (address, value) in saved.entries() {
            let Some(field) = address.field.strip_prefix(PREFIX) else { continue };
            let split = address.key.split_first_chunk().and_then(|(length, rest)| {
                rest.split_at_checked(u32::from_be_bytes(*length) as usize)
            });
            let (key, rest) = split.ok_or_else(|| misfit(field, "it belongs to no key"))?;
            let key: K = decode(field, key)?;
            self.stored.entry(key.clone()).or_default().insert(address.clone());
            let own = Address { field: field.to_owned(), key: rest.to_vec() };
            parts.entry(key).or_default().0.insert(own, value.to_vec());
        }
        Ok(parts)
    }

    /// While describing: adds the fields that `list` lists, as those of a part.
    pub fn describe(
        state: &mut State<'_>,
        list: impl FnOnce(&mut State<'_>) -> Result<()>,
    ) -> Result<()> {
        let Direction::Describe(layout) = &mut state.0 else { return Ok(()) };
        let own = super::describe(list)?;
        layout.extend(own.into_iter().map(|(field, form)| (format!("{PREFIX}{field}"), form)));
        Ok(())
    }
}
