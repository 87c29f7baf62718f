//! `filter`.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::{Data, Error, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits the items for which `keep` is true. `keep` must be pure. Time still advances for the
    /// items that it drops, so it cannot starve a window.
    /// ```text
    /// in:  --1--2--3--4--|
    /// out: -----2-----4--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** a panic in `keep` becomes an error, behind the items before it.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 2, 3, 4], |s| s.filter(|n| n % 2 == 0)), [2, 4]);
    /// ```
    #[track_caller]
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.then(Predicate::new(keep).into_node())
    }
}

/// The facet of a node that keeps some items, by a pure test.
#[derive(Clone)]
pub struct Predicate(Arc<dyn TestBatch>);

crate::brief_debug!(Predicate);

impl Predicate {
    fn new<T: Data>(keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(Test(keep, PhantomData)))
    }

    /// Fills `mask` with the outcome for each item. After a panic, it has those before it.
    #[doc(hidden)]
    pub fn test(&self, batch: &Batch, mask: &mut Vec<bool>) -> Result<()> {
        mask.clear();
        catch_unwind(AssertUnwindSafe(|| self.0.test(batch, mask)))
            .map_err(|p| Error::from_panic(&*p))
    }

    #[track_caller]
    fn into_node(self) -> Node {
        let facet = self.clone();
        Node::new("filter", move || Filter { predicate: self.clone(), mask: Vec::new() })
            .with_facet(facet)
    }
}

trait TestBatch: Send + Sync {
    fn test(&self, batch: &Batch, mask: &mut Vec<bool>);
}

struct Test<F, T>(F, PhantomData<fn(T)>);

impl<T: Data, F: Fn(&T) -> bool + Send + Sync> TestBatch for Test<F, T> {
    fn test(&self, batch: &Batch, mask: &mut Vec<bool>) {
        mask.extend(batch.items::<T>().iter().map(&self.0));
    }
}

struct Filter {
    predicate: Predicate,
    mask: Vec<bool>,
}

impl RawOperator for Filter {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        let outcome = self.predicate.test(batch, &mut self.mask);
        batch.retain(&self.mask);
        cx.output(0).append(batch);
        outcome
    }
}
