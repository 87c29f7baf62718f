//! `start_with`.

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::stream::copies_of;
use crate::{Data, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits `item` at its start, with that as its time, and then the items of its input.
    /// ```text
    /// in:  --a--b--|
    /// out: x-a--b--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** passes them on, behind `item`.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 2], |s| s.start_with(0)), [0, 1, 2]);
    /// ```
    #[doc(alias = "startWith")]
    #[track_caller]
    pub fn start_with(&self, item: T) -> Self {
        let first = copies_of(Batch::of(vec![item]));
        self.then(Node::new("start_with", move || StartWith { first: first(), started: false }))
    }
}

struct StartWith {
    first: Batch,
    started: bool,
}

impl RawOperator for StartWith {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if !std::mem::replace(&mut self.started, true) {
            cx.output(0).append(&mut self.first);
        }
        Ok(())
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        cx.output(0).append(batch);
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("started", &mut self.started)
    }
}
