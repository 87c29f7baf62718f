//! The bounded channel that carries an edge out of its fragment.

use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;

use super::queue::{Load, Message, Queue};
use crate::config::Limits;
use crate::sync::lock;

/// Enough for both sides to work without waiting for each other at every batch.
const BATCHES: usize = 4;

/// What the consumer of an edge wants of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// Nothing yet: its producer need not start.
    Dormant,
    /// Its items.
    Open,
    /// Nothing more, because the consumer is done.
    Cancelled,
    /// Nothing more, because the consumer was stopped. Items on their way count as dropped.
    Stopped,
}

impl Demand {
    /// Whether the consumer has gone.
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Cancelled | Self::Stopped)
    }
}

/// A channel from one producer to one consumer, each of which holds a clone. Nothing blocks: a
/// side that cannot go on leaves a waker.
#[derive(Clone)]
pub struct Pipe(Arc<Mutex<Shared>>);

struct Shared {
    queue: Queue,
    /// How many batches it holds.
    depth: usize,
    demand: Demand,
    sender: Option<Waker>,
    sender_wants_room: bool,
    receiver: Option<Waker>,
}

fn register(slot: &mut Option<Waker>, waker: &Waker) {
    match slot {
        Some(known) => known.clone_from(waker),
        None => *slot = Some(waker.clone()),
    }
}

/// Wakes only after unlocking, so that the woken thread does not run into the lock.
fn unlock_and_wake(shared: MutexGuard<'_, Shared>, waker: Option<Waker>) {
    drop(shared);
    if let Some(waker) = waker {
        waker.wake();
    }
}

impl Pipe {
    /// An empty pipe. If `latest`, it keeps only the newest item and always has room.
    pub fn new(limits: &Limits, demand: Demand, latest: bool) -> Self {
        let queue =
            Queue::new(Load { items: limits.batch_items, bytes: limits.batch_bytes }, latest);
        let shared = Shared {
            queue,
            depth: BATCHES,
            demand,
            sender: None,
            sender_wants_room: false,
            receiver: None,
        };
        Self(Arc::new(Mutex::new(shared)))
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        lock(&self.0)
    }

    /// For the producer: what the consumer wants. `waker` is woken when that changes.
    pub fn demand(&self, waker: &Waker) -> Demand {
        let mut shared = self.lock();
        register(&mut shared.sender, waker);
        shared.demand
    }

    /// For the producer: whether to send more. If not, `waker` is woken when there is room.
    pub fn has_room(&self, waker: &Waker) -> bool {
        let mut shared = self.lock();
        register(&mut shared.sender, waker);
        shared.sender_wants_room = !shared.queue.has_room(shared.depth);
        !shared.sender_wants_room
    }

    /// For the producer: queues a message, even without room. Returns how many items were dropped,
    /// by a `latest` pipe or because the consumer was stopped.
    #[must_use = "every drop is counted"]
    pub fn send(&self, message: Message) -> usize {
        let mut shared = self.lock();
        match (shared.demand, &message) {
            (Demand::Stopped, Message::Items(batch)) => batch.count(),
            (Demand::Stopped | Demand::Cancelled, _) => 0,
            (Demand::Dormant | Demand::Open, _) => {
                let dropped = shared.queue.push(message);
                let receiver = shared.receiver.take();
                unlock_and_wake(shared, receiver);
                dropped
            }
        }
    }

    /// For the consumer: the next message. If there is none, `waker` is woken when one comes.
    pub fn receive(&self, waker: &Waker) -> Option<Message> {
        let mut shared = self.lock();
        let message = shared.queue.pop();
        if message.is_none() {
            register(&mut shared.receiver, waker);
        }
        // Waking at half full lets the producer send several batches for one switch of threads.
        if shared.sender_wants_room && shared.queue.has_room(shared.depth / 2) {
            shared.sender_wants_room = false;
            let sender = shared.sender.clone();
            unlock_and_wake(shared, sender);
        }
        message
    }

    /// For the consumer: whether it has no message. If so, `waker` is woken when one comes.
    pub(crate) fn is_empty(&self, waker: &Waker) -> bool {
        let mut shared = self.lock();
        if shared.queue.is_empty() {
            register(&mut shared.receiver, waker);
        }
        shared.queue.is_empty()
    }

    /// For the consumer: opens or closes the pipe. A closed one stays closed. Returns how many
    /// queued items a stop dropped.
    pub fn set_demand(&self, demand: Demand) -> usize {
        let mut shared = self.lock();
        if shared.demand.is_closed() || shared.demand == demand {
            return 0;
        }
        shared.demand = demand;
        let discarded = if demand.is_closed() { shared.queue.clear() } else { 0 };
        let sender = shared.sender.clone();
        unlock_and_wake(shared, sender);
        if demand == Demand::Stopped { discarded } else { 0 }
    }

    /// For the consumer: lets it hold this many batches, if that is more than usual.
    pub(crate) fn set_depth(&self, batches: usize) {
        self.lock().depth = batches.max(BATCHES);
    }

    /// How many items wait in it.
    pub fn queued(&self) -> usize {
        self.lock().queue.load().items
    }
}
