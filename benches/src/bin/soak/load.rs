//! What each robot emits. A reading is its number, from which all else about it follows.

use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Readings a second, on each stream of each robot.
pub const RATE: u64 = 200;
/// So many sensors take turns, and then give way to new ones.
pub const SENSORS: u64 = 20;
/// The readings of one such generation of sensors.
pub const GENERATION: u64 = 2 * RATE;
/// One reading in so many goes by `latest` delivery too.
pub const PULSE: u64 = 50;
/// How many samples, one a second, each robot has in the fleet's aggregate.
pub const SAMPLES: u64 = 10;

#[derive(Clone, Copy)]
pub struct Load {
    /// When the first reading is due, since the Unix epoch.
    pub start: Duration,
    pub length: Duration,
    pub is_sabotaged: bool,
}

impl Load {
    pub fn elapsed(self) -> Duration {
        unix_time().saturating_sub(self.start)
    }

    pub fn readings(self) -> Range<u64> {
        0..self.length.as_secs() * RATE
    }

    /// How many readings are due by now. It goes on past the end.
    pub fn due(self) -> u64 {
        self.elapsed().as_millis() as u64 * RATE / 1000
    }

    /// The sum of the samples that a robot has in the end.
    pub fn last_samples(self) -> u64 {
        self.readings().rev().filter(is_sample).take(SAMPLES as usize).sum()
    }
}

pub fn unix_time() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("it is after 1970")
}

pub fn sensor(reading: u64) -> u64 {
    reading / GENERATION * SENSORS + reading % SENSORS
}

pub fn is_sample(reading: &u64) -> bool {
    reading.is_multiple_of(RATE)
}

/// Whether it is its sensor's first.
pub fn opens(reading: u64) -> bool {
    reading % GENERATION < SENSORS
}

/// Whether it is the last of an even sensor. The odd ones leave their matches to expire.
pub fn closes(reading: u64) -> bool {
    reading % GENERATION >= GENERATION - SENSORS && reading.is_multiple_of(2)
}
