//! What a window computes: mergeable aggregates, tuples of them, and the trait for your own.
//!
//! ```
//! # use rhea_core::{agg, Window, testing::{collect}};
//! # use rhea_core::{secs, Timestamp};
//! let stats = collect([(1, 4.0), (2, 6.0)], |s| {
//!     s.event_time(|row| Timestamp::from_secs(row.0), secs(0))
//!         .window(Window::tumbling(secs(10)))
//!         .aggregate((agg::count(), agg::mean(|row: &(i64, f64)| row.1)))
//!         .map(|window| window.value)
//! });
//! assert_eq!(stats, [(2, 5.0)]);
//! ```

mod extreme;
mod moments;
mod number;
mod quantiles;
mod tuple;

pub use extreme::{first, last, max, min, top_k};
pub use moments::{Count, count, mean, sum, variance};
pub use number::Number;
pub use quantiles::quantiles;

use crate::{Data, Result, Timestamp};

/// A summary of items that can be computed in parts. Every method must be pure.
///
/// A partial always stands for at least one item, so there is no empty value to invent.
/// ```
/// # use rhea_core as rhea;
/// # use rhea_core::{agg::Aggregate, Result, Timestamp, Window, testing::collect};
/// struct Longest;
///
/// impl Aggregate<String> for Longest {
///     type Partial = usize;
///     type Output = usize;
///     fn start(&self, line: &String, _: Timestamp) -> usize {
///         line.len()
///     }
///     fn merge(&self, longest: &mut usize, later: &usize) {
///         *longest = (*longest).max(*later);
///     }
///     fn finish(&self, longest: usize) -> Result<usize> {
///         Ok(longest)
///     }
///     fn is_commutative(&self) -> bool {
///         true
///     }
/// }
///
/// let lines = ["to", "three"].map(String::from);
/// let each_hour = Window::tumbling(rhea::hours(1));
/// assert_eq!(collect(lines, |s| s.window(each_hour).aggregate(Longest).map(|w| w.value)), [5]);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an aggregate of `{T}`",
    note = "use a function of `agg`, such as `agg::count()` or `agg::mean(|item| ..)`, or a tuple \
            of them"
)]
pub trait Aggregate<T>: Send + Sync + 'static {
    /// What is kept of some items.
    type Partial: Data;
    /// The result for a window.
    type Output: Data;

    /// The partial of one item.
    fn start(&self, item: &T, time: Timestamp) -> Self::Partial;

    /// Adds an item. Items come in order of arrival, which need not be the order of their times.
    #[inline]
    fn add(&self, partial: &mut Self::Partial, item: &T, time: Timestamp) {
        self.merge(partial, &self.start(item, time));
    }

    /// Adds the items of `later`. It must be associative.
    fn merge(&self, partial: &mut Self::Partial, later: &Self::Partial);

    /// The result. An error ends the stream.
    fn finish(&self, partial: Self::Partial) -> Result<Self::Output>;

    /// Whether the order of items and merges changes nothing but rounding. Only then may a pass
    /// compute partials on several machines.
    fn is_commutative(&self) -> bool {
        false
    }

    /// Its name and parameters. Plans show it, and machines must agree on it.
    fn describe(&self) -> String {
        "custom".to_owned()
    }

    /// Fails if its parameters make no sense, so that the flow is refused when it is planned.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}
