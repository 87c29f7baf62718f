//! A queue of partials that knows their total, at a constant cost for each and with no subtraction.

use serde::{Deserialize, Serialize};

use crate::state::Queue;

/// A queue in two stretches. Partials enter the back, which becomes the front when that runs empty.
/// Each has a mark `M`, and marks rise.
#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "P: Serialize", deserialize = "P: Deserialize<'de>"))]
pub(crate) struct Fifo<M, P> {
    /// The oldest first. Each in the front holds its own partial merged with the rest of the front.
    pub entries: Queue<(M, P)>,
    /// How many are in the front.
    front: usize,
    back_total: Option<P>,
}

impl<M, P> Default for Fifo<M, P> {
    fn default() -> Self {
        Self { entries: Queue::default(), front: 0, back_total: None }
    }
}

impl<M: Copy, P: Clone> Fifo<M, P> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The mark of the oldest partial.
    pub fn oldest(&self) -> Option<M> {
        self.entries.front().map(|(mark, _)| *mark)
    }

    pub fn push(&mut self, mark: M, partial: P, merge: impl Fn(&mut P, &P)) {
        match &mut self.back_total {
            Some(total) => merge(total, &partial),
            None => self.back_total = Some(partial.clone()),
        }
        self.entries.push_back((mark, partial));
    }

    /// Removes the oldest partial.
    pub fn pop(&mut self, merge: impl Fn(&mut P, &P)) {
        if self.front == 0 {
            (self.front, self.back_total) = (self.entries.len(), None);
            let partials = self.entries.change_from(0).iter_mut().map(|(_, partial)| partial);
            partials.rev().reduce(|later, partial| {
                merge(partial, later);
                partial
            });
        }
        self.front -= usize::from(self.entries.pop_front().is_some());
    }

    /// All its partials merged, in order.
    pub fn total(&self, merge: impl Fn(&mut P, &P)) -> Option<P> {
        let Some((_, front)) = self.entries.front().filter(|_| self.front > 0) else {
            return self.back_total.clone();
        };
        let mut total = front.clone();
        if let Some(back) = &self.back_total {
            merge(&mut total, back);
        }
        Some(total)
    }
}
