//! Operators that go by an item's place: `skip`, `nth`, `first` and `ignore_items`.

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Data, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits all but the first `count` items.
    /// ```text
    /// in:  --a--b--c--d--|
    /// out: --------c--d--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** passes them on.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(0..4, |s| s.skip(2)), [2, 3]);
    /// ```
    #[track_caller]
    pub fn skip(&self, count: usize) -> Self {
        let node = Node::new("skip", move || Skip { left: count, only_one: false });
        self.then(node.params(count).with_facet(SkipCount(count)))
    }

    /// Emits the item at `index`, counting from 0, then cancels its input.
    /// ```text
    /// in:  --a--b--c--d--
    /// out: --------(c|)
    /// ```
    /// - **Completion:** completes with its item, or empty with a shorter input.
    /// - **Errors:** passes on one that comes before its item.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(10.., |s| s.nth(2)), [12]);
    /// ```
    #[doc(alias = "elementAt")]
    #[track_caller]
    pub fn nth(&self, index: usize) -> Self {
        self.then(Node::new("nth", move || Skip { left: index, only_one: true }).params(index))
    }

    /// Emits the first item, then cancels its input.
    /// ```text
    /// in:  --a--b--
    /// out: --(a|)
    /// ```
    /// - **Completion:** completes with its item, or empty with an empty input.
    /// - **Errors:** passes on one that comes before its item.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(10.., |s| s.first()), [10]);
    /// ```
    #[track_caller]
    pub fn first(&self) -> Self {
        self.then(Node::new("first", || Skip { left: 0, only_one: true }))
    }

    /// Emits no item, only the end.
    /// ```text
    /// in:  --a--b--|
    /// out: --------|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** passes them on.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert!(collect(0..4, |s| s.ignore_items()).is_empty());
    /// ```
    #[doc(alias = "ignoreElements")]
    #[track_caller]
    pub fn ignore_items(&self) -> Self {
        self.then(Node::new("ignore_items", || Ignore))
    }
}

/// The facet of `skip`, whose operator works on items of any type.
#[derive(Clone, Copy, Debug)]
pub struct SkipCount(pub usize);

struct Skip {
    left: usize,
    only_one: bool,
}

impl RawOperator for Skip {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        let skipped = self.left.min(batch.len());
        batch.skip(skipped);
        self.left -= skipped;
        if self.only_one && !batch.is_empty() {
            batch.truncate(1);
            cx.complete();
        }
        cx.output(0).append(batch);
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("left", &mut self.left)
    }
}

struct Ignore;

impl RawOperator for Ignore {
    fn on_items(&mut self, _: usize, batch: &mut Batch, _: &mut Context<'_>) -> Result<()> {
        batch.clear();
        Ok(())
    }
}
