//! The flow itself: readings in, the statistics of each sensor's windows out.

use std::ops::RangeInclusive;
use std::time::Duration;

use rhea::files::{Label, Reading};
use rhea::prelude::*;
use serde::{Deserialize, Serialize};

/// One sensor's readings in one window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    pub key: Label,
    pub start: Timestamp,
    pub end: Timestamp,
    pub count: u64,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

/// The statistics of the `valid` readings in each `window`. Each sensor keeps its own time,
/// which on a live input moves on with the clock once the sensor has been quiet for `idle_after`.
pub fn statistics(
    readings: &Stream<Reading>,
    window: Window,
    lateness: Duration,
    idle_after: Duration,
    valid: RangeInclusive<f64>,
) -> Stream<Statistics> {
    statistics_of(&by_sensor(readings), window, lateness, idle_after, valid)
}

pub fn by_sensor(readings: &Stream<Reading>) -> Keyed<Label, Reading> {
    readings.key_by(|reading| reading.key.clone())
}

/// [`statistics`] of readings that have their keys already.
pub fn statistics_of(
    readings: &Keyed<Label, Reading>,
    window: Window,
    lateness: Duration,
    idle_after: Duration,
    valid: RangeInclusive<f64>,
) -> Stream<Statistics> {
    let (min, max) = (*valid.start(), *valid.end());
    let value = |reading: &Reading| reading.value;
    readings
        .event_time(|reading| reading.time, lateness)
        .idle_after(idle_after)
        .filter(move |reading| valid.contains(&reading.value))
        .parameter("min", min)
        .parameter("max", max)
        .window(window)
        .aggregate((agg::count(), agg::mean(value), agg::min(value), agg::max(value)))
        .name("windows")
        .map(|window| {
            let (count, mean, min, max) = window.value;
            Statistics {
                key: window.key,
                start: window.start,
                end: window.end,
                count,
                // Rounding can carry the mean of equal values just past them.
                mean: mean.max(min).min(max),
                min,
                max,
            }
        })
}
