//! Messages that wait at either end of a link, and may still be dropped.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;

/// One encoded message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Parcel {
    pub kind: Kind,
    pub items: u32,
    pub bytes: Bytes,
}

/// What a link may do with a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Dropped only by the link's stated rule, and then counted.
    Items,
    /// Replaced by the next mark with the same number, if no items lie between them.
    Mark(u8),
    /// The last message. Never dropped.
    End,
}

impl Parcel {
    /// The memory that it takes, so that tiny messages fill a backlog too.
    pub(super) fn weight(&self) -> usize {
        self.bytes.len() + size_of::<Dated>()
    }
}

/// A message and when it was made, from which it may go stale.
#[derive(Clone, Debug)]
pub(crate) struct Dated {
    pub parcel: Parcel,
    /// Microseconds on this machine's clock.
    pub born: i64,
}

impl Dated {
    fn is_stale(&self, now: Duration, max_age: Duration) -> bool {
        let age = now.as_micros() as i128 - i128::from(self.born);
        self.parcel.kind == Kind::Items && age > max_age.as_micros() as i128
    }
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    entries: VecDeque<Dated>,
    pub weight: usize,
    pub items: u64,
    pub dropped: u64,
}

impl Queue {
    pub fn push(&mut self, entry: Dated) {
        self.weight += entry.parcel.weight();
        self.items += u64::from(entry.parcel.items);
        self.entries.push_back(entry);
        self.supersede(self.entries.len() - 1);
    }

    /// Puts back a message that was taken from the front.
    pub fn restore(&mut self, entry: Dated) {
        self.weight += entry.parcel.weight();
        self.items += u64::from(entry.parcel.items);
        self.entries.push_front(entry);
    }

    pub fn front(&self) -> Option<&Parcel> {
        self.entries.front().map(|entry| &entry.parcel)
    }

    pub fn pop(&mut self) -> Option<Dated> {
        self.remove(0)
    }

    /// Drops the oldest message of items, and says whether there was one.
    pub fn drop_oldest(&mut self) -> bool {
        let Some(at) = self.entries.iter().position(|e| e.parcel.kind == Kind::Items) else {
            return false;
        };
        self.dropped += self.remove(at).map_or(0, |entry| u64::from(entry.parcel.items));
        let mut next = at;
        while self.entries.get(next).is_some_and(|e| matches!(e.parcel.kind, Kind::Mark(_))) {
            if !self.supersede(next) {
                next += 1;
            }
        }
        true
    }

    /// Drops the front message for as long as it is older than `max_age`.
    pub fn drop_stale(&mut self, now: Duration, max_age: Duration) {
        while self.entries.front().is_some_and(|entry| entry.is_stale(now, max_age)) {
            self.drop_oldest();
        }
    }

    /// Forgets every message, without counting any as dropped.
    pub fn clear(&mut self) {
        *self = Self { dropped: self.dropped, ..Self::default() };
    }

    /// Removes the mark that the entry at `at` replaces, and says whether there was one.
    fn supersede(&mut self, at: usize) -> bool {
        let kind = self.entries[at].parcel.kind;
        let earlier = (0..at).rev().map(|i| (i, self.entries[i].parcel.kind));
        let replaced = earlier
            .take_while(|(_, other)| matches!(other, Kind::Mark(_)))
            .find(|(_, other)| *other == kind);
        replaced.and_then(|(i, _)| self.remove(i)).is_some()
    }

    fn remove(&mut self, at: usize) -> Option<Dated> {
        let entry = self.entries.remove(at)?;
        self.weight -= entry.parcel.weight();
        self.items -= u64::from(entry.parcel.items);
        Some(entry)
    }
}
