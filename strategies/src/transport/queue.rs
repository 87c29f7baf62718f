//! The bounded queue between `send` and a socket.

use std::collections::VecDeque;
use std::sync::Mutex;

use rhea_core::strategy::Lane;
use tokio::sync::Notify;

use super::lock;

/// What an entry costs beyond its bytes, so that empty frames are bounded too.
const ENTRY_BYTES: usize = 128;

/// Many senders that never wait, and one receiver. When full it refuses what is new.
pub(crate) struct Queue<T> {
    state: Mutex<State<T>>,
    ready: Notify,
    max_bytes: usize,
}

struct State<T> {
    entries: VecDeque<(usize, T)>,
    bytes: usize,
    closed: bool,
}

impl<T> Queue<T> {
    /// A queue for `lane`, with room for a full window of frames and their retransmissions.
    pub fn new(lane: Lane) -> Self {
        let max_bytes = match lane {
            Lane::Urgent => 4 << 20,
            _ => 16 << 20,
        };
        let state = State { entries: VecDeque::new(), bytes: 0, closed: false };
        Self { state: Mutex::new(state), ready: Notify::new(), max_bytes }
    }

    /// Returns `false` if the queue is full or closed.
    pub fn push(&self, bytes: usize, entry: T) -> bool {
        let bytes = bytes + ENTRY_BYTES;
        let mut state = lock(&self.state);
        if state.closed || state.bytes + bytes > self.max_bytes {
            return false;
        }
        state.bytes += bytes;
        state.entries.push_back((bytes, entry));
        drop(state);
        self.ready.notify_one();
        true
    }

    /// The oldest entry, or `None` once the queue is closed and empty. Safe to cancel.
    pub async fn pop(&self) -> Option<T> {
        loop {
            {
                let mut state = lock(&self.state);
                if let Some((bytes, entry)) = state.entries.pop_front() {
                    state.bytes -= bytes;
                    return Some(entry);
                }
                if state.closed {
                    return None;
                }
            }
            self.ready.notified().await;
        }
    }

    /// Drops what waits.
    pub fn clear(&self) {
        let mut state = lock(&self.state);
        state.entries.clear();
        state.bytes = 0;
    }

    /// Takes no more. What waits can still be popped.
    pub fn close(&self) {
        lock(&self.state).closed = true;
        self.ready.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;

    #[test]
    fn a_full_queue_refuses_until_it_is_popped_and_drains_after_closing() {
        let queue = Queue::new(Lane::Urgent);
        assert_eq!((0..9).filter(|n| queue.push(1 << 20, *n)).count(), 3);
        assert_eq!(block_on(queue.pop()), Some(0));
        assert!(queue.push(1 << 20, 9));
        queue.close();
        assert!(!queue.push(0, 10));
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| block_on(queue.pop()))), [1, 2, 9]);
    }
}
