//! The messages that wait on one edge.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::batch::Batch;
use crate::{Error, Progress, Timestamp};

/// What travels down an edge, in order.
#[derive(Clone, Debug)]
pub enum Message {
    /// Items, at least one.
    Items(Batch),
    /// The stream's time has advanced.
    Time(Progress),
    /// Whether the producer is held up by a full queue on a cycle, so that nothing more comes here
    /// until some queue stretches.
    Stalled(bool),
    /// Nothing follows.
    End(End),
}

/// Why nothing more comes down an edge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum End {
    /// The stream completed.
    Complete,
    /// The stream failed.
    Error(Error),
    /// The flow was stopped. The stream did not end, so no window closes.
    Stop,
}

/// A size in items and in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    pub items: usize,
    pub bytes: usize,
}

impl Load {
    pub fn times(self, factor: usize) -> Self {
        Self { items: self.items.saturating_mul(factor), bytes: self.bytes.saturating_mul(factor) }
    }

    pub fn is_below(self, limit: Self) -> bool {
        self.items < limit.items && self.bytes < limit.bytes
    }
}

struct Entry {
    batch: Batch,
    bytes: usize,
    /// The progress that follows these items.
    then: Option<Progress>,
    /// Whether a checkpoint has it as it is.
    is_saved: bool,
}

/// Newer times replace older ones and small batches merge, so its memory follows its [`Load`].
pub(super) struct Queue {
    time: Option<Progress>,
    entries: VecDeque<Entry>,
    /// How many entries have left, which is the place of the first.
    first: u64,
    stalled: Option<bool>,
    end: Option<End>,
    load: Load,
    /// Batches merge up to this size.
    batch: Load,
    /// Whether only the newest item is kept.
    latest: bool,
    /// A buffer that the consumer has finished with.
    spare: Option<Batch>,
}

impl Queue {
    pub fn new(batch: Load, latest: bool) -> Self {
        let (entries, load) = Default::default();
        Self {
            time: None,
            entries,
            first: 0,
            stalled: None,
            end: None,
            load,
            batch,
            latest,
            spare: None,
        }
    }

    pub fn load(&self) -> Load {
        self.load
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
            && self.time.is_none()
            && self.stalled.is_none()
            && self.end.is_none()
    }

    /// Whether it holds fewer than `batches` full batches. A `latest` queue always has room.
    pub fn has_room(&self, batches: usize) -> bool {
        self.latest || self.load.is_below(self.batch.times(batches))
    }

    /// Returns how many items were dropped to make way.
    pub fn push(&mut self, message: Message) -> usize {
        match message {
            Message::Items(mut batch) => {
                let bytes = batch.bytes();
                return self.push_items(&mut batch, bytes);
            }
            Message::Time(progress) => match self.entries.back_mut() {
                Some(last) => (last.then, last.is_saved) = (Some(progress), false),
                None => self.time = Some(progress),
            },
            Message::Stalled(stalled) => self.stalled = Some(stalled),
            Message::End(end) => drop(self.end.get_or_insert(end)),
        }
        0
    }

    /// Takes the items of `batch`, and leaves it an empty buffer. Returns how many were dropped.
    pub fn push_items(&mut self, batch: &mut Batch, mut bytes: usize) -> usize {
        if batch.is_empty() {
            return 0;
        }
        let mut dropped = 0;
        if self.latest {
            bytes /= batch.len();
            dropped = self.drop_items() + batch.count();
            batch.skip(batch.len() - 1);
            dropped -= batch.count();
        }
        self.load.items += batch.len();
        self.load.bytes += bytes;
        match self.entries.back_mut() {
            Some(last)
                if last.batch.len() + batch.len() <= self.batch.items
                    && last.bytes + bytes <= self.batch.bytes =>
            {
                last.batch.append(batch);
                last.bytes += bytes;
                last.is_saved = false;
            }
            _ => {
                let empty = self.spare.take().unwrap_or_else(|| Batch::new(batch.item_type()));
                self.entries.push_back(Entry {
                    batch: std::mem::replace(batch, empty),
                    bytes,
                    then: None,
                    is_saved: false,
                });
            }
        }
        dropped
    }

    pub fn pop(&mut self) -> Option<Message> {
        if let Some(progress) = self.time.take() {
            return Some(Message::Time(progress));
        }
        if let Some(Entry { batch, bytes, then, .. }) = self.entries.pop_front() {
            self.first += 1;
            self.load.items -= batch.len();
            self.load.bytes -= bytes;
            self.time = then;
            return Some(Message::Items(batch));
        }
        self.stalled.take().map(Message::Stalled).or_else(|| self.end.take().map(Message::End))
    }

    /// Returns the batch just popped, with whatever its consumer left in it.
    pub fn give_back(&mut self, batch: Batch) {
        if batch.is_empty() {
            self.spare = Some(batch);
            return;
        }
        let bytes = batch.bytes();
        self.load.items += batch.len();
        self.load.bytes += bytes;
        self.first = self.first.saturating_sub(1);
        self.entries.push_front(Entry { batch, bytes, then: self.time.take(), is_saved: false });
    }

    /// Removes all items, keeps the time reached, and returns their number.
    pub fn drop_items(&mut self) -> usize {
        (self.load, self.first) = (Load::default(), self.places().end);
        let mut dropped = 0;
        for entry in self.entries.drain(..) {
            dropped += entry.batch.count();
            self.time = entry.then.or(self.time);
        }
        dropped
    }

    /// Removes everything, and returns the number of items.
    pub fn clear(&mut self) -> usize {
        let dropped = self.drop_items();
        *self = Self { first: self.first, ..Self::new(self.batch, self.latest) };
        dropped
    }

    /// The time that waits before its batches, and the end that waits after them.
    pub fn around(&self) -> (Option<Progress>, Option<&End>) {
        (self.time, self.end.as_ref())
    }

    /// The places of its batches, which stay theirs while they wait.
    pub fn places(&self) -> std::ops::Range<u64> {
        self.first..self.first + self.entries.len() as u64
    }

    /// Gives `save` each batch that is new or has changed, with its place and the time after it.
    pub fn take_unsaved(
        &mut self,
        mut save: impl FnMut(u64, &Message, Option<Progress>) -> crate::Result<()>,
    ) -> crate::Result<()> {
        for (place, entry) in (self.first..).zip(&mut self.entries) {
            if !std::mem::replace(&mut entry.is_saved, true) {
                save(place, &Message::Items(entry.batch.clone()), entry.then)?;
            }
        }
        Ok(())
    }

    /// Puts a saved batch back, behind those before it.
    pub fn restore(&mut self, place: u64, batch: Batch, then: Option<Progress>) {
        self.first = place.saturating_sub(self.entries.len() as u64);
        let bytes = batch.bytes();
        self.load.items += batch.len();
        self.load.bytes += bytes;
        self.entries.push_back(Entry { batch, bytes, then, is_saved: true });
    }

    pub fn times(&self) -> impl Iterator<Item = Timestamp> + '_ {
        self.entries.iter().flat_map(|entry| entry.batch.times()).copied()
    }
}
