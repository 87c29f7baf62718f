//! The messages that a sender holds until they are acknowledged, cut into payloads on demand.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;

use super::queue::{Dated, Kind, Parcel, Queue};
use super::wire::{RECORD_HEADER, Record, micros};
use super::{Class, Terms};
use crate::config::WhenFull;
use crate::strategy::Frame;

/// Up to this size a message is copied, so that it can share a frame with the next.
const PACK_UP_TO: usize = 2048;
/// A `latest` link starts no message while this many are on their way, unless they are small.
const LATEST_IN_FLIGHT: usize = 2;
/// The weight up to which they count as small.
const LATEST_WEIGHT: usize = 16 << 10;

#[derive(Debug)]
pub(super) struct Backlog {
    terms: Terms,
    waiting: Queue,
    /// Messages that the stream has reached, each with the offset of its end.
    started: VecDeque<(u64, Dated)>,
    started_weight: usize,
    /// What remains to be cut of the last message started.
    rest: Bytes,
    /// The length of the stream so far.
    pub offset: u64,
    /// Items acknowledged.
    pub delivered: u64,
    /// The end, once acknowledged. A receiver that restarts needs it again.
    pub delivered_end: Option<Dated>,
}

impl Backlog {
    pub fn new(terms: Terms) -> Self {
        Self {
            terms,
            waiting: Queue::default(),
            started: VecDeque::new(),
            started_weight: 0,
            rest: Bytes::new(),
            offset: 0,
            delivered: 0,
            delivered_end: None,
        }
    }

    pub fn is_full(&self) -> bool {
        self.weight() >= self.terms.max_backlog.max(1)
    }

    pub fn weight(&self) -> usize {
        self.waiting.weight + self.started_weight
    }

    pub fn items(&self) -> u64 {
        let started = self.started.iter().map(|(_, entry)| u64::from(entry.parcel.items));
        self.waiting.items + started.sum::<u64>()
    }

    pub fn dropped(&self) -> u64 {
        self.waiting.dropped
    }

    pub fn push(&mut self, born: Duration, parcel: Parcel) {
        match (parcel.kind, self.terms.class, self.terms.when_full) {
            (Kind::Items, Class::Latest, _) => while self.waiting.drop_oldest() {},
            (Kind::Items, _, WhenFull::DropOldest) => {
                while self.is_full() && self.waiting.drop_oldest() {}
            }
            (Kind::Items, _, WhenFull::DropNewest) if self.is_full() => {
                self.waiting.dropped += u64::from(parcel.items);
                return;
            }
            _ => {}
        }
        self.waiting.push(Dated { parcel, born: micros(born) as i64 });
    }

    /// Whether any bytes are still to be cut.
    pub fn has_uncut(&self) -> bool {
        !self.rest.is_empty() || self.waiting.front().is_some()
    }

    /// Whether the end is all that is still to be cut.
    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty() && self.waiting.front().is_some_and(|next| next.kind == Kind::End)
    }

    /// Whether the end has been cut. Nothing else is then unacknowledged.
    pub fn end_started(&self) -> bool {
        self.started.back().is_some_and(|(_, entry)| entry.parcel.kind == Kind::End)
    }

    /// The size of what the next payload would start with, if one may be cut.
    pub fn next_size(&mut self, now: Duration) -> Option<usize> {
        if !self.rest.is_empty() {
            return self.started.back().map(|(_, entry)| entry.parcel.bytes.len());
        }
        if self.terms.class == Class::Latest {
            self.waiting.drop_stale(now, self.terms.max_age);
            if self.latest_load() >= 1.0 {
                return None;
            }
        }
        self.waiting.front().map(|parcel| parcel.bytes.len())
    }

    /// How much of what a `latest` link may have on its way is in use.
    pub fn latest_load(&self) -> f32 {
        let by_count = self.started.len() as f32 / LATEST_IN_FLIGHT as f32;
        by_count.min(self.started_weight as f32 / LATEST_WEIGHT as f32)
    }

    /// The next `room` bytes of the stream at most. An end never shares a payload.
    /// `clock_lead` is no more than the receiver's clock is ahead of ours, in microseconds.
    pub fn cut(&mut self, room: usize, clock_lead: i64) -> Frame {
        let mut head = Vec::new();
        while self.rest.is_empty() && head.len() + RECORD_HEADER <= room {
            if !head.is_empty() && self.is_at_end() {
                break;
            }
            let Some(entry) = self.waiting.pop() else { break };
            let Parcel { kind, items, ref bytes } = entry.parcel;
            let born = entry.born + clock_lead;
            Record { length: bytes.len(), items, kind, born }.put(&mut head);
            let end = self.offset + (head.len() + bytes.len()) as u64;
            if bytes.len() <= PACK_UP_TO.min(room - head.len()) {
                head.extend_from_slice(bytes);
            } else {
                self.rest = bytes.clone();
            }
            self.started_weight += entry.parcel.weight();
            self.started.push_back((end, entry));
        }
        let body = self.rest.split_to(self.rest.len().min(room - head.len()));
        self.offset += (head.len() + body.len()) as u64;
        Frame { head: head.into(), body }
    }

    /// Lets go of the messages that end at or before `offset`.
    pub fn acknowledge(&mut self, offset: u64) {
        while let Some((_, entry)) = self.started.pop_front_if(|(end, _)| *end <= offset) {
            self.started_weight -= entry.parcel.weight();
            self.delivered += u64::from(entry.parcel.items);
            if entry.parcel.kind == Kind::End {
                self.delivered_end = Some(entry);
            }
        }
    }

    /// Starts the stream afresh. Items that the former receiver `may_have_seen` are dropped
    /// rather than repeated.
    pub fn rewind(&mut self, may_have_seen: bool) {
        if let Some(end) = self.delivered_end.take() {
            self.waiting.restore(end);
        }
        while let Some((end, entry)) = self.started.pop_back() {
            if may_have_seen && entry.parcel.kind == Kind::Items && end <= self.offset {
                self.waiting.dropped += u64::from(entry.parcel.items);
            } else {
                self.waiting.restore(entry);
            }
        }
        (self.started_weight, self.rest, self.offset) = (0, Bytes::new(), 0);
    }

    /// Forgets everything, since nobody wants it.
    pub fn clear(&mut self) {
        self.waiting.clear();
        self.started.clear();
        (self.started_weight, self.rest) = (0, Bytes::new());
    }
}
