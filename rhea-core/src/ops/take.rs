//! `take`.

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Data, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits the first `count` items, then cancels its input.
    /// ```text
    /// in:  --a--b--c--d--
    /// out: --a--(b|)
    /// ```
    /// - **Completion:** completes with its last item, or with a shorter input.
    /// - **Errors:** passes on one that comes before its last item.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(0.., |s| s.take(3)), [0, 1, 2]);
    /// ```
    #[track_caller]
    pub fn take(&self, count: usize) -> Self {
        let node = Node::new("take", move || Take { left: count });
        self.then(node.params(count).with_facet(TakeCount(count)))
    }
}

/// The facet of `take`, whose operator works on items of any type.
#[derive(Clone, Copy, Debug)]
pub struct TakeCount(pub usize);

struct Take {
    left: usize,
}

impl Take {
    fn complete_if_done(&self, cx: &mut Context<'_>) -> Result<()> {
        if self.left == 0 {
            cx.complete();
        }
        Ok(())
    }
}

impl RawOperator for Take {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.complete_if_done(cx)
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        batch.truncate(self.left);
        self.left -= batch.len();
        cx.output(0).append(batch);
        self.complete_if_done(cx)
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("left", &mut self.left)
    }
}
