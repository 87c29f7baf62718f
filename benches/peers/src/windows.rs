//! Sums of readings by sensor and window, with the loops that make them by hand.

use std::collections::VecDeque;
use std::hint::black_box;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::{scramble, tally};

/// In nanoseconds. With a reading each microsecond, each of 1,000 sensors has about a hundred in it.
pub const SLIDE: i64 = 100_000_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Reading {
    /// In nanoseconds.
    pub at: i64,
    pub sensor: u32,
    /// A whole number, so that sums do not depend on their order.
    pub value: f64,
}

impl Reading {
    #[inline]
    pub fn numbered(n: u64, sensors: u64) -> Self {
        let noise = scramble(n);
        let sensor = (((noise >> 32) * sensors) >> 32) as u32;
        Self { at: n as i64 * 1_000, sensor, value: f64::from(noise as u8) }
    }
}

#[derive(Clone, Copy)]
pub struct Job {
    pub events: u64,
    pub sensors: u64,
    /// How many slides make a window. With one, windows tumble.
    pub slides: u32,
}

impl Job {
    #[inline]
    pub fn readings(self) -> impl Iterator<Item = Reading> + Clone {
        (0..self.events).map(move |n| Reading::numbered(n, self.sensors))
    }
}

#[inline]
pub fn add(checksum: u64, sensor: u32, sum: f64) -> u64 {
    tally(checksum, (sensor.into(), sum as u64))
}

type Sums = HashMap<u32, f64>;

/// Like Rhea, it hashes with foldhash, skips late readings, sums each slide once, never subtracts,
/// and gives a window's results in order of sensor.
pub fn by_hand(job: Job) -> u64 {
    let (mut checksum, mut results) = (0, Vec::new());
    let mut emit = |sums: &mut Sums| {
        results.extend(sums.drain());
        results.sort_unstable_by_key(|(sensor, _)| *sensor);
        checksum = results.drain(..).fold(checksum, |sum, result| add(sum, result.0, result.1));
    };
    if job.slides == 1 {
        sum_slides(job, &mut emit);
        return checksum;
    }
    let mut recent = VecDeque::<Vec<(u32, f64)>>::new();
    let mut slide = |sums: &mut Sums| {
        recent.truncate(job.slides as usize - 1);
        recent.push_front(sums.drain().collect());
        for (sensor, sum) in recent.iter().flatten() {
            *sums.entry(*sensor).or_default() += sum;
        }
        emit(sums);
    };
    sum_slides(job, &mut slide);
    (1..job.slides).for_each(|_| slide(&mut Sums::default()));
    checksum
}

/// Gives `close` the sums of each slide, to be emptied. No slide is without a reading.
fn sum_slides(job: Job, close: &mut dyn FnMut(&mut Sums)) {
    let (mut sums, slide) = (Sums::default(), black_box(SLIDE));
    let (mut latest, mut end) = (i64::MIN, i64::MIN);
    for Reading { at, sensor, value } in job.readings() {
        if at < latest {
            continue;
        }
        latest = at;
        if at >= end {
            close(&mut sums);
            end = at - at.rem_euclid(slide) + slide;
        }
        *sums.entry(sensor).or_default() += value;
    }
    close(&mut sums);
}
