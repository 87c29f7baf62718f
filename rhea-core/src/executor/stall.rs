//! Stretches a queue when that is the only way forward.
//!
//! Bounded queues can deadlock on a cycle of the graph, ignoring direction: a `zip` waits for one
//! branch of a split, whose producer waits for room on the other. So a node that is held up by a
//! full queue on such a cycle marks its other edges as stalled. The mark passes through the nodes
//! that wait on those edges, and across fragments as a message. A node that waits on a stalled
//! input then lets its own full inputs grow. One that waits for a slow source sees no mark, and
//! backpressure holds.

use super::slot::{Phase, Slot};
use super::wire::{Reading, Side};
use super::{Demand, Executor, Message};
use crate::Error;

impl Executor {
    /// Returns whether anything changed.
    pub(super) fn relieve_stalls(&mut self) -> bool {
        let stalled = self.stalled_slots();
        let mut changed = false;
        for wire in 0..self.wires.len() {
            let starved = |slot| self.waits_on_stalled(slot, &stalled);
            let current = &self.wires[wire];
            match current.to {
                Side::Slot(to) if !current.has_room(&self.environment.limits) => {
                    if current.is_elastic() || (current.on_cycle && starved(to)) {
                        changed |= self.stretch(wire, to);
                    }
                }
                Side::Pipe(_) if current.on_cycle => {
                    let is_stalled = current.from.slot().is_some_and(|from| stalled[from]);
                    if is_stalled != current.stalled {
                        self.wires[wire].stalled = is_stalled;
                        self.wires[wire].push(Message::Stalled(is_stalled));
                        changed = true;
                    }
                }
                Side::Slot(_) | Side::Pipe(_) => {}
            }
        }
        changed
    }

    /// By slot: whether it can emit nothing until some queue on a cycle has room.
    fn stalled_slots(&self) -> Vec<bool> {
        let mut stalled: Vec<_> = (0..self.slots.len()).map(|slot| self.is_held_up(slot)).collect();
        let mut spreading =
            stalled.contains(&true) || self.inlets.iter().any(|&w| self.wires[w].stalled);
        while std::mem::take(&mut spreading) {
            for slot in 0..self.slots.len() {
                if !stalled[slot] && self.waits_on_stalled(slot, &stalled) {
                    (stalled[slot], spreading) = (true, true);
                }
            }
        }
        stalled
    }

    fn is_held_up(&self, slot: usize) -> bool {
        let Slot { setup, run, .. } = &self.slots[slot];
        let stuck = |&wire: &usize| {
            let wire = &self.wires[wire];
            wire.on_cycle
                && !wire.has_room(&self.environment.limits)
                && wire.to.slot().is_none_or(|to| !self.slots[to].run.moved)
        };
        self.slots[slot].is_active() && !run.moved && setup.outputs.iter().flatten().any(stuck)
    }

    fn waits_on_stalled(&self, slot: usize, stalled: &[bool]) -> bool {
        let Slot { setup, operator, run, .. } = &self.slots[slot];
        let starves = |(input, &wire): (usize, &usize)| {
            let wire = &self.wires[wire];
            wire.on_cycle
                && wire.from.slot().map_or(wire.stalled, |from| stalled[from])
                && wire.queue.is_empty()
                && (wire.reading, wire.demand) == (Reading::Open, Demand::Open)
                && operator.wants(input)
        };
        !run.moved && setup.inputs.iter().enumerate().any(starves) && self.may_run(slot)
    }

    /// Doubles a full queue, or fails its consumer at the cap. Returns whether it did either.
    fn stretch(&mut self, wire: usize, consumer: usize) -> bool {
        let (wire, limits) = (&mut self.wires[wire], &self.environment.limits);
        if !wire.is_past_cap(limits) {
            wire.stretch = wire.stretch.saturating_mul(2);
            return true;
        }
        let what = if wire.is_back { "the items in its cycle" } else { "the queue in front of it" };
        let error = if wire.queue.load().items > limits.max_queue {
            Error::cap(what, "max_queue", limits.max_queue)
        } else {
            Error::cap(what, "max_queue_bytes", limits.max_queue_bytes)
        };
        self.fail(self.first_started_from(consumer), error);
        self.prune();
        true
    }

    /// An error of a dormant node would wait unseen, so it goes to the one that keeps it dormant.
    fn first_started_from(&self, mut slot: usize) -> usize {
        while self.slots[slot].run.phase == Phase::Dormant {
            let consumers =
                self.slots[slot].setup.outputs.iter().flatten().map(|&w| &self.wires[w]);
            let mut consumers = consumers.filter(|wire| !wire.demand.is_closed() && !wire.is_back);
            match consumers.find_map(|wire| wire.to.slot()) {
                Some(next) => slot = next,
                None => break,
            }
        }
        slot
    }
}
