//! One node's turn: what it is offered, and in which order.

use std::cell::Cell;
use std::task::Waker;

use super::slot::{Phase, Slot};
use super::wire::{Reading, Wire};
use super::{Demand, End, Executor, Message};
use crate::batch::Batch;
use crate::operator::{Context, RawOperator};
use crate::{Error, Progress, Result, Timestamp};

impl Executor {
    /// Returns whether anything happened.
    pub(super) fn step(&mut self, slot: usize, waker: &Waker) -> bool {
        if self.halt.is_some() && self.sits_out(slot, waker) {
            return false;
        }
        let mut moved = false;
        if self.slots[slot].setup.traits.absorbs {
            self.slots[slot].run.had_room = self.has_room(slot);
        }
        match self.slots[slot].run.phase {
            Phase::Done => return false,
            Phase::Dormant | Phase::Starting if self.stops_unstarted(slot) => {
                self.finish(slot, End::Stop);
                return true;
            }
            Phase::Dormant => return false,
            Phase::Starting => {
                self.slots[slot].run.phase = Phase::Running;
                self.call(slot, waker, &mut |operator, cx| operator.start(cx));
                moved = true;
            }
            Phase::Running | Phase::Stopping => {}
        }
        moved |= self.stop_if_due(slot, waker);
        moved |= self.poll(slot, waker);
        while self.may_run(slot)
            && let Some(input) = self.next_input(slot)
        {
            self.deliver(slot, input, waker);
            moved = true;
        }
        moved |= self.watch_cycle(slot, waker);
        moved |= self.fire_deadline(slot, waker);
        moved |= self.send_time(slot);
        self.slots[slot].run.deadline = self.next_deadline(slot);
        moved
    }

    fn stops_unstarted(&self, slot: usize) -> bool {
        let slot = &self.slots[slot];
        self.stopping && (slot.run.phase == Phase::Dormant || slot.is_source())
    }

    pub(super) fn has_room(&self, slot: usize) -> bool {
        let mut wires = self.slots[slot].setup.outputs.iter().flatten();
        wires.all(|&wire| self.wires[wire].has_room(&self.environment.limits))
    }

    /// Whether the operator may be called, other than to go on from a pause.
    pub(super) fn may_run(&self, slot: usize) -> bool {
        let Slot { setup, run, .. } = &self.slots[slot];
        self.slots[slot].is_active()
            && !run.control.paused
            && (setup.traits.absorbs || self.has_room(slot))
    }

