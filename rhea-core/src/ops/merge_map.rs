//! An inner stream for each item: `merge_map`, `concat_map` and `switch_map`.

use std::sync::Arc;

use super::ahead::Ahead;
use super::flatten::{Built, Flatten, Mode, Outer};
use crate::batch::Batch;
use crate::graph::{Node, Port};
use crate::operator::Context;
use crate::{Data, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// Runs the stream `f(item)` for each item, all at once, and emits their items as they come.
    ///
    /// An inner stream runs inside this node, with its whole upstream started afresh: to share one
    /// between items, [`cache`](Self::cache) it. Its items keep their own times, unless this stream
    /// has event time. Then they get that of their outer item, and once the inner stream has had
    /// to wait, the latest time seen. Building a stream is slow beside
    /// [`flat_map`](Self::flat_map) and [`map_async`](Self::map_async), and its state cannot be saved.
    /// ```text
    /// in:  -1--2------|
    /// out: --1--21--2-|    (f: the item after 1 and after 5)
    /// ```
    /// - **Completion:** completes when its input and every inner stream have.
    /// - **Errors:** the first error of any of them ends it. Fails past `max_inner_streams`.
    /// - **Backpressure:** a slow consumer slows the inner streams and the input.
    /// ```
    /// # use rhea_core::{Stream, secs, testing::collect};
    /// let woken = collect([3, 1, 2], |s| s.merge_map(|n| Stream::just(n).delay(secs(n))));
    /// assert_eq!(woken, [1, 2, 3]);
    /// ```
    #[doc(alias("mergeMap", "flatMap"))]
    #[track_caller]
    pub fn merge_map<U: Data>(
        &self,
        f: impl Fn(T) -> Stream<U> + Send + Sync + 'static,
    ) -> Stream<U> {
        self.then(flattening("merge_map", Mode::Merge(usize::MAX), f))
    }

    /// [`merge_map`](Self::merge_map) with at most `limit` inner streams at once. Further items
    /// wait, and slow the input. A limit of zero is refused.
    #[track_caller]
    pub fn merge_map_limited<U: Data>(
        &self,
        limit: usize,
        f: impl Fn(T) -> Stream<U> + Send + Sync + 'static,
    ) -> Stream<U> {
        let node = flattening("merge_map", Mode::Merge(limit), f).params(limit);
        self.then(node.refuse_if(limit == 0, "its limit is zero", "allow 1 inner stream or more"))
    }

    /// Runs the stream `f(item)` for each item, one after another. Inner streams are as in
    /// [`merge_map`](Self::merge_map), but in event time their items always get the outer item's.
    /// ```text
    /// in:  -1--2------|
    /// out: --1---12---(2|)    (f: the item after 1 and after 5)
    /// ```
    /// - **Completion:** completes when its input and the last inner stream have.
    /// - **Errors:** that of an inner stream ends it. That of its input waits behind the items.
    /// - **Backpressure:** items wait for the inner stream before them, and slow the input.
    /// ```
    /// # use rhea_core::{Stream, secs, testing::collect};
    /// let woken = collect([3, 1, 2], |s| s.concat_map(|n| Stream::just(n).delay(secs(n))));
    /// assert_eq!(woken, [3, 1, 2]);
    /// ```
    #[doc(alias = "concatMap")]
    #[track_caller]
    pub fn concat_map<U: Data>(
        &self,
        f: impl Fn(T) -> Stream<U> + Send + Sync + 'static,
    ) -> Stream<U> {
        self.then(flattening("concat_map", Mode::Concat, f))
    }

    /// Runs the stream `f(item)` of the newest item, and cancels the one before. Inner streams are
    /// as in [`merge_map`](Self::merge_map).
    /// ```text
    /// in:  -1--2------|
    /// out: --1--2---2-|    (f: the item after 1 and after 5)
    /// ```
    /// - **Completion:** completes when its input and the last inner stream have.
    /// - **Errors:** the first error of either ends it.
    /// - **Backpressure:** a slow consumer slows the inner stream and the input.
    /// ```
    /// # use rhea_core::{Stream, secs, testing::collect};
    /// let woken = collect([3, 1, 2], |s| s.switch_map(|n| Stream::just(n).delay(secs(n))));
    /// assert_eq!(woken, [2]);
    /// ```
    #[doc(alias = "switchMap")]
    #[track_caller]
    pub fn switch_map<U: Data>(
        &self,
        f: impl Fn(T) -> Stream<U> + Send + Sync + 'static,
    ) -> Stream<U> {
        self.then(flattening("switch_map", Mode::Switch, f))
    }
}

#[track_caller]
fn flattening<T: Data, U: Data>(
    op: &'static str,
    mode: Mode,
    f: impl Fn(T) -> Stream<U> + Send + Sync + 'static,
) -> Node {
    let build: Build<T> = Arc::new(move |item| f(item).port().clone());
    let make = move || Flatten::new(mode, Items { ahead: Ahead::new(), build: build.clone() });
    Node::new(op, make).with(|traits| traits.nests = true)
}

type Build<T> = Arc<dyn Fn(T) -> Port + Send + Sync>;

struct Items<T> {
    ahead: Ahead<T>,
    build: Build<T>,
}

impl<T: Data> Outer for Items<T> {
    fn build_next(&mut self) -> Result<Option<Built>> {
        let next = self.ahead.items.pop();
        Ok(next.map(|(item, time)| Built { port: (self.build)(item), time, resource: None }))
    }

    fn len(&self) -> usize {
        self.ahead.items.len()
    }

    fn clear(&mut self) {
        self.ahead.items.drain().for_each(drop);
    }

    fn wants_more(&self) -> bool {
        self.ahead.wants_more()
    }

    fn read(&mut self, batch: &mut Batch, cx: &Context<'_>) {
        self.ahead.read(batch, cx);
    }

    fn earliest(&self) -> Option<Timestamp> {
        self.ahead.items.earliest()
    }
}
