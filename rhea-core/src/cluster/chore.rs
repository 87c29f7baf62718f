//! Encoding and decoding that would keep a machine from its heartbeats and its other links.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::task::Waker;

/// From this size, a message is encoded and decoded aside. Full batches stay below it.
pub(super) const HEAVY: usize = 4 << 20;

/// Runs a task on another thread.
pub(crate) type Offload = Arc<dyn Fn(Box<dyn FnOnce() + Send>) + Send + Sync>;

/// A message that another thread is working on.
pub(super) struct Chore<T> {
    /// How many items it holds, which are lost if it is given up.
    pub items: u64,
    result: Receiver<T>,
}

impl<T: Send + 'static> Chore<T> {
    /// Starts `work`, which must not panic, and wakes `waker` when it is done.
    pub fn start(
        offload: &Offload,
        items: u64,
        waker: &Waker,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Self {
        let ((done, result), waker) = (sync_channel(1), waker.clone());
        offload(Box::new(move || {
            if done.send(work()).is_ok() {
                waker.wake();
            }
        }));
        Self { items, result }
    }

    /// Empties `slot` if its chore is done, and returns the result.
    pub fn finish(slot: &mut Option<Self>) -> Option<T> {
        let result = slot.as_ref()?.result.try_recv().ok()?;
        *slot = None;
        Some(result)
    }
}
