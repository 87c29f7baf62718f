//! Aggregates that pick values: the least, the greatest, the earliest and the latest.

use super::Aggregate;
use crate::{Data, Error, Result, Timestamp};

/// The least `value`. It is NaN if any is.
pub fn min<T, V: Data + PartialOrd>(
    value: impl Fn(&T) -> V + Send + Sync + 'static,
) -> impl Aggregate<T, Output = V> {
    Extreme::<_, false>(value)
}

/// The greatest `value`. It is NaN if any is.
pub fn max<T, V: Data + PartialOrd>(
    value: impl Fn(&T) -> V + Send + Sync + 'static,
) -> impl Aggregate<T, Output = V> {
    Extreme::<_, true>(value)
}

/// The `value` of the earliest item. Of items with equal times, the first to arrive wins.
pub fn first<T, V: Data>(
    value: impl Fn(&T) -> V + Send + Sync + 'static,
) -> impl Aggregate<T, Output = V> {
    Outermost::<_, false>(value)
}

/// The `value` of the latest item. Of items with equal times, the last to arrive wins.
pub fn last<T, V: Data>(
    value: impl Fn(&T) -> V + Send + Sync + 'static,
) -> impl Aggregate<T, Output = V> {
    Outermost::<_, true>(value)
}

/// The `k` greatest of `value`, the greatest first, with any NaN ahead of all. To know whose they
/// are, return a tuple such as `(score, id)`.
pub fn top_k<T, V: Data + PartialOrd>(
    k: usize,
    value: impl Fn(&T) -> V + Send + Sync + 'static,
) -> impl Aggregate<T, Output = Vec<V>> {
    TopK { k, value }
}

#[inline]
fn is_nan<V: PartialOrd>(value: &V) -> bool {
    value.partial_cmp(value).is_none()
}

struct Extreme<F, const GREATEST: bool>(F);

impl<T, V, F, const GREATEST: bool> Aggregate<T> for Extreme<F, GREATEST>
where
    V: Data + PartialOrd,
    F: Fn(&T) -> V + Send + Sync + 'static,
{
    type Partial = V;
    type Output = V;

    #[inline]
    fn start(&self, item: &T, _: Timestamp) -> V {
        self.0(item)
    }

    #[inline]
    fn merge(&self, best: &mut V, later: &V) {
        // Assigned either way, so that for numbers it compiles to no branch: in a short window a
        // new extreme is too common to predict.
        let wins = if GREATEST { *later > *best } else { *later < *best };
        if std::mem::needs_drop::<V>() {
            if wins {
                best.clone_from(later);
            }
        } else {
            *best = if wins { later.clone() } else { best.clone() };
        }
        if is_nan(later) {
            best.clone_from(later);
        }
    }

    fn finish(&self, best: V) -> Result<V> {
        Ok(best)
    }

    fn is_commutative(&self) -> bool {
        true
    }

    fn describe(&self) -> String {
        if GREATEST { "max" } else { "min" }.to_owned()
    }
}

struct Outermost<F, const LATEST: bool>(F);

impl<T, V, F, const LATEST: bool> Aggregate<T> for Outermost<F, LATEST>
where
    V: Data,
    F: Fn(&T) -> V + Send + Sync + 'static,
{
    type Partial = (Timestamp, V);
    type Output = V;

    #[inline]
    fn start(&self, item: &T, time: Timestamp) -> Self::Partial {
        (time, self.0(item))
    }

    #[inline]
    fn add(&self, kept: &mut Self::Partial, item: &T, time: Timestamp) {
        if (time >= kept.0) == LATEST {
            *kept = self.start(item, time);
        }
    }

    fn merge(&self, kept: &mut Self::Partial, later: &Self::Partial) {
        if (later.0 >= kept.0) == LATEST {
            kept.clone_from(later);
        }
    }

    fn finish(&self, (_, value): Self::Partial) -> Result<V> {
        Ok(value)
    }

    fn describe(&self) -> String {
        if LATEST { "last" } else { "first" }.to_owned()
    }
}

struct TopK<F> {
    k: usize,
    value: F,
}

impl<T, V, F> Aggregate<T> for TopK<F>
where
    V: Data + PartialOrd,
    F: Fn(&T) -> V + Send + Sync + 'static,
{
    type Partial = Vec<V>;
    type Output = Vec<V>;

    fn start(&self, item: &T, _: Timestamp) -> Vec<V> {
        vec![(self.value)(item)]
    }

    fn add(&self, top: &mut Vec<V>, item: &T, _: Timestamp) {
        offer(top, self.k, &(self.value)(item));
    }

    fn merge(&self, top: &mut Vec<V>, later: &Vec<V>) {
        later.iter().for_each(|value| offer(top, self.k, value));
    }

    fn finish(&self, top: Vec<V>) -> Result<Vec<V>> {
        Ok(top)
    }

    fn is_commutative(&self) -> bool {
        true
    }

    fn describe(&self) -> String {
        format!("top {}", self.k)
    }

    fn check(&self) -> Result<()> {
        match self.k {
            0 => Err(Error::new("`top_k` would keep no value").help("give it a `k` of 1 or more")),
            _ => Ok(()),
        }
    }
}

fn offer<V: Clone + PartialOrd>(top: &mut Vec<V>, k: usize, value: &V) {
    let place = top.partition_point(|kept| is_nan(kept) || kept >= value);
    if place < k {
        top.truncate(k - 1);
        top.insert(place, value.clone());
    }
}
