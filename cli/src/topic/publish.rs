//! `rhea topic pub`.

use rhea::files;
use serde_json::Value;

use super::Target;
use crate::error::Error;

/// Publishes each line of JSON on stdin, and exits once they are delivered
#[derive(clap::Args)]
pub(crate) struct Publish {
    #[command(flatten)]
    target: Target,
    /// ROS: the type, such as std_msgs/String [default: the one in use on the topic]
    #[arg(long = "type", value_name = "T")]
    message_type: Option<String>,
    /// Keep the last message for later subscribers: MQTT retains it, and ROS latches it
    #[arg(long)]
    retain: bool,
    /// ROS: how long the first message may wait for a subscriber
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = humantime::parse_duration)]
    wait: std::time::Duration,
}

impl Publish {
    pub fn run(self) -> Result<(), Error> {
        let mut options = self.target.options();
        (options.message_type, options.retain) = (self.message_type, self.retain);
        options.wait_for_subscriber = Some(self.wait);
        let sink = self.target.endpoint()?.write_with(&options);
        let status = self.target.run(files::read_jsonl::<Value>("-").sink(sink))?;
        match status.nodes.iter().map(|node| node.rejected + node.dropped).sum() {
            0u64 => Ok(()),
            lost => Err(Error::failed(
                format!("{lost} of the lines were not delivered"),
                "the warnings above say why",
            )),
        }
    }
}
