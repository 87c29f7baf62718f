//! An async sink, driven with retries.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{self, Poll, ready};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use rhea_core::executor::End;
use rhea_core::operator::Context;
use rhea_core::ops::{Sink, SinkWriter};
use rhea_core::{Data, Moment, Result, Timestamp};

use super::fault::{Fault, Kind};
use super::retry::{Alarm, Retry};

/// Somewhere to write batches of items. Its futures run inside the flow's tokio runtime, and must
/// not block.
pub trait AsyncSink<T>: Send + 'static {
    /// Whether [`write`](Self::write) gets each item's time. If not, `times` is empty.
    const READS_TIME: bool = false;

    /// Called before the first write, and again after each [`Fault::retry`].
    fn connect(&mut self) -> impl Future<Output = Result<(), Fault>> + Send {
        async { Ok(()) }
    }

    /// Writes `items`, and returns once the other side has them. Only then do they count as
    /// delivered, and only then does the next batch come.
    ///
    /// After [`Fault::retry`] the same batch comes again. After [`Fault::reject`] it comes again
    /// in halves, until the items at fault stand alone and are rejected. So a write that fails
    /// should write nothing, or be harmless to repeat.
    fn write(
        &mut self,
        items: &[T],
        times: &[Timestamp],
    ) -> impl Future<Output = Result<(), Fault>> + Send;

    /// Called after the last write, on completion, error and stop alike, if it is connected.
    fn close(&mut self) -> impl Future<Output = Result<(), Fault>> + Send {
        async { Ok(()) }
    }
}

/// A [`Sink`] that writes to what `make` makes, on the machine that runs it.
pub fn sink<S>(make: impl Fn() -> S + Send + Sync + 'static) -> RetryingSink<S> {
    RetryingSink { make: Box::new(make), max_batch: usize::MAX, give_up_after: None }
}

/// An [`AsyncSink`] as a [`Sink`]. See [`sink`].
#[must_use]
pub struct RetryingSink<S> {
    make: Box<dyn Fn() -> S + Send + Sync>,
    max_batch: usize,
    give_up_after: Option<Duration>,
}

rhea_core::brief_debug!([S] RetryingSink<S> { max_batch, give_up_after });

impl<S> RetryingSink<S> {
    /// The most items in one write. A batch is whatever is ready: nothing waits to fill one.
    pub fn max_batch(self, items: usize) -> Self {
        Self { max_batch: items.max(1), ..self }
    }

    /// Fails the stream once writes have failed for this long. By default it tries for ever.
    pub fn give_up_after(self, limit: impl Into<Option<Duration>>) -> Self {
        Self { give_up_after: limit.into(), ..self }
    }
}

impl<T: Data + Sync, S: AsyncSink<T>> Sink<T> for RetryingSink<S> {
    type Writer = RetryingWriter<S>;

    fn reads_time(&self) -> bool {
        S::READS_TIME
    }

    fn open(&self) -> Result<Self::Writer> {
        Ok(RetryingWriter {
            unstarted: Some((self.make)()),
            idle: None,
            busy: None,
            times: Vec::new(),
            held: Arc::default(),
            alarm: Alarm::default(),
            max_batch: self.max_batch,
            give_up_after: self.give_up_after,
        })
    }
}

/// An open [`RetryingSink`].
pub struct RetryingWriter<S> {
    unstarted: Option<S>,
    idle: Option<Driver<S>>,
    busy: Option<BoxFuture<'static, Result<Driver<S>>>>,
    times: Vec<Timestamp>,
    held: Arc<AtomicUsize>,
    alarm: Alarm,
    max_batch: usize,
    give_up_after: Option<Duration>,
}

impl<S> RetryingWriter<S> {
    fn poll_busy(&mut self, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        if let Some(busy) = &mut self.busy {
            let outcome = ready!(busy.poll_unpin(cx));
            self.busy = None;
            self.idle = Some(outcome?);
        }
        Poll::Ready(Ok(()))
    }
}

impl<T: Data + Sync, S: AsyncSink<T>> SinkWriter<T> for RetryingWriter<S> {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        self.idle = self.unstarted.take().map(|sink| Driver {
            sink,
            is_connected: false,
            retry: Retry::new(cx, &self.alarm, self.give_up_after),
            held: self.held.clone(),
            max_batch: self.max_batch,
        });
        Ok(())
    }

    fn set_times(&mut self, times: &[Timestamp]) {
        self.times = times.to_vec();
    }

    fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    fn deadline(&self) -> Option<Moment> {
        self.alarm.due()
    }

    fn poll_write(&mut self, items: &mut Vec<T>, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        if let Some(driver) = self.idle.take() {
            self.held.store(items.len(), Relaxed);
            let (items, times) = (std::mem::take(items), std::mem::take(&mut self.times));
            self.busy = Some(driver.deliver(items, times).boxed());
        }
        self.poll_busy(cx)
    }

    fn poll_close(&mut self, _: &End, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        if let Some(driver) = self.idle.take_if(|driver| driver.is_connected) {
            self.busy = Some(driver.close::<T>().boxed());
        }
        self.poll_busy(cx)
    }
}

struct Driver<S> {
    sink: S,
    is_connected: bool,
    retry: Retry,
    held: Arc<AtomicUsize>,
    max_batch: usize,
}

impl<S> Driver<S> {
    async fn deliver<T: Sync>(mut self, items: Vec<T>, times: Vec<Timestamp>) -> Result<Self>
    where
        S: AsyncSink<T>,
    {
        // The parts still to write, the next one last.
        let starts = (0..items.len()).step_by(self.max_batch).rev();
        let mut parts: Vec<_> =
            starts.map(|at| at..items.len().min(at.saturating_add(self.max_batch))).collect();
        while let Some(part) = parts.pop() {
            let times = times.get(part.clone()).unwrap_or_default();
            match self.attempt(&items[part.clone()], times).await {
                Ok(()) => {}
                Err(fault) if fault.kind == Kind::Reject && part.len() == 1 => {
                    self.retry.tally.count_rejected(format_args!("an item: {fault}"));
                }
                Err(fault) if fault.kind == Kind::Reject => {
                    let middle = part.start + part.len() / 2;
                    parts.extend([middle..part.end, part.start..middle]);
                    continue;
                }
                Err(fault) => {
                    self.is_connected = false;
                    if let Err(error) = self.retry.after(fault).await {
                        self.retry
                            .tally
                            .count_dropped(self.held.swap(0, Relaxed), "its sink failed");
                        return Err(error);
                    }
                    parts.push(part);
                    continue;
                }
            }
            self.retry.reset();
            self.held.fetch_sub(part.len(), Relaxed);
        }
        Ok(self)
    }

    async fn attempt<T: Sync>(&mut self, items: &[T], times: &[Timestamp]) -> Result<(), Fault>
    where
        S: AsyncSink<T>,
    {
        if !self.is_connected {
            self.sink.connect().await.map_err(Fault::of_no_item)?;
            self.is_connected = true;
        }
        self.sink.write(items, times).await
    }

    async fn close<T>(mut self) -> Result<Self>
    where
        S: AsyncSink<T>,
    {
        self.is_connected = false;
        self.sink.close().await.map_err(|fault| fault.error)?;
        Ok(self)
    }
}
