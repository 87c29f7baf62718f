//! Writes a stream to a series of files.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use std::time::Duration;

use rhea_core::executor::End;
use rhea_core::operator::Context;
use rhea_core::ops::{Sink, SinkWriter};
use rhea_core::state::{CommitWatch, State};
use rhea_core::{Clock, Data, Error, Moment, Result, Timestamp};

use super::encode::Encoder;
use super::output::{Extent, Output};
use super::sink::explain;
use crate::endpoint::format_extension;

/// Writes files named after `path` and the time at which each was begun, in the format that `path`
/// shows: `log.csv` gives `log-20240301T100000Z-000.csv`, and so on. None is ever overwritten.
pub fn rotating(path: impl Into<PathBuf>) -> RotatingSink {
    RotatingSink { path: path.into(), max_bytes: 64 << 20, max_age: Duration::MAX }
}

/// A sink that begins a new file when the last is large or old. See [`rotating`].
#[derive(Clone, Debug)]
#[must_use]
pub struct RotatingSink {
    path: PathBuf,
    max_bytes: u64,
    max_age: Duration,
}

impl RotatingSink {
    /// A file ends with the row that brings it to this size, before compression. The default is
    /// 64 MiB.
    pub fn max_bytes(self, max_bytes: u64) -> Self {
        Self { max_bytes, ..self }
    }

    /// An item that finds the file this old begins the next.
    pub fn max_age(self, max_age: Duration) -> Self {
        Self { max_age, ..self }
    }

    fn begin(&self, wall: Timestamp, now: Moment) -> io::Result<Part> {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let format = format_extension(&self.path);
        let gzip = if name.to_ascii_lowercase().ends_with(".gz") { 3 } else { 0 };
        let (stem, ending) =
            name.split_at(name[..name.len() - gzip].rfind('.').unwrap_or(name.len() - gzip));
        let time = Timestamp::from_secs(wall.as_millis().div_euclid(1000))
            .to_string()
            .replace(['-', ':'], "");
        let mut number = 0;
        let path = loop {
            let path = self.path.with_file_name(format!("{stem}-{time}-{number:03}{ending}"));
            match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                made => break made.map(|_| path)?,
            }
        };
        let encoder = match format.as_deref() {
            Some("csv" | "txt" | "dat") => Encoder::table(b','),
            Some("tsv") => Encoder::table(b'\t'),
            _ => Encoder::JsonLines,
        };
        Ok(Part {
            output: Output::check(&path)?,
            encoder,
            buffer: Vec::new(),
            bytes: 0,
            begun: now,
        })
    }
}

impl<T: Data> Sink<T> for RotatingSink {
    type Writer = RotatingWriter;

    fn op(&self) -> &'static str {
        "write"
    }

    fn open(&self) -> Result<RotatingWriter> {
        Output::check(&self.path).map_err(|error| explain(&self.path, error))?;
        Ok(RotatingWriter { sink: self.clone(), clock: None, part: None, watch: None })
    }
}

struct Part {
    output: Output,
    encoder: Encoder,
    buffer: Vec<u8>,
    bytes: u64,
    begun: Moment,
}

/// A part's path, its extent, its encoder, its bytes before compression, and when it was begun.
type SavedPart = (PathBuf, Option<Extent>, Encoder, u64, Moment);

impl Part {
    fn commit(&mut self, state: &mut State<'_>) -> Result<SavedPart> {
        let extent = self.output.commit(state)?;
        Ok((self.output.path().into(), extent, self.encoder.clone(), self.bytes, self.begun))
    }

    /// Nothing, if the file has been taken away since, as finished ones are.
    fn resume((path, extent, encoder, bytes, begun): SavedPart) -> Result<Option<Self>> {
        let mut output = Output::check(&path).map_err(|error| explain(&path, error))?;
        let goes_on = extent.map_or(Ok(true), |extent| output.rewind(extent))?;
        Ok(goes_on.then_some(Self { output, encoder, buffer: Vec::new(), bytes, begun }))
    }

    fn flush(&mut self, path: &Path) -> Result<()> {
        self.bytes += self.buffer.len() as u64;
        let written = self.output.write(&self.buffer).and_then(|()| self.output.flush());
        self.buffer.clear();
        written.map_err(|error| explain(path, error))
    }
}

/// An open [`RotatingSink`].
pub struct RotatingWriter {
    sink: RotatingSink,
    clock: Option<Arc<dyn Clock>>,
    part: Option<Part>,
    /// Where it is durable. A file is written only once a commit has its name.
    watch: Option<CommitWatch>,
}

impl RotatingWriter {
    fn finish(&mut self) -> Result<()> {
        let Some(mut part) = self.part.take() else { return Ok(()) };
        part.flush(&self.sink.path)?;
        part.output
            .finish(true, self.watch.is_some())
            .map_err(|error| explain(&self.sink.path, error))
    }

    fn write<T: Data>(&mut self, items: &mut Vec<T>, waker: &Waker) -> Poll<Result<()>> {
        let clock = self.clock.clone().expect("a writer is started first");
        let (now, RotatingSink { path, max_bytes, max_age }) = (clock.now(), &self.sink.clone());
        if self
            .part
            .as_ref()
            .is_some_and(|part| part.bytes > 0 && now.since(part.begun) >= *max_age)
        {
            self.finish()?;
        }
        for (taken, item) in items.iter().enumerate() {
            let part = match &mut self.part {
                Some(part) => part,
                none => {
                    self.watch.as_mut().map(CommitWatch::step);
                    none.insert(self.sink.begin(clock.wall(), now).map_err(|it| explain(path, it))?)
                }
            };
            if self.watch.as_ref().is_some_and(|watch| watch.poll(waker).is_pending()) {
                items.drain(..taken);
                return Poll::Pending;
            }
            if let Err(cause) = part.encoder.encode(item, &mut part.buffer) {
                self.finish()?;
                return Poll::Ready(Err(Error::new(format!(
                    "cannot write `{}`: {cause}",
                    path.display()
                ))
                .help(
                    "map the items to a struct that JSON can hold, with the same fields in each",
                )));
            }
            if part.bytes + part.buffer.len() as u64 >= *max_bytes {
                self.finish()?;
            }
        }
        items.clear();
        Poll::Ready(self.part.iter_mut().try_for_each(|part| part.flush(path)))
    }
}

impl<T: Data> SinkWriter<T> for RotatingWriter {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        self.clock = Some(cx.environment().clock.clone());
        self.watch = cx.is_durable().then(CommitWatch::default);
        Ok(())
    }

    fn rewinds(&self) -> bool {
        true
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        self.watch.iter_mut().for_each(|watch| watch.follow(state));
        let mut saved = self.part.as_mut().map(|part| part.commit(state)).transpose()?;
        state.value("part", &mut saved)?;
        if state.is_restoring() {
            self.part = saved.map(Part::resume).transpose()?.flatten();
        }
        Ok(())
    }

    fn poll_write(&mut self, items: &mut Vec<T>, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        self.write(items, cx.waker())
    }

    fn poll_close(&mut self, _: &End, _: &mut task::Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(self.finish())
    }
}
