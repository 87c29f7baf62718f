//! What the head of a directed cycle must know about the items going round it.

use std::task::Waker;

use super::Executor;
use super::slot::{Phase, Slot};
use super::wire::{Reading, Wire};
use crate::{Progress, Timestamp};

impl Executor {
    /// Tells the head of a cycle that nothing moves in it, if it asked. Returns whether it did.
    pub(super) fn watch_cycle(&mut self, head: usize, waker: &Waker) -> bool {
        if !self.is_drained(head) {
            return false;
        }
        // The input of a cycle inside this one cannot end before this one does, so that one goes
        // first with what it has fed back.
        let mut nested = self.slots[head].setup.cycle.iter().copied();
        let told = nested.find(|&slot| self.refuses_feedback(slot)).unwrap_or(head);
        self.slots[told].run.control.watch_cycle = false;
        self.call(told, waker, &mut |operator, cx| operator.on_cycle_drained(cx));
        self.rouse_consumers(told);
        true
    }

    /// Whether `head` is due to be told that nothing moves in its cycle.
    fn is_drained(&self, head: usize) -> bool {
        let Slot { setup, run, .. } = &self.slots[head];
        let may_emit = |&slot: &usize| {
            self.is_slot_busy(slot)
                || self.awaits_outside(slot, head)
                || (slot > head && self.is_drained(slot))
        };
        run.control.watch_cycle && self.may_run(head) && !setup.cycle.iter().any(may_emit)
    }

    fn refuses_feedback(&self, slot: usize) -> bool {
        let Slot { setup, operator, run, .. } = &self.slots[slot];
        let refused = |input: usize| {
            !operator.wants(input) && !self.wires[setup.inputs[input]].queue.is_empty()
        };
        run.phase == Phase::Running
            && setup.traits.back_input.is_some_and(refused)
            && self.may_run(slot)
    }

    /// Whether a node has work that needs no further input.
    pub(super) fn is_slot_busy(&self, slot: usize) -> bool {
        let Slot { operator, run, .. } = &self.slots[slot];
        match run.phase {
            Phase::Dormant | Phase::Done => false,
            Phase::Starting => true,
            Phase::Running | Phase::Stopping => {
                let control = &run.control;
                control.paused
                    || control.poll_soon
                    || control.waiting
                    || operator.is_busy()
                    || self.next_input(slot).is_some()
            }
        }
    }

    /// Whether an input from outside could yet make a node of the cycle emit, as when a `zip`
    /// keeps the cycle's items waiting for it.
    fn awaits_outside(&self, slot: usize, head: usize) -> bool {
        let Slot { setup, operator, .. } = &self.slots[slot];
        let awaited = |(input, &wire): (usize, &usize)| {
            let wire = &self.wires[wire];
            wire.reading == Reading::Open && !self.is_inside(wire, head) && operator.awaits(input)
        };
        slot != head && self.slots[slot].is_active() && setup.inputs.iter().enumerate().any(awaited)
    }

    fn is_inside(&self, wire: &Wire, head: usize) -> bool {
        wire.from.slot().is_some_and(|from| self.slots[head].setup.cycle.contains(&from))
    }

    /// Holds the progress of a cycle's head back for the items that may still come round.
    pub(super) fn held_by_cycle(&self, head: usize, mut progress: Progress) -> Progress {
        let Slot { setup, run, .. } = &self.slots[head];
        let sent = run.sent;
        if setup.cycle.is_empty() {
            return progress;
        }
        if self.wires_holding_time(head).next().is_none() {
            progress = Progress::at(Timestamp::MAX);
        }
        for &slot in &setup.cycle {
            let entering = self.wires_holding_time(slot).filter(|wire| !self.is_inside(wire, head));
            let entering = entering.filter(|wire| slot != head && !wire.progress.idle);
            let entering = entering.map(|wire| wire.progress.time);
            let Slot { setup, operator, run, .. } = &self.slots[slot];
            let own = operator.progress(Progress::at(Timestamp::MAX)).time;
            let in_hand = (run.control.paused || run.control.waiting).then_some(run.item_time);
            let wires = setup.inputs.iter().map(|&wire| &self.wires[wire]);
            let queued =
                wires.filter(|wire| self.is_inside(wire, head)).flat_map(|w| w.queue.times());
            for time in entering.chain([own]).chain(in_hand).chain(queued) {
                if time < progress.time {
                    progress = Progress::at(time);
                }
                if progress.time <= sent.time {
                    return progress;
                }
            }
        }
        // With nothing to go by, the end of the stream is left to move time on.
        if progress.time == Timestamp::MAX { sent } else { progress }
    }
}
