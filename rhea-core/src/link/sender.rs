//! The sending end of a link.

use std::collections::VecDeque;
use std::time::Duration;

use super::backlog::Backlog;
use super::wire::{Ack, Body, FrameError, MAX_SPAN, Probe, Segment};
use super::{Class, Demand, Parcel, Path, Terms, earliest};
use crate::config::WhenFull;
use crate::strategy::{Frame, Lane};

/// The largest `latest` message that overtakes bulk data.
const URGENT_UP_TO: usize = 8 << 10;
/// The most urgent segments that one link has unacknowledged.
const URGENT_IN_FLIGHT: usize = 64;

/// After any input, call `poll_transmit` until it returns `None`, then `poll_timeout`.
#[derive(Debug)]
pub(crate) struct Sender {
    terms: Terms,
    backlog: Backlog,
    /// The segments from number `first` on.
    flights: VecDeque<Flight>,
    first: u64,
    /// How many of `flights` are `Lost`.
    lost: usize,
    limit: u64,
    demand: Demand,
    probe: Option<Probe>,
    /// Whether the empty segment that precedes the end has been sent.
    fenced: bool,
    /// The departure of the newest segment known to have arrived.
    newest_arrival: Duration,
    /// When an overtaken segment is to be given up.
    loss_timer: Option<Duration>,
    /// When to ask again, if nothing is heard.
    retry_timer: Option<Duration>,
    tries: u32,
    /// The frames and bytes since one asked for an acknowledgement.
    unasked: (usize, usize),
    bytes_sent: u64,
}

#[derive(Debug)]
struct Flight {
    payload: Frame,
    /// The offset of the stream after it.
    end: u64,
    lane: Lane,
    departed: Duration,
    fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Unknown,
    Lost,
    Arrived,
}

impl Flight {
    /// Returns the bulk bytes that this frees.
    fn arrive(&mut self, path: &mut Path, lost: &mut usize) -> usize {
        let before = std::mem::replace(&mut self.fate, Fate::Arrived);
        *lost -= usize::from(before == Fate::Lost);
        if before == Fate::Arrived || self.lane == Lane::Urgent {
            return 0;
        }
        path.release(self.payload.len());
        self.payload.len()
    }
}

impl Sender {
    pub fn new(terms: Terms) -> Self {
        Self {
            terms,
            backlog: Backlog::new(terms),
            flights: VecDeque::new(),
            first: 0,
            lost: 0,
            limit: super::receiver::MIN_CREDIT as u64,
            demand: Demand::Unopened,
            probe: None,
            fenced: false,
            newest_arrival: Duration::ZERO,
            loss_timer: None,
            retry_timer: None,
            tries: 0,
            unasked: (0, 0),
            bytes_sent: 0,
        }
    }

    /// Whether the producer may go on. Only a full link that blocks says no.
    pub fn has_room(&self) -> bool {
        self.terms.class == Class::Latest
            || self.terms.when_full != WhenFull::Block
            || !self.backlog.is_full()
    }

    /// Queues a message of at most `Terms::max_parcel` bytes, or drops by the link's rule.
    pub fn send(&mut self, born: Duration, parcel: Parcel) {
        if self.demand != Demand::Cancelled {
            self.backlog.push(born, parcel);
        }
    }

    pub fn demand(&self) -> Demand {
        self.demand
    }

    /// Whether its end was acknowledged, or no more is wanted.
    pub fn is_finished(&self) -> bool {
        self.backlog.delivered_end.is_some() || self.demand == Demand::Cancelled
    }

    /// Whether all that it was given has been acknowledged.
    pub fn is_drained(&self) -> bool {
        self.backlog.weight() == 0
    }

    /// Whether the receiver had every item a round trip before the end left, so that silence
    /// most likely means that only the last acknowledgement was lost.
    pub fn awaits_only_last_ack(&self) -> bool {
        self.backlog.end_started()
    }

    /// Whether the present receiver may have been given an item.
    pub fn has_begun(&self) -> bool {
        self.backlog.offset > 0
    }

    /// Items acknowledged.
    pub fn delivered(&self) -> u64 {
        self.backlog.delivered
    }

    /// Items not yet acknowledged.
    pub fn backlog(&self) -> u64 {
        self.backlog.items()
    }

    pub fn dropped(&self) -> u64 {
        self.backlog.dropped()
    }

