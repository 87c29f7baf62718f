//! Runs one fragment, as a state machine with no thread or clock of its own.

mod build;
mod checkpoint;
mod cycle;
mod demand;
mod durable;
mod emit;
mod lookout;
mod nested;
mod pipe;
mod queue;
mod resources;
mod rest;
mod saving;
mod slot;
mod stages;
mod stall;
mod step;
#[cfg(test)]
mod tests;
mod wire;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Waker;

pub use build::Blueprint;
pub(crate) use checkpoint::Ledger;
pub(crate) use durable::{Border, Halt};
pub(crate) use lookout::{Lookout, Notes};
pub(crate) use nested::{Detached, Nested, Turn};
pub use pipe::{Demand, Pipe};
pub use queue::{End, Message};
pub use resources::Resources;
use rest::Awake;
use slot::{Phase, Slot};
use wire::{Side, Wire};

use crate::config::{Config, Limits, Links, Mqtt};
use crate::{Clock, Error, MachineName, Moment};

/// What the nodes of one machine share.
#[derive(Clone)]
#[non_exhaustive]
pub struct Environment {
    /// The machine's name.
    pub machine: MachineName,
    /// The machine's clock.
    pub clock: Arc<dyn Clock>,
    /// The caps on what may grow.
    pub limits: Limits,
    /// The default delivery, and its settings.
    #[doc(hidden)]
    pub links: Links,
    /// The broker of MQTT sources and sinks that name none.
    #[doc(hidden)]
    pub mqtt: Mqtt,
    /// What its nodes share, such as connections.
    pub resources: Resources,
    /// Whether items are counted and waits noted. Only the benchmark of that cost turns it off.
    #[doc(hidden)]
    pub is_watched: bool,
    /// Set where a stretch of the flow may run on a pool.
    pub(crate) pooling: Option<Arc<crate::pool::Pooling>>,
}

crate::brief_debug!(Environment { machine, limits });

impl Environment {
    /// The environment that `config` describes.
    #[doc(hidden)]
    pub fn new(clock: Arc<dyn Clock>, config: &Config) -> Self {
        Self {
            machine: config.coordinator.as_str().into(),
            clock,
            limits: config.limits.clone(),
            links: config.links.clone(),
            mqtt: config.mqtt.clone(),
            resources: Resources::default(),
            is_watched: true,
            pooling: None,
        }
    }
}

/// What to do after one call of [`Fragment::run`](crate::share::Fragment::run).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Step {
    /// Call again: there may be more to do.
    Again,
    /// Call again when the waker is woken, or at this moment.
    Wait(Option<Moment>),
    /// Every node has ended, and all that they emitted has been handed on.
    Done,
}

/// The nodes of one fragment, with the queues between them.
///
/// Call [`run`](Self::run) until it returns [`Step::Done`]. A node runs only while all its
/// consumers have room, so a source is read no faster than its slowest sink writes.
pub struct Executor {
    /// Producers before their consumers.
    slots: Vec<Slot>,
    awake: Awake,
    wires: Vec<Wire>,
    inlets: Vec<usize>,
    outlets: Vec<usize>,
    environment: Environment,
    /// Whether any queue may need to stretch.
    can_stall: bool,
    stopping: bool,
    /// Set if it is durable. Its inlets and outlets are then served from outside.
    halt: Option<Halt>,
    /// Set when a wire was closed, and how, until the nodes that it fed on are pruned.
    closed: Option<Demand>,
    error: Option<Error>,
}

impl Executor {
    /// Gives a turn to every node that may have something to do.
    pub fn run(&mut self, waker: &Waker) -> Step {
        let mut moved = self.follow_outlets(waker);
        for &inlet in self.inlets.iter().filter(|_| self.halt.is_none()) {
            if self.wires[inlet].import(&self.environment.limits, waker) {
                if let Side::Slot(consumer) = self.wires[inlet].to {
                    self.awake.insert(consumer);
                }
                moved = true;
            }
        }
        let mut next = 0;
        while let Some(slot) = self.awake.first_from(next) {
            moved |= self.take_turn(slot, waker);
            next = slot + 1;
        }
        moved |= self.halt.is_none() && self.export(waker);
        if self.can_stall {
            moved |= self.relieve_stalls();
        }
        if self.is_done() {
            Step::Done
        } else if moved {
            Step::Again
        } else {
            Step::Wait(self.awake.iter().filter_map(|slot| self.slots[slot].run.deadline).min())
        }
    }

    /// Stops the sources. What they have emitted is still delivered.
    pub fn stop(&mut self) {
        self.stopping = true;
        self.rouse_all();
    }

    /// Gives up at once, and counts all that is held or queued as dropped.
    pub fn abort(&mut self) {
        for wire in &mut self.wires {
            if let Side::Pipe(pipe) = &wire.to {
                wire.count_dropped(pipe.send(Message::End(End::Stop)));
            }
            wire.close(Demand::Stopped);
        }
        for slot in &mut self.slots {
            slot.setup.info.counters.dropped.add(slot.operator.held());
            slot.retire();
        }
    }

    /// The first error that reached a sink, or arose in one.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// Whether something will be emitted without further input from outside.
    pub fn is_busy(&self) -> bool {
        (0..self.slots.len()).any(|slot| self.is_slot_busy(slot))
    }

    /// How many items are held by its nodes or queued between them.
    pub fn held(&self) -> usize {
        let queued = self.wires.iter().map(|wire| wire.queue.load().items);
        queued.chain(self.slots.iter().map(|slot| slot.operator.held())).sum()
    }

    /// Returns whether anything happened.
    fn take_turn(&mut self, slot: usize, waker: &Waker) -> bool {
        self.slots[slot].setup.info.counters.set_inside(true);
        let stepped = catch_unwind(AssertUnwindSafe(|| {
            let moved = self.step(slot, waker);
            if !moved && self.may_rest(slot) {
                self.awake.remove(slot);
            }
            moved
        }));
        self.slots[slot].setup.info.counters.set_inside(false);
        let moved = stepped.unwrap_or_else(|panic| {
            self.fail(slot, Error::from_panic(&*panic));
            true
        });
        self.slots[slot].run.moved = moved;
        if moved {
            self.rouse_consumers(slot);
        }
        self.prune();
        moved
    }

    fn export(&mut self, waker: &Waker) -> bool {
        self.outlets.iter().fold(false, |moved, &outlet| self.wires[outlet].export(waker) | moved)
    }

    fn is_done(&self) -> bool {
        self.slots.iter().all(|slot| slot.run.phase == Phase::Done)
            && self.outlets.iter().all(|&outlet| self.wires[outlet].queue.is_empty())
    }
}
