//! The items of a durable sink that cannot take back what it writes.
//!
//! A batch is committed before the writer sees it, and stays in the store until the writer has
//! delivered it. So nothing leaves that a crash could undo, nothing is lost, and no commit waits
//! for a slow sink.

use std::collections::VecDeque;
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
    /// For each batch that is written: how many of its items the writer held, at least.
    written: VecDeque<usize>,
    /// The items and bytes of each batch that the writer has not taken, and of them all.
    sizes: VecDeque<(usize, usize)>,
    waiting: (usize, usize),
    /// A step for each batch of this run.
    watch: CommitWatch,
    pushed: u64,
    is_full: bool,
}

impl<T: Data> Outbox<T> {
    pub fn new() -> Self {
        let (batches, stored, written, sizes, waiting, watch) = Default::default();
        Self { batches, stored, written, sizes, waiting, watch, pushed: 0, is_full: false }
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

    /// The next batch, if it is committed or if the commit is not to be waited for. The one
    /// before must be [written](Self::written).
    pub fn take(
        &mut self,
        uncommitted_too: bool,
        waker: &Waker,
        limits: &Limits,
    ) -> Option<(Vec<T>, Vec<Timestamp>)> {
        let uncommitted = (self.pushed - self.watch.committed(waker)) as usize;
        let next = self.written.len();
        let batch = match self.sizes.len() > uncommitted {
            true => std::mem::take(self.batches.stored_mut(next)?),
            false if uncommitted_too => self.batches.get(next)?.clone(),
            false => return None,
        };
        let (items, bytes) = self.sizes.pop_front()?;
        self.waiting = (self.waiting.0 - items, self.waiting.1 - bytes);
        self.measure(limits);
        Some(batch)
    }

    /// The writer has all of the latest batch, and holds `gained` more items for it.
    pub fn written(&mut self, gained: usize) {
        self.written.push_back(gained);
    }

    /// Lets go of what is delivered. The writer delivers in order, and still holds `held` items.
    pub fn confirm(&mut self, held: usize) {
        let mut behind: usize = self.written.iter().sum();
        while let Some(gained) = self.written.pop_front_if(|gained| behind - *gained >= held) {
            behind -= gained;
            self.batches.pop_front();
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
