//! Operator state in a form that can be saved and restored.

mod agenda;
mod backlog;
mod keeper;
mod keyed;
mod tasks;
mod timebase;
mod timeline;
mod timers;

use std::collections::BTreeMap;

pub(crate) use agenda::Agenda;
pub use backlog::Backlog;
pub(crate) use keeper::{Deferred, Keeper};
pub use keyed::KeyedState;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use tasks::CommitTasks;
pub(crate) use timebase::shift;
pub(crate) use timeline::Timeline;
pub use timers::Timers;

use crate::codec::from_msgpack;
use crate::{Error, Key, Result};

/// Where one piece of a node's state is kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    /// The name that the operator gave the value or container.
    pub field: String,
    /// The encoded key inside a container, or nothing for a plain value.
    pub key: Vec<u8>,
}

impl Address {
    /// Stands for all of a node's entries, in a change that removes them.
    pub const EVERYTHING: Self = Self { field: String::new(), key: Vec::new() };

    /// Whether it is [`EVERYTHING`](Self::EVERYTHING).
    pub fn is_everything(&self) -> bool {
        self.field.is_empty() && self.key.is_empty()
    }
}

/// What changed in one node since it was last saved, in order. `None` removes an entry.
pub type Changes = Vec<(Address, Option<Vec<u8>>)>;

/// All the saved state of one node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved(BTreeMap<Address, Vec<u8>>);

impl Saved {
    /// Brings it up to date.
    pub fn apply(&mut self, changes: Changes) {
        for (address, value) in changes {
            match value {
                Some(value) => drop(self.0.insert(address, value)),
                None if address.is_everything() => self.0.clear(),
                None => drop(self.0.remove(&address)),
            }
        }
    }

    /// Every entry, in order.
    pub fn entries(&self) -> impl Iterator<Item = (&Address, &[u8])> {
        self.0.iter().map(|(address, value)| (address, &value[..]))
    }

    /// Whether it has no entry.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn field<'a>(&'a self, field: &'a str) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        let first = Address { field: field.to_owned(), key: Vec::new() };
        let entries = self.0.range(first..).take_while(move |(address, _)| address.field == field);
        entries.map(|(address, value)| (&address.key[..], &value[..]))
    }
}

/// Saves or restores an operator's fields. The operator lists them once, for both directions.
pub struct State<'a>(Direction<'a>, Option<&'a mut CommitTasks>);

enum Direction<'a> {
    Save(&'a mut Changes),
    Restore(&'a Saved),
}

impl<'a> State<'a> {
    /// Adds to `changes` what is new since the last save, which the first time is everything.
    pub fn saving(changes: &'a mut Changes) -> Self {
        Self(Direction::Save(changes), None)
    }

    /// The same for a commit, whose tasks are added to `tasks`.
    pub fn committing(changes: &'a mut Changes, tasks: &'a mut CommitTasks) -> Self {
        Self(Direction::Save(changes), Some(tasks))
    }

    /// Fills a fresh operator from `saved`.
    pub fn restoring(saved: &'a Saved) -> Self {
        Self(Direction::Restore(saved), None)
    }

    /// Whether the fields are being filled, so that what derives from them needs rebuilding.
    pub fn is_restoring(&self) -> bool {
        matches!(self.0, Direction::Restore(_))
    }

    /// Has `task` run before this commit is stored, to make safe what the state refers to: a sink
    /// syncs its file here. It may block, on any thread. If it fails, nothing is stored.
    pub fn before_commit(&mut self, task: impl FnOnce() -> Result<()> + Send + 'static) {
        if let Some(tasks) = &mut self.1 {
            tasks.before.push(Box::new(task));
        }
    }

    /// Has `task` run once this commit is stored: a source acknowledges here what it has emitted
    /// so far. It must not block, and may run on any thread, also after the operator is dropped.
    pub fn after_commit(&mut self, task: impl FnOnce() + Send + 'static) {
        if let Some(tasks) = &mut self.1 {
            tasks.after.push(Box::new(task));
        }
    }

    /// While restoring: the saved state, to be restored later.
    pub(crate) fn defer(&self) -> Option<Deferred> {
        let Direction::Restore(saved) = self.0 else { return None };
        Some(Deferred(saved.clone(), timebase::Timebase::current()))
    }

    /// A small value, saved whole when it has changed.
    pub fn value<T: Serialize + DeserializeOwned>(
        &mut self,
        field: &str,
        value: &mut T,
    ) -> Result<()> {
        match &mut self.0 {
            Direction::Save(changes) => {
                let address = Address { field: field.to_owned(), key: Vec::new() };
                changes.push((address, Some(encode(field, value)?)));
            }
            Direction::Restore(saved) => {
                if let Some((_, bytes)) = saved.field(field).next() {
                    *value = decode(field, bytes)?;
                }
            }
        }
        Ok(())
    }

    /// The same for a value that may be absent, which stays distinct from a value that is itself
    /// `None` or `()`.
    pub fn optional<T: Serialize + DeserializeOwned>(
        &mut self,
        field: &str,
        value: &mut Option<T>,
    ) -> Result<()> {
        let mut wrapped = value.take().map(|value| (value,));
        let listed = self.value(field, &mut wrapped);
        *value = wrapped.map(|(value,)| value);
        listed
    }

    /// A queue, of which only the items that came or went are saved.
    pub fn backlog<T: Serialize + DeserializeOwned>(
        &mut self,
        field: &str,
        backlog: &mut Backlog<T>,
    ) -> Result<()> {
        match &mut self.0 {
            Direction::Save(changes) => backlog.take_changes(|place, entry| {
                // Big-endian, so that the saved order is that of the queue.
                let address = Address { field: field.to_owned(), key: place.to_be_bytes().into() };
                changes.push((address, entry.map(|entry| encode(field, entry)).transpose()?));
                Ok(())
            }),
            Direction::Restore(saved) => saved.field(field).try_for_each(|(key, entry)| {
                let place = key.try_into().map_err(|_| {
                    Error::new(format!("the saved state `{field}` is not that of a queue"))
                })?;
                backlog.restore(u64::from_be_bytes(place), decode(field, entry)?);
                Ok(())
            }),
        }
    }

    /// State by key, of which only the keys that changed are saved.
    pub fn keyed<K: Key, V: Serialize + DeserializeOwned>(
        &mut self,
        field: &str,
        state: &mut KeyedState<K, V>,
    ) -> Result<()> {
        match &mut self.0 {
            Direction::Save(changes) => state.take_changes(|key, value| {
                let address = Address { field: field.to_owned(), key: encode(field, key)? };
                changes.push((address, value.map(|value| encode(field, value)).transpose()?));
                Ok(())
            }),
            Direction::Restore(saved) => {
                let entries = saved.field(field);
                state.restore(
                    entries.map(|(key, value)| Ok((decode(field, key)?, decode(field, value)?))),
                )
            }
        }
    }

    /// Timers by key, of which only those that changed are saved.
    pub fn timers<K: Key, T: Key + Copy>(
        &mut self,
        field: &str,
        timers: &mut Timers<K, T>,
    ) -> Result<()> {
        self.keyed(field, &mut timers.by_key)?;
        if self.is_restoring() {
            timers.reindex();
        }
        Ok(())
    }

    /// Refuses, for an operator that holds something with no saved form, such as a future.
    pub fn unsavable(&self, what: &str) -> Result<()> {
        Err(Error::new(format!("its state cannot be saved, because it holds {what}")))
    }
}

fn encode<T: Serialize>(field: &str, value: &T) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value)
        .map_err(|cause| Error::new(format!("cannot save the state `{field}`: {cause}")))
}

