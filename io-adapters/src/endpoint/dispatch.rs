//! From an endpoint to its adapter. Every source is the node `read` and every sink the node
//! `write`, so machines that were given different endpoints still run the same flow.
#![allow(unreachable_patterns, unused_variables, reason = "the arms depend on the features")]

use std::marker::PhantomData;

use rhea_core::ops::{Sink, SinkWriter, Source, SourceInfo, SourceReader, SourceStream};
use rhea_core::{Data, Error, Result, Stream};

use super::{Endpoint, EndpointOptions};
use crate::Message;

impl Endpoint {
    /// Emits each row or message as a `T`, which may be `serde_json::Value`.
    #[track_caller]
    pub fn read<T: Data>(&self) -> SourceStream<T> {
        self.read_with(&EndpointOptions::default())
    }

    /// The same as [`read`](Self::read), with options.
    #[track_caller]
    pub fn read_with<T: Data>(&self, options: &EndpointOptions) -> SourceStream<T> {
        match self {
            #[cfg(feature = "files")]
            Self::Table(path) => crate::files::read_csv(path),
            #[cfg(feature = "files")]
            Self::JsonLines(path) => crate::files::read_jsonl(path),
            #[cfg(feature = "mqtt")]
            Self::Mqtt { broker, topic } => options.mqtt(broker, topic).items(),
            #[cfg(feature = "zenoh")]
            Self::Zenoh { address, key } => options.zenoh(address, key).items(),
            #[cfg(feature = "ros1")]
            Self::Ros1(topic) => options.ros1(topic).subscribe(),
            #[cfg(feature = "ros2")]
            Self::Ros2(topic) => options.ros2(topic).subscribe(),
            #[cfg(feature = "mcap")]
            Self::Mcap { path, topic } => options.mcap(path, topic.as_deref()).items(),
            _ => Stream::from_source(Unreadable(self.refusal("read"), PhantomData)),
        }
    }

    /// The same as [`read_with`](Self::read_with), each item with its topic or Zenoh key. A file
    /// of rows gives its own name as the topic.
    #[track_caller]
    pub fn read_messages<T: Data>(&self, options: &EndpointOptions) -> SourceStream<Message<T>> {
        match self {
            #[cfg(feature = "mqtt")]
            Self::Mqtt { broker, topic } => options.mqtt(broker, topic).messages(),
            #[cfg(feature = "zenoh")]
            Self::Zenoh { address, key } => options.zenoh(address, key).messages(),
            #[cfg(feature = "mcap")]
            Self::Mcap { path, topic } => options.mcap(path, topic.as_deref()).with_topics(),
            _ => {
                let name = self.topic().map_or_else(|| self.to_string(), String::from);
                self.read_with::<T>(options).convert(move || {
                    let name = name.clone();
                    move |item| Ok(Message::new(name.clone(), item))
                })
            }
        }
    }

    /// A sink that writes each item to it.
    pub fn write(&self) -> EndpointSink {
        self.write_with(&EndpointOptions::default())
    }

    /// The same as [`write`](Self::write), with options.
    pub fn write_with(&self, options: &EndpointOptions) -> EndpointSink {
        EndpointSink { endpoint: self.clone(), options: options.clone() }
    }

    fn refusal(&self, verb: &str) -> Error {
        Error::new(format!("cannot {verb} `{self}`")).help(match self {
            Self::Http(_) if verb == "read" => "an HTTP endpoint is a sink only".into(),
            _ => format!("build with Rhea's feature `{}`", self.feature()),
        })
    }
}

/// The sink of any [`Endpoint`].
#[derive(Clone, Debug)]
#[must_use]
pub struct EndpointSink {
    endpoint: Endpoint,
    options: EndpointOptions,
}

impl<T: Data> Sink<T> for EndpointSink {
    type Writer = Box<dyn SinkWriter<T>>;

    fn op(&self) -> &'static str {
        "write"
    }

    fn skill(&self) -> Option<&'static str> {
        matches!(self.endpoint, Endpoint::Ros1(_) | Endpoint::Ros2(_))
            .then(|| self.endpoint.feature())
    }

    /// Always, since the machine that sends the items may not know where they go.
    fn reads_time(&self) -> bool {
        true
    }

    fn open(&self) -> Result<Self::Writer> {
        #[allow(dead_code, reason = "a build may have no adapter")]
        fn open<T: Data>(sink: impl Sink<T>) -> Result<Box<dyn SinkWriter<T>>> {
            Ok(Box::new(sink.open()?))
        }
        let options = &self.options;
        match &self.endpoint {
            #[cfg(feature = "files")]
            Endpoint::Table(path) => open(crate::files::csv(path)),
            #[cfg(feature = "files")]
            Endpoint::JsonLines(path) => open(crate::files::jsonl(path)),
            #[cfg(feature = "mqtt")]
            Endpoint::Mqtt { broker, topic } => {
                let sink = crate::mqtt::publish(topic)
                    .broker(options.broker(broker))
                    .payload(options.payload);
                open(if options.retain { sink.retain() } else { sink })
            }
            #[cfg(feature = "zenoh")]
            Endpoint::Zenoh { address, key } => open(
                crate::zenoh::publish(key)
                    .session(options.session(address))
                    .payload(options.payload),
            ),
            #[cfg(feature = "http")]
            Endpoint::Http(url) => {
                open(crate::http::by_url(url).give_up_after(options.give_up_after))
            }
            #[cfg(feature = "ros1")]
            Endpoint::Ros1(topic) => open(options.publisher(options.ros1(topic).publish())),
            #[cfg(feature = "ros2")]
            Endpoint::Ros2(topic) => open(options.publisher(options.ros2(topic).publish())),
            #[cfg(feature = "mcap")]
            Endpoint::Mcap { path, topic } => {
                use crate::mcap::McapSink;
                let sink = topic.iter().fold(McapSink::new(path), |sink, topic| sink.topic(topic));
                open(options.typed(sink, McapSink::message_type))
            }
            other => Err(other.refusal("write")),
        }
    }
}

struct Unreadable<T>(Error, PhantomData<fn() -> T>);

impl<T: Data> Source for Unreadable<T> {
    type Item = T;
    type Reader = Self;

    fn info(&self) -> SourceInfo {
        SourceInfo::replayable("read")
    }

    fn open(&self) -> Result<Self> {
        Err(self.0.clone())
    }
}

impl<T: Data> SourceReader<T> for Unreadable<T> {
    fn read(&mut self, _: &mut rhea_core::operator::Output<'_, T>) -> Result<rhea_core::ops::Read> {
        Err(self.0.clone())
    }
}
