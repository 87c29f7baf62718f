//! Carries letters to and from one run of one peer, on two links that no plan lists.
//!
//! The links need nothing but a session, so they also join machines whose programs differ.

use std::time::Duration;

use super::super::peer::Peer;
use crate::config::{Delivery, Links, WhenFull};
use crate::durable::{Letter, Presence};
use crate::link::wire::{Body, FrameError};
use crate::link::{Class, Kind, Parcel, Receiver, Sender, Terms, earliest};
use crate::strategy::Lane;

const BULK: u32 = u32::MAX;
const URGENT: u32 = u32::MAX - 1;
/// The credit of each link. A channel has its own, so this bounds only what a lane holds.
const CREDIT: usize = 16 << 20;
/// One entry of a node's state may be this large, if `max_item` is less.
const LARGEST_ENTRY: usize = 256 << 20;

pub(super) struct Courier {
    pub name: String,
    /// The incarnations of both ends.
    pub run: (u64, u64),
    /// What the units were last told of the peer.
    pub presence: Presence,
    lanes: [(Sender, Receiver); 2],
}

/// Whether `body` belongs to a courier.
pub(in super::super) fn carries(body: &Body) -> bool {
    link_of(body).is_some_and(|link| link >= URGENT)
}

fn link_of(body: &Body) -> Option<u32> {
    match body {
        Body::Segment(segment) => Some(segment.link),
        Body::Ack(ack) => Some(ack.link),
        Body::Probe(probe) => Some(probe.link),
        _ => None,
    }
}

/// The incarnations of the session with `peer`, once it has met a run.
pub(super) fn run_of(peer: &Peer) -> Option<(u64, u64)> {
    let packet = peer.session.address(Body::Bye);
    (packet.to != 0).then_some((packet.from, packet.to))
}

impl Courier {
    pub fn new(name: &str, run: (u64, u64), links: &Links) -> Self {
        let lanes = [(URGENT, Class::Control), (BULK, Class::Reliable)].map(|(id, class)| {
            let terms = Terms::new(id, Delivery::Reliable, links);
            let max_parcel = terms.max_parcel.max(LARGEST_ENTRY).saturating_add(CREDIT);
            let terms = Terms {
                class,
                max_parcel,
                max_backlog: CREDIT,
                when_full: WhenFull::Block,
                ..terms
            };
            (Sender::new(terms), Receiver::new(terms))
        });
        Self { name: name.to_owned(), run, presence: Presence::Away, lanes }
    }

    pub fn send(&mut self, now: Duration, letter: &Letter) {
        let mut bytes = Vec::with_capacity(letter.size_hint());
        postcard::to_io(letter, &mut bytes).expect("a letter has no part that postcard refuses");
        let parcel = Parcel { kind: Kind::Items, items: 0, bytes: bytes.into() };
        self.lanes[usize::from(!letter.is_urgent())].0.send(now, parcel);
    }

    pub fn has_room(&self) -> bool {
        self.lanes[1].0.has_room()
    }

    /// Whether the peer has every acknowledgement.
    pub fn is_drained(&self) -> bool {
        self.lanes[0].0.is_drained()
    }

    /// Takes a frame that it [`carries`], and returns the letters that are whole now.
    pub fn handle_body(
        &mut self,
        now: Duration,
        peer: &mut Peer,
        body: Body,
    ) -> Result<Vec<Letter>, FrameError> {
        let (sender, receiver) = &mut self.lanes[usize::from(link_of(&body) == Some(BULK))];
        match body {
            Body::Segment(segment) => receiver.handle_segment(now, segment)?,
            Body::Probe(probe) => receiver.handle_probe(now, probe),
            Body::Ack(ack) => sender.handle_ack(now, &ack, &mut peer.session.path)?,
            _ => {}
        }
        let mut letters = Vec::new();
        while let Some(dated) = receiver.poll_parcel(now)? {
            let letter = postcard::from_bytes(&dated.parcel.bytes);
            letters.push(letter.map_err(|_| FrameError::Invalid("letter"))?);
        }
        Ok(letters)
    }

    pub fn handle_reconnect(&mut self, now: Duration) {
        self.lanes.iter_mut().for_each(|(sender, _)| sender.handle_reconnect(now));
    }

    /// The next frame that is due: acknowledgements first, and bulk last.
    pub fn poll_transmit(&mut self, now: Duration, peer: &mut Peer) -> Option<(Lane, Body)> {
        let path = &mut peer.session.path;
        let ack = self.lanes.iter_mut().find_map(|(_, receiver)| receiver.poll_transmit(now, path));
        ack.map(|ack| (Lane::Urgent, ack)).or_else(|| {
            self.lanes.iter_mut().find_map(|(sender, _)| sender.poll_transmit(now, path))
        })
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        let each = self.lanes.iter();
        each.filter_map(|(sender, receiver)| {
            earliest(sender.poll_timeout(), receiver.poll_timeout())
        })
        .min()
    }
}
