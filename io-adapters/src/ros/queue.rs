//! A queue between a socket and a flow, bounded in items and in bytes.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::task::{Poll, Waker};

use futures::task::AtomicWaker;
use tokio::sync::Notify;

use crate::lock;

const MAX_ITEMS: usize = 8192;
const MAX_BYTES: usize = 32 << 20;

/// It has one reader.
pub(crate) struct Queue<T> {
    state: Mutex<State<T>>,
    reader: AtomicWaker,
    room: Notify,
}

struct State<T> {
    items: VecDeque<(T, usize)>,
    bytes: usize,
    is_closed: bool,
}

impl<T> State<T> {
    fn is_full(&self) -> bool {
        self.items.len() >= MAX_ITEMS || self.bytes >= MAX_BYTES
    }

    fn pop(&mut self) -> Option<T> {
        let (item, bytes) = self.items.pop_front()?;
        self.bytes -= bytes;
        Some(item)
    }
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        let state = State { items: VecDeque::new(), bytes: 0, is_closed: false };
        Self { state: Mutex::new(state), reader: AtomicWaker::new(), room: Notify::new() }
    }
}

impl<T> Queue<T> {
    /// Adds an item of `bytes`, and returns how many of the oldest it dropped to make room.
    #[must_use]
    pub(crate) fn push(&self, item: T, bytes: usize) -> usize {
        let (mut state, mut dropped) = (lock(&self.state), 0);
        while state.is_full() {
            dropped += state.pop().into_iter().count();
        }
        self.append(&mut state, item, bytes);
        dropped
    }

    /// Adds an item once there is room.
    #[cfg(feature = "ros1")]
    pub(crate) async fn send(&self, item: T, bytes: usize) {
        loop {
            let room = self.room.notified();
            if let Some(mut state) = Some(lock(&self.state)).filter(|s| !s.is_full() || s.is_closed)
            {
                return self.append(&mut state, item, bytes);
            }
            room.await;
        }
    }

    fn append(&self, state: &mut State<T>, item: T, bytes: usize) {
        if !state.is_closed {
            state.items.push_back((item, bytes));
            state.bytes += bytes;
            self.reader.wake();
        }
    }

    /// `None` once it is closed and empty.
    pub(crate) fn poll_pop(&self, waker: &Waker) -> Poll<Option<T>> {
        let mut state = lock(&self.state);
        let (was_full, item) = (state.is_full(), state.pop());
        if was_full {
            self.room.notify_waiters();
        }
        if item.is_none() && !state.is_closed {
            self.reader.register(waker);
            return Poll::Pending;
        }
        Poll::Ready(item)
    }

    pub(crate) fn len(&self) -> usize {
        lock(&self.state).items.len()
    }

    /// It takes nothing more.
    pub(crate) fn close(&self) {
        lock(&self.state).is_closed = true;
        self.reader.wake();
        self.room.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_drops_its_oldest_and_says_how_many() {
        let queue = Queue::default();
        let dropped: Vec<_> = (0..4).map(|n| queue.push(n, MAX_BYTES / 2)).collect();
        assert_eq!(dropped, [0, 0, 1, 1]);
        queue.close();
        let left = [(); 3].map(|()| queue.poll_pop(Waker::noop()));
        assert_eq!(left, [Some(2), Some(3), None].map(Poll::Ready));
    }
}
