//! The machine's real clock.

use std::time::{Instant, SystemTime};

use rhea_core::{Clock, Moment, Timestamp};

/// The operating system's monotonic and wall clocks.
#[derive(Clone, Copy, Debug)]
pub struct SystemClock {
    start: Instant,
    started: Timestamp,
}

impl SystemClock {
    /// A clock whose [`Moment::START`] is now.
    pub fn new() -> Self {
        Self { start: Instant::now(), started: SystemTime::now().into() }
    }
}

impl Default for SystemClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Moment {
        Moment::START + self.start.elapsed()
    }

    fn started(&self) -> Timestamp {
        self.started
    }

    fn wall(&self) -> Timestamp {
        SystemTime::now().into()
    }
}
