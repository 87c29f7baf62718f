//! Operators that cut a stream at the first item that fails a test: `take_while` and `skip_while`.

use std::sync::Arc;

use super::try_map::stateless;
use crate::operator::{Operator, Output};
use crate::state::State;
use crate::{Data, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits the items before the first for which `test` is false, then cancels its input.
    /// ```text
    /// in:  --1--2--7--3--
    /// out: --1--2--|          (test: n < 5)
    /// ```
    /// - **Completion:** completes at that item, or with its input.
    /// - **Errors:** a panic in `test` becomes an error, behind the items before it.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 2, 7, 3], |s| s.take_while(|n| *n < 5)), [1, 2]);
    /// ```
    #[doc(alias = "takeWhile")]
    #[track_caller]
    pub fn take_while(&self, test: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.then(stateless("take_while", move |item, out| {
            if test(&item) {
                out.push(item)
            } else {
                out.complete()
            }
            Ok(())
        }))
    }

    /// Emits the items from the first for which `test` is false.
    /// ```text
    /// in:  --1--2--7--3--|
    /// out: --------7--3--|    (test: n < 5)
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** a panic in `test` becomes an error.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 2, 7, 3], |s| s.skip_while(|n| *n < 5)), [7, 3]);
    /// ```
    #[doc(alias = "skipWhile")]
    #[track_caller]
    pub fn skip_while(&self, test: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        let test = Arc::new(test);
        self.then(Self::node_of("skip_while", move || SkipWhile {
            test: test.clone(),
            skipping: true,
        }))
    }
}

struct SkipWhile<F> {
    test: Arc<F>,
    skipping: bool,
}

impl<T: Data, F: Fn(&T) -> bool + Send + Sync + 'static> Operator<T> for SkipWhile<F> {
    type Out = T;

    fn on_item(&mut self, item: T, out: &mut Output<'_, T>) -> Result<()> {
        self.skipping = self.skipping && (self.test)(&item);
        if !self.skipping {
            out.push(item);
        }
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("skipping", &mut self.skipping)
    }
}
