//! `rhea topic`: looks at any endpoint, or writes to it.

mod echo;
mod hz;
mod list;
mod publish;

use std::path::PathBuf;
use std::time::Duration;

use rhea::config::Config;
use rhea::{Endpoint, EndpointOptions, Flow, Payload, Status, Terminal};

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
    // Parsed here, since clap would repeat a wrong one, with any password in it.
    endpoint: String,
    /// MQTT and Zenoh: the format of payloads, json, msgpack, text or raw (as Base64)
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    payload: Payload,
    /// Zenoh: listen at the address, in place of connecting to it
    #[arg(long)]
    listen: bool,
    /// ROS: a .msg file or a directory of them, for types that are not built in
    #[arg(long = "msg", value_name = "PATH")]
    definitions: Vec<PathBuf>,
    /// Fail once the broker, router or server has been away for this long
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// The configuration whose [mqtt] table has the login [default: ./rhea.toml, if there is one]
    #[arg(long, value_name = "FILE", env = "RHEA_CONFIG")]
    config: Option<PathBuf>,
}

impl Target {
    fn endpoint(&self) -> Result<Endpoint, Error> {
        self.endpoint.parse().map_err(|error: rhea::EndpointError| Error::Usage(error.to_string()))
    }

    fn options(&self) -> EndpointOptions {
        let mut options = EndpointOptions::default();
        (options.payload, options.listen, options.give_up_after) =
            (self.payload, self.listen, Some(self.timeout));
        options.definitions =
            self.definitions.iter().fold(options.definitions, |all, path| all.path(path));
        options
    }

    /// Runs `sink` on this computer alone, whatever fleet the configuration describes.
    fn run(&self, sink: Terminal) -> Result<Status, Error> {
        let mut config = Config::default();
        config.mqtt = rhea::config::load(self.config.as_deref())?.mqtt;
        let flow = Flow::new("topic", [sink]).args(rhea::Args::default()).config(config);
        flow.run().map_err(|failure| {
            // The node and its line are this command's, not the user's.
            let (text, cause) = (failure.error().to_string(), failure.error().cause());
            Error::Failed(text[text.find(cause).unwrap_or(0)..].into())
        })
    }
}
