//! Spares the nodes that only wait for input their turns, so that a round costs what is at work.

use super::Executor;
use super::slot::{Phase, Slot};
use super::wire::Reading;

const WORD: usize = u64::BITS as usize;

/// The slots that get a turn, a bit for each.
pub(super) struct Awake(Vec<u64>);

impl Awake {
    pub fn all(slots: usize) -> Self {
        let mut awake = Self(vec![0; slots.div_ceil(WORD)]);
        (0..slots).for_each(|slot| awake.insert(slot));
        awake
    }

    pub fn insert(&mut self, slot: usize) {
        self.0[slot / WORD] |= 1 << (slot % WORD);
    }

    pub fn remove(&mut self, slot: usize) {
        self.0[slot / WORD] &= !(1 << (slot % WORD));
    }

    /// The first that is `slot` or follows it.
    pub fn first_from(&self, slot: usize) -> Option<usize> {
        let mut at = slot / WORD;
        let mut word = self.0.get(at)? & (u64::MAX << (slot % WORD));
        while word == 0 {
            at += 1;
            word = *self.0.get(at)?;
        }
        Some(at * WORD + word.trailing_zeros() as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(self.first_from(0), |slot| self.first_from(slot + 1))
    }
}

impl Executor {
    /// After a turn in which nothing happened: whether nothing can, until the node is opened or
    /// restarted, or a message is queued for it. In a stop or a durable fragment, no node rests.
    pub(super) fn may_rest(&self, slot: usize) -> bool {
        let Slot { setup, operator, run, .. } = &self.slots[slot];
        let control = &run.control;
        let is_dry = |&wire: &usize| {
            let wire = &self.wires[wire];
            wire.queue.is_empty() && wire.reading != Reading::Stopped
        };
        match run.phase {
            _ if self.stopping || self.halt.is_some() => false,
            Phase::Dormant | Phase::Done => true,
            Phase::Starting | Phase::Stopping => false,
            Phase::Running => {
                !(control.paused || control.poll_soon || control.waiting || control.watch_cycle)
                    && setup.tick.is_none()
                    && setup.cycle.is_empty()
                    && operator.deadline().is_none()
                    && setup.inputs.iter().all(is_dry)
            }
        }
    }

    pub(super) fn rouse_consumers(&mut self, slot: usize) {
        let wires = self.slots[slot].setup.outputs.iter().flatten();
        for consumer in wires.filter_map(|&wire| self.wires[wire].to.slot()) {
            self.awake.insert(consumer);
        }
    }

    pub(super) fn rouse_all(&mut self) {
        self.awake = Awake::all(self.slots.len());
    }
}
