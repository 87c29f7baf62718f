//! What a node's thread writes, and any thread may read.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::NodeStatus;
use super::showcase::Showcase;
use crate::batch::Batch;

/// A count that one thread raises and any may read.
#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    /// Adds `n`, and returns the count before.
    pub fn add(&self, n: usize) -> u64 {
        self.0.fetch_add(n as u64, Relaxed)
    }

    /// Adds `n` without a locked instruction, for a count that only the node's own thread writes.
    fn add_alone(&self, n: u64) {
        self.0.store(self.get().wrapping_add(n), Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The live counters of one node. They change once a batch, not once an item.
#[derive(Debug, Default)]
pub struct Counters {
    pub(crate) items_in: Counter,
    pub(crate) items_out: Counter,
    pub(crate) bytes_out: Counter,
    pub(crate) dropped: Counter,
    pub(crate) late: Counter,
    pub(crate) rejected: Counter,
    pub(crate) showcase: Showcase,
    /// On a pool's head: what each worker has last told of the node.
    pub(crate) workers: std::sync::Mutex<Vec<NodeStatus>>,
    /// Whether the node's thread is in its code now.
    is_inside: AtomicBool,
    /// Whether only losses are counted, so that a benchmark can tell what the rest costs.
    is_off: bool,
}

impl Counters {
    pub(crate) fn new(is_on: bool) -> Self {
        Self { is_off: !is_on, ..Self::default() }
    }

    /// The node is offered `count` items.
    pub(crate) fn took(&self, count: usize) {
        if !self.is_off {
            self.items_in.add_alone(count as u64);
        }
    }

    /// It left `count` of those for later.
    pub(crate) fn left(&self, count: usize) {
        if !self.is_off {
            self.items_in.add_alone((count as u64).wrapping_neg());
        }
    }

    /// It emitted `batch` on `output`.
    pub(crate) fn gave(&self, output: usize, batch: &Batch, item_bytes: usize) {
        if self.is_off {
            return;
        }
        if output == 0 {
            let count = batch.count();
            self.items_out.add_alone(count as u64);
            self.bytes_out.add_alone((count * item_bytes) as u64);
        }
        self.showcase.offer(output, batch);
    }

    pub(crate) fn set_inside(&self, is_inside: bool) {
        if !self.is_off {
            self.is_inside.store(is_inside, Relaxed);
        }
    }

    pub(crate) fn is_inside(&self) -> bool {
        self.is_inside.load(Relaxed)
    }

    pub(crate) fn move_losses_to(&self, other: &Self) {
        let ours = [&self.dropped, &self.late, &self.rejected];
        for (from, to) in ours.into_iter().zip([&other.dropped, &other.late, &other.rejected]) {
            if from.get() > 0 {
                to.0.fetch_add(from.0.swap(0, Relaxed), Relaxed);
            }
        }
    }

    /// Their values now, as the status of the node `name` on `machine`.
    pub fn read(&self, name: &str, op: &str, machine: &str) -> NodeStatus {
        NodeStatus {
            name: name.to_owned(),
            op: op.to_owned(),
            machine: machine.to_owned(),
            items_in: self.items_in.get(),
            items_out: self.items_out.get(),
            bytes_out: self.bytes_out.get(),
            dropped: self.dropped.get(),
            late: self.late.get(),
            rejected: self.rejected.get(),
            ..NodeStatus::default()
        }
    }
}
