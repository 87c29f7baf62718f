//! Runs Rhea through its public API beside a peer doing the same work, and prints the ratios.

mod chain;
mod counters;
mod data;
mod durable;
mod edge;
mod fetch;
mod flink;
mod footprint;
mod frames;
mod gossip;
mod measure;
mod nexmark;
mod nodes;
mod passes;
mod patterns;
mod placement;
mod pool;
mod process;
mod relay;
mod sensors;
#[path = "../../examples/sensors/statistics.rs"]
mod statistics;
mod table;
mod transport;
mod vivaldi;
mod windows;
mod worker;

use std::process::ExitCode;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use table::Table;

type Benchmark = fn(&mut Table);

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("chain", chain::run),
    ("counters", counters::run),
    ("sensors", sensors::run),
    ("edge", edge::run),
    ("idle", footprint::idle),
    ("fusion", passes::fusion),
    ("wire", passes::wire),
    ("placement", placement::run),
    ("vivaldi", vivaldi::run),
    ("windows", windows::run),
    ("windows-flink", windows::beside_flink),
    ("nexmark", nexmark::run),
    ("nodes", nodes::run),
    ("patterns", patterns::flat),
    ("patterns-flink", patterns::beside_flink),
    ("zenoh", transport::zenoh),
    ("quic", transport::quic),
    ("mqtt", transport::mqtt),
    ("dds", transport::beside_dds),
    ("durable", durable::run),
    ("relay", relay::run),
    ("frames", frames::run),
    ("pool", pool::speed),
    ("pool-memory", pool::footprint),
    ("sizing", pool::sizing::run),
    ("fleet", pool::fleet::run),
    ("gossip", gossip::run),
];

/// Runs Rhea beside its peers. Build with --release, and keep the machine otherwise idle.
#[derive(Parser)]
struct Cli {
    /// The benchmarks to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(BENCHMARKS.iter().map(|(name, _)| name)))]
    only: Vec<String>,
    /// Makes this process one end of a hop.
    #[arg(long, hide = true)]
    hop_end: Option<String>,
    /// Makes this process the server of a fleet.
    #[arg(long, hide = true)]
    fleet_server: Option<String>,
}

fn main() -> ExitCode {
    let Cli { only, hop_end, fleet_server } = Cli::parse();
    if let Some(part) = hop_end {
        transport::play(&part);
        return ExitCode::SUCCESS;
    }
    if let Some(fleet) = fleet_server {
        pool::fleet::serve(&fleet);
        return ExitCode::SUCCESS;
    }
    if cfg!(debug_assertions) {
        eprintln!("warning: without --release the figures mean nothing");
    }
    let mut table = Table::new();
    for (name, run) in BENCHMARKS {
        if only.is_empty() || only.iter().any(|chosen| chosen == name) {
            run(&mut table);
        }
    }
    ExitCode::SUCCESS
}
