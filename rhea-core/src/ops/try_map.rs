//! Maps that may give no item: `try_map` and `filter_map`.

use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::batch::{Batch, is_small, push_reserved, taking};
use crate::graph::Node;
use crate::operator::{Context, Operator, Output, RawOperator};
use crate::{Data, Error, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits `f` of each item, and fails where `f` does. `f` must be pure.
    /// ```text
    /// in:  --4--2--0--1--|
    /// out: --1--2--#          (f: 4 / n)
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** the error of `f` follows the items before it, and cancels the input.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::{Stream, testing::{collect, failure}};
    /// assert_eq!(collect([1, 2], |s| s.try_map(u8::try_from)), [1, 2]);
    /// assert_eq!(failure(&Stream::just(-1).try_map(u8::try_from)).node(), Some("try_map"));
    /// ```
    #[track_caller]
    pub fn try_map<U: Data, E: Display + 'static>(
        &self,
        f: impl Fn(T) -> Result<U, E> + Send + Sync + 'static,
    ) -> Stream<U> {
        self.then(stateless("try_map", move |item, out| {
            f(item).map(|item| out.push(item)).map_err(Error::from_display)
        }))
    }

    /// Emits `f` of each item for which that is `Some`. `f` must be pure.
    /// ```text
    /// in:  --4--x--2--|
    /// out: --4-----2--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** a panic in `f` becomes an error, behind the items before it.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(['4', 'x', '2'], |s| s.filter_map(|c| c.to_digit(10))), [4, 2]);
    /// ```
    #[doc(alias = "filterMap")]
    #[track_caller]
    pub fn filter_map<U: Data>(
        &self,
        f: impl Fn(T) -> Option<U> + Send + Sync + 'static,
    ) -> Stream<U> {
        if const { is_small::<U>() } {
            let f = Arc::new(f);
            self.then(Node::new("filter_map", move || FilterMap(f.clone(), PhantomData)))
        } else {
            self.then(stateless("filter_map", move |item, out| {
                out.extend(f(item));
                Ok(())
            }))
        }
    }
}

/// Takes whole batches, so its results must be [small](is_small).
struct FilterMap<F, T>(Arc<F>, PhantomData<fn(T)>);

impl<T: Data, U: Data, F> RawOperator for FilterMap<F, T>
where
    F: Fn(T) -> Option<U> + Send + Sync + 'static,
{
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        let ((items, times), (kept, kept_times)) = (batch.parts::<T>(), cx.output(0).parts::<U>());
        let (f, count) = (&*self.0, items.len());
        kept.reserve(count);
        if times.is_empty() {
            taking!(items, count, T, |items| keep(items.filter_map(f), kept));
        } else {
            let timed = |(item, time)| f(item).inspect(|_| kept_times.push(time));
            let times = times.drain(..);
            taking!(items, count, T, |items| keep(items.zip(times).filter_map(timed), kept));
        }
        Ok(())
    }
}

/// A function of its own, so that its loop is compiled with nothing else to keep in registers.
#[inline(never)]
fn keep<U>(items: impl Iterator<Item = U>, kept: &mut Vec<U>) {
    items.for_each(|item| push_reserved(kept, item));
}

/// A node that calls `on_item` for each item, and remembers nothing.
#[track_caller]
pub(super) fn stateless<T: Data, U: Data>(
    op: &'static str,
    on_item: impl Fn(T, &mut Output<'_, U>) -> Result<()> + Send + Sync + 'static,
) -> Node {
    let on_item = Arc::new(on_item);
    Stream::<T>::node_of(op, move || Stateless(on_item.clone(), PhantomData))
}

struct Stateless<F, U>(Arc<F>, PhantomData<fn() -> U>);

impl<T, U: Data, F> Operator<T> for Stateless<F, U>
where
    F: Fn(T, &mut Output<'_, U>) -> Result<()> + Send + Sync + 'static,
{
    type Out = U;

    #[inline]
    fn on_item(&mut self, item: T, out: &mut Output<'_, U>) -> Result<()> {
        (self.0)(item, out)
    }
}
