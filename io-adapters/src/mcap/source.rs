//! A recording as the source of a stream.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use rhea_core::operator::Output;
use rhea_core::ops::{Read, Source, SourceInfo, SourceReader, SourceStream};
use rhea_core::state::State;
use rhea_core::{Data, Error, Moment, Result, Stream, Timestamp};

use super::scan::{Found, Scan};
use crate::Message;
use crate::bookmark::Bookmark;
use crate::msgs::{Decoder, Definitions, Encoder, Encoding, Packet, Typing};

/// How much one read looks at before it lets other nodes run.
const READ_MESSAGES: usize = 4096;
const READ_BYTES: usize = 1 << 20;

/// Reads the messages of a recording, in the order in which they were written.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    path: PathBuf,
    topics: BTreeSet<String>,
    speed: Option<f64>,
    typing: Typing,
    ros_as: Option<Encoding>,
}

impl Reader {
    /// Reads every topic at full speed.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let (topics, typing) = Default::default();
        Self { path: path.into(), topics, speed: None, typing, ros_as: None }
    }

    /// Reads only this topic, and any others that are named so.
    pub fn topic(mut self, topic: impl Into<String>) -> Self {
        self.topics.insert(topic.into());
        self
    }

    /// Paces the messages by their recorded times: 1.0 is as it happened, and 2.0 twice as fast.
    /// Time counts from the file's first message of any topic, so several readers keep in step.
    pub fn speed(mut self, speed: f64) -> Self {
        self.speed = Some(speed);
        self
    }

    /// Where to find the definitions that the recording lacks.
    pub fn definitions(mut self, definitions: Definitions) -> Self {
        self.typing.definitions = definitions;
        self
    }

    /// Converts ROS messages to this encoding, which matters where they are read as [`Packet`]s.
    #[doc(hidden)]
    pub fn ros_as(mut self, encoding: Encoding) -> Self {
        self.ros_as = Some(encoding);
        self
    }

    /// Emits each message as a `T`: a message type, any struct with some of its fields,
    /// `serde_json::Value`, or an undecoded [`Packet`].
    ///
    /// - **Completion:** completes at the end of the file, with a warning if it is cut short.
    /// - **Errors:** fails if the file is damaged, lacks the topic, has another type on it, or has
    ///   no message that can be read. A single such message is a reject.
    /// - **Backpressure:** reads only while its consumers have room.
    #[track_caller]
    pub fn items<T: Data>(self) -> SourceStream<T> {
        Stream::from_source(Recording::<T, T>(self, |_, item| item))
    }

    /// The same, each with the topic that it was recorded on.
    #[track_caller]
    pub(crate) fn with_topics<T: Data>(self) -> SourceStream<Message<T>> {
        Stream::from_source(Recording::<T, Message<T>>(self, |packet, item| {
            Message::new(packet.channel.topic.as_str(), item)
        }))
    }

    fn wants(&self, topic: &str) -> bool {
        self.topics.is_empty() || self.topics.iter().any(|own| is_same(own, topic))
    }
}

/// ROS 1 recorded names with and without the first slash.
fn is_same(a: &str, b: &str) -> bool {
    a.trim_start_matches('/') == b.trim_start_matches('/')
}

/// Makes the item that is emitted from a packet and what it was decoded to.
type Wrap<T, U> = fn(&Packet, T) -> U;

struct Recording<T, U>(Reader, Wrap<T, U>);

impl<T: Data, U: Data> Source for Recording<T, U> {
    type Item = U;
    type Reader = Playing<T, U>;

    fn info(&self) -> SourceInfo {
        SourceInfo::replayable("read")
    }

    fn open(&self) -> Result<Playing<T, U>> {
        if let Some(speed) = self.0.speed.filter(|speed| speed.is_nan() || *speed <= 0.0) {
            return Err(Error::new(format!("cannot play at a speed of {speed}"))
                .help("give a speed above 0"));
        }
        Ok(Playing {
            scan: Scan::open(&self.0.path)?,
            decoder: Decoder::new(self.0.typing.of::<T>()),
            converter: self.0.ros_as.map(|to| Encoder::new(self.0.typing.clone(), None, Some(to))),
            options: self.0.clone(),
            wrap: self.1,
            early: None,
            origin: None,
            has_emitted: false,
            first_reject: None,
            bookmark: Bookmark::default(),
        })
    }
}

