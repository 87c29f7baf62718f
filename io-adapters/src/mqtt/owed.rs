//! Which of a durable source's messages are committed, so that they may be acknowledged.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

pub(super) struct Uncommitted {
    /// For each message in the source's inbox or past it, its number on the connection.
    numbers: VecDeque<u64>,
    /// How many came before those.
    before: u64,
    /// How many of the inbox's messages are committed. The source raises it.
    committed: Arc<AtomicU64>,
}

impl Uncommitted {
    pub fn new(committed: Arc<AtomicU64>) -> Self {
        Self { numbers: VecDeque::new(), before: 0, committed }
    }

    pub fn push(&mut self, number: u64) {
        self.numbers.push_back(number);
        // Messages at QoS 0 are not held back, so while commits stall these must not pile up.
        if self.numbers.len() > MOST {
            self.numbers.remove(1);
            self.before += 1;
        }
    }

    /// The number of the first message that must not be acknowledged yet.
    pub fn first(&mut self) -> Option<u64> {
        let done = self.committed.load(SeqCst).saturating_sub(self.before);
        let done = done.min(self.numbers.len() as u64);
        self.numbers.drain(..done as usize);
        self.before += done;
        self.numbers.front().copied()
    }
}

/// Past this many, the first stands for those behind it too.
const MOST: usize = 1 << 18;
