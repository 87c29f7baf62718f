//! `sorted`.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::operator::{Operator, Output};
use crate::state::{Backlog, State};
use crate::{Data, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// Emits all its items in order, once its input has completed. Equal items keep their order.
    /// ```text
    /// in:  --3--1--2--|
    /// out: -----------(1,2,3|)
    /// ```
    /// - **Completion:** completes after the last item.
    /// - **Errors:** an error discards the items. Fails past `max_held` items.
    /// - **Backpressure:** holds every item.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([3, 1, 2], |s| s.sorted()), [1, 2, 3]);
    /// ```
    #[doc(alias = "toSortedList")]
    #[track_caller]
    pub fn sorted(&self) -> Self
    where
        T: Ord,
    {
        self.sorted_by(T::cmp)
    }

    /// [`sorted`](Self::sorted) in the order of `compare`, such as `f64::total_cmp`.
    #[track_caller]
    pub fn sorted_by(&self, compare: impl Fn(&T, &T) -> Ordering + Send + Sync + 'static) -> Self {
        let compare = Arc::new(compare);
        self.then(Self::node_of("sorted", move || Sorted {
            items: Backlog::new(),
            compare: compare.clone(),
        }))
    }
}

struct Sorted<T, F> {
    items: Backlog<T>,
    compare: Arc<F>,
}

impl<T: Data, F: Fn(&T, &T) -> Ordering + Send + Sync + 'static> Operator<T> for Sorted<T, F> {
    type Out = T;

    fn on_item(&mut self, item: T, out: &mut Output<'_, T>) -> Result<()> {
        self.items.push_capped(item, out.time(), out.limits().max_held)
    }

    fn on_complete(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        let mut entries: Vec<_> = self.items.drain().collect();
        entries.sort_by(|(a, _), (b, _)| (self.compare)(a, b));
        entries.into_iter().for_each(|(item, time)| self.items.push(item, time));
        self.poll(out)
    }

    fn poll(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        self.items.emit_all(out);
        Ok(())
    }

    fn held(&self) -> usize {
        self.items.len()
    }

    fn earliest_held(&self) -> Option<Timestamp> {
        self.items.earliest()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.backlog("items", &mut self.items)
    }
}
