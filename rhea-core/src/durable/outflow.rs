//! The edges that leave a unit. Nothing passes before the commit that it belongs to.

use std::task::Waker;
use std::time::Duration;

use super::journal::{Journal, MOST_UNCOMMITTED};
use crate::executor::{Border, Demand, End, Executor, Message, Pipe};
use crate::{Moment, Result};

/// A consumer that is not committed also cancels when it fails. This leaves the stop that follows
/// time to come first, since a cancellation that is committed is for good.
const CANCEL_AFTER: Duration = Duration::from_secs(1);

/// A channel that begins here.
pub(super) struct Outflow {
    pub origin: Origin,
    pub journal: Journal,
    /// Whether anything downstream may handle an error.
    pub is_caught: bool,
}

pub(super) enum Origin {
    Node(Border),
    /// An Overload operator in another fragment, and whether it has stopped.
    Pipe(Pipe, bool),
}

impl Outflow {
    /// Adds what was emitted to the next commit. Returns whether there is anything to go on with.
    pub fn gather(&mut self, executor: &mut Executor, waker: &Waker) -> Result<bool> {
        let (journal, mut moved) = (&mut self.journal, false);
        match &mut self.origin {
            Origin::Node(border) => {
                while let Some(message) = executor.take(*border) {
                    journal.append(message)?;
                    moved = true;
                }
            }
            Origin::Pipe(pipe, has_stopped) => {
                while journal.has_room()
                    && let Some(message) = pipe.receive(waker)
                {
                    match message {
                        Message::End(End::Stop) => *has_stopped = true,
                        Message::End(End::Error(error)) if !self.is_caught => return Err(error),
                        message => journal.append(message)?,
                    }
                    moved = true;
                }
                let has_ended = journal.has_ended();
                pipe.set_demand(if has_ended { Demand::Cancelled } else { journal.demand() });
            }
        }
        Ok(moved)
    }

    /// Holds its producer back while there is no room.
    pub fn meter(&self, executor: &mut Executor) {
        if let Origin::Node(border) = self.origin {
            executor.set_room(border, self.journal.has_room());
            executor.set_demand(border, self.journal.demand());
        }
    }

    /// Whether more may come from outside the unit.
    pub fn is_fed(&self) -> bool {
        matches!(self.origin, Origin::Pipe(_, false)) && !self.journal.has_ended()
    }
}

/// An edge to a node that is not committed with this one.
pub(super) struct Gate {
    border: Border,
    pipe: Pipe,
    /// What belongs to the next commit, with its bytes, and to the one under way.
    held: Vec<Message>,
    bytes: u64,
    committing: Vec<Message>,
    cancelled: Option<Moment>,
}

impl Gate {
    pub fn new(border: Border, pipe: Pipe) -> Self {
        Self { border, pipe, held: Vec::new(), bytes: 0, committing: Vec::new(), cancelled: None }
    }

    /// Its consumer has started afresh, and must hear of an end that an earlier run sent.
    pub fn resume(&self, executor: &Executor) {
        if executor.is_spent(self.border) {
            self.send(Message::End(End::Complete), executor);
        }
    }

    /// Holds its producer back while there is no room. Returns when to look again.
    pub fn meter(
        &mut self,
        now: Moment,
        is_halting: bool,
        executor: &mut Executor,
        waker: &Waker,
    ) -> Option<Moment> {
        let demand = self.pipe.demand(waker);
        let has_room = self.pipe.has_room(waker) && !self.wants_commit();
        executor.set_room(self.border, has_room && !demand.is_closed());
        let due = match demand {
            Demand::Cancelled if !is_halting => *self.cancelled.get_or_insert(now) + CANCEL_AFTER,
            Demand::Open => now,
            _ => return None,
        };
        if due <= now {
            executor.set_demand(self.border, demand);
        }
        // Its siblings need not wait for that.
        if demand == Demand::Cancelled {
            executor.set_room(self.border, true);
        }
        (due > now).then_some(due)
    }

    /// Returns whether anything was emitted.
    pub fn gather(&mut self, executor: &mut Executor) -> bool {
        let before = self.held.len();
        while let Some(message) = executor.take(self.border) {
            self.bytes +=
                if let Message::Items(batch) = &message { batch.bytes() as u64 } else { 0 };
            self.held.push(message);
        }
        self.held.len() > before
    }

    pub fn wants_commit(&self) -> bool {
        self.bytes >= MOST_UNCOMMITTED
    }

    pub fn has_stopped(&self, waker: &Waker) -> bool {
        self.pipe.demand(waker) == Demand::Stopped
    }

    pub fn checkpoint(&mut self) {
        (self.committing, self.bytes) = (std::mem::take(&mut self.held), 0);
    }

    pub fn handle_stored(&mut self, executor: &Executor) {
        let committed = std::mem::take(&mut self.committing);
        committed.into_iter().for_each(|message| self.send(message, executor));
    }

    /// What is held is emitted again by the next run.
    pub fn close(&mut self, end: &End, executor: &Executor) {
        self.held.clear();
        self.committing.clear();
        self.send(Message::End(end.clone()), executor);
    }

    fn send(&self, message: Message, executor: &Executor) {
        executor.count_dropped_at(self.border, self.pipe.send(message));
    }
}
