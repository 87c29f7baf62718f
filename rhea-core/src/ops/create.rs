//! Streams that take no time: `just`, `range`, `naturals`, `empty`, `never` and `error`.

use std::fmt::Debug;
use std::ops::Range;

use super::from_iter::{iter_node, replayable_node};
use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::stream::copies_of;
use crate::{Data, Error, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits one item.
    /// ```text
    /// out: (a|)
    /// ```
    /// - **Completion:** completes with its item.
    /// - **Errors:** raises none.
    /// - **Backpressure:** waits until the item is asked for.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// assert_eq!(items(&Stream::just('a')), ['a']);
    /// ```
    #[doc(alias("of", "once"))]
    #[track_caller]
    pub fn just(item: T) -> Self {
        Self::from_node(replayable_node("just", copies_of([item])), Vec::new())
    }

    /// Emits the numbers from `range.start` up to, but not including, `range.end`.
    /// ```text
    /// out: (2,3,4|)
    /// ```
    /// - **Completion:** completes after the last number, and at once if there is none.
    /// - **Errors:** raises none.
    /// - **Backpressure:** counts about a batch ahead of its consumers.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// assert_eq!(items(&Stream::range(2..5)), [2, 3, 4]);
    /// ```
    #[doc(alias = "fromSequence")]
    #[track_caller]
    pub fn range(range: Range<T>) -> Self
    where
        T: Debug,
        Range<T>: Iterator<Item = T>,
    {
        let params = format!("{range:?}");
        Self::from_node(replayable_node("range", copies_of(range)).params(params), Vec::new())
    }

    /// Emits nothing, and completes.
    /// ```text
    /// out: |
    /// ```
    /// - **Completion:** completes at once.
    /// - **Errors:** raises none.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// assert!(items(&Stream::<u8>::empty()).is_empty());
    /// ```
    #[track_caller]
    pub fn empty() -> Self {
        Self::from_node(itemless("empty", Some(Ok(()))), Vec::new())
    }

    /// Emits nothing, and does not end.
    /// ```text
    /// out: ------
    /// ```
    /// - **Completion:** never completes.
    /// - **Errors:** raises none.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::{Stream, testing::Harness};
    /// assert_eq!(Harness::new(&Stream::<u8>::never()).run_to_end().recording().end, None);
    /// ```
    #[track_caller]
    pub fn never() -> Self {
        Self::from_node(itemless("never", None), Vec::new())
    }

    /// Emits nothing, and fails.
    /// ```text
    /// out: #
    /// ```
    /// - **Completion:** never completes.
    /// - **Errors:** fails at once with `error`.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::{Stream, testing::failure};
    /// assert_eq!(failure(&Stream::<u8>::error("no map")).cause(), "no map");
    /// ```
    #[doc(alias("throw", "throwError"))]
    #[track_caller]
    pub fn error(error: impl Into<Error>) -> Self {
        Self::from_node(itemless("error", Some(Err(error.into()))), Vec::new())
    }
}

impl Stream<u64> {
    /// Emits 0, 1, 2 and so on, as fast as they are asked for.
    /// ```text
    /// out: (0,1,2,3,…
    /// ```
    /// - **Completion:** runs until it is cancelled.
    /// - **Errors:** raises none.
    /// - **Backpressure:** counts about a batch ahead of its consumers.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// assert_eq!(items(&Stream::naturals().take(3)), [0, 1, 2]);
    /// ```
    #[doc(alias = "nat")]
    #[track_caller]
    pub fn naturals() -> Self {
        Self::from_node(iter_node("naturals", || 0..u64::MAX), Vec::new())
    }
}

#[track_caller]
pub(super) fn itemless(op: &'static str, end: Option<Result<()>>) -> Node {
    Node::new(op, move || Itemless(end.clone())).with(|traits| traits.effect = true)
}

/// A source of nothing but its end, if it has one.
struct Itemless(Option<Result<()>>);

impl RawOperator for Itemless {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.0.take().map_or(Ok(()), |end| end.map(|()| cx.complete()))
    }

    fn on_items(&mut self, _: usize, _: &mut Batch, _: &mut Context<'_>) -> Result<()> {
        Ok(())
    }
}
