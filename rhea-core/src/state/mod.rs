//! Operator state in a form that can be saved and restored.

mod agenda;
mod backlog;
mod keeper;
mod keyed;
mod layout;
mod parts;
mod queue;
mod tasks;
#[cfg(test)]
mod tests;
mod timebase;
mod timeline;
mod timers;
mod watch;

use std::collections::BTreeMap;

pub(crate) use agenda::Agenda;
pub use backlog::Backlog;
pub(crate) use keeper::{Deferred, Keeper};
pub use keyed::KeyedState;
pub use layout::check_savable;
pub(crate) use layout::{Form, Layout, describe, layout_of};
pub(crate) use parts::Parts;
pub(crate) use queue::{Extent, Queue};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use tasks::CommitTasks;
pub(crate) use timebase::shift;
pub(crate) use timeline::Timeline;
pub use timers::Timers;
pub use watch::CommitWatch;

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

/// All the saved state of one node. See [`Harness::save`](crate::testing::Harness::save).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved(BTreeMap<Address, Vec<u8>>);

impl Saved {
    /// Brings it up to date.
    #[doc(hidden)]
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
    #[doc(hidden)]
    pub fn entries(&self) -> impl Iterator<Item = (&Address, &[u8])> {
        self.0.iter().map(|(address, value)| (address, &value[..]))
    }

    /// Whether it has no entry.
    #[doc(hidden)]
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

crate::brief_debug!(State<'_>);

enum Direction<'a> {
    Save(&'a mut Changes),
    Restore(&'a Saved),
    Describe(&'a mut Layout),
}

impl<'a> State<'a> {
    /// Adds to `changes` what is new since the last save, which the first time is everything.
    #[doc(hidden)]
    pub fn saving(changes: &'a mut Changes) -> Self {
        Self(Direction::Save(changes), None)
    }

    /// The same for a commit, whose tasks are added to `tasks`.
    #[doc(hidden)]
    pub fn committing(changes: &'a mut Changes, tasks: &'a mut CommitTasks) -> Self {
        Self(Direction::Save(changes), Some(tasks))
    }

    /// Fills a fresh operator from `saved`.
    #[doc(hidden)]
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
            Direction::Describe(layout) => drop(layout.insert(field.into(), Form::value::<T>())),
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
        self.queue(field, &mut backlog.entries, &mut backlog.stored)?;
        if self.is_restoring() {
            backlog.reindex();
        }
        Ok(())
    }

    /// The same for a bare queue, of which the places `stored` are.
    pub(crate) fn queue<T: Serialize + DeserializeOwned>(
        &mut self,
        field: &str,
        queue: &mut Queue<T>,
        stored: &mut Extent,
    ) -> Result<()> {
        match &mut self.0 {
            Direction::Save(changes) => queue.take_changes(stored, placing(changes, field, &[]))?,
            Direction::Restore(saved) => {
                for (key, entry) in saved.field(field) {
                    queue.restore(split_place(field, key)?.1, decode(field, entry)?);
                }
                *stored = queue.places();
            }
            Direction::Describe(layout) => drop(layout.insert(field.into(), Form::queue::<T>())),
        }
        Ok(())
    }

    /// The queue that `queue_of` finds in each value of `state`. List it after `state` itself.
    pub(crate) fn queues<K: Key, V, T: Serialize + DeserializeOwned>(
        &mut self,
        field: &'static str,
        state: &mut KeyedState<K, V>,
        queue_of: impl Fn(&mut V) -> Option<&mut Queue<T>>,
    ) -> Result<()> {
        let (values, just_saved, extents) = state.queue_parts(field);
        match &mut self.0 {
            Direction::Save(changes) => {
                for key in just_saved {
                    let (mut stored, mut none) = (extents.remove(key), Queue::default());
                    let queue = values.get_mut(key).and_then(&queue_of).unwrap_or(&mut none);
                    if stored.is_some() || !queue.is_empty() {
                        let prefix = encode(field, key)?;
                        let save = placing(changes, field, &prefix);
                        queue.take_changes(stored.get_or_insert_default(), save)?;
                        extents
                            .extend(stored.filter(|it| !it.is_empty()).map(|it| (key.clone(), it)));
                    }
                }
            }
            Direction::Restore(saved) => {
                for (key, entry) in saved.field(field) {
                    let (key, place) = split_place(field, key)?;
                    let key = decode(field, key)?;
                    let queue = values.get_mut(&key).and_then(&queue_of);
                    let queue = queue.ok_or_else(|| misfit(field, "it belongs to no key"))?;
                    queue.restore(place, decode(field, entry)?);
                    extents.insert(key, queue.places());
                }
            }
            Direction::Describe(layout) => drop(layout.insert(field.into(), Form::queue::<T>())),
        }
        Ok(())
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
            Direction::Describe(layout) => {
                layout.insert(field.into(), Form::keyed::<K, V>());
                Ok(())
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
        Err(Error::new(format!("its state cannot be saved, because it holds {what}")).help(
            "keep it out of durable delivery: put it ahead of `drop_when_busy` or \
             `latest_when_busy`, or behind `.delivery(Delivery::Reliable)`",
        ))
    }
}

fn encode<T: Serialize>(field: &str, value: &T) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value)
        .map_err(|cause| Error::new(format!("cannot save the state `{field}`: {cause}")))
}

fn decode<T: DeserializeOwned>(field: &str, bytes: &[u8]) -> Result<T> {
    from_msgpack(bytes).map_err(|cause| misfit(field, cause))
}

fn misfit(field: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the saved state `{field}` does not fit this program: {cause}"))
        .help("run the program that saved it, or give it up with `--discard-state {node}`")
}

/// Saves a queue's entries under `prefix` and their places: big-endian, so that they sort in order.
fn placing<'a, T: Serialize>(
    changes: &'a mut Changes,
    field: &'a str,
    prefix: &'a [u8],
) -> impl FnMut(u64, Option<&T>) -> Result<()> + 'a {
    move |place, entry| {
        let key = [prefix, &place.to_be_bytes()].concat();
        let value = entry.map(|entry| encode(field, entry)).transpose()?;
        changes.push((Address { field: field.to_owned(), key }, value));
        Ok(())
    }
}

fn split_place<'a>(field: &str, key: &'a [u8]) -> Result<(&'a [u8], u64)> {
    let (prefix, place) = key.split_last_chunk().ok_or_else(|| misfit(field, "it is no queue"))?;
    Ok((prefix, u64::from_be_bytes(*place)))
}
