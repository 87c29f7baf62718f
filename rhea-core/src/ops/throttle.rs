//! `throttle`.

use std::time::Duration;

use super::interval::with_period;
use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, Operator, Output, RawOperator};
use crate::state::State;
use crate::{Data, Moment, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits an item, then leaves out those that come within `period` of it.
    /// ```text
    /// in:  -a-b-c--d-e--|
    /// out: -a------d----|    (period = 5)
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** passes them on. A period of zero is refused.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::{millis, testing::{assert_marbles, live}};
    /// assert_marbles(&live::<char>("-a-b-c--d-e--|").throttle(millis(5)), "-a------d----|");
    /// ```
    #[doc(alias("throttleTime", "throttleFirst"))]
    #[track_caller]
    pub fn throttle(&self, period: Duration) -> Self {
        let node = Node::new("throttle", move || Throttle::new(period)).with_facet(super::Paced);
        self.then(with_period(node, period))
    }
}

/// It saves nothing: a reading of the clock means nothing after a restart.
#[derive(Clone)]
pub(crate) struct Throttle {
    period: Duration,
    opens: Moment,
}

impl Throttle {
    pub fn new(period: Duration) -> Self {
        Self { period, opens: Moment::START }
    }

    fn admits(&mut self, now: Moment) -> bool {
        let open = now >= self.opens;
        if open {
            self.opens = now + self.period;
        }
        open
    }
}

/// Works on items of any type, so that a pass can move it ahead of a `map`.
impl RawOperator for Throttle {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        batch.truncate(usize::from(self.admits(cx.now())));
        cx.output(0).append(batch);
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("opens", &mut self.opens)
    }
}

impl<T: Data> Operator<T> for Throttle {
    type Out = T;

    fn on_item(&mut self, item: T, out: &mut Output<'_, T>) -> Result<()> {
        if self.admits(out.now()) {
            out.push(item);
        }
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        RawOperator::state(self, state)
    }
}
