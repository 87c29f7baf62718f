//! Drives a parser as the source of a stream.

use std::sync::Arc;
use std::task::{self, Poll};

use futures::channel::mpsc;
use futures::executor::block_on;
use futures::{SinkExt, StreamExt};
use rhea_core::operator::{Context, Output};
use rhea_core::ops::{Read, Source, SourceInfo, SourceReader};
use rhea_core::state::State;
use rhea_core::{Data, Error, Result};

use super::fault::Fault;
use super::input::Input;
use super::options::Reader;
use super::pace::Pace;
use super::parser::{Batch, Parser};

/// How many batches a pipe's thread may be ahead, and their rows.
const QUEUED_BATCHES: usize = 2;
const PIPE_BATCH_ROWS: usize = 1024;
/// How many rows are passed over, on the way to a saved position, before other nodes get a turn.
const SKIPPED_ROWS: u64 = 4096;

type Open<T> = Arc<dyn Fn(&Reader) -> Result<Box<dyn Parser<T>>, Fault> + Send + Sync>;
/// Some rows, and whether more follow.
type Message<T> = (Batch<T>, Result<bool>);

pub(super) struct FileSource<T> {
    pub(super) reader: Reader,
    /// Those that the program picks by name, if it does.
    pub(super) columns: Vec<String>,
    pub(super) open: Open<T>,
}

impl<T: Data> Source for FileSource<T> {
    type Item = T;
    type Reader = OpenFile<T>;

    fn info(&self) -> SourceInfo {
        // One name for every format, since machines must agree on it.
        let mut info = SourceInfo::replayable("read");
        info.live = self.reader.input.is_stdin();
        // Placement prices all trickles alike, and would no longer prefer results to rows.
        info.hints.rate = self.reader.rate.map(|rate| rate.max(1.0));
        info
    }

    fn open(&self) -> Result<OpenFile<T>> {
        let (reader, open) = (self.reader.clone(), self.open.clone());
        if let Some(rate) = reader.rate.filter(|rate| rate.is_nan() || *rate <= 0.0) {
            return Err(
                Error::new(format!("cannot read {rate} rows a second")).help("give a rate above 0")
            );
        }
        let (input, pace) = (reader.input.clone(), reader.rate.map(Pace::new));
        let open = move || open(&reader).map_err(|fault| reader.input.error(None, fault));
        let feed =
            if input.is_pipe() { Feed::Pipe(read_on_thread(open)?) } else { Feed::File(open()?) };
        Ok(OpenFile {
            input,
            columns: self.columns.clone(),
            feed,
            pace,
            batch: Batch::default(),
            more: Ok(true),
            is_stopped: false,
        })
    }
}

/// A read of a pipe cannot be interrupted, so the thread ends at its first row after the stream has.
fn read_on_thread<T: Data>(
    open: impl FnOnce() -> Result<Box<dyn Parser<T>>> + Send + 'static,
) -> Result<mpsc::Receiver<Message<T>>> {
    let (mut sender, receiver) = mpsc::channel(QUEUED_BATCHES);
    std::thread::Builder::new().name("rhea-pipe".into()).spawn(move || {
        let mut parser = open();
        loop {
            let mut batch = Batch::default();
            let more = match &mut parser {
                Ok(parser) => parser.read(PIPE_BATCH_ROWS, &mut batch),
                Err(error) => Err(error.clone()),
            };
            let is_last = more != Ok(true);
            if block_on(sender.send((batch, more))).is_err() || is_last {
                break;
            }
        }
    })?;
    Ok(receiver)
}

enum Feed<T> {
    File(Box<dyn Parser<T>>),
    Pipe(mpsc::Receiver<Message<T>>),
}

pub(super) struct OpenFile<T> {
    input: Input,
    columns: Vec<String>,
    feed: Feed<T>,
    pace: Option<Pace>,
    /// Rows that are read but not emitted.
    batch: Batch<T>,
    /// What follows them.
    more: Result<bool>,
    is_stopped: bool,
}

