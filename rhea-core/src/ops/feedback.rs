//! Cycles: `feedback` and its kin.

use std::time::Duration;

use super::create::itemless;
use crate::batch::Batch;
use crate::graph::{Node, Port};
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Data, Result, Stream};

/// The head's input that closes the cycle.
const BACK: usize = 1;

impl<T: Data> Stream<T> {
    /// Emits its input, then whatever `body` makes of this very output, first in first out.
    /// ```text
    /// in:  --3--|
    /// out: --3--(2,1|)    (body: keep n > 1, then n - 1)
    /// ```
    /// - **Completion:** completes when its input has and nothing moves in the cycle any more.
    ///   `body` is then cancelled, so an unfinished chunk in it is not flushed.
    /// - **Errors:** passes on those of its input and of `body`. Fails past `max_queue` items in
    ///   the cycle.
    /// - **Backpressure:** fed-back items queue until the input completes or, in the body of
    ///   another cycle, until nothing else moves there. The cycle turns only as fast as its
    ///   consumers read, and stays in one fragment.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// let powers = Stream::just(1).feedback(|s| s.map(|n| n * 2).filter(|n| *n < 20));
    /// assert_eq!(items(&powers), [1, 2, 4, 8, 16]);
    /// ```
    #[doc(alias("loop", "expand", "iterate"))]
    #[track_caller]
    pub fn feedback(&self, body: impl FnOnce(Self) -> Self) -> Self {
        let output = Self::placeholder();
        self.close_cycle("feedback", false, &body(output.clone()), &output)
    }

    /// [`feedback`](Self::feedback) that admits fed-back items while the input is still live, as a
    /// control loop needs. Time waits for the items in the cycle, so none of them is late.
    /// ```text
    /// in:  --3--------2------|
    /// out: --(3,2,1)--(2,1)--|
    /// ```
    /// - **Completion, errors:** as `feedback`.
    /// - **Backpressure:** the input and the cycle take turns.
    /// ```
    /// # use rhea_core::testing::{assert_marbles, live};
    /// let down = live::<u8>("-3--------|").feedback_merged(|s| s.filter(|n| *n > 1).map(|n| n - 1));
    /// assert_marbles(&down, "-(3,2,1)--|");
    /// ```
    #[track_caller]
    pub fn feedback_merged(&self, body: impl FnOnce(Self) -> Self) -> Self {
        let output = Self::placeholder();
        self.close_cycle("feedback_merged", true, &body(output.clone()), &output)
    }

    /// [`feedback`](Self::feedback) in which at most `count` items are fed back.
    /// ```text
    /// in:  --1--|
    /// out: --1--(2,4|)    (count: 2, body: n * 2)
    /// ```
    /// - **Completion:** as `feedback`, or with the last of those items.
    /// - **Errors, backpressure:** as `feedback`.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// assert_eq!(items(&Stream::just(1).feedback_n(3, |s| s.map(|n| n * 2))), [1, 2, 4, 8]);
    /// ```
    #[doc(alias = "loopN")]
    #[track_caller]
    pub fn feedback_n(&self, count: usize, body: impl FnOnce(Self) -> Self) -> Self {
        let output = Self::placeholder();
        self.close_cycle("feedback", false, &body(output.clone()).take(count), &output)
    }

    /// [`feedback`](Self::feedback) in which `body` is cancelled once `period` has passed since the
    /// start.
    /// ```text
    /// in:  (0|)
    /// out: 0-1-2|    (period: 5 frames, body: n + 1 after 2 frames)
    /// ```
    /// - **Completion:** as `feedback`, or once the input has completed and `period` has passed.
    /// - **Errors, backpressure:** as `feedback`.
    /// ```
    /// # use rhea_core::{Stream, secs, testing::items};
    /// let counted = Stream::just(0).feedback_for(secs(5), |s| s.delay(secs(2)).map(|n| n + 1));
    /// assert_eq!(items(&counted), [0, 1, 2]);
    /// ```
    #[doc(alias("loopFor", "timedLoop"))]
    #[track_caller]
    pub fn feedback_for(&self, period: Duration, body: impl FnOnce(Self) -> Self) -> Self {
        let output = Self::placeholder();
        self.close_cycle("feedback", false, &body(output.clone()).take_for(period), &output)
    }

    /// Stands for the cycle's output while its body is built.
    #[track_caller]
    fn placeholder() -> Self {
        let cause = "the argument of its closure is used in a flow that the cycle is not part of";
        let help = "use the stream that `feedback` returns";
        Self::from_node(itemless("feedback", None).refuse_if(true, cause, help), Vec::new())
    }

    #[track_caller]
    fn close_cycle(&self, op: &'static str, merged: bool, back: &Self, placeholder: &Self) -> Self {
        let start = placeholder.port().identity();
        let is_cycle = Port::walk([back.port()]).iter().any(|port| port.identity() == start);
        let head = move || Head { merged, is_cycle, phase: Phase::Reading };
        let node = Node::new(op, head).output::<T>();
        let node = node.with(|traits| traits.back_input = Some(BACK));
        let inputs = vec![self.port().clone(), back.port().clone()];
        Self::from_port(Port::closing(node, inputs, placeholder.port().clone()))
    }
}

struct Head {
    /// Whether it admits fed-back items at any time.
    merged: bool,
    /// Whether the body reads its argument. If not, the body ends by itself, like any input.
    is_cycle: bool,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
enum Phase {
    Reading,
    /// Its input comes from a cycle around it, which has run dry and so waits for this one.
    CatchingUp,
    InputEnded,
}

impl RawOperator for Head {
    fn wants(&self, input: usize) -> bool {
        match input {
            BACK => self.merged || self.phase != Phase::Reading,
            _ => self.phase != Phase::CatchingUp,
        }
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        cx.output(0).append(batch);
        Ok(())
    }

    fn on_end(&mut self, input: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        if input != BACK {
            self.phase = Phase::InputEnded;
            if self.is_cycle {
                cx.watch_cycle();
            }
        }
        end
    }

    fn on_cycle_drained(&mut self, cx: &mut Context<'_>) -> Result<()> {
        match self.phase {
            Phase::Reading => {
                self.phase = Phase::CatchingUp;
                cx.watch_cycle();
            }
            Phase::CatchingUp => self.phase = Phase::Reading,
            Phase::InputEnded => cx.complete(),
        }
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("phase", &mut self.phase)
    }
}
