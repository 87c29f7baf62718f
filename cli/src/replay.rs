//! `rhea replay`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use rhea::mcap::{self, Reader};
use rhea::msgs::{Channel, Encoding, MessageType, Packet};
use rhea::{Endpoint, EndpointOptions, Payload, Stream, Terminal, mqtt, ros1, ros2, zenoh};

use crate::connection::{Connection, endpoint};
use crate::error::Error;

/// Sends a recording's messages to an endpoint, at the pace at which they came
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rhea replay run.mcap --to ros2:/
  rhea replay night.mcap --to mqtt://127.0.0.1:1883/ --speed 60")]
pub(crate) struct Replay {
    /// The recording, or one of its topics as in run.mcap#/scan
    recording: String,
    /// Where they go. After ros2:/ or mqtt://HOST:PORT/, each topic keeps its name
    #[arg(long, value_name = "ENDPOINT")]
    to: String,
    /// How many times faster than recorded, or `max`
    #[arg(long, value_name = "X", default_value = "1", value_parser = speed)]
    speed: f64,
    /// ROS: the type of messages that were recorded as JSON [default: the one in use on the topic]
    #[arg(long = "type", value_name = "T")]
    message_type: Option<String>,
    /// ROS: how long subscribers get to connect before it starts
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = humantime::parse_duration)]
    delay: Duration,
    /// ROS: how long each topic's first message may wait for a subscriber
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    wait: Duration,
    #[command(flatten)]
    connection: Connection,
}

fn speed(text: &str) -> Result<f64, &'static str> {
    let speed = if text == "max" { Some(f64::INFINITY) } else { text.parse().ok() };
    speed.filter(|speed| *speed > 0.0).ok_or("give a number above 0, or `max`")
}

/// Where each recorded topic goes.
type Routes = BTreeMap<String, (String, Channel)>;

impl Replay {
    pub fn run(self) -> Result<(), Error> {
        let (from, to) = (endpoint(&self.recording)?, endpoint(&self.to)?);
        let Endpoint::Mcap { path, topic } = &from else {
            return Err(Error::usage(format!("`{from}` is not a recording"), "name an .mcap file"));
        };
        to.check_is_not(&from).map_err(|error| Error::Usage(error.to_string()))?;
        let (options, routes) = (self.connection.options(), routes(path, topic.as_deref(), &to)?);
        let reader = Reader::new(path).speed(self.speed).definitions(options.definitions.clone());
        let reader = routes.keys().fold(reader, Reader::topic);
        let route = {
            let routes = routes.clone();
            move |packet: &Packet| {
                routes.get(&packet.channel.topic).map(|to| to.0.clone()).unwrap_or_default()
            }
        };
        let sinks = match &to {
            Endpoint::Ros1(_) | Endpoint::Ros2(_) => self.to_ros(reader, &routes, &to, &options),
            Endpoint::Mqtt { broker, .. } => {
                let broker = mqtt::Broker::new(broker).give_up_after(options.give_up_after);
                let sink = mqtt::publish_to(route).broker(broker).payload(Payload::Raw);
                vec![reader.ros_as(Encoding::Json).items().sink(sink.body(|it| it.data.clone()))]
            }
            Endpoint::Zenoh { address, .. } => {
                let session = match options.listen {
                    true => zenoh::Session::listen(address),
                    false => zenoh::Session::connect(address),
                };
                let sink =
                    zenoh::publish_to(route).session(session.give_up_after(options.give_up_after));
                let sink = sink.payload(Payload::Raw).body(|it| it.data.clone());
                vec![reader.ros_as(Encoding::Json).items().sink(sink)]
            }
            Endpoint::Mcap { .. } => {
                vec![reader.items::<Packet>().sink(to.write_with(&options))]
            }
            _ => vec![reader.items::<serde_json::Value>().sink(to.write_with(&options))],
        };
        let status = self.connection.run(sinks)?;
        match status.nodes.iter().map(|node| node.rejected + node.dropped).sum() {
            0u64 => Ok(()),
            lost => Err(Error::failed(
                format!("{lost} of the messages were not delivered"),
                "the warnings above say why",
            )),
        }
    }