    /// Payload bytes, without repeats.
    pub fn bytes_sent(&self) -> u64 {
        self.bytes_sent
    }

    /// Starts afresh for a receiver that lost its state. Reset the path too.
    pub fn restart(&mut self) {
        if self.demand == Demand::Cancelled {
            return;
        }
        let mut backlog = std::mem::replace(&mut self.backlog, Backlog::new(self.terms));
        backlog.rewind(self.demand != Demand::Left);
        *self = Self { backlog, bytes_sent: self.bytes_sent, ..Self::new(self.terms) };
    }

    /// Ends any back-off, since the path has just come back.
    pub fn handle_reconnect(&mut self, now: Duration) {
        self.tries = 0;
        self.retry_timer = self.retry_timer.map(|_| now);
    }

    /// Takes a cancellation that came by another way than an ack.
    pub fn cancel(&mut self, path: &mut Path) {
        self.demand = Demand::Cancelled;
        self.backlog.clear();
        self.ground(path);
    }

    pub fn handle_ack(
        &mut self,
        now: Duration,
        ack: &Ack,
        path: &mut Path,
    ) -> Result<(), FrameError> {
        if ack.next > self.first + self.flights.len() as u64 {
            return Err(FrameError::Invalid("acknowledgement"));
        }
        let before = (self.first, self.limit);
        self.limit = self.limit.max(ack.limit);
        let freed = self.land(ack, path);
        if let Some((stamp, held)) = ack.echo.filter(|(stamp, _)| *stamp <= now) {
            let sample = (now - stamp).saturating_sub(held);
            path.measure(sample);
            if freed > 0 {
                path.adapt(freed, sample);
            }
            self.newest_arrival = self.newest_arrival.max(stamp);
        }
        if ack.echo.is_some() || before != (self.first, self.limit) {
            (self.tries, self.retry_timer) = (0, None);
        }
        self.find_losses(now, path);

        self.demand = self.demand.max(ack.demand);
        match self.demand {
            Demand::Cancelled => self.cancel(path),
            Demand::Left => self.ground(path),
            _ => {}
        }
        if ack.wants_probe {
            self.ask(false);
        }
        Ok(())
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        earliest(self.loss_timer, self.retry_timer)
    }

    pub fn poll_transmit(&mut self, now: Duration, path: &mut Path) -> Option<(Lane, Body)> {
        self.handle_timers(now, path);
        let next = match self.probe.take() {
            Some(probe) => Some((Lane::Urgent, Body::Probe(probe))),
            None if self.demand >= Demand::Left => None,
            None => self.resend(now).or_else(|| self.send_new(now, path)),
        };
        let starved = self.backlog.has_uncut() && self.backlog.offset >= self.limit;
        if self.demand < Demand::Left && (starved || !self.flights.is_empty()) {
            self.retry_timer.get_or_insert_with(|| now + path.timeout(self.tries));
        }
        next
    }

    /// Marks what `ack` covers as arrived, and returns the bulk bytes that this frees.
    fn land(&mut self, ack: &Ack, path: &mut Path) -> usize {
        let mut freed = 0;
        let reach = (ack.next + ack.bitmap.len() as u64 * 8).saturating_sub(self.first);
        for (sequence, flight) in (self.first..).zip(&mut self.flights).take(reach as usize) {
            let arrived = sequence
                .checked_sub(ack.next)
                .is_none_or(|bit| ack.bitmap[bit as usize / 8] >> (bit % 8) & 1 == 1);
            if arrived {
                freed += flight.arrive(path, &mut self.lost);
            }
        }
        while self.first < ack.next {
            let flight = self.flights.pop_front().expect("the ack is within what was sent");
            self.backlog.acknowledge(flight.end);
            self.first += 1;
        }
        freed
    }

    /// Gives back the room of every segment on its way: the receiver takes no more.
    fn ground(&mut self, path: &mut Path) {
        for flight in &mut self.flights {
            flight.arrive(path, &mut self.lost);
            flight.payload = Frame::default();
        }
        (self.loss_timer, self.retry_timer) = (None, None);
    }

