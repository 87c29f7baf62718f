//! The items of a durable sink that cannot take back what it writes.
//!
//! A batch is committed before the writer sees it, and stays in the store until the writer has
//! delivered it. So nothing leaves that a crash could undo, nothing is lost, and no commit waits
//! for a slow sink.

use std::task::Waker;

use crate::batch::Batch;
use crate::config::Limits;
use crate::state::{CommitWatch, Extent, Queue, State};
use crate::{Data, Result, Timestamp};

/// How many full batches may wait, which is how many can share a commit.
const BATCHES: usize = 64;

pub(super) struct Outbox<T> {
    /// Those that the writer has taken are empty here, and whole in the store.
    batches: Queue<(Vec<T>, Vec<Timestamp>)>,
    stored: Extent,
    /// The items and bytes of each batch.
    sizes: std::collections::VecDeque<(usize, usize)>,
    /// How many batches the writer has taken, and their items.
    taken: (usize, usize),
    /// The items and bytes that it has not.
    waiting: (usize, usize),
    /// A step for each batch of this run.
    watch: CommitWatch,
    pushed: u64,
    is_full: bool,
}

impl<T: Data> Outbox<T> {
    pub fn new() -> Self {
        let (batches, stored, sizes, taken, waiting, watch) = Default::default();
        Self { batches, stored, sizes, taken, waiting, watch, pushed: 0, is_full: false }
    }

    /// How many items the writer has not taken.
    pub fn len(&self) -> usize {
        self.waiting.0
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn needs_commit(&self) -> bool {
        self.watch.needs_commit()
    }

    pub fn push(&mut self, batch: &mut Batch, limits: &Limits) {
        self.count(batch.len(), batch.bytes());
        let (items, times) = batch.parts();
        self.batches.push_back((std::mem::take(items), std::mem::take(times)));
        self.pushed = self.watch.step();
        self.measure(limits);
    }

    /// The next batch, if it is committed or if the commit is not to be waited for.
    pub fn take(
        &mut self,
        uncommitted_too: bool,
        waker: &Waker,
        limits: &Limits,
    ) -> Option<(Vec<T>, Vec<Timestamp>)> {
        let uncommitted = (self.pushed - self.watch.committed(waker)) as usize;
        let (items, bytes) = *self.sizes.get(self.taken.0)?;
        let batch = match self.taken.0 + uncommitted < self.batches.len() {
            true => std::mem::take(self.batches.stored_mut(self.taken.0)?),
            false if uncommitted_too => self.batches[self.taken.0].clone(),
            false => return None,
        };
        self.taken = (self.taken.0 + 1, self.taken.1 + items);
        self.waiting = (self.waiting.0 - items, self.waiting.1 - bytes);
        self.measure(limits);
        Some(batch)
    }

    /// Lets go of what is delivered: all that was taken but the last `undelivered` items.
    pub fn confirm(&mut self, undelivered: usize) {
        while self.taken.0 > 0
            && let Some((items, _)) =
                self.sizes.pop_front_if(|(items, _)| self.taken.1 - *items >= undelivered)
        {
            self.batches.pop_front();
            self.taken = (self.taken.0 - 1, self.taken.1 - items);
        }
    }

    pub fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.queue("outbox", &mut self.batches, &mut self.stored)?;
        self.watch.follow(state);
        if state.is_restoring() {
            (0..self.batches.len()).for_each(|index| self.count(self.batches[index].0.len(), 0));
            // Their bytes are not known, so no more are taken in until these are on their way.
            self.is_full = !self.batches.is_empty();
        }
        Ok(())
    }

    fn count(&mut self, items: usize, bytes: usize) {
        self.sizes.push_back((items, bytes));
        self.waiting = (self.waiting.0 + items, self.waiting.1 + bytes);
    }

    fn measure(&mut self, limits: &Limits) {
        self.is_full = self.waiting.0 >= limits.batch_items.saturating_mul(BATCHES)
            || self.waiting.1 >= limits.batch_bytes.saturating_mul(BATCHES);
    }
}
