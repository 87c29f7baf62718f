//! Operators that a signal opens or closes: `take_until`, `skip_until` and `take_for`.

use std::time::Duration;

use super::latest::MAIN;
use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Data, Moment, Result, Stream};

const SIGNAL: usize = 0;

impl<T: Data> Stream<T> {
    /// Emits its items until `signal` emits one, then cancels both.
    /// ```text
    /// self:   --a--b--c--d--
    /// signal: -------x------
    /// out:    --a--b-|
    /// ```
    /// - **Completion:** completes at the signal, or with its input. A signal that completes empty
    ///   changes nothing.
    /// - **Errors:** the first error of either input ends it.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::{assert_marbles, live};
    /// assert_marbles(&live::<char>("-a-b-c-").take_until(live::<char>("----x")), "-a-b|");
    /// ```
    #[doc(alias = "takeUntil")]
    #[track_caller]
    pub fn take_until<U: Data>(&self, signal: impl Into<Stream<U>>) -> Self {
        let node = Node::new("take_until", || Gate { open: true, opens: false });
        Self::from_node(node, vec![signal.into().port().clone(), self.port().clone()])
    }

    /// Leaves its items out until `signal` emits one, then cancels the signal.
    /// ```text
    /// self:   --a--b--c--d--|
    /// signal: -------x--------
    /// out:    --------c--d--|
    /// ```
    /// - **Completion:** completes with its input, signal or not.
    /// - **Errors:** passes on that of its input, and that of `signal` before it has emitted.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::testing::{assert_marbles, live};
    /// assert_marbles(&live::<char>("-a-b-c-|").skip_until(live::<char>("----x")), "-----c-|");
    /// ```
    #[doc(alias = "skipUntil")]
    #[track_caller]
    pub fn skip_until<U: Data>(&self, signal: impl Into<Stream<U>>) -> Self {
        let node = Node::new("skip_until", || Gate { open: false, opens: true });
        Self::from_node(node, vec![signal.into().port().clone(), self.port().clone()])
    }

    /// Emits its items until `period` has passed since its start, then cancels its input.
    /// ```text
    /// in:  --a--b--c--d--
    /// out: --a--b-|          (period = 7)
    /// ```
    /// - **Completion:** completes after `period`, or with its input.
    /// - **Errors:** passes them on.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::{Stream, secs, testing::items};
    /// assert_eq!(items(&Stream::interval(secs(2)).take_for(secs(5))), [0, 1]);
    /// ```
    #[track_caller]
    pub fn take_for(&self, period: Duration) -> Self {
        let node = Node::new("take_for", move || TakeFor { period, end: None });
        self.then(node.params(format_args!("{period:?}")))
    }
}

struct Gate {
    open: bool,
    /// Whether the signal opens it, or else ends the stream.
    opens: bool,
}

impl RawOperator for Gate {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if self.open && self.opens {
            cx.cancel_input(SIGNAL);
        }
        Ok(())
    }

    fn awaits(&self, input: usize) -> bool {
        input == MAIN
    }

    fn holds_time(&self, input: usize) -> bool {
        input == MAIN
    }

    fn on_items(&mut self, input: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        match input {
            SIGNAL if self.opens => {
                self.open = true;
                cx.cancel_input(SIGNAL);
            }
            SIGNAL => cx.complete(),
            _ if self.open => cx.output(0).append(batch),
            _ => {}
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
        state.value("open", &mut self.open)
    }
}

struct TakeFor {
    period: Duration,
    end: Option<Moment>,
}

impl RawOperator for TakeFor {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.end.get_or_insert(cx.now() + self.period);
        Ok(())
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        // Behind a slow consumer there is always an item waiting, and the deadline gets no turn.
        if self.end.is_some_and(|end| end < cx.now()) {
            cx.complete();
        } else {
            cx.output(0).append(batch);
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Moment> {
        self.end
    }

    fn on_deadline(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.complete();
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("end", &mut self.end)
    }
}
