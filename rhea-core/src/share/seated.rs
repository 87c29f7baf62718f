//! A fragment that an evaluation runs on a pool, in place of calling [`Fragment::run`].

use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use super::{Fragment, ShareHandle};
use crate::Error;
use crate::pool::Seat;

/// What a machine asks of its fragments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bidding {
    /// Go on.
    Run,
    /// Deliver what has been emitted, and end.
    Stop,
    /// Give up at once.
    Abort,
}

/// A pool's line to its machine, for use from any thread.
#[derive(Clone)]
pub struct Line {
    handle: ShareHandle,
    fragment: usize,
}

impl Line {
    /// What the machine asks. The last `waker` given is woken when that changes.
    pub fn bidding(&self, waker: &Waker) -> Bidding {
        let shared = &self.handle.0;
        shared.wakers[self.fragment].register(waker);
        match (shared.aborted.load(SeqCst), shared.stopping.load(SeqCst)) {
            (true, _) => Bidding::Abort,
            (false, true) => Bidding::Stop,
            (false, false) => Bidding::Run,
        }
    }

    /// Fails the run, since a machine of the pool has given up on its stop.
    pub fn give_up(&self) {
        self.handle.fail(&Error::late_stop());
    }

    /// Has the machine stop, since another of the pool does.
    pub fn ask_to_stop(&self) {
        if !self.handle.0.is_asked_to_stop.swap(true, SeqCst) {
            self.handle.0.watcher.wake();
        }
    }
}

impl Error {
    /// That of a stop which ran out of time.
    pub(crate) fn late_stop() -> Self {
        Self::new("the stop did not finish in time, so what the nodes still held is dropped")
            .help("raise `stop_deadline` under [limits] in rhea.toml")
    }
}

impl ShareHandle {
    /// Whether a pool wants the whole machine stopped.
    pub(crate) fn is_asked_to_stop(&self) -> bool {
        self.0.is_asked_to_stop.load(SeqCst)
    }
}

#[doc(hidden)]
impl Fragment {
    /// Its seat, if it is this machine's part of a pool. It may be run as any other all the same,
    /// provided that it is on every machine of the pool.
    pub fn seat(&self) -> Option<(Seat, Line)> {
        let line = Line { handle: self.handle.clone(), fragment: self.number };
        self.seat.clone().map(|seat| (seat, line))
    }

    /// The pool has handed on all that its workers emitted, and they have ended.
    pub fn adjourn(mut self) {
        self.mark_done();
    }

    /// The pool cannot go on, which fails the run.
    pub fn break_up(mut self, error: Error) {
        let error = self.seat.iter().fold(error, |error, seat| seat.break_up(error));
        self.handle.fail(&error);
        self.mark_done();
    }

    /// The flow was stopped before the pool had met. What waits for it counts as dropped, and
    /// fails the run.
    pub fn call_off(mut self) {
        if self.seat.as_ref().is_some_and(Seat::has_items_waiting) {
            let cause =
                "the flow was stopped before its pool had met, so the items for it are dropped";
            self.handle.fail(&Error::new(cause).help("start every machine of the pool"));
        }
        self.executor.abort();
        self.mark_done();
    }
}
