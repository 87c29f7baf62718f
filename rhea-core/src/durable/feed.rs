//! The receiving end of a channel. Its place is committed with the state that the records led to,
//! and the sender hears of it only then.

use std::collections::VecDeque;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::channel::{Channel, is_current};
use super::journal::{RECORD_WEIGHT, WINDOW};
use super::keys::Kind;
use super::letter::{Letter, Offer, Place, Post, ToFeed, ToJournal};
use super::record::{Head, decode_message};
use super::{Store, Write, format};
use crate::Result;
use crate::executor::{Demand, Message};

pub(super) struct Feed {
    pub channel: Channel,
    head: Head,
    position: Position,
    /// The position in the commit that is under way, and in the last that is done.
    committing: Option<Position>,
    committed: Position,
    /// Records that have come and are not taken, each with its number.
    inbox: VecDeque<(u64, Bytes)>,
    /// Whether an offer of the present sender was accepted, and the highest epoch of any.
    is_connected: bool,
    sender_epoch: u64,
    is_open: bool,
    /// The last place that the sender was told, and the weight taken since.
    told: Option<Place>,
    untold: u64,
    paused_at: Option<u64>,
    /// Whether the log has said that the sender's items do not fit.
    has_warned: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Position {
    journal: Option<u64>,
    next: u64,
    has_ended: bool,
    is_cancelled: bool,
}

impl Feed {
    /// The feed of `channel`, or of one `member` among those that send on it.
    pub fn new(channel: Channel, member: Option<&str>) -> Self {
        let head = Head::new(Kind::Feed, &channel.name);
        Self {
            head: member.iter().fold(head, |head, member| head.within(member)),
            channel,
            position: Position::default(),
            committing: None,
            committed: Position::default(),
            inbox: VecDeque::new(),
            is_connected: false,
            sender_epoch: 0,
            is_open: false,
            told: None,
            untold: 0,
            paused_at: None,
            has_warned: false,
        }
    }

    pub fn resume(&mut self, store: &dyn Store) -> Result<()> {
        self.committed = self.head.load(store)?.unwrap_or_default();
        self.position = self.committed;
        Ok(())
    }

    pub fn has_changed(&self) -> bool {
        self.committing.unwrap_or(self.committed) != self.position
    }

    pub fn has_ended(&self) -> bool {
        self.position.has_ended || self.position.is_cancelled
    }

    pub fn has_waiting(&self) -> bool {
        !self.inbox.is_empty()
    }

    /// Whether its sender has stopped, and all that it committed is taken.
    pub fn is_spent(&self) -> bool {
        self.has_ended() || self.paused_at.is_some_and(|next| next <= self.position.next)
    }

    /// Whether a receiver has committed more of the offered journal than this one has taken.
    pub fn is_behind(&self, offer: &Offer) -> bool {
        let taken = match self.position.journal {
            Some(known) if known != offer.journal => offer.follows_discard.then_some(0),
            _ => Some(self.position.next),
        };
        taken.is_some_and(|taken| offer.acknowledged > taken) && !self.position.is_cancelled
    }

    /// Begins again with whichever run of the sender is there now.
    pub fn announce(&mut self, post: &mut Post) {
        self.tell(ToJournal::Ask, post);
    }

    pub fn handle(&mut self, from: &str, letter: ToFeed, post: &mut Post) -> Result<()> {
        let is_sender = self.is_connected && from == self.channel.peer;
        match letter {
            ToFeed::Offer(offer) if is_current(offer.epoch, self.sender_epoch) => {
                return self.handle_offer(from, &offer, post);
            }
            ToFeed::Record { from, number, bytes } if is_sender && !self.has_ended() => {
                let expected = self.inbox.back().map_or(self.position.next, |(last, _)| last + 1);
                if (from..=number).contains(&expected) {
                    self.inbox.push_back((number, bytes));
                }
            }
            ToFeed::Paused { next } if from == self.channel.peer => self.paused_at = Some(next),
            _ => {}
        }
        Ok(())
    }

