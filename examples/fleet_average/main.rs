//! The average over a whole fleet, on every machine, with or without the coordinator.

mod average;
mod demo;

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use rhea::Endpoint;
use rhea::files::Reader;

/// Every machine with the skill `sensors` keeps its last samples, and prints the mean over the whole
/// fleet when that changes, until it is stopped. With no arguments it shows a simulated fleet.
#[derive(Parser)]
#[command(name = "fleet_average")]
struct Options {
    /// This machine's samples: a table or JSON Lines file, - for stdin, or a topic such as
    /// mqtt://HOST/TOPIC. A machine without the skill `sensors` needs none
    #[arg(long, value_name = "ENDPOINT", requires = "value")]
    input: Option<Endpoint>,
    /// The column or dotted JSON path of the value
    #[arg(long, value_name = "COLUMN")]
    value: Option<String>,
    /// How many samples each machine keeps
    #[arg(long, value_name = "N", default_value = "100")]
    keep: NonZeroUsize,
    /// How long a silent machine still counts
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    ttl: Duration,
    #[command(flatten)]
    rhea: rhea::Args,
}

/// Runs the example.
pub fn main() -> ExitCode {
    let Options { input, value, keep, ttl, rhea } = Options::parse();
    if value.is_none() && rhea.machine.is_none() && rhea.explain.is_none() {
        return demo::show(keep.get(), ttl).map_or_else(|it| it.report(), |()| ExitCode::SUCCESS);
    }
    // Every machine builds the same graph, but only those that have sensors open the input.
    let input = input.unwrap_or(Endpoint::Table("(no --input was given)".into()));
    let readings = Reader::new(&input).values(value.unwrap_or_default());
    average::flow(&readings, keep.get(), ttl, rhea::files::jsonl("-")).args(rhea).main()
}
