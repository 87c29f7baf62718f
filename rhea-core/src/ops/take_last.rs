//! Operators that count from the end: `take_last`, `skip_last` and `last`.

use crate::graph::Node;
use crate::operator::{Operator, Output};
use crate::state::{Backlog, State};
use crate::{Data, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// Emits the last `count` items, once its input has completed.
    /// ```text
    /// in:  --a--b--c--|
    /// out: -----------(b,c|)
    /// ```
    /// - **Completion:** completes after those items, and at once if `count` is zero.
    /// - **Errors:** an error discards them. Fails past `max_held` items.
    /// - **Backpressure:** holds up to `count` items.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(0..5, |s| s.take_last(2)), [3, 4]);
    /// ```
    #[doc(alias = "takeLast")]
    #[track_caller]
    pub fn take_last(&self, count: usize) -> Self {
        self.then(Self::tail("take_last", count, true).params(count))
    }

    /// Emits all but the last `count` items: each once `count` more have come.
    /// ```text
    /// in:  --a--b--c--d--|
    /// out: --------a--b--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** passes them on. Fails past `max_held` items.
    /// - **Backpressure:** holds up to `count` items.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(0..5, |s| s.skip_last(2)), [0, 1, 2]);
    /// ```
    #[doc(alias = "skipLast")]
    #[track_caller]
    pub fn skip_last(&self, count: usize) -> Self {
        self.then(Self::tail("skip_last", count, false).params(count))
    }

    /// Emits the last item, once its input has completed.
    /// ```text
    /// in:  --a--b--c--|
    /// out: -----------(c|)
    /// ```
    /// - **Completion:** completes with its item, or empty with an empty input.
    /// - **Errors:** an error discards the item.
    /// - **Backpressure:** holds one item.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(0..5, |s| s.last()), [4]);
    /// ```
    #[track_caller]
    pub fn last(&self) -> Self {
        self.then(Self::tail("last", 1, true))
    }

    #[track_caller]
    fn tail(op: &'static str, count: usize, emits_tail: bool) -> Node {
        Self::node_of(op, move || Tail { items: Backlog::new(), count, emits_tail })
    }
}

struct Tail<T> {
    items: Backlog<T>,
    count: usize,
    /// Whether it emits the last items, or else all before them.
    emits_tail: bool,
}

impl<T: Data> Operator<T> for Tail<T> {
    type Out = T;

    fn on_start(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        if self.emits_tail && self.count == 0 {
            out.complete();
        }
        Ok(())
    }

    fn on_item(&mut self, item: T, out: &mut Output<'_, T>) -> Result<()> {
        if self.items.len() < self.count {
            return self.items.push_capped(item, out.time(), out.limits().max_held);
        }
        self.items.push(item, out.time());
        if let Some((item, time)) = self.items.pop().filter(|_| !self.emits_tail) {
            out.push_at(item, time);
        }
        Ok(())
    }

    fn on_complete(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        if self.emits_tail { self.poll(out) } else { Ok(()) }
    }

    fn poll(&mut self, out: &mut Output<'_, T>) -> Result<()> {
        self.items.emit_all(out);
        Ok(())
    }

    fn held(&self) -> usize {
        self.items.len()
    }

    fn earliest_held(&self) -> Option<Timestamp> {
        self.items.earliest()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.backlog("items", &mut self.items)
    }
}
