//! A queue of items with their times, which knows what changed since it was last saved.

use std::collections::VecDeque;

use super::{Extent, Queue};
use crate::batch::Batch;
use crate::operator::Output;
use crate::{Data, Result, Timestamp};

/// The items that an operator holds, first in first out.
#[derive(Clone)]
pub struct Backlog<T> {
    pub(super) entries: Queue<(T, Timestamp)>,
    /// The places and times of the entries that are earlier than all behind them.
    earliest: VecDeque<(u64, Timestamp)>,
    pub(super) stored: Extent,
}

crate::brief_debug!([T] Backlog<T>);

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self { entries: Queue::default(), earliest: VecDeque::new(), stored: 0..0 }
    }
}

impl<T> Backlog<T> {
    /// An empty queue.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many items it holds.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds an item at the back, with no cap.
    #[inline]
    pub fn push(&mut self, item: T, time: Timestamp) {
        self.note(self.entries.places().end, time);
        self.entries.push_back((item, time));
    }

    /// The same, but fails rather than pass `max_held`.
    #[inline]
    pub(crate) fn push_capped(&mut self, item: T, time: Timestamp, max_held: usize) -> Result<()> {
        if self.len() >= max_held {
            return Err(crate::Error::cap("the items that it holds", "max_held", max_held));
        }
        self.push(item, time);
        Ok(())
    }

    /// Takes the first item out, with its time.
    #[inline]
    pub fn pop(&mut self) -> Option<(T, Timestamp)> {
        self.earliest.pop_front_if(|(place, _)| *place == self.entries.places().start);
        self.entries.pop_front()
    }

    /// The item that has `ahead` others ahead of it, with its time.
    pub fn get(&self, ahead: usize) -> Option<&(T, Timestamp)> {
        self.entries.get(ahead)
    }

    /// The earliest time of an item in it.
    pub fn earliest(&self) -> Option<Timestamp> {
        self.earliest.front().map(|(_, time)| *time)
    }

    /// Moves all of `batch` to the back.
    pub(crate) fn append(&mut self, batch: &mut Batch)
    where
        T: 'static,
    {
        batch.drain_timed().for_each(|(item, time)| self.push(item, time));
    }

    /// Emits items from the front, with their times, while the batch has room.
    pub(crate) fn emit(&mut self, out: &mut Output<'_, T>)
    where
        T: Data,
    {
        while !out.is_full()
            && let Some((item, time)) = self.pop()
        {
            out.push_at(item, time);
        }
    }

    /// The same, and pauses if any are left.
    pub(crate) fn emit_all(&mut self, out: &mut Output<'_, T>)
    where
        T: Data,
    {
        self.emit(out);
        if !self.is_empty() {
            out.pause();
        }
    }

    /// Takes every item out.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = (T, Timestamp)> {
        self.earliest.clear();
        self.entries.drain()
    }

    /// The time of the item at the back.
    pub(crate) fn last_time(&self) -> Option<Timestamp> {
        self.entries.back().map(|(_, time)| *time)
    }

    #[inline]
    fn note(&mut self, place: u64, time: Timestamp) {
        while self.earliest.pop_back_if(|(_, other)| *other >= time).is_some() {}
        self.earliest.push_back((place, time));
    }

    pub(super) fn reindex(&mut self) {
        self.earliest.clear();
        for (index, place) in self.entries.places().enumerate() {
            self.note(place, self.entries[index].1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::{Changes, Saved, State};

    #[test]
    fn it_knows_its_earliest_time_and_saves_only_what_changed() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut backlog, mut model, mut saved) =
            (Backlog::new(), VecDeque::new(), Saved::default());
        for item in 0..2000 {
            if random.u8(..5) < 3 {
                let time = Timestamp::from_secs(random.i64(0..50));
                backlog.push(item, time);
                model.push_back((item, time));
            } else {
                assert_eq!(backlog.pop(), model.pop_front());
            }
            assert_eq!(backlog.earliest(), model.iter().map(|(_, time)| *time).min());
            if item % 10 == 0 {
                let mut changes = Changes::new();
                State::saving(&mut changes).backlog("items", &mut backlog).unwrap();
                assert!(changes.len() <= 10);
                saved.apply(changes);
            }
            if item % 100 == 0 {
                backlog = Backlog::new();
                State::restoring(&saved).backlog("items", &mut backlog).unwrap();
                assert_eq!(*backlog.entries, model);
            }
        }
    }
}
