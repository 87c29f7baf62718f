//! A queue of partials that knows their total, at a constant cost for each and with no subtraction.

use serde::{Deserialize, Serialize};

/// Two stacks. Partials enter the back, and are moved to the front when that runs empty.
/// Each has a mark `M`, and marks rise.
#[derive(Serialize, Deserialize)]
pub(super) struct Fifo<M, P> {
    /// The oldest on top. Each holds its own partial merged with all beneath it.
    front: Vec<(M, P)>,
    /// The newest on top.
    back: Vec<(M, P)>,
    back_total: Option<P>,
}

impl<M, P> Default for Fifo<M, P> {
    fn default() -> Self {
        Self { front: Vec::new(), back: Vec::new(), back_total: None }
    }
}

impl<M: Copy, P: Clone> Fifo<M, P> {
    pub fn len(&self) -> usize {
        self.front.len() + self.back.len()
    }

    /// The mark of the oldest partial.
    pub fn oldest(&self) -> Option<M> {
        self.front.last().or(self.back.first()).map(|(mark, _)| *mark)
    }

    pub fn push(&mut self, mark: M, partial: P, merge: impl Fn(&mut P, &P)) {
        match &mut self.back_total {
            Some(total) => merge(total, &partial),
            None => self.back_total = Some(partial.clone()),
        }
        self.back.push((mark, partial));
    }

    /// Removes the oldest partial.
    pub fn pop(&mut self, merge: impl Fn(&mut P, &P)) {
        if self.front.is_empty() {
            self.back_total = None;
            while let Some((mark, mut partial)) = self.back.pop() {
                if let Some((_, later)) = self.front.last() {
                    merge(&mut partial, later);
                }
                self.front.push((mark, partial));
            }
        }
        self.front.pop();
    }

    /// All its partials merged, in order.
    pub fn total(&self, merge: impl Fn(&mut P, &P)) -> Option<P> {
        let Some((_, front)) = self.front.last() else { return self.back_total.clone() };
        let mut total = front.clone();
        if let Some(back) = &self.back_total {
            merge(&mut total, back);
        }
        Some(total)
    }
}
