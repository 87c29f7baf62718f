//! Ways for a stream's items to leave the flow and enter ordinary Rust.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::channel::{mpsc, oneshot};
use futures::{FutureExt, StreamExt};
use rhea_core::config::Config;
use rhea_core::ops::{Sink, SinkWriter};
use rhea_core::{Data, Error, Handle, Result, Stream};

use crate::{Args, Flow, runtime};

/// Runs a stream by itself, inside this process on one machine that offers every skill. No
/// `rhea.toml` or variable is read, and no signal is handled.
pub trait Leave<T: Data>: Handle {
    /// Starts the stream, as a [`futures::Stream`]. Dropping that stops it.
    ///
    /// - **Completion:** ends when the stream completes.
    /// - **Errors:** yields the error after the items ahead of it, then ends.
    /// - **Backpressure:** the stream runs a few batches ahead of its reader.
    /// ```
    /// # use rhea::prelude::*;
    /// use futures::TryStreamExt;
    /// let items = Stream::from_iter(1..4).to_async().try_collect::<Vec<_>>();
    /// assert_eq!(futures::executor::block_on(items)?, [1, 2, 3]);
    /// # Ok::<(), rhea::Error>(())
    /// ```
    fn to_async(&self) -> Items<T>;

    /// The same as a blocking iterator.
    /// ```
    /// # use rhea::prelude::*;
    /// let mut squares = Stream::from_iter(1u64..).map(|n| n * n).iter();
    /// assert_eq!(squares.nth(2).transpose()?, Some(9));
    /// # Ok::<(), rhea::Error>(())
    /// ```
    #[track_caller]
    fn iter(&self) -> Iter<T> {
        Iter(self.to_async())
    }

    /// Blocks until the stream ends, and returns all its items, or its error.
    /// ```
    /// # use rhea::prelude::*;
    /// assert_eq!(Stream::from_iter(0..).take(3).to_vec()?, [0, 1, 2]);
    /// # Ok::<(), rhea::Error>(())
    /// ```
    #[track_caller]
    fn to_vec(&self) -> Result<Vec<T>> {
        self.iter().collect()
    }
}

impl<T: Data> Leave<T> for Stream<T> {
    #[track_caller]
    fn to_async(&self) -> Items<T> {
        let (sender, batches) = mpsc::channel(1);
        let (finished, outcome) = oneshot::channel();
        let (reader, reader_gone) = oneshot::channel::<()>();
        let flow = Flow::new("stream", [self.sink(Handover(sender))]);
        let flow = flow.args(Args::default()).config(Config::default());
        // A runtime of its own, so that it works from any thread and under any executor. If the
        // thread cannot start, the reader finds `finished` dropped.
        let _ = std::thread::Builder::new().name("stream".into()).spawn(move || {
            let outcome = runtime::run_until(flow, reader_gone.map(drop));
            finished.send(outcome.map(drop).map_err(|failure| failure.error().clone()))
        });
        Items {
            batches,
            ready: Vec::new().into_iter(),
            outcome: Some(outcome),
            failure: None,
            _reader: reader,
        }
    }
}

/// The items of a running stream. See [`Leave::to_async`].
#[must_use = "dropping it stops the stream"]
pub struct Items<T> {
    batches: mpsc::Receiver<Vec<T>>,
    ready: std::vec::IntoIter<T>,
    outcome: Option<oneshot::Receiver<Result<()>>>,
    failure: Option<Error>,
    _reader: oneshot::Sender<()>,
}

rhea_core::brief_debug!([T] Items<T>);

impl<T> Unpin for Items<T> {}

impl<T> futures::Stream for Items<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        loop {
            if let Some(item) = self.ready.next() {
                return Poll::Ready(Some(Ok(item)));
            }
            // The outcome is looked at first: once it is there, so is every batch.
            let ended = self.outcome.as_mut().map(|outcome| outcome.poll_unpin(cx));
            if let Some(Poll::Ready(outcome)) = ended {
                self.failure = outcome
                    .unwrap_or_else(|_| Err(Error::new("the stream's thread was lost")))
                    .err();
                self.outcome = None;
                self.batches.close();
            }
            match ready!(self.batches.poll_next_unpin(cx)) {
                Some(batch) => self.ready = batch.into_iter(),
                None if self.outcome.is_some() => return Poll::Pending,
                None => return Poll::Ready(self.failure.take().map(Err)),
            }
        }
    }
}

/// The items of a running stream. See [`Leave::iter`].
#[must_use = "dropping it stops the stream"]
pub struct Iter<T>(Items<T>);

rhea_core::brief_debug!([T] Iter<T>);

impl<T> Iterator for Iter<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        match self.0.ready.next() {
            Some(item) => Some(Ok(item)),
            None => futures::executor::block_on(self.0.next()),
        }
    }
}

struct Handover<T>(mpsc::Sender<Vec<T>>);

impl<T: Data> Sink<T> for Handover<T> {
    type Writer = Self;

    fn open(&self) -> Result<Self> {
        Ok(Self(self.0.clone()))
    }
}

impl<T: Data> SinkWriter<T> for Handover<T> {
    fn poll_write(&mut self, items: &mut Vec<T>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let sent =
            ready!(self.0.poll_ready(cx)).and_then(|()| self.0.start_send(std::mem::take(items)));
        Poll::Ready(sent.map_err(|_| Error::output_closed()))
    }
}
