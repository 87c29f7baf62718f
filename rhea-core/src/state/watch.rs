//! Tells an operator how much of what it has done is committed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::task::{Poll, Waker};

use futures::task::AtomicWaker;

use super::State;

/// Counts steps, such as messages taken, and knows how many of them a stored commit covers.
///
/// Call [`follow`](Self::follow) where the operator lists its state.
#[derive(Debug, Default)]
pub struct CommitWatch {
    steps: u64,
    /// How many the latest save covers.
    saved: u64,
    stored: Arc<(AtomicU64, AtomicWaker)>,
}

impl CommitWatch {
    /// Counts one more step, and returns its number, from 1.
    pub fn step(&mut self) -> u64 {
        self.steps += 1;
        self.steps
    }

    /// Has the commit that is being saved cover every step so far.
    pub fn follow(&mut self, state: &mut State<'_>) {
        if std::mem::replace(&mut self.saved, self.steps) < self.steps {
            let (steps, stored) = (self.steps, self.stored.clone());
            state.after_commit(move || {
                stored.0.fetch_max(steps, SeqCst);
                stored.1.wake();
            });
        }
    }

    /// How many steps are committed. `waker` is woken when more are.
    pub fn committed(&self, waker: &Waker) -> u64 {
        self.stored.1.register(waker);
        self.stored.0.load(SeqCst)
    }

    /// Ready once every step is committed.
    pub fn poll(&self, waker: &Waker) -> Poll<()> {
        if self.committed(waker) == self.steps { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Whether a step waits for a commit that is not saved yet.
    pub(crate) fn needs_commit(&self) -> bool {
        self.saved < self.steps
    }
}
