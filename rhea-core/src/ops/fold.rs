//! One value for a whole stream: `fold`, `reduce` and `count`.

use std::sync::Arc;

use crate::batch::{Batch, taking};
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::stream::copies_of;
use crate::{Data, Progress, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// Folds the items into `seed` with `f(state, item)`, and emits the result once its input has
    /// completed, with the time of the last item.
    /// ```text
    /// in:  --1--2--3--|
    /// out: -----------(6|)
    /// ```
    /// - **Completion:** completes with its result, which is `seed` for an empty input.
    /// - **Errors:** an error, or a panic in `f`, discards the state.
    /// - **Backpressure:** holds only its state, which the engine can save.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 2, 3], |s| s.fold(10, |sum, n| sum + n)), [16]);
    /// ```
    #[track_caller]
    pub fn fold<S: Data>(
        &self,
        seed: S,
        f: impl Fn(S, T) -> S + Send + Sync + 'static,
    ) -> Stream<S> {
        self.then(folding("fold", Some(seed), move |state, items| {
            let (state, count) = (state?, items.len());
            Some(taking!(items, count, T, |items| items.fold(state, &f)))
        }))
    }

    /// [`fold`](Self::fold) with the first item as its seed.
    /// ```text
    /// in:  --1--5--3--|
    /// out: -----------(5|)    (f: max)
    /// ```
    /// - **Completion:** completes with its result, or empty with an empty input.
    /// - **Errors:** an error, or a panic in `f`, discards the state.
    /// - **Backpressure:** holds only its state.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 5, 3], |s| s.reduce(i32::max)), [5]);
    /// ```
    #[track_caller]
    pub fn reduce(&self, f: impl Fn(T, T) -> T + Send + Sync + 'static) -> Self {
        self.then(folding("reduce", None, move |state, items| {
            let mut items = items.drain(..);
            let first = state.or_else(|| items.next())?;
            Some(items.fold(first, &f))
        }))
    }

    /// Emits the number of items, once its input has completed.
    /// ```text
    /// in:  --a--b--c--|
    /// out: -----------(3|)
    /// ```
    /// - **Completion:** completes with the count, which may be 0.
    /// - **Errors:** passes them on, with no count.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(['a', 'b', 'c'], |s| s.count()), [3]);
    /// ```
    #[track_caller]
    pub fn count(&self) -> Stream<u64> {
        self.then(folding("count", Some(0u64), |count, items: &mut Vec<T>| {
            Some(count? + items.len() as u64)
        }))
    }
}

/// `f` takes a whole batch, so that the state can stay in registers.
#[track_caller]
fn folding<T: Data, S: Data>(
    op: &'static str,
    seed: Option<S>,
    f: impl Fn(Option<S>, &mut Vec<T>) -> Option<S> + Send + Sync + 'static,
) -> Node {
    let (seed, f): (_, Folder<T, S>) = (copies_of(seed), Arc::new(f));
    Node::new(op, move || Fold { state: seed(), f: f.clone(), folded: 0, time: None })
}

type Folder<T, S> = Arc<dyn Fn(Option<S>, &mut Vec<T>) -> Option<S> + Send + Sync>;

struct Fold<T, S> {
    state: Option<S>,
    f: Folder<T, S>,
    folded: usize,
    time: Option<Timestamp>,
}

impl<T: Data, S: Data> RawOperator for Fold<T, S> {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        let (items, times) = batch.parts::<T>();
        self.folded = self.folded.saturating_add(items.len());
        self.time = Some(times.drain(..).next_back().unwrap_or(cx.time()));
        self.state = (self.f)(self.state.take(), items);
        items.clear();
        Ok(())
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        end?;
        if let Some(state) = self.state.take() {
            let time = self.time.unwrap_or(cx.time());
            cx.typed().push_at(state, time);
        }
        Ok(())
    }

    fn held(&self) -> usize {
        self.folded
    }

    fn progress(&self, input: Progress) -> Progress {
        input.held_at(self.time)
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.optional("state", &mut self.state)?;
        state.value("folded", &mut self.folded)?;
        state.value("time", &mut self.time)
    }
}
