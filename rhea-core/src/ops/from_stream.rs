//! Streams of the items of a `futures::Stream`.

use std::sync::Mutex;
use std::task::{self, Poll};

use futures::StreamExt;
use futures::stream::BoxStream;

use super::{Read, Source, SourceInfo, SourceReader};
use crate::operator::Output;
use crate::state::State;
use crate::{Data, Error, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits the items of a [`futures::Stream`], which is polled on the node's thread. It can be read
    /// only once: under `retry`, use [`from_stream_fn`](Self::from_stream_fn).
    ///
    /// - **Completion:** completes with that stream.
    /// - **Errors:** a panic in it becomes an error, and so does a second start.
    /// - **Backpressure:** polls it only while its consumers have room.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// assert_eq!(items(&Stream::from_stream(futures::stream::iter([1, 2]))), [1, 2]);
    /// ```
    #[doc(alias = "fromPublisher")]
    #[track_caller]
    pub fn from_stream(stream: impl futures::Stream<Item = T> + Send + 'static) -> Self {
        let stream = Mutex::new(Some(stream.boxed()));
        let open = move || {
            crate::sync::lock(&stream).take().ok_or_else(|| {
                Error::new("its `futures::Stream` has been read already")
                    .help("use `Stream::from_stream_fn`, which makes a new one for each start")
            })
        };
        Self::from_source(Opening(Box::new(open))).into()
    }

    /// [`from_stream`](Self::from_stream) of the stream that `make` returns. It is called at each
    /// start, on the machine that runs the node.
    #[track_caller]
    pub fn from_stream_fn<S>(make: impl Fn() -> S + Send + Sync + 'static) -> Self
    where
        S: futures::Stream<Item = T> + Send + 'static,
    {
        Self::from_source(Opening(Box::new(move || Ok(make().boxed())))).into()
    }
}

type Open<T> = dyn Fn() -> Result<BoxStream<'static, T>> + Send + Sync;

struct Opening<T>(Box<Open<T>>);

impl<T: Data> Source for Opening<T> {
    type Item = T;
    type Reader = Polling<T>;

    fn info(&self) -> SourceInfo {
        SourceInfo::replayable("from_stream")
    }

    fn open(&self) -> Result<Polling<T>> {
        (self.0)().map(Polling)
    }
}

struct Polling<T>(BoxStream<'static, T>);

impl<T: Data> SourceReader<T> for Polling<T> {
    fn read(&mut self, out: &mut Output<'_, T>) -> Result<Read> {
        while !out.is_full() {
            match self.0.poll_next_unpin(&mut task::Context::from_waker(out.waker())) {
                Poll::Ready(Some(item)) => out.push(item),
                Poll::Ready(None) => return Ok(Read::End),
                Poll::Pending => return Ok(Read::Pending),
            }
        }
        Ok(Read::More)
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        // Most such streams are live, so after a restart it goes on with whatever comes.
        state.value("position", &mut ())
    }
}
