//! Two streams item by item: `zip` and `sequence_equal`.

use super::abreast::{Timing, abreast};
use crate::{Data, Stream};

impl<T: Data> Stream<T> {
    /// Pairs the items of two streams in order. A pair has the later of their times.
    /// ```text
    /// self:  --a--b--------c--|
    /// other: -------x-----y-----------z--
    /// out:   -------(a,x)-(b,y)-------((c,z)|)
    /// ```
    /// - **Completion:** completes when a completed input has nothing queued.
    /// - **Errors:** an error waits behind its input's queued items. Fails past `max_queue`.
    /// - **Backpressure:** slows the input that is ahead. Where both come from one split and
    ///   that would block them, its queue grows instead.
    /// ```
    /// # use rhea_core::{Stream, testing::collect};
    /// assert_eq!(collect(['a', 'b'], |s| s.zip(Stream::naturals())), [('a', 0), ('b', 1)]);
    /// ```
    #[doc(alias = "zipWith")]
    #[track_caller]
    pub fn zip<U: Data>(&self, other: impl Into<Stream<U>>) -> Stream<(T, U)> {
        abreast("zip", (self, &other.into()), Timing::LaterOfPair, |sides, out| {
            while let Some((left, right, time)) = sides.pop_pair() {
                out.push_at((left, right), time);
            }
            sides.reached_ends().next().map_or(Ok(()), |end| end.map(|()| out.complete()))
        })
    }

    /// Emits whether two streams have equal items in the same order, as soon as that is known.
    /// ```text
    /// self:  --a--b--c--
    /// other: ---a---x---
    /// out:   -------(false|)
    /// ```
    /// - **Completion:** completes with its answer.
    /// - **Errors:** an error waits behind its input's queued items. Fails past `max_queue`.
    /// - **Backpressure:** as [`zip`](Self::zip).
    /// ```
    /// # use rhea_core::{Stream, testing::collect};
    /// assert_eq!(collect([0, 1], |s| s.sequence_equal(Stream::range(0..2))), [true]);
    /// assert_eq!(collect([0, 1], |s| s.sequence_equal(Stream::naturals())), [false]);
    /// ```
    #[doc(alias = "sequenceEqual")]
    #[track_caller]
    pub fn sequence_equal(&self, other: impl Into<Self>) -> Stream<bool>
    where
        T: PartialEq,
    {
        abreast("sequence_equal", (self, &other.into()), Timing::Own, |sides, out| {
            while let Some((left, right, time)) = sides.pop_pair() {
                if left != right {
                    out.push_at(false, time);
                    out.complete();
                    return Ok(());
                }
            }
            let completed =
                sides.reached_ends().try_fold(0, |count, end| end.map(|()| count + 1))?;
            let surplus = sides.left.items.get(0).or(sides.right.items.get(0));
            match (completed, surplus) {
                (2, _) => out.push(true),
                (1, Some((_, time))) => out.push_at(false, *time),
                _ => return Ok(()),
            }
            out.complete();
            Ok(())
        })
    }
}