    fn to_ros(
        &self,
        reader: Reader,
        routes: &Routes,
        to: &Endpoint,
        options: &EndpointOptions,
    ) -> Vec<Terminal> {
        let packets =
            Stream::timer(self.delay).filter_map(|_| None).concat(reader.items::<Packet>());
        let mut topics = BTreeMap::<_, Vec<_>>::new();
        routes.values().for_each(|(topic, channel)| topics.entry(topic).or_default().push(channel));
        let definitions = || options.definitions.clone();
        let named = || self.message_type.iter().map(|name| MessageType::new(name, definitions()));
        let sinks = topics.into_iter().map(|(topic, channels)| {
            let publisher = if matches!(to, Endpoint::Ros1(_)) {
                let topic = ros1::Topic::new(topic)
                    .give_up_after(options.give_up_after)
                    .definitions(definitions());
                named().fold(topic, ros1::Topic::message_type).publish()
            } else {
                named()
                    .fold(
                        ros2::Topic::new(topic).definitions(definitions()),
                        ros2::Topic::message_type,
                    )
                    .publish()
            };
            let own: Vec<_> = channels.iter().map(|channel| channel.topic.clone()).collect();
            let packets = packets.filter(move |packet| own.contains(&packet.channel.topic));
            packets.sink(publisher.like(channels[0].clone()).wait_for_subscriber(self.wait))
        });
        sinks.collect()
    }
}

fn routes(path: &Path, only: Option<&str>, to: &Endpoint) -> Result<Routes, Error> {
    let bare = |topic: &str| topic.trim_start_matches('/').to_owned();
    let recorded = mcap::channels(path).map_err(|error| Error::Failed(error.to_string()))?;
    let mut channels: Vec<_> = recorded.iter().map(|(channel, _)| channel).collect();
    let target = to.topic().unwrap_or_default();
    let is_pattern = target.contains(['#', '+', '*']);
    match only {
        Some(only) => channels.retain(|channel| bare(&channel.topic) == bare(only)),
        None if is_pattern => {
            channels.retain(|channel| matches(&bare(target), &bare(&channel.topic)))
        }
        None if channels.iter().any(|channel| bare(&channel.topic) == bare(target)) => {
            channels.retain(|channel| bare(&channel.topic) == bare(target));
        }
        None => {}
    }
    if channels.is_empty() {
        let (path, wanted) = (path.display(), only.unwrap_or(target));
        let help = format!("`rhea topic list {path}` shows what it has");
        return Err(Error::usage(format!("`{path}` has no topic `{wanted}` to replay"), help));
    }
    let route = |channel: &Channel| match &channel.topic {
        // Zenoh has no first slash, and in MQTT only a topic that was recorded there should.
        topic
            if matches!(to, Endpoint::Mqtt { .. })
                && channel.type_name.is_empty()
                && (is_pattern || target.is_empty()) =>
        {
            topic.clone()
        }
        topic if is_pattern => bare(topic),
        topic if target.is_empty() || target.ends_with('/') => format!("{target}{}", bare(topic)),
        _ => target.to_owned(),
    };
    Ok(channels.into_iter().map(|it| (it.topic.clone(), (route(it), it.clone()))).collect())
}

/// With the wildcards of MQTT or Zenoh: `+` or `*` for one level, and `#` or `**` for any number.
fn matches(pattern: &str, topic: &str) -> bool {
    let levels: Vec<_> = topic.split('/').collect();
    // Whether the pattern so far can take each number of levels.
    let mut taken: Vec<_> = (0..=levels.len()).map(|count| count == 0).collect();
    for part in pattern.split('/') {
        taken = Vec::from_iter((0..=levels.len()).map(|count| match part {
            "#" | "**" => taken[..=count].contains(&true),
            _ => count > 0 && taken[count - 1] && ["+", "*", levels[count - 1]].contains(&part),
        }));
    }
    taken[levels.len()]
}
