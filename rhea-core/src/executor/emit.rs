//! Sends on what a node has emitted: items, time and its end.

use super::slot::{Phase, Slot, batch_size};
use super::{Demand, End, Executor, Message};
use crate::batch::Batch;
use crate::executor::wire::Wire;
use crate::{Error, Moment, Progress, Timestamp};

impl Executor {
    /// Moves a node's staged items to its consumers. Returns whether there were any.
    pub(super) fn flush(&mut self, slot: usize) -> bool {
        let Slot { setup, staged, run, .. } = &mut self.slots[slot];
        let limits = &self.environment.limits;
        let mut emitted = false;
        for (output, batch) in staged.iter_mut().enumerate() {
            let len = batch.len();
            // After a panic there may be more times than items, and a raw operator may give none.
            let timed_len = if setup.info.timed { len } else { 0 };
            batch.times_mut().resize(timed_len, run.item_time.max(run.sent.time));
            if len == 0 {
                continue;
            }
            emitted = true;
            let item_bytes = batch.bytes() / len;
            let size = batch_size(item_bytes, limits);
            if output == 0 {
                run.batch_size = size;
            }
            setup.info.counters.gave(output, batch, item_bytes);
            if setup.outputs[output].iter().any(|&wire| self.wires[wire].max_age.is_some()) {
                batch.born = Some(self.environment.clock.now());
            }
            // Cutting from the back moves each item once.
            let mut rest = Vec::new();
            if len > size {
                rest.extend((size..len).step_by(size).rev().map(|at| batch.split_off(at)));
            }
            for piece in std::iter::once(batch).chain(rest.iter_mut().rev()) {
                if fan_out(piece, item_bytes, &setup.outputs[output], &mut self.wires) {
                    self.closed.get_or_insert(Demand::Cancelled);
                }
            }
        }
        emitted
    }

    /// Sends the node's progress, if it has changed. Returns whether it had.
    pub(super) fn send_time(&mut self, slot: usize) -> bool {
        let Slot { setup, operator, run, .. } = &self.slots[slot];
        if !setup.info.timed || run.phase != Phase::Running {
            return false;
        }
        let progress = match setup.tick {
            // A source that is not being asked for items says nothing, or it would seem idle.
            Some(_) if !self.may_run(slot) && run.sent != Progress::START => return false,
            Some(step) => {
                let clock = &self.environment.clock;
                Progress::at(round_down(clock.arrival(clock.now()), step))
            }
            // What it has yet to emit may be older than its input's time.
            None if run.control.paused && !setup.inputs.is_empty() => return false,
            None => self.held_by_cycle(slot, operator.progress(run.seen)),
        };
        let progress = Progress { time: progress.time.max(run.sent.time), ..progress };
        if progress == run.sent {
            return false;
        }
        for &wire in setup.outputs.iter().flatten() {
            if self.wires[wire].timed {
                self.wires[wire].push(Message::Time(progress));
            }
        }
        self.slots[slot].run.sent = progress;
        true
    }

    /// When a source's arrival time next advances.
    pub(super) fn next_tick(&self, slot: usize) -> Option<Moment> {
        let Slot { setup, run, .. } = &self.slots[slot];
        let next = run.sent.time + setup.tick.filter(|_| run.phase == Phase::Running)?;
        Some(Moment::START + next.since(self.environment.clock.started()))
    }

    /// Ends a node with `error`, behind the items that it has emitted.
    pub(super) fn fail(&mut self, slot: usize, error: Error) {
        if self.slots[slot].run.phase == Phase::Done {
            return;
        }
        self.flush(slot);
        let setup = &self.slots[slot].setup;
        let error = error.at(&setup.info.name, setup.info.site);
        if setup.outputs.is_empty() {
            self.error.get_or_insert_with(|| error.clone());
        }
        self.finish(slot, End::Error(error));
    }

    /// Ends a node, and cancels the inputs that it has not read to their end.
    pub(super) fn finish(&mut self, slot: usize, end: End) {
        self.send_last_time(slot);
        self.slots[slot].retire();
        self.slots[slot].run.completed = end == End::Complete;
        self.close_inputs(slot, if end == End::Stop { Demand::Stopped } else { Demand::Cancelled });
        for &wire in self.slots[slot].setup.outputs.iter().flatten() {
            self.wires[wire].push(Message::End(end.clone()));
        }
        self.rouse_consumers(slot);
    }

    /// The time that the items ahead of an end reached must arrive, wherever batches were cut.
    fn send_last_time(&mut self, slot: usize) {
        // The operator may have just panicked, and may do so again.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.send_time(slot)));
    }
}

/// Gives the items of `batch` to each open wire, and leaves it empty. Returns whether a fused
/// node failed on them.
fn fan_out(batch: &mut Batch, item_bytes: usize, consumers: &[usize], wires: &mut [Wire]) -> bool {
    let mut failed = false;
    let last = consumers.iter().rposition(|&wire| wires[wire].accepts());
    for (place, &wire) in consumers.iter().enumerate() {
        let wire = &mut wires[wire];
        if wire.demand == Demand::Stopped {
            wire.count_dropped(batch.count());
        }
        if !wire.accepts() {
            continue;
        }
        let mut copy = (Some(place) != last).then(|| batch.clone());
        let batch = copy.as_mut().unwrap_or(batch);
        if !wire.timed {
            batch.times_mut().clear();
        }
        wire.push_items(batch, item_bytes);
        failed |= wire.failed;
    }
    batch.clear();
    failed
}

fn round_down(time: Timestamp, step: std::time::Duration) -> Timestamp {
    let step = i64::try_from(step.as_nanos()).unwrap_or(i64::MAX);
    Timestamp::from_nanos(time.as_nanos().saturating_sub(time.as_nanos().rem_euclid(step)))
}
