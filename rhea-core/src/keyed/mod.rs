//! Streams whose items have keys.

mod apply;
mod around;
mod copies;
mod remember;
mod silence;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use around::Clip;
use serde::{Deserialize, Serialize};
pub use silence::Presence;

use crate::batch::{Batch, ItemType};
use crate::graph::{Node, Port, common_step};
use crate::ops::{amend_node, map_node};
use crate::stream::node_settings;
use crate::time::readable;
use crate::{Data, Key, Stream};

/// A stream whose items each have a key. Windows, state and timers behind it work per key.
#[must_use = "a stream runs only if it leads to a sink of a flow"]
pub struct Keyed<K, T> {
    pub(crate) entries: Stream<Entry<K, T>>,
    /// `Some` where each key has its own time: an entry at `t` then says that no item of its key
    /// older than `t` less this is to come.
    pub(crate) key_lateness: Option<Duration>,
    pub(crate) time_to_live: Option<Duration>,
}

crate::brief_debug!([K, T] Keyed<K, T> { entries });

/// What travels down the edges of a keyed stream.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Entry<K, T> {
    #[serde(rename = "i")]
    Item(K, T),
    /// The key's time has moved on without an item. Only where each key has its own time.
    #[serde(rename = "t")]
    Tick(K),
}

impl<K: Key, T: Data> Entry<K, T> {
    #[inline]
    pub fn key(&self) -> &K {
        let (Self::Item(key, _) | Self::Tick(key)) = self;
        key
    }

    #[inline]
    pub fn item(&self) -> Option<&T> {
        if let Self::Item(_, item) = self { Some(item) } else { None }
    }

    /// The type of an edge that may carry ticks, which the counters leave out.
    pub fn with_ticks() -> ItemType {
        let count = |batch: &Batch| batch.items::<Self>().iter().filter_map(Self::item).count();
        ItemType::of::<Self>().counted_by(count)
    }
}

impl<K, T> Clone for Keyed<K, T> {
    fn clone(&self) -> Self {
        Self { entries: self.entries.clone(), ..*self }
    }
}

impl<K, T> From<&Keyed<K, T>> for Keyed<K, T> {
    fn from(keyed: &Keyed<K, T>) -> Self {
        keyed.clone()
    }
}

impl<T: Data> Stream<T> {
    /// Gives each item a key, so that what follows works per key. `key` must be pure.
    /// ```text
    /// in:  --a1----b1----a2----|
    /// out: --a:a1--b:b1--a:a2--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** a panic in `key` becomes an error, behind the items before it.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([7, 12], |s| s.key_by(|n| n % 2).pairs()), [(1, 7), (0, 12)]);
    /// ```
    #[track_caller]
    pub fn key_by<K: Key>(&self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Keyed<K, T> {
        let entries = self.then(map_node("key_by", move |item| Entry::Item(key(&item), item)));
        Keyed { entries, key_lateness: None, time_to_live: None }
    }
}

impl<K: Key, T: Data> Keyed<K, T> {
    node_settings!();

    /// The output that it stands for.
    #[doc(hidden)]
    pub fn port(&self) -> &Port {
        self.entries.port()
    }

    /// Declares a value that the node's closure captures. See [`Stream::parameter`].
    pub fn parameter(&self, name: &str, value: impl std::fmt::Display) -> Self {
        Self { entries: self.entries.parameter(name, value), ..*self }
    }

    /// Sets the promise of the node's outgoing edges. See [`Stream::delivery`].
    pub fn delivery(&self, delivery: crate::config::Delivery) -> Self {
        Self { entries: self.entries.delivery(delivery), ..*self }
    }

    /// Tells placement how many items a second the node emits, over all keys.
    pub fn hint_rate(&self, items_per_second: f64) -> Self {
        Self { entries: self.entries.hint_rate(items_per_second), ..*self }
    }

