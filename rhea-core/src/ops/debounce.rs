//! `debounce`.

use std::time::Duration;

use super::interval::with_period;
use crate::operator::{Operator, Output};
use crate::state::State;
use crate::{Data, Moment, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// Emits an item once `quiet` has passed with no newer one.
    /// ```text
    /// in:  -a-b------c-|
    /// out: ------b-----(c|)    (quiet = 3)
    /// ```
    /// - **Completion:** emits the item that it holds, and completes with its input.
    /// - **Errors:** an error discards that item. A duration of zero is refused.
    /// - **Backpressure:** holds one item.
    /// ```
    /// # use rhea_core::{millis, testing::{assert_marbles, live}};
    /// assert_marbles(&live::<char>("-a-b------c-|").debounce(millis(3)), "------b-----(c|)");
    /// ```
    #[doc(alias = "debounceTime")]
    #[track_caller]
    pub fn debounce(&self, quiet: Duration) -> Self {
        self.then(with_period(Self::node_of("debounce", move || Debounce::new(quiet)), quiet))
    }
}

#[derive(Clone)]
pub(crate) struct Debounce<T> {
    quiet: Duration,
    newest: Option<(T, Timestamp)>,
    due: Moment,
}

impl<T> Debounce<T> {
    pub fn new(quiet: Duration) -> Self {
        Self { quiet, newest: None, due: Moment::START }
    }
}

impl<T: Data> Operator<T> for Debounce<T> {
    type Out = T;

    fn on_start(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        self.due = out.now() + self.quiet;
        Ok(())
    }

    fn on_item(&mut self, item: T, out: &mut Output<'_, T>) -> Result<()> {
        self.newest = Some((item, out.time()));
        self.on_start(out)
    }

    fn on_complete(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        self.on_deadline(out)
    }

    fn deadline(&self) -> Option<Moment> {
        self.newest.as_ref().map(|_| self.due)
    }

    fn on_deadline(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        if let Some((item, time)) = self.newest.take() {
            out.push_at(item, time);
        }
        Ok(())
    }

    fn held(&self) -> usize {
        usize::from(self.newest.is_some())
    }

    fn earliest_held(&self) -> Option<Timestamp> {
        self.newest.as_ref().map(|(_, time)| *time)
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("newest", &mut self.newest)
    }
}
