//! Carries readings of the monotonic clock from one process to the next.
//!
//! A saved [`Moment`](crate::Moment) is on a time line of its node's own, which goes on across restarts: by the
//! monotonic clock while a process runs, and by the wall clock, never backwards, in between. So a
//! restart rewrites no timer, and a board that boots in 1970 starves none.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

use crate::{Clock, Timestamp};

thread_local! {
    /// Serde passes no context, and a moment may lie deep inside a user's type.
    static SHIFT: Cell<Shift> = const { Cell::new(Shift { nanos: 0, used: false }) };
}

#[derive(Clone, Copy)]
struct Shift {
    nanos: i64,
    used: bool,
}

/// What to add to a moment that is being encoded, and to take from one that is being decoded.
pub(crate) fn shift() -> i64 {
    SHIFT.replace(Shift { used: true, ..SHIFT.get() }).nanos
}

/// How far a node's time line is ahead of this process's monotonic clock.
#[derive(Clone, Copy, Default)]
pub(super) struct Timebase {
    nanos: i64,
    /// Whether the node has ever saved a moment.
    pub is_needed: bool,
}

/// Where a node's time line and the wall clock stood at a save.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Mark {
    nanos: i64,
    wall: Timestamp,
}

impl Timebase {
    /// Goes on from `mark`.
    pub fn after(mark: Mark, clock: &dyn Clock) -> Self {
        let down = clock.wall().as_nanos().saturating_sub(mark.wall.as_nanos()).max(0);
        let nanos = mark.nanos.saturating_add(down).saturating_sub(clock.now().nanos());
        Self { nanos, is_needed: true }
    }

    /// The one that [`apply`](Self::apply) has put in force.
    pub fn current() -> Self {
        Self { nanos: SHIFT.get().nanos, is_needed: false }
    }

    pub fn mark(self, clock: &dyn Clock) -> Mark {
        Mark { nanos: clock.now().nanos().saturating_add(self.nanos), wall: clock.wall() }
    }

    /// Runs `work`, in which moments are encoded and decoded on this time line.
    pub fn apply<R>(&mut self, work: impl FnOnce() -> R) -> R {
        struct Reset(Shift);
        impl Drop for Reset {
            fn drop(&mut self) {
                SHIFT.set(self.0);
            }
        }
        let _outer = Reset(SHIFT.replace(Shift { nanos: self.nanos, used: false }));
        let outcome = work();
        self.is_needed |= SHIFT.get().used;
        outcome
    }
}
