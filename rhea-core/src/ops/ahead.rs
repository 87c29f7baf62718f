//! Reading ahead on an input whose items must wait their turn.

use crate::batch::Batch;
use crate::operator::Context;
use crate::state::{Backlog, State};
use crate::{Data, Result};

/// How many items are read ahead. It does not follow the batch size, so that the batch size does
/// not decide when a clock operator upstream is slowed.
const ITEMS: usize = 1024;

/// The waiting items of one input, and the end behind them. Further items wait in the executor's
/// queue, which slows their producer or stretches to its cap.
pub(super) struct Ahead<T> {
    pub items: Backlog<T>,
    pub end: Option<Result<()>>,
    limit: usize,
}

impl<T: Data> Ahead<T> {
    pub fn new() -> Self {
        Self { items: Backlog::new(), end: None, limit: 1 }
    }

    pub fn wants_more(&self) -> bool {
        self.items.len() < self.limit
    }

    pub fn read(&mut self, batch: &mut Batch, cx: &Context<'_>) {
        if !cx.node.fresh {
            let item_bytes = batch.bytes() / batch.len().max(1);
            self.limit = (cx.limits().batch_bytes / item_bytes.max(1)).clamp(1, ITEMS);
        }
        self.items.append(batch);
    }

    pub fn next(&self) -> Option<&T> {
        self.items.get(0).map(|(item, _)| item)
    }

    /// The end, once no item is ahead of it.
    pub fn reached_end(&self) -> Option<&Result<()>> {
        self.end.as_ref().filter(|_| self.items.is_empty())
    }

    pub fn state(&mut self, field: &str, state: &mut State<'_>) -> Result<()> {
        state.backlog(field, &mut self.items)?;
        state.optional(&format!("{field}_end"), &mut self.end)?;
        state.value(&format!("{field}_limit"), &mut self.limit)
    }
}
