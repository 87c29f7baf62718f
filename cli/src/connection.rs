//! What the subcommands that read or write endpoints have in common.

use std::path::PathBuf;
use std::time::Duration;

use rhea::config::Config;
use rhea::{Endpoint, EndpointOptions, Flow, Status, Terminal};

use crate::error::Error;

/// Parsed here, since clap would repeat a wrong one, with any password in it.
pub(crate) fn endpoint(text: &str) -> Result<Endpoint, Error> {
    text.parse().map_err(|error: rhea::EndpointError| Error::Usage(error.to_string()))
}

#[derive(clap::Args)]
pub(crate) struct Connection {
    /// Zenoh: listen at the address, in place of connecting to it
    #[arg(long)]
    listen: bool,
    /// ROS: a .msg file or a directory of them, for types that are not built in
    #[arg(long = "msg", value_name = "PATH")]
    definitions: Vec<PathBuf>,
    /// Fail once the broker, router, master or server has been away for this long [default: 10s, but
    /// `record` waits for ever]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub timeout: Option<Duration>,
    /// The configuration whose [mqtt] table has the login [default: ./rhea.toml, if there is one]
    #[arg(long, value_name = "FILE", env = "RHEA_CONFIG")]
    config: Option<PathBuf>,
}

impl Connection {
    pub fn options(&self) -> EndpointOptions {
        let mut options = EndpointOptions::default();
        (options.listen, options.give_up_after) =
            (self.listen, self.timeout.or(Some(rhea::secs(10))));
        options.definitions =
            self.definitions.iter().fold(options.definitions, |all, path| all.path(path));
        options
    }

    /// Runs `sinks` on this computer alone, whatever fleet the configuration describes.
    pub fn run(&self, sinks: impl IntoIterator<Item = Terminal>) -> Result<Status, Error> {
        let mut config = Config::default();
        config.mqtt = rhea::config::load(self.config.as_deref())?.mqtt;
        let flow = Flow::new("topic", sinks).args(rhea::Args::default()).config(config);
        flow.run().map_err(|failure| {
            // The node and its line are this command's, not the user's.
            let (text, cause) = (failure.error().to_string(), failure.error().cause());
            Error::Failed(text[text.find(cause).unwrap_or(0)..].into())
        })
    }
}
