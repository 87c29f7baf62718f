//! Pairs with another stream's newest item: `combine_latest` and `with_latest_from`.

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Data, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits the newest item of each stream whenever either emits, once both have.
    /// ```text
    /// self:  --a-------b---------|
    /// other: ----x-----------y-------|
    /// out:   ----(a,x)-(b,x)-(b,y)---|
    /// ```
    /// - **Completion:** completes when both inputs have.
    /// - **Errors:** the first error of either input ends it.
    /// - **Backpressure:** holds one item of each input.
    /// ```
    /// # use rhea_core::testing::{items, live};
    /// let both = live::<char>("a---b|").combine_latest(live::<char>("--x|"));
    /// assert_eq!(items(&both), [('a', 'x'), ('b', 'x')]);
    /// ```
    #[doc(alias = "combineLatest")]
    #[track_caller]
    pub fn combine_latest<U: Data>(&self, other: impl Into<Stream<U>>) -> Stream<(T, U)> {
        let node =
            Node::new("combine_latest", || CombineLatest::<T, U> { left: None, right: None });
        Stream::from_node(node, vec![self.port().clone(), other.into().port().clone()])
    }

    /// Pairs each item with the newest of `other`. Items that come before `other` has emitted are
    /// left out. Only this stream's time counts, so a quiet `other` holds no window back.
    /// ```text
    /// self:  --a---b-------c------|
    /// other: ----x-------y----z-----
    /// out:   ------(b,x)---(c,y)--|
    /// ```
    /// - **Completion:** completes with this stream.
    /// - **Errors:** the first error of either input ends it.
    /// - **Backpressure:** holds one item of `other`.
    /// ```
    /// # use rhea_core::{Stream, testing::collect};
    /// let pairs = collect([1, 2], |s| s.with_latest_from(Stream::just('m')));
    /// assert_eq!(pairs, [(1, 'm'), (2, 'm')]);
    /// ```
    #[doc(alias = "withLatestFrom")]
    #[track_caller]
    pub fn with_latest_from<U: Data>(&self, other: impl Into<Stream<U>>) -> Stream<(T, U)> {
        let node = Node::new("with_latest_from", || WithLatest::<T, U>(None, Default::default()));
        Stream::from_node(node, vec![other.into().port().clone(), self.port().clone()])
    }
}

/// The input of the main stream where there is a side stream. The side stream has input 0, so that
/// it is read first where both are ready at the start.
pub(super) const MAIN: usize = 1;

/// Emits `pair` of each item of `batch`, at that item's time.
fn pair_each<A: Data, P: Data>(batch: &mut Batch, cx: &mut Context<'_>, pair: impl Fn(A) -> P) {
    let mut out = cx.typed();
    batch.drain_timed().for_each(|(item, time)| out.push_at(pair(item), time));
}

struct CombineLatest<A, B> {
    left: Option<A>,
    right: Option<B>,
}

impl<A: Data, B: Data> RawOperator for CombineLatest<A, B> {
    fn awaits(&self, input: usize) -> bool {
        if input == 0 { self.right.is_some() } else { self.left.is_some() }
    }

    fn on_items(&mut self, input: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        if input == 0 {
            self.left = batch.items().last().cloned();
            if let Some(right) = &self.right {
                pair_each(batch, cx, |left: A| (left, right.clone()));
            }
        } else {
            self.right = batch.items().last().cloned();
            if let Some(left) = &self.left {
                pair_each(batch, cx, |right: B| (left.clone(), right));
            }
        }
        batch.clear();
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.optional("left", &mut self.left)?;
        state.optional("right", &mut self.right)
    }
}

struct WithLatest<T, U>(Option<U>, std::marker::PhantomData<fn(T)>);

impl<T: Data, U: Data> RawOperator for WithLatest<T, U> {
    fn awaits(&self, input: usize) -> bool {
        input == MAIN
    }

    fn holds_time(&self, input: usize) -> bool {
        input == MAIN
    }

    fn on_items(&mut self, input: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        if input != MAIN {
            self.0 = batch.parts().0.pop();
        } else if let Some(latest) = &self.0 {
            pair_each(batch, cx, |item: T| (item, latest.clone()));
        }
        batch.clear();
        Ok(())
    }

    fn on_end(&mut self, input: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        if input == MAIN {
            cx.complete();
        }
        end
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.optional("latest", &mut self.0)
    }
}