    /// Tells placement how many items the node emits for each that it takes.
    pub fn hint_selectivity(&self, out_per_in: f64) -> Self {
        Self { entries: self.entries.hint_selectivity(out_per_in), ..*self }
    }

    /// Tells placement how many bytes one of the node's items takes on a link, with its key.
    pub fn hint_size(&self, bytes: usize) -> Self {
        Self { entries: self.entries.hint_size(bytes), ..*self }
    }

    /// Has the operators that follow forget a key once it has had no item for `time_to_live`, in
    /// item time. Its next item then starts afresh. Windows keep only what is open, and ignore it.
    pub fn time_to_live(&self, time_to_live: Duration) -> Self {
        Self { time_to_live: Some(time_to_live), ..self.clone() }
    }

    /// [`Stream::map`], keeping each item's key.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([7], |s| s.key_by(|n| n % 2).map(|n| n * 10).pairs()), [(1, 70)]);
    /// ```
    #[track_caller]
    pub fn map<U: Data>(&self, f: impl Fn(T) -> U + Send + Sync + 'static) -> Keyed<K, U> {
        self.then(map_node("map", move |entry: Entry<K, T>| match entry {
            Entry::Item(key, item) => Entry::Item(key, f(item)),
            Entry::Tick(key) => Entry::Tick(key),
        }))
    }

    /// [`Stream::filter`], keeping each item's key. A key's time still advances for the items that
    /// it drops.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([7, 12], |s| s.key_by(|n| n % 2).filter(|n| *n > 9).pairs()), [(0, 12)]);
    /// ```
    #[track_caller]
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        if self.key_lateness.is_none() {
            let entries = self.entries.filter(move |entry| entry.item().is_some_and(&keep));
            return Self { entries, ..*self };
        }
        self.then(amend_node("filter", move |entry: &mut Entry<K, T>| {
            if entry.item().is_some_and(|item| !keep(item)) {
                *entry = Entry::Tick(entry.key().clone());
            }
        }))
    }

    /// The items with their keys, as a plain stream.
    ///
    /// Where each key has its own time, the plain stream has none in common, and a window behind it
    /// closes only at the end. Give it one with [`Stream::event_time`].
    #[track_caller]
    pub fn pairs(&self) -> Stream<(K, T)> {
        self.unkey("pairs", |key, item| (key, item))
    }

    /// The items without their keys. See [`pairs`](Self::pairs).
    #[track_caller]
    pub fn values(&self) -> Stream<T> {
        self.unkey("values", |_, item| item)
    }

    #[track_caller]
    fn unkey<U: Data>(&self, op: &'static str, f: fn(K, T) -> U) -> Stream<U> {
        let items = match self.key_lateness {
            Some(_) => self.entries.filter(|entry| entry.item().is_some()),
            None => self.entries.clone(),
        };
        items.then(map_node(op, move |entry| match entry {
            Entry::Item(key, item) => f(key, item),
            Entry::Tick(_) => unreachable!("ticks are filtered out wherever there can be any"),
        }))
    }

    /// [`then`](Self::then) for a node that keeps state by key, and so obeys the time to live.
    fn stateful<U: Data>(&self, mut node: Node) -> Keyed<K, U> {
        let Some(span) = self.time_to_live else { return self.then(node) };
        let step = node.traits.reads_time.map_or(span, |step| common_step(step, span));
        node.traits.reads_time = Some(step);
        let node = node.refuse_if(span.is_zero(), "its time to live is zero", "give a longer one");
        self.then(node).parameter("time_to_live", readable(span))
    }

    /// The keyed stream of a new node that has this stream as its only input, and keeps its time.
    pub(crate) fn then<U: Data>(&self, mut node: Node) -> Keyed<K, U> {
        if self.key_lateness.is_some() && node.outputs.is_empty() {
            node.outputs.push(Entry::<K, U>::with_ticks());
        }
        let Self { key_lateness, time_to_live, .. } = *self;
        Keyed { entries: self.entries.then(node.per_key()), key_lateness, time_to_live }
    }
}
