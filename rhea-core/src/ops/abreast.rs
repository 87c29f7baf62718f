//! What `zip`, `sequence_equal` and `merge_sorted` share: two inputs read side by side.

use super::ahead::Ahead;
use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, Output, RawOperator};
use crate::state::State;
use crate::{Data, Progress, Result, Stream, Timestamp};

pub(super) struct Sides<A, B> {
    pub left: Ahead<A>,
    pub right: Ahead<B>,
    right_ended_first: bool,
}

impl<A: Data, B: Data> Sides<A, B> {
    /// The next item of each side, with the later of their times.
    #[inline]
    pub fn pop_pair(&mut self) -> Option<(A, B, Timestamp)> {
        self.right.next()?;
        let ((a, a_time), (b, b_time)) = (self.left.items.pop()?, self.right.items.pop()?);
        Some((a, b, a_time.max(b_time)))
    }

    /// The ends that no item is ahead of, in the order they came.
    pub fn reached_ends(&self) -> impl Iterator<Item = Result<()>> {
        let mut ends = [self.left.reached_end(), self.right.reached_end()];
        if self.right_ended_first {
            ends.reverse();
        }
        ends.into_iter().flatten().cloned()
    }

    fn is_empty(&self, input: usize) -> bool {
        if input == 0 { self.left.items.is_empty() } else { self.right.items.is_empty() }
    }
}

/// Where the time of an emitted item comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Timing {
    /// It is never before that of an item yet to come, so waiting items hold no time back.
    LaterOfPair,
    Own,
}

/// The stream that `advance` makes, which is called after each batch or end of either input.
#[track_caller]
pub(super) fn abreast<A: Data, B: Data, U: Data>(
    op: &'static str,
    (left, right): (&Stream<A>, &Stream<B>),
    timing: Timing,
    advance: impl Fn(&mut Sides<A, B>, &mut Output<'_, U>) -> Result<()> + Send + Sync + 'static,
) -> Stream<U> {
    let advance: Advance<A, B> =
        std::sync::Arc::new(move |sides, cx| advance(sides, &mut cx.typed()));
    let node = Node::new(op, move || {
        let sides = Sides { left: Ahead::new(), right: Ahead::new(), right_ended_first: false };
        Abreast { sides, timing, advance: advance.clone() }
    });
    Stream::from_node(node, vec![left.port().clone(), right.port().clone()])
}

type Advance<A, B> =
    std::sync::Arc<dyn Fn(&mut Sides<A, B>, &mut Context<'_>) -> Result<()> + Send + Sync>;

struct Abreast<A, B> {
    sides: Sides<A, B>,
    timing: Timing,
    advance: Advance<A, B>,
}

impl<A: Data, B: Data> RawOperator for Abreast<A, B> {
    fn wants(&self, input: usize) -> bool {
        if input == 0 { self.sides.left.wants_more() } else { self.sides.right.wants_more() }
    }

    fn awaits(&self, input: usize) -> bool {
        let one_ended = self.sides.left.end.is_some() || self.sides.right.end.is_some();
        self.sides.is_empty(input) && (one_ended || !self.sides.is_empty(1 - input))
    }

    fn holds_time(&self, input: usize) -> bool {
        self.timing == Timing::Own || self.sides.is_empty(input)
    }

    fn on_items(&mut self, input: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        if input == 0 {
            self.sides.left.read(batch, cx)
        } else {
            self.sides.right.read(batch, cx)
        }
        (self.advance)(&mut self.sides, cx)
    }

    fn on_end(&mut self, input: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        let Sides { left, right, right_ended_first } = &mut self.sides;
        *(if input == 0 { &mut left.end } else { &mut right.end }) = Some(end);
        *right_ended_first |= left.end.is_none();
        (self.advance)(&mut self.sides, cx)
    }

    fn progress(&self, input: Progress) -> Progress {
        let Sides { left, right, .. } = &self.sides;
        match self.timing {
            Timing::LaterOfPair => input,
            Timing::Own => input.held_at(left.items.earliest()).held_at(right.items.earliest()),
        }
    }

    fn held(&self) -> usize {
        self.sides.left.items.len() + self.sides.right.items.len()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        let Sides { left, right, right_ended_first } = &mut self.sides;
        left.state("left", state)?;
        right.state("right", state)?;
        state.value("right_ended_first", right_ended_first)
    }
}
