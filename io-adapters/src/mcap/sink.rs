//! A recording as the sink of a stream.

use std::any::TypeId;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{self, Poll};

use rhea_core::executor::End;
use rhea_core::operator::{Context, Tally};
use rhea_core::ops::{Sink, SinkWriter};
use rhea_core::state::State;
use rhea_core::{Data, Result, Timestamp};

use super::resume::Surplus;
use super::writer::{Former, Recording, Recordings};
use crate::msgs::{Encoder, Encoding, MessageType, Packet, Typing};

/// How a recording's chunks are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// The smallest.
    #[default]
    Zstd,
    /// Faster.
    Lz4,
    /// For what is compressed already, such as JPEG.
    None,
}

/// A sink that records each item at the item's time, and closes a chunk twice a second.
///
/// Message types are written as ROS 2 writes them, a [`Packet`] as it is, and all else as JSON.
/// An item that does not fit its type is rejected. Sinks of one flow that name the same file share
/// it. A file that exists is replaced at the first item, or when the stream ends without an error.
#[derive(Clone, Debug)]
#[must_use]
pub struct McapSink {
    path: PathBuf,
    topic: Option<String>,
    typing: Typing,
    encoding: Option<Encoding>,
    compression: Compression,
}

impl McapSink {
    /// Records [`Packet`]s, each under its own topic.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let (typing, compression) = Default::default();
        Self { path: path.into(), topic: None, typing, encoding: None, compression }
    }

    /// Records items of any type under this topic.
    pub fn topic(mut self, topic: impl Into<String>) -> Self {
        self.topic = Some(topic.into());
        self
    }

    /// The ROS type of items that are not of a built-in type.
    pub fn message_type(mut self, message_type: MessageType) -> Self {
        self.typing = message_type.into();
        self
    }

    /// Writes this encoding in place of the usual one.
    pub fn encoding(mut self, encoding: Encoding) -> Self {
        self.encoding = Some(encoding);
        self
    }

    /// Where sinks share a file, the first to start decides.
    pub fn compression(mut self, compression: Compression) -> Self {
        self.compression = compression;
        self
    }
}

impl<T: Data> Sink<T> for McapSink {
    type Writer = McapWriter;

    fn op(&self) -> &'static str {
        "write"
    }

    fn reads_time(&self) -> bool {
        TypeId::of::<T>() != TypeId::of::<Packet>()
    }

    fn open(&self) -> Result<McapWriter> {
        let mut encoder = Encoder::new(self.typing.of::<T>(), self.topic.clone(), self.encoding);
        if Sink::<T>::reads_time(self) {
            encoder.channel()?;
        }
        Ok(McapWriter {
            options: self.clone(),
            encoder,
            times: Vec::new(),
            started: None,
            committed: None,
            surplus: Surplus::default(),
            is_durable: false,
        })
    }
}

/// An open [`McapSink`].
pub struct McapWriter {
    options: McapSink,
    encoder: Encoder,
    times: Vec<Timestamp>,
    started: Option<(Arc<Recording>, Tally)>,
    /// How many messages the file had at the latest commit.
    committed: Option<u64>,
    surplus: Surplus,
    is_durable: bool,
}

impl<T: Data> SinkWriter<T> for McapWriter {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        let recordings = cx.environment().resources.get::<Recordings>();
        let McapSink { path, compression, .. } = &self.options;
        self.is_durable = cx.is_durable();
        let former = match self.committed.filter(|_| path.is_file() || !path.exists()) {
            Some(committed) => {
                self.surplus = Surplus::of(path, committed)?;
                Former::Kept
            }
            None if self.is_durable => Former::SetAside,
            None => Former::Replaced,
        };
        let recording = recordings.join(path, *compression, former)?;
        self.started = Some((recording, cx.tally()));
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        if let Some((recording, _)) = self.started.as_ref().filter(|_| self.surplus.is_empty()) {
            let (recording, messages) = (recording.clone(), recording.messages());
            if self.committed.replace(messages) != Some(messages) {
                state.before_commit(move || recording.sync());
            }
        }
        state.value("messages", &mut self.committed)
    }

    fn set_times(&mut self, times: &[Timestamp]) {
        if Sink::<T>::reads_time(&self.options) {
            times.clone_into(&mut self.times);
        }
    }

    fn poll_write(&mut self, items: &mut Vec<T>, _: &mut task::Context<'_>) -> Poll<Result<()>> {
        let (recording, tally) = self.started.as_ref().expect("a sink starts before it writes");
        for (index, item) in items.drain(..).enumerate() {
            match self.encoder.encode(&item)? {
                Ok(mut packet) => {
                    packet.time = self.times.get(index).copied().unwrap_or(packet.time);
                    if !self.surplus.has(&packet) {
                        recording.write(&packet)?;
                    }
                }
                Err(cause) => {
                    tally.count_rejected(format_args!(
                        "an item for `{}`: {cause}",
                        self.options.path.display()
                    ));
                }
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_close(&mut self, end: &End, _: &mut task::Context<'_>) -> Poll<Result<()>> {
        let Some((recording, _)) = self.started.take() else { return Poll::Ready(Ok(())) };
        if !matches!(end, End::Error(_)) {
            let has_channel = Sink::<T>::reads_time(&self.options);
            recording.declare(has_channel.then(|| self.encoder.channel()).transpose()?)?;
        }
        recording.leave()?;
        Poll::Ready(if self.is_durable { recording.sync() } else { Ok(()) })
    }
}

/// A flow that fails elsewhere, or runs out of time to stop, still leaves a whole file.
impl Drop for McapWriter {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.started.take().map(|(recording, _)| recording.leave()) {
            tracing::warn!("{error}");
        }
    }
}
