//! One edge into a stretch, as the head parts it among the workers.

use std::collections::VecDeque;
use std::task::Waker;
use std::time::Duration;

use super::parcel::{Note, Payload};
use super::workshop::Inlet;
use crate::batch::Batch;
use crate::config::Limits;
use crate::executor::{Demand, End, Message, Pipe};
use crate::status::Counters;
use crate::{Moment, Progress, Timestamp, millis};

/// How many rounds may be on their way: enough that light work never waits for a thread to wake.
const WINDOW: std::ops::RangeInclusive<usize> = 2..=32;
/// The window shrinks when a round waits this long, so that heavy work leaves a stop little to do.
const PATIENCE: Duration = millis(50);
/// Batches of half as many items are a flood, however small the limit on them is.
const FLOOD: usize = 256;
/// Once it has caught up with a flood of full batches, the head lets more gather for this long.
/// Waking it and then the workers for each batch would cost more than light work on that batch.
const NAP: Duration = Duration::from_micros(50);

/// A round is what was ready on the edge, up to about a batch for each worker. Every worker gets a
/// part of every round, since each must hear how time has advanced.
pub(super) struct Scatter {
    inlet: Inlet,
    pipe: Pipe,
    /// When each round that some worker has yet to take was sent, with its size in bytes.
    pending: VecDeque<(Moment, usize)>,
    sent: u64,
    window: usize,
    /// Whether the last batch was a large one.
    is_flooded: bool,
    /// When its nap ends.
    pub wakes_at: Option<Moment>,
    demands: Vec<Demand>,
    progress: Progress,
    /// The greatest time of an item. Only kept where the lateness is known.
    greatest: Timestamp,
}

impl Scatter {
    pub fn new(inlet: Inlet, pipe: Pipe, workers: usize) -> Self {
        Self {
            demands: vec![inlet.demand; workers],
            inlet,
            pipe,
            pending: VecDeque::new(),
            sent: 0,
            window: *WINDOW.start(),
            is_flooded: false,
            wakes_at: None,
            progress: Progress::START,
            greatest: Timestamp::MIN,
        }
    }

    /// The producer starts when one worker wants it to, and is cancelled when none does any more.
    pub fn handle_demand(&mut self, worker: usize, demand: Demand, counters: &Counters) {
        self.demands[worker] = demand;
        let together = [Demand::Open, Demand::Dormant, Demand::Stopped]
            .into_iter()
            .find(|demand| self.demands.contains(demand));
        counters.dropped.add(self.pipe.set_demand(together.unwrap_or(Demand::Cancelled)));
    }

    /// Every worker has taken this many rounds.
    pub fn handle_taken(&mut self, now: Moment, rounds: u64) {
        let (left, before) = (self.sent.saturating_sub(rounds), self.window);
        while self.pending.len() as u64 > left
            && let Some((sent, _)) = self.pending.pop_front()
        {
            let window = if now.since(sent) < PATIENCE { self.window + 1 } else { self.window / 2 };
            self.window = window.clamp(*WINDOW.start(), *WINDOW.end());
        }
        if self.window != before && !self.inlet.is_fresh {
            self.pipe.set_depth(self.window);
        }
    }

    /// Adds the next round to each worker's `notes`. Returns false if none is ready or allowed.
    pub fn send_round(
        &mut self,
        (inlet, now): (usize, Moment),
        limits: &Limits,
        waker: &Waker,
        notes: &mut [Vec<Note>],
    ) -> bool {
        self.wakes_at.take_if(|at| *at <= now);
        if self.wakes_at.is_some() || !self.has_room(limits, notes.len()) {
            return false;
        }
        let naps = std::mem::take(&mut self.is_flooded) && self.window == *WINDOW.end();
        let Some(first) = self.pipe.receive(if naps { Waker::noop() } else { waker }) else {
            self.wakes_at = naps.then_some(now + NAP);
            return false;
        };
        let mut parts: Vec<_> = notes.iter().map(|_| Batch::new(self.inlet.item_type)).collect();
        let (mut next, mut bytes, mut marks, before) = (Some(first), 0, Vec::new(), self.progress);
        while let Some(message) = next.take() {
            match message {
                Message::Items(mut batch) => {
                    bytes += batch.bytes();
                    self.is_flooded = batch.len() * 2 > limits.batch_items.max(FLOOD);
                    self.note_times(batch.times());
                    parts.iter_mut().for_each(|part| part.born = batch.born);
                    self.inlet.router.route(&mut batch, &mut parts);
                }
                Message::Time(progress) => self.progress = progress,
                mark => marks.push(mark),
            }
            let is_full = bytes >= limits.batch_bytes
                || parts.iter().any(|part| part.len() * 4 >= limits.batch_items.saturating_mul(3));
            if marks.is_empty() && !is_full {
                next = self.pipe.receive(Waker::noop());
            }
        }
        // An error in mid-batch loses the progress behind that batch. A window makes up for that
        // from the items that it has seen, but a worker has seen only some.
        if let ([Message::End(End::Error(_))], Some(lateness)) = (&marks[..], self.inlet.lateness) {
            self.progress.time = self.progress.time.max(self.greatest - lateness);
        }
        if self.progress != before {
            marks.insert(0, Message::Time(self.progress));
        }
        for (notes, part) in notes.iter_mut().zip(parts) {
            let items = (!part.is_empty()).then_some(Message::Items(part));
            let messages = items.into_iter().chain(marks.iter().cloned()).map(Payload::Whole);
            notes.push(Note::Round { inlet, messages: messages.collect() });
        }
        self.pending.push_back((now, bytes));
        self.sent += 1;
        true
    }

    fn has_room(&self, limits: &Limits, workers: usize) -> bool {
        let bytes: usize = self.pending.iter().map(|(_, bytes)| bytes).sum();
        self.pending.len() < if self.inlet.is_fresh { 1 } else { self.window }
            && bytes < limits.batch_bytes.saturating_mul(workers + *WINDOW.start())
    }

    fn note_times(&mut self, times: &[Timestamp]) {
        let Some(lateness) = self.inlet.lateness else { return };
        let candidates = if lateness.is_zero() { times.len().saturating_sub(1) } else { 0 };
        self.greatest = times[candidates..].iter().fold(self.greatest, |a, &b| a.max(b));
    }
}
