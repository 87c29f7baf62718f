//! `rhea topic echo`.

use rhea::{Data, Stream, files};
use serde_json::Value;

use super::Target;
use crate::error::Error;

/// Prints each message as a line of JSON
#[derive(clap::Args)]
pub(crate) struct Echo {
    #[command(flatten)]
    target: Target,
    /// Exit after this many messages
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Print {"topic", "payload", "retained"} for each
    #[arg(long)]
    with_topic: bool,
}

impl Echo {
    pub fn run(self) -> Result<(), Error> {
        let (endpoint, options) = (self.target.endpoint()?, self.target.options());
        if self.with_topic {
            self.print(&endpoint.read_messages::<Value>(&options))
        } else {
            self.print(&endpoint.read_with::<Value>(&options))
        }
    }

    fn print<T: Data>(&self, messages: &Stream<T>) -> Result<(), Error> {
        let messages = self.count.map_or(messages.clone(), |count| messages.take(count));
        self.target.run(messages.sink(files::jsonl("-"))).map(drop)
    }
}
