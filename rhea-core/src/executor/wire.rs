//! One edge as a fragment sees it.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::pipe::{Demand, Pipe};
use super::queue::{End, Message, Queue};
use super::stages::{self, Stage};
use crate::Progress;
use crate::batch::Batch;
use crate::config::Limits;
use crate::graph::Edge;
use crate::status::Counters;

/// One end of a wire.
#[derive(Clone)]
pub(super) enum Side {
    /// A node of this fragment, by its slot.
    Slot(usize),
    /// Somewhere else.
    Pipe(Pipe),
}

impl Side {
    pub fn slot(&self) -> Option<usize> {
        match self {
            Self::Slot(slot) => Some(*slot),
            Self::Pipe(_) => None,
        }
    }
}

/// How far the consumer has read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    Open,
    /// It has read the end, or given the input up.
    Ended,
    /// It has read a stop, which still holds time back.
    Stopped,
}

pub(super) struct Wire {
    /// The edge into its consumer, which comes from the last of its stages if it has any.
    pub edge: Edge,
    pub from: Side,
    pub to: Side,
    pub stages: Vec<Stage>,
    /// Whether a stage has failed. The queue ends in its error, and the producer is not needed.
    pub failed: bool,
    pub queue: Queue,
    pub demand: Demand,
    pub reading: Reading,
    /// The last progress that the consumer read.
    pub progress: Progress,
    /// How many batches the queue may hold.
    pub stretch: usize,
    /// On a wire to or from a pipe: the last `Stalled` that crossed it.
    pub stalled: bool,
    pub timed: bool,
    pub on_cycle: bool,
    pub is_back: bool,
    /// Whether its items are stamped only once it is opened, so that it need not hold time back.
    pub starts_afresh: bool,
    /// Set under `latest` delivery.
    pub max_age: Option<Duration>,
    /// Where its drops are counted.
    pub counters: Arc<Counters>,
}

impl Wire {
    /// Whether it takes all that comes, up to the cap. The producer of a dormant wire runs only if
    /// it is live or has another consumer, and then must not wait for this one.
    pub fn is_elastic(&self) -> bool {
        self.is_back || (self.demand == Demand::Dormant && self.to.slot().is_some())
    }

    /// Whether an item older than the consumer's other inputs may still come.
    pub fn holds_time(&self) -> bool {
        let unstarted = self.starts_afresh && self.demand == Demand::Dormant;
        self.reading != Reading::Ended && !self.is_back && !unstarted
    }

    pub fn is_past_cap(&self, limits: &Limits) -> bool {
        let load = self.queue.load();
        load.items > limits.max_queue || load.bytes > limits.max_queue_bytes
    }

    pub fn has_room(&self, limits: &Limits) -> bool {
        let batches = if self.is_elastic() { usize::MAX } else { self.stretch };
        self.failed || self.queue.has_room(batches) && !self.is_past_cap(limits)
    }

    /// Whether what the producer emits can still reach the consumer.
    pub fn accepts(&self) -> bool {
        !self.demand.is_closed() && !self.failed
    }

    pub fn push(&mut self, message: Message) {
        match message {
            _ if !self.accepts() => {}
            Message::Items(mut batch) if !self.stages.is_empty() => {
                let item_bytes = batch.bytes() / batch.len().max(1);
                self.push_items(&mut batch, item_bytes);
            }
            message => {
                let dropped = self.queue.push(message);
                self.count_dropped(dropped);
            }
        }
    }

    /// Queues what the stages make of `batch`, and leaves it an empty buffer.
    pub fn push_items(&mut self, batch: &mut Batch, item_bytes: usize) {
        let (batch, item_bytes, end) = stages::pass(&mut self.stages, batch, item_bytes);
        let bytes = batch.len() * item_bytes;
        let dropped = self.queue.push_items(batch, bytes);
        self.count_dropped(dropped);
        if let Err(error) = end {
            self.queue.push(Message::End(End::Error(error)));
            self.failed = true;
            if let Side::Pipe(pipe) = &self.from {
                pipe.set_demand(Demand::Cancelled);
            }
        }
    }

    pub fn count_dropped(&self, count: usize) {
        if count > 0 {
            self.counters.dropped.add(count);
        }
    }

    /// Discards what waits, and tells a producer elsewhere.
    pub fn close(&mut self, demand: Demand) {
        let mut discarded = self.queue.clear();
        if let Side::Pipe(pipe) = &self.from {
            discarded += pipe.set_demand(demand);
        }
        if demand == Demand::Stopped {
            self.count_dropped(discarded);
        }
        self.demand = demand;
        if self.reading == Reading::Open {
            self.reading = Reading::Ended;
        }
    }

    /// Moves messages in from a pipe while there is room. Returns whether any came.
    pub fn import(&mut self, limits: &Limits, waker: &Waker) -> bool {
        let mut moved = false;
        // Bounded, because a `latest` wire never fills and its producer may never pause.
        for _ in 0..16 {
            let Side::Pipe(pipe) = &self.from else { break };
            if !self.accepts() || !self.has_room(limits) {
                break;
            }
            match pipe.receive(waker) {
                None => break,
                Some(Message::Stalled(stalled)) => self.stalled = stalled,
                Some(message) => self.push(message),
            }
            moved = true;
        }
        moved
    }

    /// Moves messages out to a pipe while it has room. Returns whether any went.
    pub fn export(&mut self, waker: &Waker) -> bool {
        let mut moved = false;
        while let Side::Pipe(pipe) = &self.to
            && !self.queue.is_empty()
            && (self.queue.load().items == 0 || pipe.has_room(waker))
            && let Some(message) = self.queue.pop()
        {
            self.count_dropped(pipe.send(message));
            moved = true;
        }
        moved
    }
}
