//! A source that the program's own threads and tasks send to.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};

use super::{Read, Source, SourceInfo, SourceReader};
use crate::operator::Output;
use crate::{Data, Error, Result, Stream};

impl<T: Data> Stream<T> {
    /// A live source, and the [`Sender`] that feeds it on the machine that runs it. Up to `capacity`
    /// items wait between them, also before the flow starts.
    ///
    /// - **Completion:** completes once every sender is dropped. A stop delivers what waits.
    /// - **Errors:** fails after [`Sender::fail`]. A capacity of zero is refused.
    /// - **Backpressure:** when full, a sender waits, or else its item is dropped and counted.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// let (sender, stream) = Stream::channel(2);
    /// let accepted = [1, 2, 3].map(|n| sender.send_or_drop(n).unwrap());
    /// drop(sender);
    /// assert_eq!((items(&stream), accepted), (vec![1, 2], [true, true, false]));
    /// ```
    #[doc(alias("Subject", "fromSource"))]
    #[track_caller]
    pub fn channel(capacity: usize) -> (Sender<T>, Self) {
        let (items, dropped, end, closed, reader, waiting) = Default::default();
        let state = Shared { items, capacity, dropped, end, closed, reader, waiting };
        let channel = Channel(Arc::new(Mutex::new(state)));
        let stream = Self::from(Self::from_source(channel.clone()));
        if capacity == 0 {
            let fault = Error::new("its capacity is zero").help("give a capacity of 1 or more");
            stream.port().node().fault = Some(fault);
        }
        (Sender(Arc::new(Sending(channel))), stream)
    }
}

/// Feeds a [`Stream::channel`]. It can be cloned.
///
/// Sending fails while nothing reads the channel any more: its stream was cancelled or stopped, or
/// is between two tries of a `retry`.
pub struct Sender<T>(Arc<Sending<T>>);

crate::brief_debug!([T] Sender<T>);

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Sender<T> {
    /// Sends `item`, waiting for room.
    ///
    /// # Errors
    /// If the stream has ended.
    pub async fn send(&self, item: T) -> Result<()> {
        let mut item = Some(item);
        std::future::poll_fn(|cx| {
            let mut shared = self.0.0.lock_open()?;
            if shared.items.len() < shared.capacity {
                shared.items.extend(item.take());
                wake_reader(shared);
                return Poll::Ready(Ok(()));
            }
            if !shared.waiting.iter().any(|waiting| waiting.will_wake(cx.waker())) {
                shared.waiting.push(cx.waker().clone());
            }
            Poll::Pending
        })
        .await
    }

    /// Sends `item`, blocking this thread until there is room.
    ///
    /// # Errors
    /// If the stream has ended.
    pub fn send_blocking(&self, item: T) -> Result<()> {
        futures::executor::block_on(self.send(item))
    }

    /// Sends `item` without waiting, as a driver's callback must. If there is no room it returns
    /// `false`, and the item is dropped and counted at the channel's node.
    ///
    /// # Errors
    /// If the stream has ended.
    pub fn send_or_drop(&self, item: T) -> Result<bool> {
        let mut shared = self.0.0.lock_open()?;
        let has_room = shared.items.len() < shared.capacity;
        if has_room {
            shared.items.push_back(item)
        } else {
            shared.dropped += 1
        }
        wake_reader(shared);
        Ok(has_room)
    }

    /// Ends the stream with `error`, behind the items that were sent.
    pub fn fail(&self, error: impl Into<Error>) {
        self.0.0.end(Err(error.into()));
    }
}

/// Completes the stream when the last sender goes.
struct Sending<T>(Channel<T>);

impl<T> Drop for Sending<T> {
    fn drop(&mut self) {
        self.0.end(Ok(()));
    }
}

struct Shared<T> {
    items: VecDeque<T>,
    capacity: usize,
    /// Drops that the node has not counted yet.
    dropped: usize,
    end: Option<Result<()>>,
    closed: bool,
    reader: Option<Waker>,
    waiting: Vec<Waker>,
}

fn wake_reader<T>(mut shared: MutexGuard<'_, Shared<T>>) {
    let reader = shared.reader.take();
    drop(shared);
    reader.into_iter().for_each(Waker::wake);
}

fn wake_senders<T>(mut shared: MutexGuard<'_, Shared<T>>) {
    let waiting = std::mem::take(&mut shared.waiting);
    drop(shared);
    waiting.into_iter().for_each(Waker::wake);
}

#[derive(Clone)]
struct Channel<T>(Arc<Mutex<Shared<T>>>);

impl<T> Channel<T> {
    fn lock(&self) -> MutexGuard<'_, Shared<T>> {
        crate::sync::lock(&self.0)
    }

    fn lock_open(&self) -> Result<MutexGuard<'_, Shared<T>>> {
        let shared = self.lock();
        if shared.closed || shared.end.is_some() {
            return Err(Error::new("the channel's stream has ended"));
        }
        Ok(shared)
    }

    fn end(&self, end: Result<()>) {
        let mut shared = self.lock();
        shared.end.get_or_insert(end);
        wake_reader(shared);
    }

    fn close(&self) {
        let mut shared = self.lock();
        shared.closed = true;
        wake_senders(shared);
    }
}

impl<T: Data> Source for Channel<T> {
    type Item = T;
    type Reader = Receiving<T>;

    fn info(&self) -> SourceInfo {
        SourceInfo::live("channel")
    }

    fn open(&self) -> Result<Receiving<T>> {
        self.lock().closed = false;
        Ok(Receiving(self.clone()))
    }
}

struct Receiving<T>(Channel<T>);

impl<T: Data> SourceReader<T> for Receiving<T> {
    fn read(&mut self, out: &mut Output<'_, T>) -> Result<Read> {
        let mut shared = self.0.lock();
        out.count_dropped(std::mem::take(&mut shared.dropped));
        let count = out.room().min(shared.items.len());
        out.extend(shared.items.drain(..count));
        let next = match &shared.end {
            _ if !shared.items.is_empty() => Ok(Read::More),
            Some(end) => end.clone().map(|()| Read::End),
            None => {
                shared.reader = Some(out.waker().clone());
                Ok(Read::Pending)
            }
        };
        wake_senders(shared);
        next
    }

    fn held(&self) -> usize {
        let shared = self.0.lock();
        shared.items.len() + shared.dropped
    }

    fn drains_on_stop(&mut self) -> bool {
        self.0.close();
        true
    }
}

impl<T> Drop for Receiving<T> {
    fn drop(&mut self) {
        self.0.close();
    }
}
