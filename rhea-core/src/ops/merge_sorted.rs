//! `merge_sorted`.

use std::cmp::Ordering;

use super::abreast::{Timing, abreast};
use crate::{Data, Stream};

impl<T: Data> Stream<T> {
    /// Merges two sorted streams into one. It emits an item once it has seen the next of the other
    /// stream, or its end. Of equal items, that of this stream comes first.
    /// ```text
    /// self:  --1-----4--|
    /// other: ----2-3-------5--|
    /// out:   ----1---(2,3)-(4,5)--|
    /// ```
    /// - **Completion:** completes when both inputs have.
    /// - **Errors:** an error waits behind its input's queued items. Fails past `max_queue`.
    /// - **Backpressure:** as [`zip`](Self::zip).
    /// ```
    /// # use rhea_core::{Stream, testing::collect};
    /// let all = collect([1, 4], |s| s.merge_sorted(Stream::from_iter([2, 3, 5])));
    /// assert_eq!(all, [1, 2, 3, 4, 5]);
    /// ```
    #[doc(alias = "mergeSort")]
    #[track_caller]
    pub fn merge_sorted(&self, other: impl Into<Self>) -> Self
    where
        T: Ord,
    {
        self.merge_sorted_by(other, T::cmp)
    }

    /// [`merge_sorted`](Self::merge_sorted) for streams that are sorted by `compare`.
    #[track_caller]
    pub fn merge_sorted_by(
        &self,
        other: impl Into<Self>,
        compare: impl Fn(&T, &T) -> Ordering + Send + Sync + 'static,
    ) -> Self {
        abreast("merge_sorted", (self, &other.into()), Timing::Own, move |sides, out| {
            loop {
                let least = match (sides.left.next(), sides.right.next()) {
                    (Some(left), Some(right)) if compare(left, right).is_gt() => &mut sides.right,
                    (Some(_), Some(_)) => &mut sides.left,
                    (Some(_), None) if sides.right.end == Some(Ok(())) => &mut sides.left,
                    (None, Some(_)) if sides.left.end == Some(Ok(())) => &mut sides.right,
                    _ => return sides.reached_ends().collect(),
                };
                if let Some((item, time)) = least.items.pop() {
                    out.push_at(item, time);
                }
            }
        })
    }
}
