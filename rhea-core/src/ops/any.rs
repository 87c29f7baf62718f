//! Questions about a whole stream: `any`, `all` and `contains`.

use std::sync::Arc;

use crate::graph::Node;
use crate::operator::{Operator, Output};
use crate::state::State;
use crate::stream::copies_of;
use crate::{Data, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// Emits whether `test` is true of some item, as soon as that is known.
    /// ```text
    /// in:  --1--7--2--
    /// out: -----(true|)    (test: n > 5)
    /// ```
    /// - **Completion:** completes with its answer, which is `false` for an empty input.
    /// - **Errors:** passes on one that comes before the answer.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(0.., |s| s.any(|n| *n > 5)), [true]);
    /// ```
    #[doc(alias("exists", "some"))]
    #[track_caller]
    pub fn any(&self, test: impl Fn(&T) -> bool + Send + Sync + 'static) -> Stream<bool> {
        self.then(search("any", true, test))
    }

    /// Emits whether `test` is true of every item, as soon as that is known.
    /// ```text
    /// in:  --1--7--2--
    /// out: -----(false|)    (test: n < 5)
    /// ```
    /// - **Completion:** completes with its answer, which is `true` for an empty input.
    /// - **Errors:** passes on one that comes before the answer.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(0..5, |s| s.all(|n| *n < 5)), [true]);
    /// ```
    #[doc(alias = "every")]
    #[track_caller]
    pub fn all(&self, test: impl Fn(&T) -> bool + Send + Sync + 'static) -> Stream<bool> {
        self.then(search("all", false, test))
    }

    /// [`any`](Self::any) for an item equal to `wanted`.
    /// ```text
    /// in:  --1--7--3--|
    /// out: -----(true|)    (wanted: 7)
    /// ```
    /// - **Completion, errors, backpressure:** as `any`.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(0..5, |s| s.contains(7)), [false]);
    /// ```
    #[track_caller]
    pub fn contains(&self, wanted: T) -> Stream<bool>
    where
        T: PartialEq,
    {
        let wanted = copies_of(wanted);
        self.then(Self::node_of("contains", move || {
            let wanted = wanted();
            Search { test: move |item: &T| *item == wanted, decisive: true, time: None }
        }))
    }
}

#[track_caller]
fn search<T: Data>(
    op: &'static str,
    decisive: bool,
    test: impl Fn(&T) -> bool + Send + Sync + 'static,
) -> Node {
    let test = Arc::new(test);
    Stream::<T>::node_of(op, move || {
        let test = test.clone();
        Search { test: move |item: &T| test(item), decisive, time: None }
    })
}

struct Search<F> {
    test: F,
    /// The outcome of the test that settles the question, and is then the answer.
    decisive: bool,
    /// That of the last item, which an answer at the end gets.
    time: Option<Timestamp>,
}

impl<T, F: Fn(&T) -> bool + Send + 'static> Operator<T> for Search<F> {
    type Out = bool;

    fn on_item(&mut self, item: T, out: &mut Output<'_, bool>) -> Result<()> {
        self.time = Some(out.time());
        if (self.test)(&item) == self.decisive {
            out.push(self.decisive);
            out.complete();
        }
        Ok(())
    }

    fn on_complete(&mut self, out: &mut Output<'_, bool>) -> Result<()> {
        out.push_at(!self.decisive, self.time.unwrap_or(out.time()));
        Ok(())
    }

    fn earliest_held(&self) -> Option<Timestamp> {
        self.time
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("time", &mut self.time)
    }
}
