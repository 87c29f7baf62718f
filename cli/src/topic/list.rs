//! `rhea topic list`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use rhea::{Endpoint, Payload, Stream};
use serde::Serialize;

use super::Target;
use crate::error::Error;
use crate::output::Format;

const MAX_TOPICS: usize = 100_000;

/// Lists the topics of a ROS graph or a recording, or those heard on MQTT or Zenoh
#[derive(clap::Args)]
pub(crate) struct List {
    #[command(flatten)]
    target: Target,
    /// MQTT and Zenoh: how long to listen
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = humantime::parse_duration)]
    duration: Duration,
}

#[derive(Serialize)]
struct Entry {
    topic: String,
    #[serde(rename = "type")]
    type_name: Option<String>,
    /// How many were heard.
    messages: Option<u64>,
}

#[derive(Serialize)]
struct Topics(Vec<Entry>);

impl fmt::Display for Topics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |text: &str| text.replace(char::is_control, "\u{fffd}");
        self.0.iter().try_for_each(|entry| match &entry.type_name {
            Some(name) => writeln!(f, "{}\t{}", shown(&entry.topic), shown(name)),
            None => writeln!(f, "{}", shown(&entry.topic)),
        })
    }
}

impl List {
    pub fn run(self, format: Format) -> Result<(), Error> {
        let or_all = |topic: String, all: &str| if topic.is_empty() { all.into() } else { topic };
        let endpoint = self.target.endpoint()?;
        let typed = match endpoint.clone() {
            Endpoint::Mqtt { broker, topic } => {
                return format
                    .print(&self.listen(&Endpoint::Mqtt { broker, topic: or_all(topic, "#") })?);
            }
            Endpoint::Zenoh { address, key } => {
                return format
                    .print(&self.listen(&Endpoint::Zenoh { address, key: or_all(key, "**") })?);
            }
            Endpoint::Ros1(_) => rhea::ros1::topics(),
            Endpoint::Ros2(_) => rhea::ros2::topics(),
            Endpoint::Mcap { path, .. } => rhea::mcap::channels(path).map(|channels| {
                channels.into_iter().map(|(it, _)| (it.topic, it.type_name)).collect()
            }),
            _ => {
                let help = "name a broker, a Zenoh router, ros1:, ros2: or a recording";
                return Err(Error::usage(format!("`{endpoint}` has no topics"), help));
            }
        };
        let typed = typed.map_err(|error| Error::Failed(error.to_string()))?.into_iter();
        let wanted = typed.filter(|(topic, _)| topic.starts_with(endpoint.topic().unwrap_or("")));
        let entries = wanted.map(|(topic, name)| Entry {
            topic,
            type_name: Some(name).filter(|name| !name.is_empty()),
            messages: None,
        });
        format.print(&Topics(entries.collect()))
    }

    fn listen(&self, endpoint: &Endpoint) -> Result<Topics, Error> {
        let mut options = self.target.options();
        // An absent broker must not pass for one with no topics.
        (options.payload, options.give_up_after) = (Payload::Raw, Some(Duration::ZERO));
        let heard = Arc::new(Mutex::new(BTreeMap::<String, u64>::new()));
        let noted = heard.clone();
        let messages =
            endpoint.read_messages::<Bytes>(&options).take_until(Stream::timer(self.duration));
        self.target.run(messages.for_each(move |message| {
            let mut heard = noted.lock().expect("no holder panics");
            if heard.len() < MAX_TOPICS {
                *heard.entry(message.topic).or_default() += 1;
            }
        }))?;
        let heard = std::mem::take(&mut *heard.lock().expect("no holder panics"));
        if heard.len() == MAX_TOPICS {
            eprintln!("warning: only the first {MAX_TOPICS} topics are listed");
        }
        let entry = |(topic, count)| Entry { topic, type_name: None, messages: Some(count) };
        Ok(Topics(heard.into_iter().map(entry).collect()))
    }
}
