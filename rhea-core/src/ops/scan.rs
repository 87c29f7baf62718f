//! Operators that carry a value from item to item: `scan`, `enumerate` and `pairwise`.

use std::sync::Arc;

use crate::operator::{Operator, Output};
use crate::state::State;
use crate::{Data, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits `f(state, item)` for each item, which becomes the next state. It never emits `seed`.
    /// ```text
    /// in:  --1--2--3--|
    /// out: --1--3--6--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** a panic in `f` becomes an error, behind the items before it.
    /// - **Backpressure:** holds only its state, which the engine can save.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 2, 3], |s| s.scan(0, |sum, n| sum + n)), [1, 3, 6]);
    /// ```
    #[track_caller]
    pub fn scan<S: Data>(
        &self,
        seed: S,
        f: impl Fn(S, T) -> S + Send + Sync + 'static,
    ) -> Stream<S> {
        self.then(Self::node_like("scan", Scan::new(seed, f)))
    }

    /// Emits each item with its index, counting from 0.
    /// ```text
    /// in:  --a------b------|
    /// out: --(0,a)--(1,b)--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** passes them on.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(['a', 'b'], |s| s.enumerate()), [(0, 'a'), (1, 'b')]);
    /// ```
    #[doc(alias = "zipWithIndex")]
    #[track_caller]
    pub fn enumerate(&self) -> Stream<(u64, T)> {
        self.then(Self::node_of("enumerate", || Enumerate { index: 0 }))
    }

    /// Emits each item together with the one before it.
    /// ```text
    /// in:  --a--b------c------|
    /// out: -----(a,b)--(b,c)--|
    /// ```
    /// - **Completion:** completes with its input; a lone item emits nothing.
    /// - **Errors:** passes them on.
    /// - **Backpressure:** remembers one item.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 2, 3], |s| s.pairwise()), [(1, 2), (2, 3)]);
    /// ```
    #[track_caller]
    pub fn pairwise(&self) -> Stream<(T, T)> {
        self.then(Self::node_of("pairwise", || Pairwise { previous: None }))
    }
}

struct Scan<S, F> {
    /// Absent only while `f` has it.
    state: Option<S>,
    f: Arc<F>,
}

impl<S, F> Scan<S, F> {
    pub fn new(seed: S, f: F) -> Self {
        Self { state: Some(seed), f: Arc::new(f) }
    }
}

impl<S: Clone, F> Clone for Scan<S, F> {
    fn clone(&self) -> Self {
        Self { state: self.state.clone(), f: self.f.clone() }
    }
}

impl<T, S: Data, F: Fn(S, T) -> S + Send + Sync + 'static> Operator<T> for Scan<S, F> {
    type Out = S;

    #[inline]
    fn on_item(&mut self, item: T, out: &mut Output<'_, S>) -> Result<()> {
        if let Some(state) = self.state.take() {
            out.push(self.state.insert((self.f)(state, item)).clone());
        }
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.optional("state", &mut self.state)
    }
}

struct Enumerate {
    index: u64,
}

impl<T: Data> Operator<T> for Enumerate {
    type Out = (u64, T);

    fn on_item(&mut self, item: T, out: &mut Output<'_, Self::Out>) -> Result<()> {
        out.push((self.index, item));
        self.index += 1;
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("index", &mut self.index)
    }
}

struct Pairwise<T> {
    previous: Option<T>,
}

impl<T: Data> Operator<T> for Pairwise<T> {
    type Out = (T, T);

    fn on_item(&mut self, item: T, out: &mut Output<'_, Self::Out>) -> Result<()> {
        if let Some(previous) = self.previous.replace(item.clone()) {
            out.push((previous, item));
        }
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.optional("previous", &mut self.previous)
    }
}
