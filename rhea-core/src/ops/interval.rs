//! Streams of the clock's ticks: `interval` and `timer`.

use std::time::Duration;

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Moment, Result, Stream};

impl Stream<u64> {
    /// Emits 0, 1, 2 and so on, one each `period` from its start. It does not drift.
    /// ```text
    /// out: ---0--1--2--3--
    /// ```
    /// - **Completion:** runs until it is cancelled.
    /// - **Errors:** raises none. A period of zero is refused.
    /// - **Backpressure:** skips no tick, so it catches up after a slow consumer. To skip them,
    ///   add [`drop_when_busy`](Self::drop_when_busy).
    /// ```
    /// # use rhea_core::{Stream, secs, testing::timed};
    /// assert_eq!(timed(&Stream::interval(secs(5)).take(2)), [(secs(5), 0), (secs(10), 1)]);
    /// ```
    #[track_caller]
    pub fn interval(period: Duration) -> Self {
        let mut node = with_period(ticks("interval", period, u64::MAX), period);
        node.hints.rate = (!period.is_zero()).then(|| period.as_secs_f64().recip());
        Self::from_node(node, Vec::new())
    }

    /// Emits 0 once `after` has passed since its start.
    /// ```text
    /// out: -----(0|)
    /// ```
    /// - **Completion:** completes with its item.
    /// - **Errors:** raises none.
    /// - **Backpressure:** waits until the item is asked for.
    /// ```
    /// # use rhea_core::{Stream, hours, testing::timed};
    /// assert_eq!(timed(&Stream::timer(hours(1))), [(hours(1), 0)]);
    /// ```
    #[track_caller]
    pub fn timer(after: Duration) -> Self {
        Self::from_node(ticks("timer", after, 1).params(format_args!("{after:?}")), Vec::new())
    }
}

/// Declares the period of `node`, and refuses one of zero.
pub(crate) fn with_period(node: Node, period: Duration) -> Node {
    let help = "give a duration greater than zero";
    node.params(format_args!("{period:?}")).refuse_if(period.is_zero(), "its period is zero", help)
}

#[track_caller]
fn ticks(op: &'static str, period: Duration, count: u64) -> Node {
    Node::new(op, move || Interval { period, numbers: 0..count, due: None })
        .with(|traits| traits.effect = true)
}

struct Interval {
    period: Duration,
    numbers: std::ops::Range<u64>,
    due: Option<Moment>,
}

impl RawOperator for Interval {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        // The ticks that fell while the flow was down are not made up for in a burst.
        self.due = Some(self.due.map_or(cx.now() + self.period, |due| due.max(cx.now())));
        Ok(())
    }

    fn on_items(&mut self, _: usize, _: &mut Batch, _: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    fn deadline(&self) -> Option<Moment> {
        self.due
    }

    fn on_deadline(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let mut out = cx.typed();
        while let Some(due) = self.due.filter(|due| *due <= out.now())
            && !out.is_full()
            && let Some(number) = self.numbers.next()
        {
            out.push(number);
            self.due = Some(due + self.period);
        }
        if self.numbers.is_empty() {
            out.complete();
        }
        Ok(())
    }

    fn is_busy(&self) -> bool {
        true
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("due", &mut self.due)?;
        state.value("next", &mut self.numbers.start)
    }
}
