//! Quantiles from a histogram whose buckets grow with the values.

use std::collections::BTreeMap;

use super::{Aggregate, Number};
use crate::{Error, Result, Timestamp};

/// A bucket holds the floats that agree in sign, exponent and this many leading bits: a span of at
/// most 2⁻⁷, or 0.8%.
const KEPT_BITS: u32 = 7;

/// For each of `fractions`, such as `[0.5, 0.99]`, the least `value` that at least this fraction
/// of the items do not exceed.
///
/// Each answer is a value from the window, within 1% of the exact one. Memory follows the spread of
/// the values (128 buckets for each doubling), not their number. All are NaN if any value is.
pub fn quantiles<T, N: Number>(
    fractions: impl Into<Vec<f64>>,
    value: impl Fn(&T) -> N + Send + Sync + 'static,
) -> impl Aggregate<T, Output = Vec<f64>> {
    Quantiles { fractions: fractions.into(), value }
}

struct Quantiles<F> {
    fractions: Vec<f64>,
    value: F,
}

/// The count and the least value of each bucket.
type Histogram = BTreeMap<i32, (u64, f64)>;

const NAN_BUCKET: i32 = i32::MAX;

fn bucket_of(value: f64) -> i32 {
    let magnitude = (value.abs().to_bits() >> (f64::MANTISSA_DIGITS - 1 - KEPT_BITS)) as i32;
    match value {
        _ if value.is_nan() => NAN_BUCKET,
        _ if value < 0.0 => -magnitude,
        _ => magnitude,
    }
}

fn record(histogram: &mut Histogram, count: u64, value: f64) {
    let (total, least) = histogram.entry(bucket_of(value)).or_insert((0, value));
    *total += count;
    *least = least.min(value);
}

impl<T, N: Number, F: Fn(&T) -> N + Send + Sync + 'static> Aggregate<T> for Quantiles<F> {
    type Partial = Histogram;
    type Output = Vec<f64>;

    fn start(&self, item: &T, time: Timestamp) -> Histogram {
        let mut histogram = Histogram::new();
        self.add(&mut histogram, item, time);
        histogram
    }

    fn add(&self, histogram: &mut Histogram, item: &T, _: Timestamp) {
        record(histogram, 1, (self.value)(item).to_f64());
    }

    fn merge(&self, histogram: &mut Histogram, later: &Histogram) {
        later.values().for_each(|&(count, value)| record(histogram, count, value));
    }

    fn finish(&self, histogram: Histogram) -> Result<Vec<f64>> {
        Ok(self.fractions.iter().map(|&fraction| quantile(&histogram, fraction)).collect())
    }

    fn is_commutative(&self) -> bool {
        true
    }

    fn describe(&self) -> String {
        format!("quantiles {:?}", self.fractions)
    }

    fn check(&self) -> Result<()> {
        match self.fractions.iter().find(|fraction| !(0.0..=1.0).contains(*fraction)) {
            Some(fraction) => Err(Error::new(format!("there is no quantile {fraction}"))
                .help("give fractions from 0 to 1, such as 0.99 for the 99th percentile")),
            None => Ok(()),
        }
    }
}

fn quantile(histogram: &Histogram, fraction: f64) -> f64 {
    if histogram.contains_key(&NAN_BUCKET) {
        return f64::NAN;
    }
    let total: u64 = histogram.values().map(|(count, _)| count).sum();
    let mut below = 0;
    let reached = histogram.values().find(|(count, _)| {
        below += count;
        below as f64 / total as f64 >= fraction
    });
    reached.map_or(f64::NAN, |(_, value)| *value)
}
