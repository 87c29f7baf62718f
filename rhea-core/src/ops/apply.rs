//! `apply`.

use crate::operator::Operator;
use crate::stream::copies_of;
use crate::{Data, Stream};

/// The facet of a user's operator that [handles errors](Operator::handles_errors).
pub(crate) struct Catches;

impl<T: Data> Stream<T> {
    /// Runs an operator of your own, which can have state and timers. Each run, and each `retry`,
    /// gets a fresh clone of `operator`. No pass moves anything across it.
    ///
    /// - **Completion, errors, backpressure:** as the operator decides. A panic becomes an error.
    /// ```
    /// # mod rhea {
    /// #     pub use rhea_core::*;
    /// #     pub mod operator { pub use rhea_core::{operator::*, state::State}; }
    /// # }
    /// use rhea::operator::{Operator, Output, State};
    /// use rhea::{Result, testing::collect};
    ///
    /// /// Emits each new record.
    /// #[derive(Clone, Default)]
    /// struct Records {
    ///     best: u32,
    /// }
    ///
    /// impl Operator<u32> for Records {
    ///     type Out = u32;
    ///
    ///     fn on_item(&mut self, item: u32, out: &mut Output<'_, u32>) -> Result<()> {
    ///         if item > self.best {
    ///             self.best = item;
    ///             out.push(item);
    ///         }
    ///         Ok(())
    ///     }
    ///
    ///     fn state(&mut self, state: &mut State<'_>) -> Result<()> {
    ///         state.value("best", &mut self.best)
    ///     }
    /// }
    ///
    /// assert_eq!(collect([2, 1, 5, 4], |s| s.apply(Records::default())), [2, 5]);
    /// ```
    #[doc(alias("lift", "process"))]
    #[track_caller]
    pub fn apply<O: Operator<T> + Clone>(&self, operator: O) -> Stream<O::Out> {
        self.apply_fn(copies_of(operator))
    }

    /// [`apply`](Self::apply) for an operator that cannot be cloned. Every machine calls `make`, so
    /// it must do no I/O: that belongs in [`Operator::on_start`].
    #[track_caller]
    pub fn apply_fn<O: Operator<T>>(
        &self,
        make: impl Fn() -> O + Send + Sync + 'static,
    ) -> Stream<O::Out> {
        let sample = make();
        let node =
            Self::node_of("apply", make).with(|traits| traits.reads_time = sample.reads_time());
        self.then(if sample.handles_errors() { node.with_facet(Catches) } else { node })
    }
}
