//! One value for a whole stream: `fold`, `reduce` and `count`.

use std::sync::Arc;

use crate::graph::Node;
use crate::operator::{Operator, Output};
use crate::state::State;
use crate::stream::copies_of;
use crate::{Data, Result, Stream, Timestamp};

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
        self.then(folding("fold", Some(seed), move |state, item| state.map(|state| f(state, item))))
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
        self.then(folding("reduce", None, move |state, item| match state {
            Some(state) => Some(f(state, item)),
            None => Some(item),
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
        self.then(folding("count", Some(0u64), |count, _: T| count.map(|count| count + 1)))
    }
}

#[track_caller]
fn folding<T: Data, S: Data>(
    op: &'static str,
    seed: Option<S>,
    f: impl Fn(Option<S>, T) -> Option<S> + Send + Sync + 'static,
) -> Node {
    let (seed, f) = (copies_of(seed), Arc::new(f));
    Stream::<T>::node_of(op, move || Fold { state: seed(), f: f.clone(), folded: 0, time: None })
}

struct Fold<S, F> {
    state: Option<S>,
    f: Arc<F>,
    folded: usize,
    time: Option<Timestamp>,
}

impl<T, S: Data, F: Fn(Option<S>, T) -> Option<S> + Send + Sync + 'static> Operator<T>
    for Fold<S, F>
{
    type Out = S;

    #[inline]
    fn on_item(&mut self, item: T, out: &mut Output<'_, S>) -> Result<()> {
        self.state = (self.f)(self.state.take(), item);
        (self.folded, self.time) = (self.folded.saturating_add(1), Some(out.time()));
        Ok(())
    }

    fn on_complete(&mut self, out: &mut Output<'_, S>) -> Result<()> {
        if let Some(state) = self.state.take() {
            out.push_at(state, self.time.unwrap_or(out.time()));
        }
        Ok(())
    }

    fn held(&self) -> usize {
        self.folded
    }

    fn earliest_held(&self) -> Option<Timestamp> {
        self.time
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.optional("state", &mut self.state)?;
        state.value("folded", &mut self.folded)?;
        state.value("time", &mut self.time)
    }
}
