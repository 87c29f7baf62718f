//! Operators that pack items into collections: `chunks`, `chunks_every` and `collect`.

use std::marker::PhantomData;
use std::time::Duration;

use super::interval::with_period;
use super::ticks::Ticks;
use crate::operator::{Operator, Output};
use crate::state::{Backlog, State};
use crate::{Data, Moment, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// Emits its items in chunks of `size`. A chunk has the time of its last item.
    /// ```text
    /// in:  --a--b------c--|
    /// out: -----[a,b]-----([c]|)
    /// ```
    /// - **Completion:** emits an unfinished chunk, and completes with its input.
    /// - **Errors:** an error discards that chunk. Fails past `max_held`. A size of zero is refused.
    /// - **Backpressure:** holds one chunk.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(0..3, |s| s.chunks(2)), [vec![0, 1], vec![2]]);
    /// ```
    #[doc(alias = "bufferCount")]
    #[track_caller]
    pub fn chunks(&self, size: usize) -> Stream<Vec<T>> {
        let node =
            Self::node_of("chunks", move || Pack::<T, Vec<T>>::new(Cut::Size(size))).params(size);
        self.then(node.refuse_if(size == 0, "its size is zero", "give a size of 1 or more"))
    }

    /// At each `period` from its start, emits the items since the tick before, if any. It goes by
    /// the machine's clock: for item time, use a window.
    /// ```text
    /// in:  -a-b---------c|
    /// out: -----[a,b]----([c]|)    (period = 5)
    /// ```
    /// - **Completion:** emits an unfinished chunk, and completes with its input.
    /// - **Errors:** an error discards that chunk. Fails past `max_held`. A period of zero is refused.
    /// - **Backpressure:** holds one chunk.
    /// ```
    /// # use rhea_core::{millis, testing::{items, live}};
    /// let chunks = live::<u8>("-1-2---------3|").chunks_every(millis(5));
    /// assert_eq!(items(&chunks), [vec![1, 2], vec![3]]);
    /// ```
    #[doc(alias = "bufferTime")]
    #[track_caller]
    pub fn chunks_every(&self, period: Duration) -> Stream<Vec<T>> {
        let make = move || Pack::<T, Vec<T>>::new(Cut::Ticks(Ticks::new(period)));
        self.then(with_period(Self::node_of("chunks_every", make), period))
    }

    /// Emits all its items as one collection, once its input has completed.
    /// ```text
    /// in:  --a--b--|
    /// out: --------([a,b]|)
    /// ```
    /// - **Completion:** completes with the collection, which may be empty.
    /// - **Errors:** an error discards the items. Fails past `max_held` items.
    /// - **Backpressure:** holds every item.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(['o', 'k'], |s| s.collect::<String>()), ["ok"]);
    /// ```
    #[doc(alias("toList", "toArray", "toMap"))]
    #[track_caller]
    pub fn collect<C: Data + FromIterator<T>>(&self) -> Stream<C> {
        self.then(Self::node_of("collect", || Pack::<T, C>::new(Cut::End)))
    }
}

/// What ends a collection.
enum Cut {
    Size(usize),
    Ticks(Ticks),
    End,
}

struct Pack<T, C> {
    cut: Cut,
    items: Backlog<T>,
    collection: PhantomData<fn() -> C>,
}

impl<T, C: Data + FromIterator<T>> Pack<T, C> {
    fn new(cut: Cut) -> Self {
        Self { cut, items: Backlog::new(), collection: PhantomData }
    }

    fn emit(&mut self, out: &mut Output<'_, C>) {
        let time = self.items.last_time().unwrap_or(out.time());
        out.push_at(self.items.drain().map(|(item, _)| item).collect(), time);
    }
}

impl<T: Data, C: Data + FromIterator<T>> Operator<T> for Pack<T, C> {
    type Out = C;

    fn on_start(&mut self, out: &mut Output<'_, C>) -> Result<()> {
        if let Cut::Ticks(ticks) = &mut self.cut {
            ticks.start(out.now());
        }
        Ok(())
    }

    fn on_item(&mut self, item: T, out: &mut Output<'_, C>) -> Result<()> {
        if self.deadline().is_some_and(|due| due < out.now()) {
            self.on_deadline(out)?;
        }
        self.items.push_capped(item, out.time(), out.limits().max_held)?;
        match &mut self.cut {
            Cut::Size(size) if self.items.len() >= *size => self.emit(out),
            Cut::Ticks(ticks) => ticks.arm(out.now()),
            Cut::Size(_) | Cut::End => {}
        }
        Ok(())
    }

    fn on_complete(&mut self, out: &mut Output<'_, C>) -> Result<()> {
        if !self.items.is_empty() || matches!(self.cut, Cut::End) {
            self.emit(out);
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Moment> {
        if let Cut::Ticks(ticks) = &self.cut { ticks.due() } else { None }
    }

    fn on_deadline(&mut self, out: &mut Output<'_, C>) -> Result<()> {
        if let Cut::Ticks(ticks) = &mut self.cut {
            ticks.fire();
        }
        self.emit(out);
        Ok(())
    }

    fn held(&self) -> usize {
        self.items.len()
    }

    fn earliest_held(&self) -> Option<Timestamp> {
        self.items.last_time()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        if let Cut::Ticks(ticks) = &mut self.cut {
            ticks.state(state)?;
        }
        state.backlog("items", &mut self.items)
    }
}
