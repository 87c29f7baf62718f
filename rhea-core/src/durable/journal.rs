//! The sending end of a channel: numbered messages in a store, kept until the receiver has
//! committed them.
//!
//! A record is sent only once it is committed, so a number never stands for two contents, whoever
//! sends it and however often.

use std::collections::VecDeque;

use bytes::{BufMut, Bytes};
use serde::{Deserialize, Serialize};

use super::channel::{Channel, Count, is_current};
use super::keys::{Kind, PIECE};
use super::letter::{Letter, Offer, Place, Post, ToFeed, ToJournal};
use super::record::{Head, damaged, encode_message};
use super::{Store, Write};
use crate::config::WhenFull;
use crate::executor::{Demand, Message};
use crate::{Error, Result};

/// The most bytes that wait for the next commit.
pub(super) const MOST_UNCOMMITTED: u64 = 4 << 20;
/// The most bytes that are sent and not yet read.
pub(super) const WINDOW: u64 = 8 << 20;
/// What a record takes beyond its message, so that tiny ones fill a backlog too.
pub(super) const RECORD_WEIGHT: u64 = 64;

pub(super) struct Journal {
    pub channel: Channel,
    head: Head,
    extent: Extent,
    /// The extent in the commit that is under way, and in the last that is done.
    committing: Option<Extent>,
    committed: Option<Extent>,
    writes: Vec<Write>,
    uncommitted: u64,
    /// The oldest records, as far as they have been read back. Later ones start at `unread`.
    known: VecDeque<Known>,
    unread: u64,
    reader: Option<Reader>,
    /// The highest epoch of any receiver.
    reader_epoch: u64,
    is_open: bool,
    /// The last `Paused` that the reader was told.
    paused_at: Option<u64>,
    count: Count,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Extent {
    id: u64,
    acknowledged: u64,
    next: u64,
    items: u64,
    bytes: u64,
    has_ended: bool,
    is_cancelled: bool,
    /// Whether the user gave up the journal before it, so that a receiver may begin anew.
    #[serde(default)]
    follows_discard: bool,
}

#[derive(Clone, Copy)]
struct Known {
    number: u64,
    items: u64,
    weight: u64,
}

struct Reader {
    /// The number after the last record sent.
    sent: u64,
    /// The number and weight of each record that it has not read.
    in_flight: VecDeque<(u64, u64)>,
    weight: u64,
}

impl Journal {
    /// An empty one, which takes the identity `id` unless it is resumed.
    pub fn new(channel: Channel, id: u64) -> Self {
        Self {
            head: Head::new(Kind::Journal, &channel.name),
            channel,
            extent: Extent { id, ..Extent::default() },
            committing: None,
            committed: None,
            writes: Vec::new(),
            uncommitted: 0,
            known: VecDeque::new(),
            unread: 0,
            reader: None,
            reader_epoch: 0,
            is_open: false,
            paused_at: None,
            count: Count::default(),
        }
    }

    /// The writes that give up the stored journal of the channel `name`, and begin another.
    pub fn discard(store: &dyn Store, name: &str) -> Result<Vec<Write>> {
        let mut head = Head::new(Kind::Journal, name);
        let mut writes = vec![head.space().clear()];
        if let Some(Extent { id, .. }) = head.load(store)? {
            let next =
                Extent { id: id.wrapping_add(1), follows_discard: true, ..Extent::default() };
            head.save(&next, &mut writes);
        }
        Ok(writes)
    }

    pub fn resume(&mut self, store: &dyn Store) -> Result<()> {
        self.committed = self.head.load(store)?;
        self.extent = self.committed.unwrap_or(self.extent);
        self.unread = self.extent.acknowledged;
        Ok(())
    }

    pub fn has_room(&self) -> bool {
        let is_full = self.extent.bytes >= self.channel.max_backlog;
        let is_blocked = is_full && self.channel.when_full == WhenFull::Block;
        !is_blocked && !self.wants_commit()
    }

    /// Whether its producer waits for a commit.
    pub fn wants_commit(&self) -> bool {
        self.uncommitted >= MOST_UNCOMMITTED.min(self.channel.max_backlog)
    }

    pub fn has_changed(&self) -> bool {
        self.committing.or(self.committed) != Some(self.extent)
    }

