//! Where a stream's items leave the flow.

use std::sync::{Arc, Mutex};
use std::task::{self, Poll};
use std::time::Duration;

use super::writing::{Open, Writing};
use crate::executor::End;
use crate::graph::Node;
use crate::operator::Context;
use crate::state::State;
use crate::sync::lock;
use crate::{Data, Moment, Result, Stream, Terminal, Timestamp};

/// Where items go, such as a file. Making one does no I/O: every machine makes it, and only the
/// one that runs it opens it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sink for `{T}`",
    note = "a sink comes from an adapter, as `files::jsonl(path)` and `mqtt::publish(topic)` do",
    note = "for a closure, use `.for_each(..)`; for an `AsyncSink`, `adapter::sink(|| ..)`"
)]
pub trait Sink<T: Data>: Send + Sync + 'static {
    /// The sink once open.
    type Writer: SinkWriter<T>;

    /// The name of its kind of node, such as `write_csv`.
    fn op(&self) -> &'static str {
        "sink"
    }

    /// Whether its writer wants [each item's time](SinkWriter::set_times).
    fn reads_time(&self) -> bool {
        false
    }

    /// Opens it, when the flow starts.
    fn open(&self) -> Result<Self::Writer>;

    /// The [skill](crate::graph::Hints::skill) that its adapter brings.
    fn skill(&self) -> Option<&'static str> {
        None
    }

    /// Has `value` written last, on completion, error and stop alike: a robot's "halt", say.
    fn on_stop(self, value: T) -> OnStop<Self, T>
    where
        Self: Sized,
    {
        OnStop { sink: self, value: Mutex::new(value) }
    }
}

/// An open [`Sink`].
pub trait SinkWriter<T>: Send + 'static {
    /// Called once, before the first write, with the flow's [environment](Context::environment)
    /// and the node's [counters](Context::tally).
    fn start(&mut self, _cx: &Context<'_>) -> Result<()> {
        Ok(())
    }

    /// Where the sink [reads time](Sink::reads_time): the times of the batch that comes next.
    fn set_times(&mut self, _times: &[Timestamp]) {}

    /// How many items it has taken and not delivered. A stop that runs out of time counts them as
    /// dropped.
    fn held(&self) -> usize {
        0
    }

    /// While it is `Pending`: when to poll it again, even if nothing wakes it.
    fn deadline(&self) -> Option<Moment> {
        None
    }

    /// Writes `items`, removing those that it has taken. After `Pending` it is called again with
    /// the rest, even if there are none. It should keep nothing buffered once it is `Ready`,
    /// since the next batch may be long in coming.
    fn poll_write(&mut self, items: &mut Vec<T>, cx: &mut task::Context<'_>) -> Poll<Result<()>>;

    /// Finishes, after the last write.
    fn poll_close(&mut self, _end: &End, _cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// Lists its position, to be saved with each commit of a [durable](Context::is_durable) flow.
    /// After a restart it is called before [`start`](Self::start), to restore it.
    fn state(&mut self, _state: &mut State<'_>) -> Result<()> {
        Ok(())
    }

    /// Whether, when it is restored, it takes back all that it wrote after the position that it
    /// had [listed](Self::state). It then gets each item exactly once, and ahead of the commit. It
    /// must make its writes safe [before each commit](State::before_commit) and when it closes, and
    /// may be `Pending` only to wait for a commit, leaving the items that it has not written.
    ///
    /// Any other writer gets an item once that is committed, and again after a crash, unless it had
    /// been written and was no longer [held](Self::held) by the commit before.
    fn rewinds(&self) -> bool {
        false
    }

    /// An item to write after all others. See [`Sink::on_stop`].
    #[doc(hidden)]
    fn take_last_item(&mut self) -> Option<T> {
        None
    }
}

impl<T: Data> SinkWriter<T> for Box<dyn SinkWriter<T>> {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        (**self).start(cx)
    }

    fn set_times(&mut self, times: &[Timestamp]) {
        (**self).set_times(times);
    }

    fn held(&self) -> usize {
        (**self).held()
    }

    fn deadline(&self) -> Option<Moment> {
        (**self).deadline()
    }

    fn poll_write(&mut self, items: &mut Vec<T>, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        (**self).poll_write(items, cx)
    }

    fn poll_close(&mut self, end: &End, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        (**self).poll_close(end, cx)
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        (**self).state(state)
    }

    fn rewinds(&self) -> bool {
        (**self).rewinds()
    }

    fn take_last_item(&mut self) -> Option<T> {
        (**self).take_last_item()
    }
}

/// A sink with a last value. See [`Sink::on_stop`].
#[must_use = "give it to `Stream::sink`"]
pub struct OnStop<S, T> {
    sink: S,
    value: Mutex<T>,
}

crate::brief_debug!([S, T] OnStop<S, T>);

impl<T: Data, S: Sink<T>> Sink<T> for OnStop<S, T> {
    type Writer = WithLastItem<S::Writer, T>;

    fn op(&self) -> &'static str {
        self.sink.op()
    }

    fn reads_time(&self) -> bool {
        self.sink.reads_time()
    }

    fn open(&self) -> Result<Self::Writer> {
        let last = lock(&self.value).clone();
        Ok(WithLastItem { writer: self.sink.open()?, last: Some(last) })
    }

    fn skill(&self) -> Option<&'static str> {
        self.sink.skill()
    }
}

pub struct WithLastItem<W, T> {
    writer: W,
    last: Option<T>,
}

impl<T: Data, W: SinkWriter<T>> SinkWriter<T> for WithLastItem<W, T> {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        self.writer.start(cx)
    }

    fn set_times(&mut self, times: &[Timestamp]) {
        self.writer.set_times(times);
    }

    fn held(&self) -> usize {
        self.writer.held()
    }

    fn deadline(&self) -> Option<Moment> {
        self.writer.deadline()
    }

    fn poll_write(&mut self, items: &mut Vec<T>, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        self.writer.poll_write(items, cx)
    }

    fn poll_close(&mut self, end: &End, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        self.writer.poll_close(end, cx)
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        self.writer.state(state)
    }

    fn rewinds(&self) -> bool {
        self.writer.rewinds()
    }

    fn take_last_item(&mut self) -> Option<T> {
        self.writer.take_last_item().or_else(|| self.last.take())
    }
}

impl<T: Data> Stream<T> {
    /// Writes the items to a [`Sink`].
    ///
    /// - **Completion:** the sink is closed on completion, error and stop alike.
    /// - **Errors:** an error of the stream or of the sink ends the run.
    /// - **Backpressure:** a slow sink slows its producer.
    #[track_caller]
    pub fn sink(&self, sink: impl Sink<T>) -> Terminal {
        let (op, reads_time, skill) = (sink.op(), sink.reads_time(), sink.skill());
        let open: Open<T> = Arc::new(move || Ok(Box::new(sink.open()?)));
        let writing = move || Writing::new(open.clone(), reads_time);
        let mut node = Node::new(op, writing).with(|traits| {
            (traits.effect, traits.reads_time) = (true, reads_time.then_some(Duration::ZERO));
        });
        node.hints.skill = skill;
        Terminal::from_node(node, vec![self.port().clone()])
    }
}
