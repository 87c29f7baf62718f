//! `repeat`.

use crate::operator::{Operator, Output};
use crate::state::{Backlog, State};
use crate::{Data, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// Emits its items as they come, then plays them again without pauses, `times` times in all.
    /// Its upstream runs once. A replayed item has the time of the input's last.
    /// ```text
    /// in:  --a--b--|
    /// out: --a--b--(a,b|)    (times = 2)
    /// ```
    /// - **Completion:** completes after the last round, and at once if `times` is zero.
    /// - **Errors:** an error ends it with no replay. Fails past `max_held` items.
    /// - **Backpressure:** remembers every item, and replays as fast as it is asked.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 2], |s| s.repeat(3)), [1, 2, 1, 2, 1, 2]);
    /// ```
    #[doc(alias = "cycle")]
    #[track_caller]
    pub fn repeat(&self, times: usize) -> Self {
        let make = move || Repeat { items: Backlog::new(), rounds: times, next: 0 };
        self.then(Self::node_of("repeat", make).params(times).with_facet(RepeatCount(times)))
    }
}

/// The facet of `repeat`.
#[derive(Clone, Copy, Debug)]
pub struct RepeatCount(pub usize);

struct Repeat<T> {
    items: Backlog<T>,
    /// One more than the replays that are not finished.
    rounds: usize,
    next: usize,
}

impl<T: Data> Operator<T> for Repeat<T> {
    type Out = T;

    fn on_start(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        if self.rounds == 0 {
            out.complete();
        }
        Ok(())
    }

    fn on_item(&mut self, item: T, out: &mut Output<'_, T>) -> Result<()> {
        if self.rounds > 1 {
            self.items.push_capped(item.clone(), out.time(), out.limits().max_held)?;
        }
        out.push(item);
        Ok(())
    }

    fn on_complete(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        self.poll(out)
    }

    fn poll(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        let Some(time) = self.items.last_time() else { return Ok(()) };
        while self.rounds > 1 {
            match self.items.get(self.next) {
                None => (self.rounds, self.next) = (self.rounds - 1, 0),
                Some(_) if out.is_full() => {
                    out.pause();
                    break;
                }
                Some((item, _)) => {
                    out.push_at(item.clone(), time);
                    self.next += 1;
                }
            }
        }
        Ok(())
    }

    fn earliest_held(&self) -> Option<Timestamp> {
        self.items.last_time()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.backlog("items", &mut self.items)?;
        state.value("rounds", &mut self.rounds)?;
        state.value("next", &mut self.next)
    }
}
