//! Keyed windows: tumbling beside a hand-written loop, and sliding at two ratios of size to slide.

use std::hint::black_box;
use std::time::Duration;

use foldhash::HashMap;
use rhea::prelude::*;
use serde::{Deserialize, Serialize};

use crate::measure::{compare, compare_equal};
use crate::table::Table;

pub const EVENTS: u64 = 50_000_000;
const KEYS: u64 = 1_000;
/// With an event each microsecond, a key has about a hundred in this time.
pub const SLIDE: Duration = millis(100);

#[derive(Clone, Serialize, Deserialize)]
pub struct Reading {
    pub at: Timestamp,
    pub sensor: u32,
    pub value: f64,
}

pub fn readings() -> impl Iterator<Item = Reading> + Clone {
    (0..black_box(EVENTS)).map(reading)
}

#[inline]
pub fn reading(n: u64) -> Reading {
    let noise = n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let noise = (noise ^ (noise >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    Reading {
        at: Timestamp::from_nanos(n as i64 * 1_000),
        sensor: (((noise >> 32) * KEYS) >> 32) as u32,
        value: f64::from(noise as u8),
    }
}

/// Depends on the order of the results too.
fn add(checksum: u64, end: Timestamp, sensor: u32, sum: f64) -> u64 {
    checksum.rotate_left(5) ^ (end.as_nanos() as u64 + u64::from(sensor)) ^ sum.to_bits()
}

fn with_rhea(window: Window) -> u64 {
    let sums = Stream::from_iter(readings())
        .event_time(|reading| reading.at, Duration::ZERO)
        .key_by(|reading| reading.sensor)
        .window(window)
        .aggregate(agg::sum(|reading: &Reading| reading.value));
    let checksum = sums.fold(0, |checksum, sum| add(checksum, sum.end, sum.key, sum.value));
    checksum.to_vec().expect("the window cannot fail")[0]
}

/// Uses the hasher that Rhea uses, skips late readings, and emits in order of key, as Rhea does.
fn by_hand() -> u64 {
    let size = black_box(SLIDE).as_nanos() as i64;
    let (mut sums, mut closing) = (HashMap::<u32, f64>::default(), Vec::new());
    let (mut checksum, mut latest, mut end) = (0, i64::MIN, i64::MIN);
    let mut close = |sums: &mut HashMap<u32, f64>, end: i64| {
        closing.extend(sums.drain());
        closing.sort_unstable_by_key(|(sensor, _)| *sensor);
        for (sensor, sum) in closing.drain(..) {
            checksum = add(checksum, Timestamp::from_nanos(end), sensor, sum);
        }
    };
    for reading in readings() {
        let at = reading.at.as_nanos();
        if at < latest {
            continue;
        }
        latest = at;
        if at >= end {
            close(&mut sums, end);
            end = at - at.rem_euclid(size) + size;
        }
        *sums.entry(reading.sensor).or_default() += reading.value;
    }
    close(&mut sums, end);
    checksum
}

pub fn run(table: &mut Table) {
    let cost = compare_equal(EVENTS, || with_rhea(Window::tumbling(SLIDE)), by_hand);
    table.row(
        "Tumbling sum over 1,000 keys, CPU an event",
        format!("{:.1} ns", cost.first),
        format!("hand loop: {:.1} ns", cost.second),
        cost.ratio,
        "at most 2",
    );

    // The end of the stream closes every window, so a long one has more results. The stream is
    // made long enough for those to be few.
    let sliding = |slides| move || _ = black_box(with_rhea(Window::sliding(SLIDE * slides, SLIDE)));
    let cost = compare(EVENTS, sliding(100), sliding(2));
    table.row(
        "Sliding sum of 100 slides, CPU an event",
        format!("{:.1} ns", cost.first),
        format!("2 slides: {:.1} ns", cost.second),
        cost.ratio,
        "about 1",
    );
}