    pub fn set_demand(&mut self, demand: Demand) {
        self.is_open |= demand == Demand::Open;
        if demand.is_closed() && !self.has_ended() {
            self.position.is_cancelled = true;
            self.inbox.clear();
        }
    }

    /// The next message, which belongs to the next commit from now on.
    pub fn take(&mut self) -> Result<Option<Message>> {
        let Some((number, bytes)) = self.inbox.pop_front() else { return Ok(None) };
        let message = decode_message(&self.channel.codec, self.channel.item_type, &bytes)?;
        self.position.next = number + 1;
        self.position.has_ended = matches!(message, Message::End(_));
        self.untold += bytes.len() as u64 + RECORD_WEIGHT;
        self.channel.traffic += bytes.len() as u64 + RECORD_WEIGHT;
        Ok(Some(message))
    }

    pub fn checkpoint(&mut self, writes: &mut Vec<Write>) {
        self.head.save(&self.position, writes);
        self.committing = Some(self.position);
    }

    /// The commit that was under way is done.
    pub fn handle_stored(&mut self) {
        self.committed = self.committing.take().unwrap_or(self.committed);
    }

    /// Tells the sender what is worth a letter.
    pub fn advance(&mut self, post: &mut Post) {
        let (Some(place), Some(told)) = (self.place(), self.told) else { return };
        if (Place { read: told.read, ..place }) != told || self.untold >= WINDOW / 8 {
            (self.told, self.untold) = (Some(place), 0);
            self.tell(ToJournal::At(place), post);
        }
    }

    fn place(&self) -> Option<Place> {
        let is_same = self.committed.journal == self.position.journal;
        Some(Place {
            journal: self.position.journal?,
            epoch: self.channel.epoch,
            read: self.position.next,
            committed: if is_same { self.committed.next } else { 0 },
            is_open: self.is_open,
            is_cancelled: self.committed.is_cancelled,
        })
    }

    fn tell(&self, letter: ToJournal, post: &mut Post) {
        let letter = Letter::ToJournal(self.channel.name.clone(), letter);
        post.push((self.channel.peer.clone(), letter));
    }

    fn handle_offer(&mut self, from: &str, offer: &Offer, post: &mut Post) -> Result<()> {
        let Channel { name, here, is_live, .. } = &self.channel;
        if let Err(why) = format::check(&self.channel, &offer.format) {
            self.is_connected = false;
            if !std::mem::replace(&mut self.has_warned, true) {
                tracing::error!(
                    "link `{name}` takes nothing from machine `{from}`, which keeps its backlog: \
                     {why}\nhelp: run the same program on both machines"
                );
            }
            return Ok(());
        }
        let is_another = self.position.journal.is_some_and(|known| known != offer.journal);
        if is_another && offer.follows_discard {
            tracing::warn!("link `{name}` begins anew: machine `{from}` has discarded its state");
            self.position.next = 0;
            self.position.is_cancelled |= self.position.has_ended;
        }
        let loser = if is_another && self.position.next > 0 {
            Some((from, &**here))
        } else {
            // Nothing was taken from another journal, so the place counts in this one.
            self.position.journal = Some(offer.journal);
            self.is_behind(offer).then_some((&**here, from))
        };
        if let Some((loser, keeper)) = loser.filter(|_| !self.position.is_cancelled) {
            if *is_live {
                tracing::warn!(
                    "link `{name}` has a gap: machine `{loser}` has lost its saved state"
                );
            } else {
                return Err(self.channel.lost_state(loser, keeper));
            }
            self.position.is_cancelled = self.position.has_ended;
        }
        let kept = if is_another { 0 } else { self.position.next };
        self.position.next = kept.max(offer.acknowledged);
        self.position.journal = Some(offer.journal);
        from.clone_into(&mut self.channel.peer);
        self.inbox.clear();
        (self.is_connected, self.sender_epoch, self.paused_at) = (true, offer.epoch, None);
        (self.told, self.untold) = (self.place(), 0);
        self.told.into_iter().for_each(|place| self.tell(ToJournal::Want(place), post));
        Ok(())
    }
}
