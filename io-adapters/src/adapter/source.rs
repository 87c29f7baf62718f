//! An async source, driven with retries.

use std::collections::VecDeque;
use std::task::{self, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use rhea_core::operator::{Context, Output};
use rhea_core::ops::{Read, Source, SourceInfo, SourceReader};
use rhea_core::state::{Changes, CommitWatch, Saved, State};
use rhea_core::{Data, Error, Result};

use super::fault::{Fault, Kind};
use super::retry::{Alarm, Retry};

/// Somewhere to read batches of items from. Its futures run inside the flow's tokio runtime, and
/// must not block. When its stream stops or is no longer needed, it is dropped where it waits.
pub trait AsyncSource: Send + 'static {
    /// What it emits.
    type Item: Data;

    /// Whether its items come by themselves, as a sensor's do, so that it can be idle. Say `false`
    /// for one that is read when asked, as a table is.
    const LIVE: bool = true;

    /// Whether it has a use for [`acknowledge`](Self::acknowledge). Say `false` if not, and a
    /// durable flow does not wait for a commit between two reads.
    const ACKNOWLEDGES: bool = true;

    /// Called before the first read, and again after each [`Fault::retry`].
    fn connect(&mut self) -> impl Future<Output = Result<(), Fault>> + Send {
        async { Ok(()) }
    }

    /// Waits for the next items, and returns `None` at the end. It is called only when the flow
    /// has room. [`Fault::reject`] stands for one unreadable item, which must not come again.
    fn read(&mut self) -> impl Future<Output = Result<Option<Vec<Self::Item>>, Fault>> + Send;

    /// Called once all that the last read returned has entered the flow, and before the next read.
    /// In a durable flow that is once it is committed, so return many items from each read.
    fn acknowledge(&mut self) -> impl Future<Output = Result<(), Fault>> + Send {
        async { Ok(()) }
    }

    /// Lists its position. A durable flow saves it after each read, and after a restart restores it
    /// before the first [`connect`](Self::connect). One that is not [live](Self::LIVE) must have one.
    fn state(&mut self, _state: &mut State<'_>) -> Result<()> {
        Ok(())
    }
}

/// A [`Source`] that reads from what `make` makes, on the machine that runs it. Give it to
/// [`Stream::from_source`](rhea_core::Stream::from_source).
pub fn source<S>(make: impl Fn() -> S + Send + Sync + 'static) -> RetryingSource<S> {
    RetryingSource { make: Box::new(make), give_up_after: None }
}

/// An [`AsyncSource`] as a [`Source`]. See [`source`].
#[must_use]
pub struct RetryingSource<S> {
    make: Box<dyn Fn() -> S + Send + Sync>,
    give_up_after: Option<Duration>,
}

rhea_core::brief_debug!([S] RetryingSource<S> { give_up_after });

impl<S> RetryingSource<S> {
    /// Fails the stream once reads have failed for this long. By default it tries for ever.
    pub fn give_up_after(self, limit: impl Into<Option<Duration>>) -> Self {
        Self { give_up_after: limit.into(), ..self }
    }
}

impl<S: AsyncSource> Source for RetryingSource<S> {
    type Item = S::Item;
    type Reader = RetryingReader<S>;

    fn info(&self) -> SourceInfo {
        if S::LIVE { SourceInfo::live("source") } else { SourceInfo::replayable("source") }
    }

    fn open(&self) -> Result<Self::Reader> {
        Ok(RetryingReader {
            unstarted: Some((self.make)()),
            next: None,
            items: VecDeque::new(),
            position: Saved::default(),
            watch: CommitWatch::default(),
            awaits_commit: false,
            alarm: Alarm::default(),
            give_up_after: self.give_up_after,
        })
    }
}

/// An open [`RetryingSource`].
pub struct RetryingReader<S: AsyncSource> {
    unstarted: Option<S>,
    /// Not polled while `items` remain, which keeps the acknowledgement behind them.
    next: Option<BoxFuture<'static, Result<Fetched<S>>>>,
    items: VecDeque<S::Item>,
    /// The source's state after the read that brought `items`.
    position: Saved,
    watch: CommitWatch,
    /// Whether the next fetch begins with an acknowledgement of what is not committed.
    awaits_commit: bool,
    alarm: Alarm,
    give_up_after: Option<Duration>,
}

