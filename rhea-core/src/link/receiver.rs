//! The receiving end of a link.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::{Buf, Bytes};

use super::joiner::Joiner;
use super::path::ACK_DELAY;
use super::queue::Queue;
use super::wire::{Ack, Body, FrameError, MAX_PAYLOAD, MAX_SPAN, Probe, Segment};
use super::{Class, Dated, Demand, Kind, Path, Terms, earliest};
use crate::strategy::Frame;

/// The credit that a sender has before it hears of any.
pub(super) const MIN_CREDIT: usize = 64 << 10;
const MAX_CREDIT: usize = 16 << 20;
/// A smaller payload is copied, since it may pin a much larger buffer of the transport's.
const COPY_BELOW: usize = 4 << 10;

/// After any input, call `poll_parcel` for as long as the consumer has room, then
/// `poll_transmit`, then `poll_timeout`.
#[derive(Debug)]
pub(crate) struct Receiver {
    terms: Terms,
    next: u64,
    /// Segments that came ahead of their turn.
    early: BTreeMap<u64, Frame>,
    early_bytes: usize,
    joiner: Joiner,
    /// On a `latest` link, what is whole and not yet taken.
    newest: Queue,
    /// The limit in the last ack.
    granted: u64,
    /// The stamp of the newest segment since the last ack, and when it arrived.
    echo: Option<(Duration, Duration)>,
    ack_timer: Option<Duration>,
    demand: Demand,
    confirmed: Demand,
    /// When to repeat a demand that is not confirmed.
    demand_timer: Option<Duration>,
    tries: u32,
}

impl Receiver {
    pub fn new(terms: Terms) -> Self {
        Self {
            terms,
            next: 0,
            early: BTreeMap::new(),
            early_bytes: 0,
            joiner: Joiner::default(),
            newest: Queue::default(),
            granted: MIN_CREDIT as u64,
            echo: None,
            ack_timer: None,
            demand: Demand::Unopened,
            confirmed: Demand::Unopened,
            demand_timer: None,
            tries: 0,
        }
    }

    pub fn demand(&self) -> Demand {
        self.demand
    }

    /// Tells the sender, unless a further demand was made already.
    pub fn set_demand(&mut self, now: Duration, demand: Demand) {
        if demand <= self.demand {
            return;
        }
        (self.demand, self.demand_timer, self.tries) = (demand, Some(now), 0);
        if demand >= Demand::Left {
            self.early.clear();
            self.early_bytes = 0;
        }
        if demand == Demand::Cancelled {
            self.joiner = Joiner::default();
            self.newest.clear();
        }
    }

    /// Whether the sender knows of the demand.
    pub fn is_confirmed(&self) -> bool {
        self.confirmed >= self.demand
    }

    /// Whether anything came from the present sender.
    pub fn has_begun(&self) -> bool {
        self.next > 0
    }

    /// Items that were replaced by newer ones or went stale here.
    pub fn dropped(&self) -> u64 {
        self.newest.dropped
    }

    /// Starts afresh for a sender that lost its state, and returns the whole messages that the
    /// former one left.
    pub fn restart(&mut self, now: Duration) -> Vec<Dated> {
        let left = std::iter::from_fn(|| self.poll_parcel(now).ok().flatten()).collect();
        let (demand, newest) = (self.demand, std::mem::take(&mut self.newest));
        *self = Self { newest, ..Self::new(self.terms) };
        self.set_demand(now, demand);
        left
    }

    /// Ends any back-off, since the path has just come back.
    pub fn handle_reconnect(&mut self, now: Duration) {
        self.tries = 0;
        self.demand_timer = self.demand_timer.map(|_| now);
    }

