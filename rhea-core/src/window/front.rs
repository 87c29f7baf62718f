//! The newest pane of all keys together.
//!
//! Where keys share one time, nearly every item falls in the same pane. Keeping that pane's
//! partials apart makes the table that each item looks into a quarter of the size of the tracks',
//! and its cache misses are most of a window's cost.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::grid::Bounds;
use crate::agg::Aggregate;
use crate::keyed::Entry;
use crate::state::{KeyedState, State};
use crate::{Key, Result, Timestamp};

/// A pane's start and end, and when its first window is due.
type Span = (Timestamp, Timestamp, Timestamp);

pub(super) struct Front<K, P> {
    span: Span,
    /// For each key, the number of its items and their partial.
    shares: KeyedState<K, (usize, P)>,
}

impl<K: Key, P: Serialize + DeserializeOwned> Front<K, P> {
    pub fn new() -> Self {
        Self { span: (Timestamp::MIN, Timestamp::MIN, Timestamp::MAX), shares: KeyedState::new() }
    }

    /// Adds the leading items that fall in the pane and whose key it has, and returns their number.
    #[inline(never)]
    pub fn add_run<T, A: Aggregate<T, Partial = P>>(
        &mut self,
        aggregate: &A,
        entries: &[Entry<K, T>],
        times: &[Timestamp],
    ) -> usize {
        let (start, end, _) = self.span;
        let inside = |time: &Timestamp| {
            time.as_nanos().wrapping_sub(start.as_nanos()).cast_unsigned()
                < end.as_nanos().abs_diff(start.as_nanos())
        };
        let rows = entries.iter().zip(times).map_while(|(entry, time)| match entry {
            Entry::Item(key, item) if inside(time) => Some((key, (item, *time))),
            _ => None,
        });
        self.shares.update_while_known(rows, |(count, partial), (item, time)| {
            aggregate.add(partial, item, time);
            *count += 1;
        })
    }

    pub fn contains(&self, time: Timestamp) -> bool {
        (self.span.0..self.span.1).contains(&time)
    }

    /// Whether `time` lies past every pane that has been the front.
    pub fn is_behind(&self, time: Timestamp) -> bool {
        time >= self.span.1
    }

    pub fn is_due(&self, time: Timestamp) -> bool {
        self.span.2 <= time
    }

    /// Starts the share of a key that it does not have.
    pub fn start(&mut self, key: &K, partial: P, max_keys: usize) -> Result<()> {
        self.shares.entry(key, max_keys, || (1, partial)).map(drop)
    }

    /// Takes over a pane, once the former one has been [emptied](Self::empty).
    pub fn open(&mut self, (pane, due): (Bounds, Timestamp)) {
        self.span = (pane.start, pane.end, due);
    }

    /// Gives up the pane: its span, and each key's share in no fixed order.
    pub fn empty(&mut self) -> (Span, impl Iterator<Item = (K, (usize, P))>) {
        let closed = (self.span.1, self.span.1, Timestamp::MAX);
        (std::mem::replace(&mut self.span, closed), self.shares.drain_unordered())
    }

    pub fn items(&self) -> usize {
        self.shares.unordered().map(|(_, (count, _))| count).sum()
    }

    pub fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("front_span", &mut self.span)?;
        state.keyed("front", &mut self.shares)
    }
}
