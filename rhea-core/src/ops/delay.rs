//! `delay`.

use std::time::Duration;

use crate::operator::{Operator, Output};
use crate::state::{Backlog, State};
use crate::{Data, Moment, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// Emits each item `by` later. The item keeps its own time.
    /// ```text
    /// in:  -a-b--c|
    /// out: ----a-b--(c|)    (by = 3)
    /// ```
    /// - **Completion:** completes once its input has and its items are out.
    /// - **Errors:** an error overtakes the items that it holds. Fails past `max_held` items.
    /// - **Backpressure:** holds all that came within `by`.
    /// ```
    /// # use rhea_core::{millis, testing::{assert_marbles, live}};
    /// assert_marbles(&live::<char>("-a-b--c|").delay(millis(3)), "----a-b--(c|)");
    /// ```
    #[track_caller]
    pub fn delay(&self, by: Duration) -> Self {
        self.then(Self::node_of("delay", move || Delay::new(by)).params(format_args!("{by:?}")))
    }
}

#[derive(Clone)]
pub(crate) struct Delay<T> {
    by: Duration,
    /// Each with the moment at which it is due.
    items: Backlog<(T, Moment)>,
    input_completed: bool,
}

impl<T> Delay<T> {
    pub fn new(by: Duration) -> Self {
        Self { by, items: Backlog::new(), input_completed: false }
    }
}

impl<T: Data> Operator<T> for Delay<T> {
    type Out = T;

    fn on_item(&mut self, item: T, out: &mut Output<'_, T>) -> Result<()> {
        self.items.push_capped((item, out.now() + self.by), out.time(), out.limits().max_held)
    }

    fn on_complete(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        self.input_completed = true;
        if !self.items.is_empty() {
            out.keep_open();
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Moment> {
        self.items.get(0).map(|((_, due), _)| *due)
    }

    fn on_deadline(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        while !out.is_full()
            && self.deadline().is_some_and(|due| due <= out.now())
            && let Some(((item, _), time)) = self.items.pop()
        {
            out.push_at(item, time);
        }
        if self.input_completed && self.items.is_empty() {
            out.complete();
        }
        Ok(())
    }

    fn held(&self) -> usize {
        self.items.len()
    }

    fn earliest_held(&self) -> Option<Timestamp> {
        self.items.earliest()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("input_completed", &mut self.input_completed)?;
        state.backlog("items", &mut self.items)
    }
}
