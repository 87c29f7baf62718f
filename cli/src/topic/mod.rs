//! `rhea topic`: looks at any endpoint, or writes to it.

mod echo;
mod hz;
mod list;
mod publish;

use rhea::{Endpoint, EndpointOptions, Payload, Status, Terminal};

use crate::connection::{self, Connection};
use crate::error::Error;
use crate::output::Format;

/// Lists, prints, measures or publishes the messages of any endpoint
#[derive(clap::Subcommand)]
#[command(after_help = "\
Examples:
  rhea topic list mqtt://127.0.0.1:1883
  rhea topic echo 'mqtt://127.0.0.1:1883/plant/#' --with-topic
  rhea topic hz ros2:/scan
  echo '{\"data\": \"hello\"}' | rhea topic pub ros1:/chatter --type std_msgs/String")]
pub(crate) enum Topic {
    List(list::List),
    Echo(echo::Echo),
    Pub(publish::Publish),
    Hz(hz::Hz),
}

impl Topic {
    pub fn run(self, format: Format) -> Result<(), Error> {
        match self {
            Self::List(list) => list.run(format),
            Self::Echo(echo) => echo.run(),
            Self::Pub(publish) => publish.run(),
            Self::Hz(hz) => hz.run(format),
        }
    }
}

/// The flags that every subcommand has.
#[derive(clap::Args)]
struct Target {
    /// Such as mqtt://HOST:PORT/TOPIC, zenoh://HOST:PORT/KEY, ros2:/scan, run.mcap#/scan or a file
    endpoint: String,
    /// MQTT and Zenoh: the format of payloads, json, msgpack, text or raw (as Base64)
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    payload: Payload,
    #[command(flatten)]
    connection: Connection,
}

impl Target {
    fn endpoint(&self) -> Result<Endpoint, Error> {
        connection::endpoint(&self.endpoint)
    }

    fn options(&self) -> EndpointOptions {
        let mut options = self.connection.options();
        options.payload = self.payload;
        options
    }

    fn run(&self, sink: Terminal) -> Result<Status, Error> {
        self.connection.run([sink])
    }
}