    /// A segment is lost when a later one arrived, and reordering no longer explains it.
    fn find_losses(&mut self, now: Duration, path: &Path) {
        self.loss_timer = None;
        let patience = path.patience();
        let last_arrived = self.flights.iter().rposition(|flight| flight.fate == Fate::Arrived);
        for (at, flight) in self.flights.iter_mut().enumerate() {
            // Stamps on the wire are whole microseconds, and a burst shares one.
            let departed = Duration::from_micros(super::wire::micros(flight.departed));
            let overtaken = departed < self.newest_arrival
                || (departed == self.newest_arrival && Some(at) < last_arrived);
            if flight.fate != Fate::Unknown || !overtaken {
                continue;
            }
            if now >= flight.departed + patience {
                flight.fate = Fate::Lost;
                self.lost += 1;
            } else {
                self.loss_timer = earliest(self.loss_timer, Some(flight.departed + patience));
            }
        }
    }

    fn handle_timers(&mut self, now: Duration, path: &Path) {
        if self.loss_timer.is_some_and(|at| at <= now) {
            self.find_losses(now, path);
        }
        if self.retry_timer.take_if(|at| *at <= now).is_none() {
            return;
        }
        self.tries = self.tries.saturating_add(1);
        // One segment is enough: its acknowledgement shows which others are missing.
        match self.flights.iter_mut().find(|flight| flight.fate == Fate::Unknown) {
            Some(flight) => {
                flight.fate = Fate::Lost;
                self.lost += 1;
            }
            None => self.ask(true),
        }
    }

    fn ask(&mut self, wants_ack: bool) {
        let wants_ack = wants_ack || self.probe.is_some_and(|probe| probe.wants_ack);
        self.probe = Some(Probe { link: self.terms.id, seen: self.demand, wants_ack });
    }

    fn resend(&mut self, now: Duration) -> Option<(Lane, Body)> {
        if self.lost == 0 {
            return None;
        }
        let at = self.flights.iter().position(|flight| flight.fate == Fate::Lost)?;
        self.lost -= 1;
        (self.flights[at].fate, self.flights[at].departed) = (Fate::Unknown, now);
        Some(self.segment(at, true))
    }

    fn send_new(&mut self, now: Duration, path: &mut Path) -> Option<(Lane, Body)> {
        let size = self.backlog.next_size(now)?;
        let at_end = self.backlog.is_at_end();
        let urgent = match self.terms.class {
            Class::Control => true,
            Class::Latest => size <= URGENT_UP_TO,
            Class::Reliable => false,
        };
        let has_room = match urgent {
            true => self.flights.len() < URGENT_IN_FLIGHT,
            false => path.has_room() && self.flights.len() < MAX_SPAN as usize,
        };
        // The end follows only once an empty segment, and so all before it, is acknowledged.
        let behind_fence = at_end && self.fenced && !self.flights.is_empty();
        if !has_room || behind_fence || self.backlog.offset >= self.limit {
            return None;
        }
        let payload = match at_end && !std::mem::replace(&mut self.fenced, true) {
            true => Frame::default(),
            false => self.backlog.cut(path.payload_room(), path.clock_lead(now)),
        };
        let lane = if urgent { Lane::Urgent } else { Lane::Bulk };
        if !urgent {
            path.occupy(payload.len());
        }
        self.bytes_sent += payload.len() as u64;
        self.unasked = (self.unasked.0 + 1, self.unasked.1 + payload.len());
        let end = self.backlog.offset;
        self.flights.push_back(Flight { payload, end, lane, departed: now, fate: Fate::Unknown });
        let wants_ack = at_end || self.needs_ack(path);
        Some(self.segment(self.flights.len() - 1, wants_ack))
    }

    /// Whether waiting for a delayed acknowledgement could hold this link up.
    fn needs_ack(&self, path: &Path) -> bool {
        let (frames, bytes) = self.unasked;
        match self.terms.class {
            Class::Control => true,
            Class::Latest => frames * 4 >= URGENT_IN_FLIGHT || self.backlog.latest_load() >= 0.5,
            Class::Reliable => {
                path.is_worth_an_ack(frames, bytes)
                    || bytes * 4 >= self.terms.max_backlog
                    || (self.backlog.is_full() && !self.backlog.has_uncut())
            }
        }
    }

    fn segment(&mut self, at: usize, wants_ack: bool) -> (Lane, Body) {
        if wants_ack {
            self.unasked = (0, 0);
        }
        let flight = &self.flights[at];
        let segment = Segment {
            link: self.terms.id,
            sequence: self.first + at as u64,
            stamp: flight.departed,
            wants_ack,
            payload: flight.payload.clone(),
        };
        (flight.lane, Body::Segment(segment))
    }
}
