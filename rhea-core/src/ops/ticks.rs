//! The regular ticks of `sample` and `chunks_every`.

use std::time::Duration;

use crate::state::State;
use crate::{Moment, Result};

/// Ticks at one, two, three periods from a start. It is armed only while there is something to
/// emit, so that an idle node wakes nobody.
#[derive(Clone)]
pub(super) struct Ticks {
    period: Duration,
    /// The start, or the latest tick that fired.
    last: Option<Moment>,
    due: Option<Moment>,
}

impl Ticks {
    pub fn new(period: Duration) -> Self {
        Self { period, last: None, due: None }
    }

    pub fn start(&mut self, now: Moment) {
        self.last.get_or_insert(now);
    }

    /// Asks for the next tick, which may be at `now`.
    #[inline]
    pub fn arm(&mut self, now: Moment) {
        self.due.get_or_insert_with(|| {
            let (period, last) = (self.period.as_nanos().max(1), self.last.unwrap_or(now));
            let periods = now.since(last).as_nanos().div_ceil(period).max(1);
            last + Duration::from_nanos_u128(periods * period)
        });
    }

    pub fn due(&self) -> Option<Moment> {
        self.due
    }

    pub fn fire(&mut self) {
        self.last = self.due.take().or(self.last);
    }

    pub fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("last_tick", &mut self.last)?;
        state.value("next_tick", &mut self.due)
    }
}
