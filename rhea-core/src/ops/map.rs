//! `map`.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use crate::batch::{Batch, taking};
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::{Data, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits `f` of each item. `f` must be pure: the engine may run it ahead of demand, twice, or
    /// on another machine.
    /// ```text
    /// in:  --1--2---3--|
    /// out: --2--4---6--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** a panic in `f` becomes an error, behind the items before it.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 2, 3], |s| s.map(|n| n * 2)), [2, 4, 6]);
    /// ```
    #[track_caller]
    pub fn map<U: Data>(&self, f: impl Fn(T) -> U + Send + Sync + 'static) -> Stream<U> {
        self.then(map_node("map", f))
    }
}

/// A node that applies `f` to each item, under the operator name `op`.
#[track_caller]
pub(crate) fn map_node<T: Data, U: Data>(
    op: &'static str,
    f: impl Fn(T) -> U + Send + Sync + 'static,
) -> Node {
    erased(op, Mapping(Arc::new(Apply(f, PhantomData))))
}

/// The same for a function that changes items where they lie, so that the rest are not moved.
#[track_caller]
pub(crate) fn amend_node<T: Data>(
    op: &'static str,
    f: impl Fn(&mut T) + Send + Sync + 'static,
) -> Node {
    erased(op, Mapping(Arc::new(Amend(f, PhantomData))))
}

#[track_caller]
fn erased(op: &'static str, mapping: Mapping) -> Node {
    let facet = mapping.clone();
    Node::new(op, move || mapping.clone()).with_facet(facet)
}

/// The facet of a node that emits one item for each, by a pure function.
#[derive(Clone)]
pub struct Mapping(Arc<dyn MapBatch>);

crate::brief_debug!(Mapping);

impl Mapping {
    /// Moves the first `count` items of `input` through the function into `output`, with their
    /// times. After a panic, `output` has the items before it.
    #[doc(hidden)]
    pub fn apply(&self, input: &mut Batch, count: usize, output: &mut Batch) {
        let count = count.min(input.len());
        if count == input.times().len() && output.times().is_empty() {
            std::mem::swap(input.times_mut(), output.times_mut());
        } else if !input.times().is_empty() {
            output.times_mut().extend(input.times_mut().drain(..count));
        }
        self.0.map(input, count, output);
    }
}

trait MapBatch: Send + Sync {
    fn map(&self, input: &mut Batch, count: usize, output: &mut Batch);
}

struct Apply<F, T>(F, PhantomData<fn(T)>);

impl<T: Data, U: Data, F: Fn(T) -> U + Send + Sync> MapBatch for Apply<F, T> {
    fn map(&self, input: &mut Batch, count: usize, output: &mut Batch) {
        let (mapped, _) = output.parts::<U>();
        taking!(input.parts().0, count, T, |items| mapped.extend(items.map(&self.0)));
    }
}

struct Amend<F, T>(F, PhantomData<fn(T)>);

impl<T: Data, F: Fn(&mut T) + Send + Sync> MapBatch for Amend<F, T> {
    fn map(&self, input: &mut Batch, count: usize, output: &mut Batch) {
        let ((items, _), (amended, _)) = (input.parts::<T>(), output.parts::<T>());
        let mut done = amended.len();
        if done == 0 && count == items.len() {
            std::mem::swap(items, amended);
        } else {
            amended.extend(items.drain(..count));
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            for item in &mut amended[done..] {
                self.0(item);
                done += 1;
            }
        }));
        amended.truncate(done);
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    }
}

impl RawOperator for Mapping {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        self.apply(batch, cx.batch_size(), cx.output(0));
        Ok(())
    }
}