    pub fn demand(&self) -> Demand {
        match self.is_open {
            _ if self.extent.is_cancelled => Demand::Cancelled,
            true => Demand::Open,
            false => Demand::Dormant,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.extent.has_ended || self.extent.is_cancelled
    }

    /// Whether the receiver has committed every record.
    pub fn is_drained(&self) -> bool {
        self.extent.acknowledged == self.extent.next
    }

    pub fn is_closed(&self) -> bool {
        self.has_ended() && self.is_drained()
    }

    /// Whether a receiver has committed more of this journal than this end has.
    pub fn is_behind(&self, place: &Place) -> bool {
        place.journal == self.extent.id
            && place.committed > self.committed.map_or(0, |extent| extent.next)
    }

    pub fn count(&self) -> Count {
        Count { backlog: self.extent.items, is_closed: self.is_closed(), ..self.count }
    }

    pub fn count_dropped(&mut self, items: usize) {
        self.count.dropped += items as u64;
    }

    /// Adds `message` to the next commit, or drops it by the link's rule.
    pub fn append(&mut self, message: Message) -> Result<()> {
        let items = if let Message::Items(batch) = &message { batch.count() } else { 0 };
        let is_full = self.extent.bytes >= self.channel.max_backlog;
        let is_end = matches!(message, Message::End(_));
        if self.has_ended() {
            return Ok(());
        } else if is_full && self.channel.when_full == WhenFull::DropNewest && !is_end {
            self.count.dropped += items as u64;
            return Ok(());
        }
        let bytes = encode_message(&self.channel.codec, &message)?;
        match message {
            Message::Items(mut batch) if bytes.len() > self.channel.max_message => {
                if batch.len() == 1 {
                    return Err(too_large(bytes.len(), &self.channel));
                }
                let rest = batch.split_off(batch.len() / 2);
                self.append(Message::Items(batch))?;
                return self.append(Message::Items(rest));
            }
            _ => {}
        }
        let weight = bytes.len() as u64 + RECORD_WEIGHT;
        let mut value = Vec::from(bytes);
        value.put_u32_le(items as u32);
        self.writes.push(Write::Put(self.head.space().numbered(self.extent.next), value.into()));
        self.extent.next += 1;
        self.extent.items += items as u64;
        self.extent.bytes += weight;
        self.extent.has_ended = is_end;
        self.uncommitted += weight;
        self.channel.traffic += weight;
        Ok(())
    }

    pub fn checkpoint(&mut self, writes: &mut Vec<Write>) {
        writes.append(&mut self.writes);
        let before = self.committed.map_or(0, |extent| extent.acknowledged);
        if before < self.extent.acknowledged {
            let [from, to] = [before, self.extent.acknowledged].map(|at| self.key(at));
            writes.push(Write::DeleteRange(from, to));
        }
        self.head.save(&self.extent, writes);
        (self.committing, self.uncommitted) = (Some(self.extent), 0);
    }

    /// The commit that was under way is done.
    pub fn handle_stored(&mut self, post: &mut Post) {
        let is_first = self.committed.is_none();
        self.committed = self.committing.take().or(self.committed);
        if is_first {
            self.announce(post);
        }
    }

    /// Begins again with whichever run of the receiver is there now.
    pub fn announce(&mut self, post: &mut Post) {
        self.reader = None;
        self.offer(self.channel.peer.clone(), post);
    }

    pub fn handle(
        &mut self,
        from: &str,
        letter: ToJournal,
        store: &dyn Store,
        post: &mut Post,
    ) -> Result<()> {
        let place = match letter {
            ToJournal::Ask => {
                self.offer(from.to_owned(), post);
                return Ok(());
            }
            ToJournal::Want(place) | ToJournal::At(place) => place,
        };
        if place.journal != self.extent.id {
            return Ok(());
        } else if self.is_behind(&place) {
            return Err(self.channel.lost_state(&self.channel.here, from));
        }
        // What a replaced receiver has committed still holds, since its successor starts there.
        self.acknowledge(place.committed, store)?;
        self.is_open |= place.is_open;
        if place.is_cancelled && !self.extent.is_cancelled {
            self.cancel();
        }
        if matches!(letter, ToJournal::Want(_)) && is_current(place.epoch, self.reader_epoch) {
            (self.reader_epoch, self.paused_at) = (place.epoch, None);
            from.clone_into(&mut self.channel.peer);
            self.reader = Some(Reader { sent: place.read, in_flight: VecDeque::new(), weight: 0 });
        }
        if let Some(reader) = self.reader.as_mut().filter(|_| place.epoch == self.reader_epoch) {
            while let Some((_, weight)) = reader.in_flight.pop_front_if(|(at, _)| *at < place.read)
            {
                reader.weight -= weight;
            }
        }
        Ok(())
    }

    /// Sends what the receiver has credit for, and then drops by the link's rule.
    pub fn advance(&mut self, store: &dyn Store, post: &mut Post) -> Result<()> {
        let next = self.committed.map_or(0, |extent| extent.next);
        // What is on its way cannot be dropped, so it must leave room for newer items.
        let window = WINDOW.min(self.channel.max_backlog / 2).max(1);
        while let Some(reader) = self.reader.as_ref().filter(|reader| reader.weight < window) {
            let known = self.known.partition_point(|known| known.number < reader.sent);
            let first = self.known.get(known).map_or(self.unread, |known| known.number);
            if first >= next {
                break;
            }
            for (known, bytes) in self.read(first, (window - reader.weight) as usize, store)? {
                let Some(reader) = self.reader.as_mut().filter(|it| known.number >= it.sent) else {
                    continue;
                };
                let from = std::mem::replace(&mut reader.sent, known.number + 1);
                reader.in_flight.push_back((known.number, known.weight));
                reader.weight += known.weight;
                self.count.bytes += bytes.len() as u64;
                self.tell(ToFeed::Record { from, number: known.number, bytes }, post);
            }
        }
        if self.channel.when_full == WhenFull::DropOldest {
            self.drop_oldest(next, store)?;
        }
        Ok(())
    }

    /// Tells the receiver that nothing more comes in this run.
    pub fn pause(&mut self, post: &mut Post) {
        let next = self.committed.map_or(0, |extent| extent.next);
        if self.paused_at.replace(next) != Some(next) {
            self.tell(ToFeed::Paused { next }, post);
        }
    }

    fn key(&self, number: u64) -> Vec<u8> {
        self.head.space().numbered(number)
    }

    fn tell(&self, letter: ToFeed, post: &mut Post) {
        post.push((self.channel.peer.clone(), Letter::ToFeed(self.channel.name.clone(), letter)));
    }

    fn offer(&self, to: String, post: &mut Post) {
        // Its identity must be on disk before anyone learns it.
        if self.committed.is_some() {
            let Extent { id: journal, acknowledged, follows_discard, .. } = self.extent;
            let (epoch, format) = (self.channel.epoch, self.channel.format.clone());
            let offer =
                ToFeed::Offer(Offer { journal, epoch, acknowledged, follows_discard, format });
            post.push((to, Letter::ToFeed(self.channel.name.clone(), offer)));
        }
    }

    /// Some committed records from `first` on, which are known from then on.
    fn read(&mut self, first: u64, bytes: usize, store: &dyn Store) -> Result<Vec<(Known, Bytes)>> {
        let next = self.committed.map_or(0, |extent| extent.next);
        let entries = store.read(&self.key(first), &self.key(next), bytes.min(PIECE))?;
        let damaged = || damaged(format_args!("the backlog of link `{}`", self.channel.name));
        // The newest record is never dropped.
        if entries.is_empty() {
            return Err(damaged());
        }
        let mut records = Vec::new();
        for (key, value) in entries {
            let number = u64::from_be_bytes(*key.last_chunk().ok_or_else(damaged)?);
            let (message, items) = value.split_last_chunk().ok_or_else(damaged)?;
            let (items, weight) = (u32::from_le_bytes(*items).into(), message.len() as u64);
            let known = Known { number, items, weight: weight + RECORD_WEIGHT };
            if number >= self.unread {
                self.known.push_back(known);
                self.unread = number + 1;
            } else if self.known.binary_search_by_key(&number, |known| known.number).is_err() {
                continue;
            }
            records.push((known, value.slice(..message.len())));
        }
        Ok(records)
    }

    fn acknowledge(&mut self, committed: u64, store: &dyn Store) -> Result<()> {
        while self.extent.acknowledged < committed {
            while let Some(known) = self.known.pop_front_if(|known| known.number < committed) {
                self.count.items += known.items;
                self.forget(known);
            }
            if self.unread >= committed {
                self.extent.acknowledged = committed;
            } else {
                self.read(self.unread, PIECE, store)?;
            }
        }
        Ok(())
    }

    fn drop_oldest(&mut self, next: u64, store: &dyn Store) -> Result<()> {
        let sent = self.reader.as_ref().map_or(0, |reader| reader.sent);
        // What is not committed yet makes way once it is.
        let pending = self.uncommitted;
        let first = self.known.partition_point(|known| known.number < sent);
        while self.extent.bytes.saturating_sub(pending) > self.channel.max_backlog {
            match self.known.get(first).copied() {
                Some(known) if known.number + 1 < next => {
                    self.known.remove(first);
                    self.writes.push(Write::Delete(self.key(known.number)));
                    self.count.dropped += known.items;
                    self.forget(known);
                }
                None if self.unread + 1 < next => drop(self.read(self.unread, 0, store)?),
                _ => break,
            }
        }
        Ok(())
    }

    fn forget(&mut self, known: Known) {
        self.extent.items = self.extent.items.saturating_sub(known.items);
        self.extent.bytes = self.extent.bytes.saturating_sub(known.weight);
    }

    fn cancel(&mut self) {
        let Extent { id, next, .. } = self.extent;
        self.extent =
            Extent { id, acknowledged: next, next, is_cancelled: true, ..Extent::default() };
        self.known.clear();
        self.writes.clear();
        (self.unread, self.uncommitted) = (next, 0);
    }
}

fn too_large(size: usize, channel: &Channel) -> Error {
    let Channel { name, max_message, .. } = channel;
    Error::new(format!(
        "an item on link `{name}` takes {size} bytes, and the limit is {max_message}"
    ))
    .help("raise `max_item` under [links] in rhea.toml, or send smaller items")
}
