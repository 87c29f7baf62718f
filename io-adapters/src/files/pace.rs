//! Spreads rows over time.

use std::time::Duration;

use rhea_core::{Moment, millis, secs};

pub(super) struct Pace {
    rows_per_second: f64,
    start: Option<Moment>,
    /// Rows emitted since `start`.
    rows: u64,
}

impl Pace {
    pub(super) fn new(rows_per_second: f64) -> Self {
        Self { rows_per_second, start: None, rows: 0 }
    }

    /// How many rows are due at `now`, or else when to ask again.
    pub(super) fn due(&mut self, now: Moment) -> Result<usize, Moment> {
        let start = *self.start.get_or_insert(now);
        let wait = Duration::try_from_secs_f64(self.rows as f64 / self.rows_per_second);
        let next = start + wait.unwrap_or(Duration::MAX);
        if now < next {
            // Finer sleeps than this cost more than the rows between them.
            return Err(next.max(now + millis(1)));
        }
        if now.since(next) > secs(1) {
            // After a stall, go on at the same pace rather than catch up in a burst.
            (self.start, self.rows) = (Some(now), 0);
            return Ok(1);
        }
        Ok(((now.since(next).as_secs_f64() * self.rows_per_second) as usize).saturating_add(1))
    }

    pub(super) fn emitted(&mut self, rows: usize) {
        self.rows += rows as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_come_evenly_and_a_stall_is_not_made_up_for() {
        let (mut pace, at) = (Pace::new(4.0), |ms| Moment::START + millis(ms));
        assert_eq!(pace.due(at(100)), Ok(1));
        pace.emitted(1);
        assert_eq!(pace.due(at(200)), Err(at(350)));
        assert_eq!(pace.due(at(900)), Ok(3));
        pace.emitted(3);
        assert_eq!(pace.due(at(60_000)), Ok(1));
        pace.emitted(1);
        assert_eq!(pace.due(at(60_000)), Err(at(60_250)));
    }
}