impl<S: AsyncSource> RetryingReader<S> {
    fn note_position(&mut self, source: &mut S) -> Result<()> {
        let mut changes = Changes::new();
        source.state(&mut State::saving(&mut changes))?;
        self.position.apply(changes);
        Ok(())
    }
}

impl<S: AsyncSource> SourceReader<S::Item> for RetryingReader<S> {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        let retry = Retry::new(cx, &self.alarm, self.give_up_after);
        let Some(mut source) = self.unstarted.take() else { return Ok(()) };
        if !self.position.is_empty() {
            source.state(&mut State::restoring(&self.position))?;
        } else if cx.is_durable() {
            self.note_position(&mut source)?;
            if !S::LIVE && self.position.is_empty() {
                return Err(Error::new(
                    "it saves no position, so a restart would repeat its items",
                )
                .help("list the position in `AsyncSource::state`"));
            }
        }
        let driver = Driver { source, retry, is_connected: false, owes_ack: false };
        self.next = Some(driver.fetch().boxed());
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        self.watch.follow(state);
        state.value("unsent", &mut self.items)?;
        state.value("position", &mut self.position)
    }

    fn read(&mut self, out: &mut Output<'_, S::Item>) -> Result<Read> {
        if self.items.is_empty() {
            let Some(next) = &mut self.next else { return Ok(Read::End) };
            if std::mem::take(&mut self.awaits_commit) {
                self.watch.step();
                out.request_commit();
            }
            if self.watch.poll(out.waker()).is_pending() {
                return Ok(Read::Pending);
            }
            let Poll::Ready(fetched) = next.poll_unpin(&mut task::Context::from_waker(out.waker()))
            else {
                return Ok(self.alarm.due().map_or(Read::Pending, Read::At));
            };
            self.next = None;
            match fetched? {
                Fetched::End => return Ok(Read::End),
                Fetched::Batch(mut driver, batch) => {
                    if out.is_durable() {
                        self.note_position(&mut driver.source)?;
                        self.awaits_commit = S::ACKNOWLEDGES;
                    }
                    match batch {
                        Ok(items) => self.items = items.into(),
                        Err(fault) => out.reject("an item", fault),
                    }
                    self.next = Some(driver.fetch().boxed());
                }
            }
        }
        let count = out.room().min(self.items.len());
        out.extend(self.items.drain(..count));
        Ok(Read::More)
    }

    fn held(&self) -> usize {
        self.items.len()
    }

    fn drains_on_stop(&mut self) -> bool {
        self.next = None;
        true
    }
}

enum Fetched<S: AsyncSource> {
    /// Some items, or the reason for a reject.
    Batch(Driver<S>, Result<Vec<S::Item>, Fault>),
    End,
}

struct Driver<S> {
    source: S,
    retry: Retry,
    is_connected: bool,
    owes_ack: bool,
}

impl<S: AsyncSource> Driver<S> {
    async fn fetch(mut self) -> Result<Fetched<S>> {
        let batch = loop {
            match self.attempt().await {
                Ok(None) => return Ok(Fetched::End),
                Ok(Some(items)) => break Ok(items),
                Err(fault) if fault.kind == Kind::Reject => break Err(fault),
                Err(fault) => {
                    self.is_connected = false;
                    self.retry.after(fault).await?;
                }
            }
        };
        self.retry.reset();
        self.owes_ack = true;
        Ok(Fetched::Batch(self, batch))
    }

    async fn attempt(&mut self) -> Result<Option<Vec<S::Item>>, Fault> {
        if !self.is_connected {
            self.source.connect().await.map_err(Fault::of_no_item)?;
            self.is_connected = true;
        }
        if self.owes_ack {
            self.source.acknowledge().await.map_err(Fault::of_no_item)?;
            self.owes_ack = false;
        }
        self.source.read().await
    }
}
