//! `rhea record`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use rhea::mcap::{self, Compression, McapSink};
use rhea::msgs::{Channel, Packet};
use rhea::{Endpoint, EndpointOptions, Payload, Stream};
use serde::Serialize;
use serde::de::IgnoredAny;

use crate::connection::{Connection, endpoint};
use crate::error::Error;

/// Records endpoints in an MCAP file, until they end or it is stopped
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rhea record ros2:/scan ros2:/odom --output run.mcap
  rhea record 'mqtt://127.0.0.1:1883/plant/#' --output night.mcap --duration 8h")]
pub(crate) struct Record {
    /// Such as ros2:/scan, 'mqtt://HOST:PORT/plant/#', zenoh://HOST:PORT/KEY or a file
    #[arg(required = true, value_name = "ENDPOINT")]
    endpoints: Vec<String>,
    /// The recording to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Replace the recording if it exists
    #[arg(long)]
    force: bool,
    /// How its chunks are compressed
    #[arg(long, default_value = "zstd", value_parser = ["zstd", "lz4", "none"])]
    compression: String,
    /// Exit after this many messages
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Exit after this long
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    #[command(flatten)]
    connection: Connection,
}

/// What a recording holds.
#[derive(Serialize)]
pub(crate) struct Recorded {
    topics: Vec<Topic>,
    /// Messages that were rejected or dropped on the way.
    lost: u64,
}

#[derive(Serialize)]
struct Topic {
    topic: String,
    messages: u64,
}

impl fmt::Display for Recorded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Topic { topic, messages } in &self.topics {
            writeln!(f, "{}\t{messages}", topic.replace(char::is_control, "\u{fffd}"))?;
        }
        let recorded: u64 = self.topics.iter().map(|topic| topic.messages).sum();
        writeln!(f, "{recorded} messages recorded, {} lost", self.lost)
    }
}

impl Record {
    pub fn run(self) -> Result<Recorded, Error> {
        let output = Endpoint::Mcap { path: self.output.clone(), topic: None };
        let (mut options, mut inputs) = (self.connection.options(), Vec::new());
        // One source that is away must not end the recording of the others.
        options.give_up_after = self.connection.timeout;
        for text in &self.endpoints {
            let input = endpoint(text)?;
            output.check_is_not(&input).map_err(|error| Error::Usage(error.to_string()))?;
            inputs.push(packets(&input, options.clone()));
        }
        if !self.force && self.output.metadata().is_ok_and(|about| about.len() > 0) {
            let cause = format!("`{}` exists", self.output.display());
            return Err(Error::usage(cause, "name another file, or replace it with --force"));
        }
        let all = Stream::merge_all(inputs);
        let all = self.count.map_or(all.clone(), |count| all.take(count));
        let all = self.duration.map_or(all.clone(), |limit| all.take_until(Stream::timer(limit)));
        let sink = McapSink::new(&self.output).compression(match self.compression.as_str() {
            "lz4" => Compression::Lz4,
            "none" => Compression::None,
            _ => Compression::Zstd,
        });
        let status = self.connection.run([all.sink(sink)])?;
        let channels =
            mcap::channels(&self.output).map_err(|error| Error::Failed(error.to_string()))?;
        let topics = channels.into_iter().map(|(it, messages)| Topic { topic: it.topic, messages });
        let lost = status.nodes.iter().map(|node| node.rejected + node.dropped).sum();
        Ok(Recorded { topics: topics.collect(), lost })
    }
}

fn packets(input: &Endpoint, mut options: EndpointOptions) -> Stream<Packet> {
    let packet = |channel, data: Bytes| Packet::new(channel, SystemTime::now().into(), data);
    match input {
        Endpoint::Mqtt { .. } | Endpoint::Zenoh { .. } => {
            options.payload = Payload::Raw;
            input.read_messages::<Bytes>(&options).map(move |message| {
                let is_json = serde_json::from_slice::<IgnoredAny>(&message.payload).is_ok();
                let channel = Channel::new(message.topic, if is_json { "json" } else { "raw" });
                packet(Arc::new(channel), message.payload)
            })
        }
        Endpoint::Table(path) | Endpoint::JsonLines(path) => {
            let channel = Arc::new(Channel::new(topic_of(path), "json"));
            let rows = input.read_with::<serde_json::Value>(&options);
            rows.map(move |row| packet(channel.clone(), row.to_string().into()))
        }
        _ => input.read_with(&options).into(),
    }
}

fn topic_of(file: &Path) -> String {
    match file.file_prefix().unwrap_or_default().to_string_lossy() {
        name if name == "-" => "/stdin".into(),
        name => format!("/{name}"),
    }
}
