//! A queue whose entries are saved one by one, under their places.

use std::collections::VecDeque;
use std::ops::{Deref, Range};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Result;

/// A `VecDeque` that knows from where on it has changed.
///
/// It is encoded as nothing, so that it can be a field of a keyed value whose other fields are
/// saved together. [`State::queues`](super::State::queues) saves its entries.
#[derive(Clone)]
pub(crate) struct Queue<T> {
    entries: VecDeque<T>,
    /// The place of the first entry among all that were ever pushed.
    first: u64,
    /// The first place whose entry is not stored as it is.
    unsaved: u64,
}

/// The places of a [`Queue`] that are stored.
pub(crate) type Extent = Range<u64>;

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), first: 0, unsaved: 0 }
    }
}

impl<T> Deref for Queue<T> {
    type Target = VecDeque<T>;

    #[inline]
    fn deref(&self) -> &VecDeque<T> {
        &self.entries
    }
}

impl<T> Queue<T> {
    /// The places of its entries.
    #[inline]
    pub fn places(&self) -> Extent {
        self.first..self.first + self.entries.len() as u64
    }

    #[inline]
    pub fn push_back(&mut self, entry: T) {
        self.entries.push_back(entry);
    }

    #[inline]
    pub fn pop_front(&mut self) -> Option<T> {
        self.pop_front_if(|_| true)
    }

    #[inline]
    pub fn pop_front_if(&mut self, test: impl FnOnce(&T) -> bool) -> Option<T> {
        let entry = self.entries.pop_front_if(|entry| test(entry))?;
        self.first += 1;
        Some(entry)
    }

    /// Takes every entry out.
    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        self.first = self.places().end;
        self.entries.drain(..)
    }

    /// The entries, to change or add to those from `index` on. None may be removed.
    #[inline]
    pub fn change_from(&mut self, index: usize) -> &mut VecDeque<T> {
        self.unsaved = self.unsaved.min(self.first + index as u64);
        &mut self.entries
    }

    /// An entry that is stored, for a change that is not to be.
    pub fn stored_mut(&mut self, index: usize) -> Option<&mut T> {
        self.entries.get_mut(index)
    }

    /// Gives `save` each place that differs from what is `stored`, with its entry if it has one.
    pub(super) fn take_changes(
        &mut self,
        stored: &mut Extent,
        mut save: impl FnMut(u64, Option<&T>) -> Result<()>,
    ) -> Result<()> {
        let places = self.places();
        // A key that was removed and came back has a new queue, whose places begin again.
        let ahead = stored.start..stored.end.min(places.start);
        let behind = stored.start.max(places.end)..stored.end;
        ahead.chain(behind).try_for_each(|gone| save(gone, None))?;
        for place in self.unsaved.max(places.start)..places.end {
            save(place, self.entries.get((place - self.first) as usize))?;
        }
        (self.unsaved, *stored) = (places.end, places);
        Ok(())
    }

    /// Adds the stored entry at `place`. They must come in order.
    pub(super) fn restore(&mut self, place: u64, entry: T) {
        if self.entries.is_empty() {
            self.first = place;
        }
        self.entries.push_back(entry);
        self.unsaved = self.places().end;
    }
}

impl<T> Serialize for Queue<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_unit()
    }
}

impl<'de, T> Deserialize<'de> for Queue<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <()>::deserialize(deserializer).map(|()| Self::default())
    }
}
