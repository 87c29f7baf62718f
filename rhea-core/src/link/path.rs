//! What all the links towards one machine share: its delay, its clock and the room on the way.

use std::time::Duration;

use super::wire::{MAX_PAYLOAD, MAX_SPAN, SEGMENT_OVERHEAD, micros};
use crate::strategy::Capacity;

/// How long a receiver may wait for more segments to acknowledge together.
pub(super) const ACK_DELAY: Duration = Duration::from_millis(10);
const MIN_TIMEOUT: Duration = Duration::from_millis(30);
/// Back-off ends here, unless the path itself is slower.
const MAX_TIMEOUT: Duration = Duration::from_secs(1);
/// How long bulk data may queue on the way, beyond one round trip, before the window shrinks.
const QUEUEING: Duration = Duration::from_millis(50);
const FIRST_WINDOW: usize = 128 << 10;
const MIN_WINDOW: usize = 32 << 10;
/// The smallest payload, whatever the transport says.
const MIN_PAYLOAD: usize = 64;
/// Two clocks drift apart by at most one part in this many.
const DRIFT: u64 = 2000;

/// Loss does not shrink the window, since every transport has congestion control of its own.
/// Delay does: a long queue in a socket or a broker would hold up control and `latest` items.
#[derive(Debug)]
pub(crate) struct Path {
    capacity: Capacity,
    max_frames: usize,
    window: usize,
    bytes: usize,
    frames: usize,
    /// The smoothed round trip and its mean deviation.
    rtt: Option<(Duration, Duration)>,
    /// The round trip with nothing queued.
    base_rtt: Duration,
    /// The best known lead of the peer's clock in microseconds, and when it was learnt.
    lead: Option<(i64, Duration)>,
}

impl Path {
    pub fn new(capacity: Capacity) -> Self {
        Self {
            capacity,
            max_frames: capacity.frames_in_flight.clamp(1, MAX_SPAN as usize),
            window: FIRST_WINDOW.min(capacity.bytes_in_flight),
            bytes: 0,
            frames: 0,
            rtt: None,
            base_rtt: Duration::MAX,
            lead: None,
        }
    }

    /// Leaves equal room for each of the `senders` machines that send to the peer.
    pub fn share_with(&mut self, senders: usize) {
        let share = self.capacity.frames_in_flight / senders.max(1);
        self.max_frames = share.clamp(1, MAX_SPAN as usize);
    }

    /// Forgets the clock of a peer that restarted, and all that was on its way there.
    pub fn reset(&mut self) {
        *self = Self { max_frames: self.max_frames, ..Self::new(self.capacity) };
    }

    /// Records a round trip.
    pub fn measure(&mut self, sample: Duration) {
        self.base_rtt = self.base_rtt.min(sample);
        self.rtt = Some(match self.rtt {
            None => (sample, sample / 2),
            Some((mean, deviation)) => {
                ((mean * 7 + sample) / 8, (deviation * 3 + mean.abs_diff(sample)) / 4)
            }
        });
    }

    /// Records that the peer's clock showed `stamp` at some time before `now`.
    pub fn observe_clock(&mut self, now: Duration, stamp: Duration) {
        let lead = micros(stamp) as i64 - micros(now) as i64;
        if self.lead.is_none() || lead > self.clock_lead(now) {
            self.lead = Some((lead, now));
        }
    }

    /// No more than the peer's clock is ahead of ours, in microseconds.
    pub(super) fn clock_lead(&self, now: Duration) -> i64 {
        self.lead.map_or(0, |(lead, at)| lead - (micros(now.saturating_sub(at)) / DRIFT) as i64)
    }

    /// How long to wait for an answer, when `tries` waits have already passed without one.
    pub fn timeout(&self, tries: u32) -> Duration {
        let first = self.rtt.map_or(MAX_TIMEOUT / 4, |(mean, deviation)| mean + deviation * 4);
        let first = (first + ACK_DELAY).max(MIN_TIMEOUT);
        // The first tries do not back off: at 10% loss a second loss says nothing of congestion.
        (first * (1 << tries.saturating_sub(2).min(8))).min(MAX_TIMEOUT.max(first * 2))
    }

    /// How long after its departure a segment that was overtaken counts as lost.
    pub(super) fn patience(&self) -> Duration {
        let (mean, deviation) = self.rtt.unwrap_or_default();
        mean + (deviation * 2).max(mean / 4).max(Duration::from_millis(1))
    }

    /// The most payload for the next segment.
    pub(super) fn payload_room(&self) -> usize {
        let frame = self.capacity.frame_bytes.saturating_sub(SEGMENT_OVERHEAD);
        frame.min(self.window / 4).clamp(MIN_PAYLOAD, MAX_PAYLOAD)
    }

    pub(super) fn has_room(&self) -> bool {
        self.frames == 0
            || (self.frames < self.max_frames && self.bytes + self.payload_room() <= self.window)
    }

    /// Whether this much, unacknowledged, is a good part of the window.
    pub(super) fn is_worth_an_ack(&self, frames: usize, bytes: usize) -> bool {
        frames * 4 >= self.max_frames || bytes * 4 >= self.window || !self.has_room()
    }

    pub(super) fn occupy(&mut self, bytes: usize) {
        self.frames += 1;
        self.bytes += bytes;
    }

    pub(super) fn release(&mut self, bytes: usize) {
        self.frames -= 1;
        self.bytes -= bytes;
    }

    /// Adjusts the window after `bytes` were acknowledged, and released, in a trip of `sample`.
    pub(super) fn adapt(&mut self, bytes: usize, sample: Duration) {
        let smallest = MIN_WINDOW.min(self.capacity.bytes_in_flight);
        if sample <= self.base_rtt * 2 + QUEUEING {
            if (self.bytes + bytes) * 2 >= self.window {
                self.window = (self.window + bytes).min(self.capacity.bytes_in_flight);
            }
        } else if self.window > smallest {
            self.window = self.window.saturating_sub(bytes / 2).max(smallest);
        } else {
            // No queue of ours explains the delay, so the path itself has become slower.
            self.base_rtt += (sample - self.base_rtt) / 8;
        }
    }
}