fn decode<T: DeserializeOwned>(field: &str, bytes: &[u8]) -> Result<T> {
    from_msgpack(bytes).map_err(|cause| {
        Error::new(format!("the saved state `{field}` does not fit this program: {cause}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn save(state: &mut KeyedState<u8, u32>) -> Changes {
        let mut changes = Changes::new();
        State::saving(&mut changes).keyed("counts", state).unwrap();
        changes
    }

    #[test]
    fn a_save_holds_only_what_changed_and_restores_the_whole() {
        let mut counts = KeyedState::new();
        for key in 0..100 {
            *counts.entry(&key, 100, || 0).unwrap() += 1;
        }
        let mut saved = Saved::default();
        saved.apply(save(&mut counts));
        *counts.get_mut(&7).unwrap() += 1;
        *counts.get_mut(&7).unwrap() += 1;
        counts.remove(&8);
        let changes = save(&mut counts);
        assert_eq!(changes.len(), 2);
        saved.apply(changes);
        assert!(save(&mut counts).is_empty());

        let mut restored = KeyedState::<u8, u32>::new();
        State::restoring(&saved).keyed("counts", &mut restored).unwrap();
        assert_eq!((restored.len(), restored.get(&7), restored.get(&8)), (99, Some(&3), None));
        assert!(save(&mut restored).is_empty());
    }

    #[test]
    fn a_key_past_the_cap_names_the_setting() {
        let mut state = KeyedState::new();
        state.entry(&1, 1, || ()).unwrap();
        assert!(state.entry(&1, 1, || ()).is_ok());
        assert!(state.entry(&2, 1, || ()).unwrap_err().to_string().contains("max_keys"));
    }

    #[test]
    fn timers_fire_by_time_then_key_after_a_restore() {
        let mut timers = Timers::<char, u32>::new();
        for (key, time) in [('c', 5), ('b', 9), ('a', 5), ('b', 1), ('d', 2), ('e', 7)] {
            timers.set(key, time);
        }
        timers.cancel(&'d');
        let (mut changes, mut saved) = (Changes::new(), Saved::default());
        State::saving(&mut changes).timers("due", &mut timers).unwrap();
        saved.apply(changes);
        let mut timers = Timers::<char, u32>::new();
        State::restoring(&saved).timers("due", &mut timers).unwrap();
        let fired: Vec<_> = std::iter::from_fn(|| timers.pop_due(5)).collect();
        assert_eq!((fired, timers.next()), (vec![(1, 'b'), (5, 'a'), (5, 'c')], Some(7)));
    }
}
