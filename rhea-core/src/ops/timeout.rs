//! `timeout`.

use std::time::Duration;

use super::interval::with_period;
use crate::operator::{Operator, Output};
use crate::{Data, Error, Moment, Result, Stream};

impl<T: Data> Stream<T> {
    /// Fails if no item comes for `limit`, counting from the start and from each item.
    /// ```text
    /// in:  --a--b--------c--
    /// out: --a--b----#          (limit = 5)
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** fails after the silence, and cancels its input. A limit of zero is refused.
    /// - **Backpressure:** holds nothing. An item that waits for a slow consumer is not silence.
    /// ```
    /// # use rhea_core::{Stream, hours, testing::failure};
    /// assert_eq!(failure(&Stream::<u8>::never().timeout(hours(1))).cause(), "no item came for 3600s");
    /// ```
    #[track_caller]
    pub fn timeout(&self, limit: Duration) -> Self {
        self.then(with_period(Self::node_of("timeout", move || Timeout::new(limit)), limit))
    }
}

#[derive(Clone)]
pub(crate) struct Timeout {
    limit: Duration,
    due: Option<Moment>,
}

impl Timeout {
    pub fn new(limit: Duration) -> Self {
        Self { limit, due: None }
    }
}

impl<T: Data> Operator<T> for Timeout {
    type Out = T;

    fn on_start(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        self.due = Some(out.now() + self.limit);
        Ok(())
    }

    fn on_item(&mut self, item: T, out: &mut Output<'_, T>) -> Result<()> {
        out.push(item);
        self.on_start(out)
    }

    fn deadline(&self) -> Option<Moment> {
        self.due
    }

    fn on_deadline(&mut self, _: &mut Output<'_, T>) -> Result<()> {
        Err(Error::new(format!("no item came for {:?}", self.limit)).help(
            "check its source, allow more time, or recover with `retry` or `on_error_resume`",
        ))
    }
}
