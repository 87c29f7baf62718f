//! Streams of what comes from outside the flow.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::batch::Batch;
use crate::graph::{Hints, Node};
use crate::operator::{Context, Output, RawOperator};
use crate::state::{Deferred, State, describe};
use crate::{Data, Error, Moment, Result, Stream};

/// The output of a source's node that carries its rejects.
const REJECTS: usize = 1;

/// Where items come from, such as a file. Making one does no I/O: every machine makes it, and only
/// the one that runs it opens it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a source",
    note = "for an `AsyncSource`, use `adapter::source(|| ..)`; for an iterator, `Stream::from_iter`"
)]
pub trait Source: Send + Sync + 'static {
    /// What it emits.
    type Item: Data;
    /// The source once open.
    type Reader: SourceReader<Self::Item>;

    /// What the planner should know about it.
    fn info(&self) -> SourceInfo;

    /// Opens it, when the stream starts and again on each `retry`.
    fn open(&self) -> Result<Self::Reader>;
}

/// What the planner should know about a source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceInfo {
    /// The name of its kind of node, such as `read_csv`.
    pub op: &'static str,
    /// Whether its items come whether or not they are asked for, as a sensor's do.
    pub live: bool,
    /// Estimates of its traffic.
    pub hints: Hints,
}

impl SourceInfo {
    /// A source that is read when asked, as a file is.
    pub fn replayable(op: &'static str) -> Self {
        Self { op, live: false, hints: Hints::default() }
    }

    /// A source whose items come by themselves. It starts with the flow, and can be idle.
    pub fn live(op: &'static str) -> Self {
        Self { live: true, ..Self::replayable(op) }
    }
}

/// An open [`Source`]. It is dropped when its stream ends or is no longer needed.
pub trait SourceReader<T: Data>: Send + 'static {
    /// Called once, before the first read, with the flow's [environment](Context::environment).
    fn start(&mut self, _cx: &Context<'_>) -> Result<()> {
        Ok(())
    }

    /// Emits what is ready, up to [`Output::room`], without waiting for more.
    fn read(&mut self, out: &mut Output<'_, T>) -> Result<Read>;

    /// Lists its position, to be saved with each commit of a [durable](Context::is_durable) flow.
    /// After a restart it is called before [`start`](Self::start), to restore it. One that lists
    /// nothing must be [live](SourceInfo::live), or it is refused. A source that is
    /// acknowledged does so [after the commit](State::after_commit).
    fn state(&mut self, _state: &mut State<'_>) -> Result<()> {
        Ok(())
    }

    /// How many items it has received and not emitted. A stop counts them as dropped.
    fn held(&self) -> usize {
        0
    }

    /// Whether to go on reading after a stop, until [`read`](Self::read) has nothing ready. A
    /// reader that says so must first stop taking in new items.
    fn drains_on_stop(&mut self) -> bool {
        false
    }
}

/// When to read a source again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Read {
    /// As soon as there is room.
    More,
    /// When [`Context::waker`] is woken.
    Pending,
    /// At this moment.
    At(Moment),
    /// Never: the stream completes.
    End,
}

/// A row or message that a source could not read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reject {
    /// Where it was: a file and line, or a topic.
    pub place: String,
    /// What is wrong with it.
    pub cause: String,
}

impl fmt::Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.cause)
    }
}

impl Context<'_> {
    /// Counts an unreadable row or message, and logs the first few. In a source it is also emitted
    /// on [`SourceStream::rejects`]. Rejects take no [room](Output::room), so a reader should bound
    /// how many rows it looks at in one call.
    pub fn reject(&mut self, place: impl fmt::Display, cause: impl fmt::Display) {
        let reject = Reject { place: place.to_string(), cause: cause.to_string() };
        self.count_rejected(&reject);
        // A user's operator has only its main output.
        if self.outputs.len() > REJECTS {
            self.push_side(REJECTS, reject, self.time());
        }
    }
}

/// The stream of a source. It dereferences to [`Stream`].
#[derive(Clone)]
#[must_use = "a stream runs only if it leads to a sink of a flow"]
pub struct SourceStream<T>(pub(super) Stream<T>);

