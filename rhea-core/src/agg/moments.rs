//! Aggregates that add up: count, sum, mean and variance.

use super::{Aggregate, Number};
use crate::{Error, Result, Timestamp};

/// The number of items.
pub fn count() -> Count {
    Count
}

/// The sum of `value`. A sum of integers that does not fit their type is an error.
pub fn sum<T, N: Number>(
    value: impl Fn(&T) -> N + Send + Sync + 'static,
) -> impl Aggregate<T, Output = N> {
    Sum(value)
}

/// The arithmetic mean of `value`.
pub fn mean<T, N: Number>(
    value: impl Fn(&T) -> N + Send + Sync + 'static,
) -> impl Aggregate<T, Output = f64> {
    Mean(value)
}

/// The sample variance of `value`, which divides by one less than the count. Of one item it is NaN.
pub fn variance<T, N: Number>(
    value: impl Fn(&T) -> N + Send + Sync + 'static,
) -> impl Aggregate<T, Output = f64> {
    Variance(value)
}

/// See [`count`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Count;

impl<T> Aggregate<T> for Count {
    type Partial = u64;
    type Output = u64;

    #[inline]
    fn start(&self, _: &T, _: Timestamp) -> u64 {
        1
    }

    #[inline]
    fn merge(&self, count: &mut u64, later: &u64) {
        *count += later;
    }

    fn finish(&self, count: u64) -> Result<u64> {
        Ok(count)
    }

    fn is_commutative(&self) -> bool {
        true
    }

    fn describe(&self) -> String {
        "count".to_owned()
    }
}

struct Sum<F>(F);

impl<T, N: Number, F: Fn(&T) -> N + Send + Sync + 'static> Aggregate<T> for Sum<F> {
    type Partial = N::Wide;
    type Output = N;

    #[inline]
    fn start(&self, item: &T, _: Timestamp) -> N::Wide {
        self.0(item).widen()
    }

    #[inline]
    fn merge(&self, sum: &mut N::Wide, later: &N::Wide) {
        *sum += *later;
    }

    fn finish(&self, sum: N::Wide) -> Result<N> {
        N::narrow(sum).ok_or_else(|| {
            Error::new(format!("a window's sum does not fit in `{}`", std::any::type_name::<N>()))
                .help("have the closure of `agg::sum` return a wider integer, or an `f64`")
        })
    }

    fn is_commutative(&self) -> bool {
        true
    }

    fn describe(&self) -> String {
        "sum".to_owned()
    }
}

struct Mean<F>(F);

/// Scaled by this, no sum of finite values overflows.
const SHRINK: f64 = 1.0 / (1u128 << 64) as f64;

impl<T, N: Number, F: Fn(&T) -> N + Send + Sync + 'static> Aggregate<T> for Mean<F> {
    /// The count, the sum, and the shrunken sum, which stands in where the sum overflows.
    type Partial = (f64, f64, f64);
    type Output = f64;

    #[inline]
    fn start(&self, item: &T, _: Timestamp) -> Self::Partial {
        let value = self.0(item).to_f64();
        (1.0, value, value * SHRINK)
    }

    #[inline]
    fn merge(&self, (count, sum, shrunken): &mut Self::Partial, later: &Self::Partial) {
        *count += later.0;
        *sum += later.1;
        *shrunken += later.2;
    }

    fn finish(&self, (count, sum, shrunken): Self::Partial) -> Result<f64> {
        Ok(if sum.is_finite() { sum / count } else { shrunken / count / SHRINK })
    }

    fn is_commutative(&self) -> bool {
        true
    }

    fn describe(&self) -> String {
        "mean".to_owned()
    }
}

struct Variance<F>(F);

impl<T, N: Number, F: Fn(&T) -> N + Send + Sync + 'static> Aggregate<T> for Variance<F> {
    /// The count, the mean, and the sum of squared distances from it. A plain sum of squares would
    /// lose every digit where the values are large and close together.
    type Partial = (f64, f64, f64);
    type Output = f64;

    #[inline]
    fn start(&self, item: &T, _: Timestamp) -> Self::Partial {
        let value = self.0(item).to_f64();
        (1.0, value, if value.is_finite() { 0.0 } else { f64::NAN })
    }

    #[inline]
    fn merge(&self, (count, mean, squares): &mut Self::Partial, later: &Self::Partial) {
        let (distance, share) = (later.1 - *mean, later.0 / (*count + later.0));
        *squares += later.2 + distance * distance * *count * share;
        *mean += distance * share;
        *count += later.0;
    }

    fn finish(&self, (count, _, squares): Self::Partial) -> Result<f64> {
        Ok(squares / (count - 1.0))
    }

    fn is_commutative(&self) -> bool {
        true
    }

    fn describe(&self) -> String {
        "variance".to_owned()
    }
}
