//! What to do while a consumer is busy: `buffer`, `drop_when_busy` and `latest_when_busy`.

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::{Backlog, State};
use crate::{Data, Progress, Result, Stream};

impl<T: Data> Stream<T> {
    /// Holds up to `capacity` items while its consumer is busy, so that a burst does not slow the
    /// producer. To drop what does not fit, put [`drop_when_busy`](Self::drop_when_busy) before it.
    /// ```text
    /// in:   -abc--------|
    /// busy:  ======
    /// out:  -a-----(b,c)|
    /// ```
    /// - **Completion:** completes once its input has and its items are out. A stop delivers them too.
    /// - **Errors:** an error waits behind the items. A capacity of zero is refused.
    /// - **Backpressure:** slows its producer only when full. It drops nothing.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect(0..4, |s| s.buffer(2)), [0, 1, 2, 3]);
    /// ```
    #[doc(alias = "onBackpressureBuffer")]
    #[track_caller]
    pub fn buffer(&self, capacity: usize) -> Self {
        let node = Node::new("buffer", move || Buffer::<T>::new(Some(capacity))).params(capacity);
        let node =
            node.refuse_if(capacity == 0, "its capacity is zero", "give a capacity of 1 or more");
        self.then(node.with(|traits| traits.absorbs = true))
    }

    /// Drops and counts the items that come while its consumer is busy.
    /// ```text
    /// in:   -abc----d--|
    /// busy:  ======
    /// out:  -a------d--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** passes them on.
    /// - **Backpressure:** never slows its producer, nor the other branches of a split. Each queue
    ///   behind it holds about one batch, however small.
    /// ```
    /// # use rhea_core::{Stream, secs, testing::Harness};
    /// let slow = |n| Stream::just(n).delay(secs(100));
    /// let logged = Stream::interval(secs(1)).drop_when_busy().concat_map(slow);
    /// assert!(Harness::new(&logged).run_to(secs(50)).node("drop_when_busy").dropped > 40);
    /// ```
    #[doc(alias = "onBackpressureDrop")]
    #[track_caller]
    pub fn drop_when_busy(&self) -> Self {
        self.then(drop_when_busy_node())
    }

    /// Gives its consumer the newest item each time that it is ready, and drops and counts the
    /// others. Of items that come together, only the last is the newest.
    /// ```text
    /// in:   -abc----d--|
    /// busy:  ======
    /// out:  -a-----cd--|
    /// ```
    /// - **Completion:** completes once its input has and its item is out. A stop delivers it too.
    /// - **Errors:** an error waits behind that item.
    /// - **Backpressure:** never slows its producer, nor the other branches of a split. Each queue
    ///   behind it holds about one item.
    /// ```
    /// # use rhea_core::testing::{assert_marbles, live};
    /// assert_marbles(&live::<char>("-a-(b,c)-|").latest_when_busy(), "-a-c-----|");
    /// ```
    #[doc(alias("onBackpressureLatest", "conflate"))]
    #[track_caller]
    pub fn latest_when_busy(&self) -> Self {
        self.then(shedding(Node::new("latest_when_busy", || Buffer::<T>::new(None))))
    }
}

#[track_caller]
pub(crate) fn drop_when_busy_node() -> Node {
    shedding(Node::new("drop_when_busy", || DropWhenBusy))
}

fn shedding(node: Node) -> Node {
    node.with(|traits| (traits.absorbs, traits.sheds) = (true, true))
}

struct DropWhenBusy;

impl RawOperator for DropWhenBusy {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        if cx.has_room() {
            cx.output(0).append(batch);
        } else {
            cx.count_dropped(batch.count());
            batch.clear();
        }
        Ok(())
    }
}

struct Buffer<T> {
    items: Backlog<T>,
    /// `None` keeps only the newest item.
    capacity: Option<usize>,
    end: Option<Result<()>>,
}

impl<T> Buffer<T> {
    fn new(capacity: Option<usize>) -> Self {
        Self { items: Backlog::new(), capacity, end: None }
    }
}

impl<T: Data> RawOperator for Buffer<T> {
    fn wants(&self, _: usize) -> bool {
        self.capacity.is_none_or(|capacity| self.items.len() < capacity)
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        if let Some(capacity) = self.capacity {
            let mut rest = batch.split_off((capacity - self.items.len()).min(batch.len()));
            self.items.append(batch);
            batch.append(&mut rest);
        } else {
            cx.count_dropped(self.items.drain().count() + batch.len() - 1);
            batch.skip(batch.len() - 1);
            self.items.append(batch);
        }
        cx.poll_soon();
        Ok(())
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        if self.items.is_empty() {
            return end.map(|()| cx.complete());
        }
        self.end.get_or_insert(end);
        cx.keep_open();
        Ok(())
    }

    fn on_stop(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.on_end(0, Ok(()), cx)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.items.emit(&mut cx.typed());
        if !self.items.is_empty() {
            cx.poll_soon();
        } else if let Some(end) = self.end.take() {
            return end.map(|()| cx.complete());
        }
        Ok(())
    }

    fn progress(&self, input: Progress) -> Progress {
        input.held_at(self.items.earliest())
    }

    fn held(&self) -> usize {
        self.items.len()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.optional("end", &mut self.end)?;
        state.backlog("items", &mut self.items)
    }

    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.poll(cx)
    }
}
