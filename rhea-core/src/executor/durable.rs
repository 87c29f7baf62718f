//! An executor whose edges to the outside are served by the one who commits it.
//!
//! It is never stopped as others are, since that would drop what its nodes hold. It is halted,
//! committed, and only then closed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Waker;

use super::slot::{Phase, Slot};
use super::wire::Side;
use super::{Demand, End, Executor, Message};
use crate::Error;
use crate::graph::Edge;

/// Which nodes get no more turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Halt {
    Nobody,
    /// A live source first emits what it has received.
    Sources,
    AllButSinks,
}

/// One of an executor's edges to the outside.
#[derive(Clone, Copy)]
pub(crate) struct Border(usize);

impl Executor {
    /// Has its nodes take part in commits, and leaves its inlets and outlets to the caller.
    pub(crate) fn make_durable(&mut self) {
        self.halt = Some(Halt::Nobody);
        self.slots.iter_mut().for_each(|slot| slot.setup.info.durable = true);
    }

    pub(crate) fn inlets(&self) -> Vec<(Border, Edge)> {
        self.inlets.iter().map(|&wire| (Border(wire), self.wires[wire].edge)).collect()
    }

    pub(crate) fn outlets(&self) -> Vec<(Border, Edge)> {
        self.outlets.iter().map(|&wire| (Border(wire), self.wires[wire].edge)).collect()
    }

    /// What the consumer of an inlet wants.
    pub(crate) fn demand_at(&self, inlet: Border) -> Demand {
        self.wires[inlet.0].demand
    }

    pub(crate) fn has_room_at(&self, inlet: Border) -> bool {
        let wire = &self.wires[inlet.0];
        wire.accepts() && wire.has_room(&self.environment.limits)
    }

    /// The time that the consumer of an inlet has read.
    pub(crate) fn progress_at(&self, inlet: Border) -> crate::Progress {
        self.wires[inlet.0].progress
    }

    pub(crate) fn give(&mut self, inlet: Border, message: Message) {
        match message {
            Message::Stalled(stalled) => self.wires[inlet.0].stalled = stalled,
            message => self.wires[inlet.0].push(message),
        }
    }

    pub(crate) fn take(&mut self, outlet: Border) -> Option<Message> {
        self.wires[outlet.0].queue.pop()
    }

    /// Lets the producer of an outlet go on, or holds it back.
    pub(crate) fn set_room(&mut self, outlet: Border, has_room: bool) {
        self.wires[outlet.0].stretch = usize::from(has_room);
    }

    pub(crate) fn set_demand(&mut self, outlet: Border, demand: Demand) {
        if let Side::Pipe(pipe) = &self.wires[outlet.0].to {
            pipe.set_demand(demand);
        }
    }

    pub(crate) fn count_dropped_at(&self, border: Border, count: usize) {
        self.wires[border.0].count_dropped(count);
    }

    /// Whether the producer of an outlet has ended.
    pub(crate) fn is_spent(&self, outlet: Border) -> bool {
        let producer = self.wires[outlet.0].from.slot();
        producer.is_some_and(|slot| self.slots[slot].run.phase == Phase::Done)
    }

    pub(crate) fn wants_commit(&self) -> bool {
        self.slots.iter().any(|slot| slot.run.control.wants_commit)
    }

    /// An error that has reached a sink, or is on an edge behind which nothing could catch it.
    pub(crate) fn fatal_error(&self, is_caught: impl Fn(Edge) -> bool) -> Option<Error> {
        let queued = || {
            self.wires.iter().find_map(|wire| match wire.queue.around() {
                (_, Some(End::Error(error))) if !is_caught(wire.edge) => Some(error),
                _ => None,
            })
        };
        self.error.as_ref().or_else(queued).cloned()
    }

    /// Returns whether more nodes are halted than before.
    pub(crate) fn halt(&mut self, halt: Halt) -> bool {
        let before = self.halt;
        self.halt = before.max(Some(halt));
        self.halt != before
    }

    /// Whether every node has ended.
    pub(crate) fn has_ended(&self) -> bool {
        self.slots.iter().all(|slot| slot.run.phase == Phase::Done)
    }

    /// Whether the sources have emitted what they had, and the sinks have written what they got.
    pub(crate) fn is_settled(&self) -> bool {
        (0..self.slots.len()).filter(|&slot| self.slots[slot].is_active()).all(|at| {
            let slot @ Slot { setup, operator, .. } = &self.slots[at];
            match (slot.is_source(), setup.outputs.is_empty()) {
                (true, _) => self.is_halted(at),
                (_, true) => operator.held() == 0 && self.next_input(at).is_none(),
                _ => true,
            }
        })
    }

    /// Lets go of every node but the sinks, which are given `end`. Nothing counts as dropped, since
    /// the next run goes on from the last commit.
    pub(crate) fn close_with(&mut self, end: &End, waker: &Waker) {
        self.halt = Some(Halt::Nobody);
        for slot in &mut self.slots {
            if !slot.setup.outputs.is_empty() || !slot.is_active() {
                slot.retire();
            }
        }
        for wire in &mut self.wires {
            wire.queue.clear();
            wire.demand = Demand::Stopped;
        }
        // Not by way of its input: a sink that waits for a commit would never ask for more.
        for slot in 0..self.slots.len() {
            let run = &mut self.slots[slot].run;
            if run.phase != Phase::Running {
                continue;
            }
            (run.phase, run.control.keep_open) = (Phase::Stopping, false);
            let called = catch_unwind(AssertUnwindSafe(|| {
                self.call(slot, waker, &mut |operator, cx| match end {
                    End::Error(error) => operator.on_end(0, Err(error.clone()), cx),
                    End::Complete | End::Stop => operator.on_stop(cx),
                })
            }));
            called.err().into_iter().for_each(|panic| self.fail(slot, Error::from_panic(&*panic)));
        }
    }

    /// Lets go of every node at once.
    pub(crate) fn dismiss(&mut self) {
        self.slots.iter_mut().for_each(Slot::retire);
    }

    /// Whether a node sits out its turn. A live source is first asked to drain.
    pub(super) fn sits_out(&mut self, slot: usize, waker: &Waker) -> bool {
        let Slot { setup, run, .. } = &mut self.slots[slot];
        let is_live = setup.inputs.is_empty() && setup.traits.live;
        if self.halt == Some(Halt::Sources) && is_live && run.phase == Phase::Running {
            (run.phase, run.control.keep_open) = (Phase::Stopping, false);
            self.call(slot, waker, &mut |operator, cx| operator.on_stop(cx));
        }
        let is_halted = self.is_halted(slot);
        if is_halted {
            self.slots[slot].run.deadline = None;
        }
        is_halted
    }

    fn is_halted(&self, slot: usize) -> bool {
        let slot @ Slot { setup, run, .. } = &self.slots[slot];
        let drains = setup.traits.live && slot.is_active() && !run.is_parked;
        match self.halt {
            None | Some(Halt::Nobody) => false,
            Some(Halt::Sources) => slot.is_source() && !drains,
            Some(Halt::AllButSinks) => !setup.outputs.is_empty(),
        }
    }
}
