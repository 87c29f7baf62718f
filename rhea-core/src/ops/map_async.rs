//! `map_async`.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{self, Poll};

use futures::future::BoxFuture;
use futures::stream::FuturesOrdered;
use futures::{FutureExt, StreamExt};

use crate::graph::Node;
use crate::operator::{Operator, Output};
use crate::state::{Backlog, State};
use crate::{Data, Error, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// Awaits `f` of each item, at most `limit` at once, and emits the results in the order and with
    /// the times of their items. The futures are polled on the node's thread, and must not block.
    /// ```text
    /// in:    -a-b-----|
    /// ready: -----B--A
    /// out:   --------(A,B)|
    /// ```
    /// - **Completion:** completes once its input has and its results are out. A stop awaits them too.
    /// - **Errors:** an error or a panic follows the results before it. A limit of zero is refused.
    /// - **Backpressure:** slows its input at `limit`. It keeps a clone of each item until its result
    ///   is out, so that a restored flow can call `f` again.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 2], |s| s.map_async(8, |n| async move { n * 2 })), [2, 4]);
    /// ```
    #[doc(alias("buffered", "orderedWait", "mapAsync"))]
    #[track_caller]
    pub fn map_async<F>(
        &self,
        limit: usize,
        f: impl Fn(T) -> F + Send + Sync + 'static,
    ) -> Stream<F::Output>
    where
        F: Future<Output: Data> + Send + 'static,
    {
        self.then(awaiting("map_async", limit, Arc::new(move |item| f(item).map(Ok).boxed())))
    }

    /// [`map_async`](Self::map_async) that fails where `f` does.
    #[track_caller]
    pub fn try_map_async<U: Data, E: Display + 'static, F>(
        &self,
        limit: usize,
        f: impl Fn(T) -> F + Send + Sync + 'static,
    ) -> Stream<U>
    where
        F: Future<Output = Result<U, E>> + Send + 'static,
    {
        let call = move |item| f(item).map(|result| result.map_err(Error::from_display)).boxed();
        self.then(awaiting("try_map_async", limit, Arc::new(call)))
    }
}

type Call<T, U> = Arc<dyn Fn(T) -> BoxFuture<'static, Result<U>> + Send + Sync>;

#[track_caller]
fn awaiting<T: Data, U: Data>(op: &'static str, limit: usize, call: Call<T, U>) -> Node {
    let make = move || MapAsync {
        call: call.clone(),
        limit,
        items: Backlog::new(),
        results: FuturesOrdered::new(),
        end: None,
    };
    let node = Stream::<T>::node_of(op, make).params(limit);
    node.refuse_if(limit == 0, "its limit is zero", "allow 1 call or more at once")
}

struct MapAsync<T, U> {
    call: Call<T, U>,
    limit: usize,
    items: Backlog<T>,
    results: FuturesOrdered<BoxFuture<'static, Result<U>>>,
    end: Option<Result<()>>,
}

impl<T: Data, U: Data> MapAsync<T, U> {
    fn begin(&mut self, item: T) {
        let call = self.call.clone();
        // Caught here, so that the panic waits its turn as an error.
        let caught = AssertUnwindSafe(async move { call(item).await }).catch_unwind();
        let result =
            caught.map(|outcome| outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))));
        self.results.push_back(result.boxed());
    }

    fn finish(&mut self, end: Result<()>, out: &mut Output<'_, U>) -> Result<()> {
        self.end.get_or_insert(end);
        out.keep_open();
        self.poll(out)
    }
}

impl<T: Data, U: Data> Operator<T> for MapAsync<T, U> {
    type Out = U;

    fn on_start(&mut self, out: &mut Output<'_, U>) -> Result<()> {
        while let Some((restored, _)) = self.items.get(self.results.len()) {
            self.begin(restored.clone());
            out.poll_soon();
        }
        Ok(())
    }

    fn is_ready(&self) -> bool {
        self.items.len() < self.limit
    }

    fn on_item(&mut self, item: T, out: &mut Output<'_, U>) -> Result<()> {
        self.items.push_capped(item.clone(), out.time(), out.limits().max_held)?;
        self.begin(item);
        out.poll_soon();
        Ok(())
    }

    fn poll(&mut self, out: &mut Output<'_, U>) -> Result<()> {
        while !out.is_full() {
            match self.results.poll_next_unpin(&mut task::Context::from_waker(out.waker())) {
                Poll::Ready(Some(result)) => {
                    let time = self.items.pop().map_or(out.time(), |(_, time)| time);
                    out.push_at(result?, time);
                }
                Poll::Ready(None) => {
                    return self.end.take().map_or(Ok(()), |end| end.map(|()| out.complete()));
                }
                Poll::Pending => {
                    out.wait();
                    return Ok(());
                }
            }
        }
        out.poll_soon();
        Ok(())
    }

    fn on_complete(&mut self, out: &mut Output<'_, U>) -> Result<()> {
        self.finish(Ok(()), out)
    }

    fn on_error(&mut self, error: Error, out: &mut Output<'_, U>) -> Result<()> {
        self.finish(Err(error), out)
    }

    fn on_stop(&mut self, out: &mut Output<'_, U>) -> Result<()> {
        self.finish(Ok(()), out)
    }

    fn held(&self) -> usize {
        self.items.len()
    }

    fn earliest_held(&self) -> Option<Timestamp> {
        self.items.earliest()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.optional("end", &mut self.end)?;
        state.backlog("items", &mut self.items)
    }
}
