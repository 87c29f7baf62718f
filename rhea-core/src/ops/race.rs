//! `race`.

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Data, Result, Stream};

impl<T: Data> Stream<T> {
    /// Follows whichever stream first emits an item or ends, and cancels the other.
    /// ```text
    /// self:  -----a--b--|
    /// other: --x------y----|
    /// out:   --x------y----|
    /// ```
    /// - **Completion:** completes with the winner.
    /// - **Errors:** passes on that of the winner.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::{assert_marbles, live};
    /// assert_marbles(&live::<char>("---a-b|").race(live("-x--y|")), "-x--y|");
    /// ```
    #[doc(alias("amb", "raceWith"))]
    #[track_caller]
    pub fn race(&self, other: impl Into<Self>) -> Self {
        let inputs = vec![self.port().clone(), other.into().port().clone()];
        Self::from_node(Node::new("race", || Race { winner: None }), inputs)
    }
}

struct Race {
    winner: Option<usize>,
}

impl RawOperator for Race {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if let Some(winner) = self.winner {
            cx.cancel_input(1 - winner);
        }
        Ok(())
    }

    fn on_items(&mut self, input: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        if self.winner.replace(input).is_none() {
            cx.cancel_input(1 - input);
        }
        cx.output(0).append(batch);
        Ok(())
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        cx.complete();
        end
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("winner", &mut self.winner)
    }
}