struct Playing<T, U> {
    options: Reader,
    scan: Scan,
    decoder: Decoder,
    converter: Option<Encoder>,
    wrap: Wrap<T, U>,
    /// A message that is not yet due.
    early: Option<Packet>,
    /// The time of the file's first message, and when that was played.
    origin: Option<(Timestamp, Moment)>,
    has_emitted: bool,
    first_reject: Option<Error>,
    bookmark: Bookmark,
}

impl<T: Data, U> Playing<T, U> {
    fn due(&mut self, time: Timestamp, now: Moment) -> Moment {
        let Some(speed) = self.options.speed else { return now };
        let (first, start) = *self.origin.get_or_insert((time, now));
        let wait = Duration::try_from_secs_f64(time.since(first).as_secs_f64() / speed);
        start + wait.unwrap_or(Duration::MAX)
    }

    fn decode(&mut self, packet: &Packet) -> Result<Result<T>> {
        match self.converter.as_mut().filter(|_| packet.channel.is_ros()) {
            None => self.decoder.decode(packet),
            Some(converter) => converter
                .encode(packet)?
                .map_or_else(|cause| Ok(Err(cause)), |it| self.decoder.decode(&it)),
        }
    }

    /// Passes over some of the messages that a former run has read. Says whether there were any.
    fn catch_up(&mut self) -> Result<bool> {
        let file = format_args!("`{}`", self.options.path.display());
        let behind = self.bookmark.behind(file)?;
        for _ in 0..behind.min(READ_MESSAGES as u64) {
            match self.scan.next(|channel| self.options.wants(&channel.topic))? {
                Found::Packet(packet) => self.bookmark.pass(&packet.data),
                Found::Skipped(_) => {}
                Found::End => return Err(self.bookmark.changed(file)),
            }
        }
        Ok(behind > 0)
    }

    fn end(&mut self) -> Result<Read> {
        let path = self.options.path.display();
        let topics: BTreeSet<_> = self.scan.channels.values().map(|c| c.topic.as_str()).collect();
        let is_absent = |wanted: &&String| !topics.iter().any(|topic| is_same(topic, wanted));
        if let Some(absent) = self.options.topics.iter().find(is_absent) {
            let help = match Vec::from_iter(topics).join(", ") {
                topics if topics.is_empty() => "it has no topics at all".into(),
                topics => format!("it has: {topics}"),
            };
            return Err(Error::new(format!("`{path}` has no topic `{absent}`")).help(help));
        }
        match self.first_reject.take().filter(|_| !self.has_emitted) {
            Some(cause) => Err(Error::new(format!("no message of `{path}` can be read: {cause}"))
                .help("`rhea topic echo` shows their fields")),
            None => Ok(Read::End),
        }
    }
}

impl<T: Data, U: Data> SourceReader<U> for Playing<T, U> {
    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("has_emitted", &mut self.has_emitted)?;
        self.bookmark.state(state)
    }

    fn read(&mut self, out: &mut Output<'_, U>) -> Result<Read> {
        if self.catch_up()? {
            return Ok(Read::More);
        }
        let mut bytes = 0;
        for _ in 0..READ_MESSAGES {
            if out.is_full() || bytes > READ_BYTES {
                break;
            }
            let found = match self.early.take() {
                Some(packet) => Found::Packet(packet),
                None => self.scan.next(|channel| self.options.wants(&channel.topic))?,
            };
            let packet = match found {
                Found::Packet(packet) => packet,
                Found::Skipped(time) => {
                    self.due(time, out.now());
                    continue;
                }
                Found::End => return self.end(),
            };
            let due = self.due(packet.time, out.now());
            if due > out.now() {
                self.early = Some(packet);
                return Ok(Read::At(due));
            }
            bytes += packet.data.len();
            if out.is_durable() {
                self.bookmark.pass(&packet.data);
            }
            match self.decode(&packet)? {
                Ok(item) => {
                    out.push((self.wrap)(&packet, item));
                    self.has_emitted = true;
                }
                Err(cause) => {
                    let (path, topic) = (self.options.path.display(), &packet.channel.topic);
                    out.reject(format_args!("{path}#{topic} at {}", packet.time), &cause);
                    self.first_reject.get_or_insert(cause);
                }
            }
        }
        Ok(Read::More)
    }
}
