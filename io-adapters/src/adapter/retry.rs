//! Waiting between attempts, on the flow's clock.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use rhea_core::operator::{Context, Tally};
use rhea_core::{Clock, Moment, Result};

use super::fault::{Fault, Kind};
use crate::lock;
use crate::net::{Backoff, Outage, gave_up};

/// When a [`Retry`] that waits wants to be polled. No waker tells of that moment.
#[derive(Clone, Default)]
pub(super) struct Alarm(Arc<Mutex<Option<Moment>>>);

impl Alarm {
    pub fn due(&self) -> Option<Moment> {
        *lock(&self.0)
    }
}

pub(super) struct Retry {
    pub tally: Tally,
    clock: Arc<dyn Clock>,
    alarm: Alarm,
    backoff: Backoff,
    outage: Outage,
    failing_since: Option<Moment>,
    give_up_after: Option<Duration>,
}

impl Retry {
    pub fn new(cx: &Context<'_>, alarm: &Alarm, give_up_after: Option<Duration>) -> Self {
        Self {
            tally: cx.tally(),
            clock: cx.environment().clock.clone(),
            alarm: alarm.clone(),
            backoff: Backoff::default(),
            outage: Outage::default(),
            failing_since: None,
            give_up_after,
        }
    }

    /// The other side has answered.
    pub fn reset(&mut self) {
        if let Some(since) = self.failing_since.take() {
            let seconds = self.clock.now().since(since).as_secs_f64();
            tracing::info!("node `{}` works again, after {seconds:.1} s", self.tally.name());
            (self.backoff, self.outage) = Default::default();
        }
    }

    /// Waits until the next attempt is due, or fails if there is to be none.
    pub async fn after(&mut self, fault: Fault) -> Result<()> {
        let now = self.clock.now();
        let failing_for = now.since(*self.failing_since.get_or_insert(now));
        if fault.kind != Kind::Retry {
            return Err(fault.error);
        }
        if let Some(limit) = self.give_up_after.filter(|limit| failing_for >= *limit) {
            return Err(gave_up(limit, fault.error));
        }
        if self.outage.is_news(fault.error.cause(), failing_for) {
            tracing::warn!("node `{}` will try again: {fault}", self.tally.name());
        }
        let due = now + self.backoff.after(Duration::ZERO);
        *lock(&self.alarm.0) = Some(due);
        poll_fn(|_| if self.clock.now() < due { Poll::Pending } else { Poll::Ready(()) }).await;
        *lock(&self.alarm.0) = None;
        Ok(())
    }
}