    /// Calls the operator, sends on what it emitted, and does what it asked for. Returns whether
    /// it emitted anything.
    pub(super) fn call(
        &mut self,
        slot: usize,
        waker: &Waker,
        method: &mut dyn FnMut(&mut dyn RawOperator, &mut Context<'_>) -> Result<()>,
    ) -> bool {
        let has_room = !self.slots[slot].setup.traits.absorbs || self.slots[slot].run.had_room;
        let now = Cell::new(None);
        let Slot { setup, operator, staged, run } = &mut self.slots[slot];
        if setup.inputs.is_empty() && setup.info.timed {
            let moment = self.environment.clock.now();
            now.set(Some(moment));
            run.item_time = self.environment.clock.arrival(moment);
        }
        run.control.stopping = self.stopping;
        let mut time = run.item_time.max(run.sent.time);
        if setup.info.timed && time == Timestamp::MIN {
            time = self.environment.clock.arrival(self.environment.clock.now());
        }
        let mut cx = Context {
            outputs: staged,
            control: &mut run.control,
            node: &setup.info,
            environment: &self.environment,
            waker,
            now: &now,
            time,
            batch_size: run.batch_size,
            has_room,
        };
        let outcome = method(&mut **operator, &mut cx);
        let emitted = self.flush(slot);
        match outcome {
            Ok(()) => self.obey(slot),
            Err(error) => self.fail(slot, error),
        }
        emitted
    }

    fn poll(&mut self, slot: usize, waker: &Waker) -> bool {
        let control = &self.slots[slot].run.control;
        let eager = (control.paused || control.poll_soon) && self.has_room(slot);
        if !self.slots[slot].is_active() || !(eager || (control.waiting && self.may_run(slot))) {
            return false;
        }
        let control = &mut self.slots[slot].run.control;
        control.waiting = false;
        if eager {
            (control.paused, control.poll_soon) = (false, false);
        }
        let emitted = self.call(slot, waker, &mut |operator, cx| operator.poll(cx));
        let (active, control) = (self.slots[slot].is_active(), &self.slots[slot].run.control);
        let asks_again = (control.paused || control.poll_soon) && self.has_room(slot);
        eager || emitted || asks_again || !active || !control.waiting
    }

    /// The next input that has a message and is wanted. Inputs take turns.
    pub(super) fn next_input(&self, slot: usize) -> Option<usize> {
        let Slot { setup, operator, run, .. } = &self.slots[slot];
        let mut turns = (run.next_input..setup.inputs.len()).chain(0..run.next_input);
        turns.find(|&input| {
            let wire = &self.wires[setup.inputs[input]];
            !wire.queue.is_empty() && wire.demand == Demand::Open && operator.wants(input)
        })
    }

    fn deliver(&mut self, slot: usize, input: usize, waker: &Waker) {
        let Slot { setup, operator, run, .. } = &mut self.slots[slot];
        run.next_input = if input + 1 == setup.inputs.len() { 0 } else { input + 1 };
        let wire = &mut self.wires[setup.inputs[input]];
        match wire.queue.pop() {
            Some(Message::Items(batch)) => return self.deliver_items(slot, input, batch, waker),
            Some(Message::Time(progress)) => {
                wire.progress = progress;
                operator.on_input_time(input, progress);
            }
            Some(Message::End(End::Stop)) => wire.reading = Reading::Stopped,
            Some(Message::End(end)) => {
                wire.reading = Reading::Ended;
                let end = if let End::Error(error) = end { Err(error) } else { Ok(()) };
                self.call(slot, waker, &mut |operator, cx| operator.on_end(input, end.clone(), cx));
            }
            Some(Message::Stalled(_)) | None => {}
        }
        self.advance_time(slot, waker);
    }

    fn deliver_items(&mut self, slot: usize, input: usize, mut batch: Batch, waker: &Waker) {
        let wire = self.slots[slot].setup.inputs[input];
        if let Some((max_age, born)) = self.wires[wire].max_age.zip(batch.born)
            && self.environment.clock.now().since(born) > max_age
        {
            return self.wires[wire].count_dropped(batch.count());
        }
        let (len, count) = (batch.len(), batch.count());
        let last_time = batch.times().last().copied();
        self.slots[slot].setup.info.counters.took(count);
        let mut taken_time = None;
        self.call(slot, waker, &mut |operator, cx| {
            operator.on_items(input, &mut batch, cx)?;
            taken_time = if batch.is_empty() { last_time } else { cx.control.taken_time.take() };
            let declined = batch.len() == len && operator.wants(input);
            if declined
                && !cx.control.paused
                && !cx.control.complete
                && cx.control.cancel.is_empty()
            {
                return Err(Error::new("its operator took none of the items that it asked for"));
            }
            Ok(())
        });
        let Slot { setup, run, .. } = &mut self.slots[slot];
        run.item_time = taken_time.unwrap_or(run.item_time);
        if !batch.is_empty() {
            setup.info.counters.left(batch.count());
        }
        let wire = &mut self.wires[wire];
        if !wire.demand.is_closed() {
            wire.queue.give_back(batch);
            if wire.queue.load().items == 0 {
                wire.stretch = 1;
            }
        }
    }

    /// Tells the operator if its inputs together have moved on in time.
    fn advance_time(&mut self, slot: usize, waker: &Waker) {
        let holding = self.wires_holding_time(slot).map(|wire| wire.progress);
        let Some(met) = holding.reduce(Progress::meet) else { return };
        let run = &mut self.slots[slot].run;
        let progress = Progress { time: met.time.max(run.seen.time), ..met };
        if progress != run.seen && run.phase == Phase::Running {
            run.seen = progress;
            self.call(slot, waker, &mut |operator, cx| operator.on_time(progress, cx));
        }
    }

    pub(super) fn wires_holding_time(&self, slot: usize) -> impl Iterator<Item = &Wire> {
        let Slot { setup, operator, .. } = &self.slots[slot];
        let wires = setup.inputs.iter().map(|&wire| &self.wires[wire]).enumerate();
        wires
            .filter(|(input, wire)| wire.holds_time() && operator.holds_time(*input))
            .map(|(_, wire)| wire)
    }

    fn fire_deadline(&mut self, slot: usize, waker: &Waker) -> bool {
        let due = self.slots[slot]
            .operator
            .deadline()
            .is_some_and(|deadline| self.may_run(slot) && deadline <= self.environment.clock.now());
        if due {
            self.call(slot, waker, &mut |operator, cx| operator.on_deadline(cx));
        }
        due
    }

    fn next_deadline(&self, slot: usize) -> Option<crate::Moment> {
        let deadlines = [self.slots[slot].operator.deadline(), self.next_tick(slot)];
        deadlines.into_iter().flatten().min().filter(|_| self.may_run(slot))
    }

    /// Stops a node that can get nothing more because of a stop.
    fn stop_if_due(&mut self, slot: usize, waker: &Waker) -> bool {
        let Slot { setup, operator, run, .. } = &self.slots[slot];
        let inputs = || {
            let wires = setup.inputs.iter().map(|&wire| &self.wires[wire]).enumerate();
            wires.filter(|(_, wire)| !wire.is_back)
        };
        let any_stopped = inputs().any(|(_, wire)| wire.reading == Reading::Stopped);
        if run.phase != Phase::Running || !(self.stopping || any_stopped) {
            return false;
        }
        let wants = |reading| {
            inputs().any(|(input, wire)| wire.reading == reading && operator.wants(input))
        };
        let exhausted = inputs().all(|(_, wire)| wire.reading != Reading::Open);
        let starved = wants(Reading::Stopped) && !wants(Reading::Open) && !run.control.paused;
        if !exhausted && !starved {
            return false;
        }
        self.close_inputs(slot, Demand::Stopped);
        let run = &mut self.slots[slot].run;
        run.phase = Phase::Stopping;
        run.control.keep_open = false;
        self.call(slot, waker, &mut |operator, cx| operator.on_stop(cx));
        true
    }
}
