//! Starts, cancels and restarts nodes, as their consumers ask.

use std::mem::take;
use std::task::Waker;

use super::slot::{Phase, Run, Slot};
use super::wire::{Reading, Side};
use super::{Demand, End, Executor};
use crate::Progress;

impl Executor {
    /// Does what the operator asked for in the call just made.
    pub(super) fn obey(&mut self, slot: usize) {
        for input in take(&mut self.slots[slot].run.control.open) {
            self.open(self.slots[slot].setup.inputs[input]);
        }
        for input in take(&mut self.slots[slot].run.control.cancel) {
            self.close(self.slots[slot].setup.inputs[input], Demand::Cancelled);
        }
        if take(&mut self.slots[slot].run.control.restart_input) {
            self.restart_upstream(slot);
        }
        let Slot { setup, run, .. } = &self.slots[slot];
        let stopping = run.phase == Phase::Stopping;
        let inputs_ended = !setup.inputs.is_empty()
            && !run.control.paused
            && setup.inputs.iter().all(|&wire| self.wires[wire].reading == Reading::Ended);
        if run.control.complete || ((stopping || inputs_ended) && !run.control.keep_open) {
            if stopping && self.halt.is_some() && setup.inputs.is_empty() {
                self.slots[slot].run.is_parked = true;
            } else {
                self.finish(slot, if stopping { End::Stop } else { End::Complete });
            }
        }
    }

    /// Acts on what the consumers beyond the outlets want. Returns whether that had changed.
    pub(super) fn follow_outlets(&mut self, waker: &Waker) -> bool {
        let mut changed = false;
        for place in 0..self.outlets.len() {
            let outlet = self.outlets[place];
            let Side::Pipe(pipe) = &self.wires[outlet].to else { continue };
            match pipe.demand(waker) {
                demand if demand == self.wires[outlet].demand => continue,
                _ if self.wires[outlet].demand.is_closed() => continue,
                Demand::Dormant => continue,
                Demand::Open => self.open(outlet),
                closed => self.close(outlet, closed),
            }
            changed = true;
        }
        self.prune();
        changed
    }

    /// Opens a wire, and starts the dormant nodes upstream.
    fn open(&mut self, wire: usize) {
        let mut pending = vec![wire];
        while let Some(wire) = pending.pop() {
            let wire = &mut self.wires[wire];
            if wire.demand != Demand::Dormant {
                continue;
            }
            wire.demand = Demand::Open;
            match &wire.from {
                Side::Pipe(pipe) => drop(pipe.set_demand(Demand::Open)),
                Side::Slot(producer) => {
                    let Slot { setup, run, .. } = &mut self.slots[*producer];
                    if run.phase == Phase::Dormant {
                        run.phase = Phase::Starting;
                        self.awake.insert(*producer);
                        pending.extend(
                            setup.inputs.iter().take(setup.traits.lazy_from.unwrap_or(usize::MAX)),
                        );
                    }
                }
            }
        }
    }

    fn close(&mut self, wire: usize, demand: Demand) {
        let wire = &mut self.wires[wire];
        if !wire.demand.is_closed() {
            if wire.reading == Reading::Open && self.closed != Some(Demand::Stopped) {
                self.closed = Some(demand);
            }
            wire.close(demand);
        }
    }

    pub(super) fn close_inputs(&mut self, slot: usize, demand: Demand) {
        for input in 0..self.slots[slot].setup.inputs.len() {
            self.close(self.slots[slot].setup.inputs[input], demand);
        }
    }

    /// Cancels the nodes whose items no longer reach a sink or an outlet. Counting consumers would
    /// not do, since the nodes of a cycle consume each other.
    pub(super) fn prune(&mut self) {
        let Some(demand) = self.closed else { return };
        let producer = |&wire: &usize| {
            let wire = &self.wires[wire];
            wire.from.slot().filter(|_| wire.accepts())
        };
        let sinks = (0..self.slots.len()).filter(|&slot| self.slots[slot].setup.outputs.is_empty());
        let mut pending: Vec<_> = sinks.chain(self.outlets.iter().filter_map(producer)).collect();
        let mut needed = vec![false; self.slots.len()];
        while let Some(slot) = pending.pop() {
            if !std::mem::replace(&mut needed[slot], true) {
                pending.extend(self.slots[slot].setup.inputs.iter().filter_map(producer));
            }
        }
        for slot in (0..needed.len()).filter(|&slot| !needed[slot]) {
            let node = &mut self.slots[slot];
            if demand == Demand::Stopped {
                node.setup.info.counters.dropped.add(node.operator.held());
            }
            node.retire();
            self.close_inputs(slot, demand);
        }
        self.closed = None;
    }

    fn restart_upstream(&mut self, slot: usize) {
        let upstream = self.slots[slot].setup.upstream.clone();
        for &restarted in &upstream {
            let Slot { setup, operator, staged, run } = &mut self.slots[restarted];
            *operator = (setup.factory)();
            let phase = if setup.traits.live { Phase::Starting } else { Phase::Dormant };
            *run = Run::new(phase, staged, &self.environment.limits);
            run.keeper.clear();
            self.awake.insert(restarted);
        }
        for &consumer in upstream.iter().chain([&slot]) {
            for &wire in &self.slots[consumer].setup.inputs {
                let wire = &mut self.wires[wire];
                wire.queue.clear();
                (wire.demand, wire.reading) = (Demand::Dormant, Reading::Open);
                (wire.progress, wire.stretch, wire.failed) = (Progress::START, 1, false);
            }
        }
        self.open(self.slots[slot].setup.inputs[0]);
    }
}