impl<T> OpenFile<T> {
    /// Lists the place in a file. Going on from there with other columns would mix two quantities
    /// in the state downstream. They are no parameter of the node, since only its machine knows them.
    fn position(&mut self, state: &mut State<'_>) -> Result<()> {
        let bookmark = self.batch.bookmark.get_or_insert_default();
        bookmark.state(state)?;
        let mut former = self.columns.clone();
        state.value("columns", &mut former)?;
        if former == self.columns || bookmark.behind(&self.input)? == 0 {
            return Ok(());
        }
        Err(Error::new(format!(
            "{} was read so far by the columns {former:?}, and would go on by {:?}",
            self.input, self.columns
        ))
        .help("name the former columns, or read it from its start with `--discard-state all`"))
    }

    /// Passes over some of the rows that a former run has emitted. Says whether there were any.
    fn catch_up(&mut self) -> Result<bool> {
        let (Feed::File(parser), Some(bookmark)) = (&mut self.feed, &mut self.batch.bookmark)
        else {
            return Ok(false);
        };
        let rows = bookmark.behind(&self.input)?.min(SKIPPED_ROWS) as usize;
        if rows > 0 {
            if !self.more.clone()? {
                return Err(bookmark.changed(&self.input));
            }
            self.more = parser.read(rows, &mut self.batch);
            self.batch.items.clear();
            self.batch.rejects.clear();
        }
        Ok(rows > 0)
    }
}

impl<T: Data> SourceReader<T> for OpenFile<T> {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        if cx.is_durable() && matches!(self.feed, Feed::File(_)) {
            self.batch.bookmark.get_or_insert_default();
        } else if cx.is_durable() {
            tracing::warn!(
                "{} cannot be read again, so a crash loses the rows since the last commit\n\
                 help: read a file, which is resumed",
                self.input
            );
        }
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        match self.feed {
            // All that is read from a file is emitted in the same call.
            Feed::File(_) => self.position(state),
            Feed::Pipe(_) => state.value("unsent", &mut self.batch.items),
        }
    }

    fn read(&mut self, out: &mut Output<'_, T>) -> Result<Read> {
        if self.catch_up()? {
            return Ok(Read::More);
        }
        let is_drained = self.batch.items.is_empty();
        if is_drained && !self.more.clone()? {
            return Ok(Read::End);
        }
        let room = match self.pace.as_mut().map(|pace| pace.due(out.now())) {
            None => out.room(),
            Some(Ok(due)) => out.room().min(due),
            Some(Err(moment)) => return Ok(Read::At(moment)),
        };
        match &mut self.feed {
            _ if !is_drained => {}
            Feed::File(parser) => self.more = parser.read(room, &mut self.batch),
            Feed::Pipe(queue) => {
                match queue.poll_next_unpin(&mut task::Context::from_waker(out.waker())) {
                    Poll::Ready(Some(message)) => (self.batch, self.more) = message,
                    Poll::Ready(None) if self.is_stopped => return Ok(Read::End),
                    Poll::Ready(None) => {
                        return Err(Error::new(format!("reading {} panicked", self.input)));
                    }
                    Poll::Pending => return Ok(Read::Pending),
                }
            }
        }
        for rejected in self.batch.rejects.drain(..) {
            out.reject(format_args!("line {} of {}", rejected.line, self.input), rejected.cause);
        }
        let count = room.min(self.batch.items.len());
        out.extend(self.batch.items.drain(..count));
        self.pace.iter_mut().for_each(|pace| pace.emitted(count));
        Ok(Read::More)
    }

    fn held(&self) -> usize {
        self.batch.items.len()
    }

    /// Rows taken from a pipe cannot be read again, so those that are queued are delivered.
    fn drains_on_stop(&mut self) -> bool {
        let Feed::Pipe(queue) = &mut self.feed else { return false };
        queue.close();
        (self.pace, self.is_stopped) = (None, true);
        true
    }
}
