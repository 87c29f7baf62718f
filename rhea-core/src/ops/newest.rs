//! Holds the newest item until a timer lets it go: what `debounce` and a keyed `sample` share.

use std::time::Duration;

use super::ticks::Ticks;
use crate::operator::{Operator, Output};
use crate::state::State;
use crate::{Data, Moment, Result, Timestamp};

#[derive(Clone)]
pub(crate) struct Newest<T> {
    timer: Timer,
    item: Option<(T, Timestamp)>,
}

#[derive(Clone)]
enum Timer {
    /// Each item sets it anew.
    Quiet(Duration, Option<Moment>),
    Ticks(Ticks),
}

impl<T> Newest<T> {
    pub fn debounced(quiet: Duration) -> Self {
        Self { timer: Timer::Quiet(quiet, None), item: None }
    }

    pub fn sampled(period: Duration) -> Self {
        Self { timer: Timer::Ticks(Ticks::new(period)), item: None }
    }
}

impl<T: Data> Operator<T> for Newest<T> {
    type Out = T;

    fn on_start(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        if let Timer::Ticks(ticks) = &mut self.timer {
            ticks.start(out.now());
        }
        Ok(())
    }

    fn on_item(&mut self, item: T, out: &mut Output<'_, T>) -> Result<()> {
        self.item = Some((item, out.time()));
        match &mut self.timer {
            Timer::Quiet(quiet, due) => *due = Some(out.now() + *quiet),
            Timer::Ticks(ticks) => ticks.arm(out.now()),
        }
        Ok(())
    }

    fn on_complete(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        if let Timer::Quiet(..) = self.timer { self.on_deadline(out) } else { Ok(()) }
    }

    fn deadline(&self) -> Option<Moment> {
        match &self.timer {
            Timer::Quiet(_, due) => *due,
            Timer::Ticks(ticks) => ticks.due(),
        }
    }

    fn on_deadline(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        match &mut self.timer {
            Timer::Quiet(_, due) => *due = None,
            Timer::Ticks(ticks) => ticks.fire(),
        }
        if let Some((item, time)) = self.item.take() {
            out.push_at(item, time);
        }
        Ok(())
    }

    fn held(&self) -> usize {
        usize::from(self.item.is_some())
    }

    fn earliest_held(&self) -> Option<Timestamp> {
        self.item.as_ref().map(|(_, time)| *time)
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("newest", &mut self.item)?;
        match &mut self.timer {
            Timer::Quiet(_, due) => state.value("due", due),
            Timer::Ticks(ticks) => ticks.state(state),
        }
    }
}
