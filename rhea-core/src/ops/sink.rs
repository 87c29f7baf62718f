//! Where a stream's items leave the flow.

use std::sync::{Arc, Mutex, PoisonError};
use std::task::{self, Poll};
use std::time::Duration;

use crate::batch::Batch;
use crate::executor::End;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::{Data, Moment, Result, Stream, Terminal, Timestamp};

/// Where items go, such as a file. Making one does no I/O: every machine makes it, and only the
/// one that runs it opens it.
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

    fn take_last_item(&mut self) -> Option<T> {
        (**self).take_last_item()
    }
}

/// A sink with a last value. See [`Sink::on_stop`].
pub struct OnStop<S, T> {
    sink: S,
    value: Mutex<T>,
}

impl<T: Data, S: Sink<T>> Sink<T> for OnStop<S, T> {
    type Writer = WithLastItem<S::Writer, T>;

    fn op(&self) -> &'static str {
        self.sink.op()
    }

    fn reads_time(&self) -> bool {
        self.sink.reads_time()
    }

    fn open(&self) -> Result<Self::Writer> {
        let last = self.value.lock().unwrap_or_else(PoisonError::into_inner).clone();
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
        let writing = move || Writing {
            open: open.clone(),
            writer: None,
            items: Vec::new(),
            reads_time,
            busy: false,
            end: None,
        };
        let mut node = Node::new(op, writing).with(|traits| {
            (traits.effect, traits.reads_time) = (true, reads_time.then_some(Duration::ZERO));
        });
        node.hints.skill = skill;
        Terminal::from_node(node, vec![self.port().clone()])
    }
}

type Open<T> = Arc<dyn Fn() -> Result<Box<dyn SinkWriter<T>>> + Send + Sync>;

struct Writing<T> {
    open: Open<T>,
    writer: Option<Box<dyn SinkWriter<T>>>,
    items: Vec<T>,
    reads_time: bool,
    /// Whether a write is under way.
    busy: bool,
    end: Option<End>,
}

impl<T: Data> Writing<T> {
    fn advance(&mut self, node: &Context<'_>) -> Poll<Result<()>> {
        let cx = &mut task::Context::from_waker(node.waker());
        let Some(writer) = &mut self.writer else { return Poll::Ready(Ok(())) };
        loop {
            while self.busy {
                task::ready!(writer.poll_write(&mut self.items, cx))?;
                self.busy = !self.items.is_empty();
            }
            let Some(end) = &self.end else { return Poll::Ready(Ok(())) };
            match writer.take_last_item() {
                Some(last) => {
                    if self.reads_time {
                        writer.set_times(&[node.wall()]);
                    }
                    (self.items, self.busy) = (vec![last], true);
                }
                None => return writer.poll_close(end, cx),
            }
        }
    }

    fn close(&mut self, end: End, cx: &mut Context<'_>) -> Result<()> {
        self.end.get_or_insert(end);
        cx.keep_open();
        self.poll(cx)
    }
}

impl<T: Data> RawOperator for Writing<T> {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.writer.insert((self.open)()?).start(cx)
    }

    fn wants(&self, _: usize) -> bool {
        !self.busy
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        if let Some(writer) = self.writer.as_mut().filter(|_| self.reads_time) {
            // A link has none if its sender was started with another sink in this one's place.
            let len = batch.len();
            batch.times_mut().resize(len, cx.wall());
            writer.set_times(batch.times());
        }
        std::mem::swap(&mut self.items, batch.parts().0);
        batch.clear();
        self.busy = true;
        self.poll(cx)
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        self.close(end.map_or_else(End::Error, |()| End::Complete), cx)
    }

    fn on_stop(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.close(End::Stop, cx)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        match (self.advance(cx), &self.end) {
            (Poll::Pending, _) => cx.wait(),
            // The stream's own error came first, and matters more than one from closing.
            (Poll::Ready(_), Some(End::Error(error))) => return Err(error.clone()),
            (Poll::Ready(Err(error)), _) => return Err(error),
            (Poll::Ready(Ok(())), Some(_)) => cx.complete(),
            (Poll::Ready(Ok(())), None) => {}
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Moment> {
        self.writer.as_ref()?.deadline()
    }

    fn on_deadline(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.poll(cx)
    }

    fn held(&self) -> usize {
        self.items.len() + self.writer.as_ref().map_or(0, |writer| writer.held())
    }
}