    pub fn handle_segment(&mut self, now: Duration, segment: Segment) -> Result<(), FrameError> {
        let Segment { sequence, stamp, wants_ack, mut payload, .. } = segment;
        if sequence >= self.next + MAX_SPAN {
            return Err(FrameError::Invalid("sequence number"));
        }
        let in_turn = sequence == self.next && self.early.is_empty();
        let wanted = self.demand < Demand::Left;
        if wanted && sequence >= self.next && !self.early.contains_key(&sequence) {
            let size = self.joiner.unread + self.early_bytes + payload.len();
            let limit = self.credit() + MAX_PAYLOAD;
            if size > limit {
                return Err(FrameError::Oversize { size, limit });
            }
            if payload.len() < COPY_BELOW {
                payload = Bytes::from([payload.head.chunk(), payload.body.chunk()].concat()).into();
            }
            self.store(sequence, payload);
        }
        if self.echo.is_none_or(|(newest, _)| stamp >= newest) {
            self.echo = Some((stamp, now));
        }
        let delay = if in_turn && wanted && !wants_ack { ACK_DELAY } else { Duration::ZERO };
        self.ack_timer = earliest(self.ack_timer, Some(now + delay));
        Ok(())
    }

    pub fn handle_probe(&mut self, now: Duration, probe: Probe) {
        self.confirmed = self.confirmed.max(probe.seen);
        if self.is_confirmed() {
            self.demand_timer = None;
        }
        if probe.wants_ack {
            self.ack_timer = Some(now);
        }
    }

    /// On a `latest` link, reads all that arrived and keeps the newest, so that a busy consumer
    /// never holds the sender up.
    pub fn keep_newest(&mut self) -> Result<(), FrameError> {
        while self.terms.class == Class::Latest
            && let Some(entry) = self.joiner.next(self.terms.max_parcel)?
        {
            while entry.parcel.kind == Kind::Items && self.newest.drop_oldest() {}
            self.newest.push(entry);
        }
        Ok(())
    }

    /// The next message. After an error the stream cannot be read any further.
    pub fn poll_parcel(&mut self, now: Duration) -> Result<Option<Dated>, FrameError> {
        if self.terms.class == Class::Latest {
            self.keep_newest()?;
            self.newest.drop_stale(now, self.terms.max_age);
            Ok(self.newest.pop())
        } else {
            self.joiner.next(self.terms.max_parcel)
        }
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        earliest(self.ack_timer, self.demand_timer)
    }

    pub fn poll_transmit(&mut self, now: Duration, path: &Path) -> Option<Body> {
        let repeat = self.demand_timer.is_some_and(|at| at <= now);
        if repeat {
            self.demand_timer = Some(now + path.timeout(self.tries));
            self.tries = self.tries.saturating_add(1);
        }
        let more_credit =
            self.has_begun() && self.limit() >= self.granted + self.credit() as u64 / 4;
        let due = repeat || more_credit || self.ack_timer.is_some_and(|at| at <= now);
        due.then(|| self.ack(now))
    }

    fn ack(&mut self, now: Duration) -> Body {
        let span = self.early.last_key_value().map_or(0, |(last, _)| last - self.next + 1);
        let mut bitmap = vec![0; span.div_ceil(8) as usize];
        for bit in self.early.keys().map(|sequence| sequence - self.next) {
            bitmap[bit as usize / 8] |= 1 << (bit % 8);
        }
        (self.granted, self.ack_timer) = (self.limit(), None);
        Body::Ack(Ack {
            link: self.terms.id,
            next: self.next,
            limit: self.granted,
            echo: self.echo.take().map(|(stamp, at)| (stamp, now.saturating_sub(at))),
            demand: self.demand,
            wants_probe: !self.is_confirmed(),
            bitmap: bitmap.into(),
        })
    }

    fn store(&mut self, sequence: u64, payload: Frame) {
        if sequence > self.next {
            self.early_bytes += payload.len();
            self.early.insert(sequence, payload);
            return;
        }
        self.joiner.push(payload);
        self.next += 1;
        while let Some(payload) = self.early.remove(&self.next) {
            self.early_bytes -= payload.len();
            self.joiner.push(payload);
            self.next += 1;
        }
    }

    fn credit(&self) -> usize {
        self.terms.max_backlog.clamp(MIN_CREDIT, MAX_CREDIT)
    }

    fn limit(&self) -> u64 {
        self.joiner.read + self.credit() as u64
    }
}