crate::brief_debug!([T] SourceStream<T>);

impl<T: Data> SourceStream<T> {
    /// The rows or messages that could not be read. They are counted whether or not this is used.
    pub fn rejects(&self) -> Stream<Reject> {
        Stream::from_port(self.0.port().sibling(REJECTS))
    }
}

impl<T> Deref for SourceStream<T> {
    type Target = Stream<T>;
    fn deref(&self) -> &Stream<T> {
        &self.0
    }
}

impl<T> From<SourceStream<T>> for Stream<T> {
    fn from(source: SourceStream<T>) -> Self {
        source.0
    }
}

impl<T> From<&SourceStream<T>> for Stream<T> {
    fn from(source: &SourceStream<T>) -> Self {
        source.0.clone()
    }
}

impl<T: Data> Stream<T> {
    /// Emits the items of a [`Source`].
    ///
    /// - **Completion:** completes when the source ends.
    /// - **Errors:** fails if the source cannot be opened or read. A single bad row is a reject.
    /// - **Backpressure:** reads only while its consumers have room.
    #[track_caller]
    pub fn from_source(source: impl Source<Item = T>) -> SourceStream<T> {
        let (info, source) = (source.info(), Arc::new(source));
        let reading = move || Reading {
            source: source.clone(),
            reader: None,
            saved: None,
            next: None,
            draining: false,
        };
        let mut node = Node::new(info.op, reading).output::<T>().output::<Reject>();
        (node.traits.effect, node.traits.live, node.hints) = (true, info.live, info.hints);
        SourceStream(Self::from_node(node, Vec::new()))
    }
}

struct Reading<S: Source> {
    source: Arc<S>,
    reader: Option<S::Reader>,
    saved: Option<Deferred>,
    next: Option<Moment>,
    draining: bool,
}

impl<S: Source> RawOperator for Reading<S> {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let reader = self.reader.insert(self.source.open()?);
        if let Some(saved) = self.saved.take() {
            saved.restore(|state| reader.state(state))?;
        }
        if cx.is_durable()
            && !self.source.info().live
            && describe(|it| reader.state(it))?.is_empty()
        {
            return Err(Error::new("it saves no position, so a restart would repeat its items")
                .help(
                    "list the position in the source's `state` method, or declare the source live",
                ));
        }
        reader.start(cx)?;
        cx.pause();
        Ok(())
    }

    fn on_items(&mut self, _: usize, _: &mut Batch, _: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(reader) = &mut self.reader else { return Ok(()) };
        self.next = None;
        let read = reader.read(&mut cx.typed())?;
        match read {
            Read::More => cx.pause(),
            Read::Pending if !self.draining => cx.wait(),
            Read::At(moment) if !self.draining => self.next = Some(moment),
            Read::Pending | Read::At(_) | Read::End => cx.complete(),
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Moment> {
        self.next
    }

    fn on_deadline(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.poll(cx)
    }

    fn held(&self) -> usize {
        self.reader.as_ref().map_or(0, SourceReader::held)
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        match &mut self.reader {
            Some(reader) => reader.state(state),
            None => {
                self.saved = state.defer().or(self.saved.take());
                Ok(())
            }
        }
    }

    fn on_stop(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.draining = self.reader.as_mut().is_some_and(SourceReader::drains_on_stop);
        if self.draining {
            cx.keep_open();
            cx.pause();
        } else {
            cx.count_dropped(self.held());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::operator::Operator;
    use crate::testing::Harness;

    #[derive(Clone)]
    struct Even;

    impl Operator<u8> for Even {
        type Out = u8;

        fn on_item(&mut self, item: u8, out: &mut Output<'_, u8>) -> Result<()> {
            match item % 2 {
                0 => out.push(item),
                _ => out.reject(item, "it is odd"),
            }
            Ok(())
        }
    }

    #[test]
    fn a_reject_outside_a_source_is_only_counted() {
        let mut harness = Harness::new(&Stream::from_iter(0..5).apply(Even).name("even"));
        assert_eq!(harness.run_to_end().node("even").rejected, 2);
        assert_eq!(harness.recording().into_items(), [0, 2, 4]);
    }
}
