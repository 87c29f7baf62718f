//! A fleet on each transport, as separate processes under load and faults. Memory, threads,
//! descriptors and stores must stay flat, and every item must be accounted for. Linux only.

mod accounts;
mod faults;
mod fleet;
mod flow;
mod load;
mod usage;
mod verdict;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use rhea::{minutes, secs};

use crate::fleet::Fleet;
use crate::load::Load;

/// Runs a fleet on each transport under load and faults, and exits with 1 unless its processes
/// stay flat and every item is accounted for.
#[derive(Parser)]
#[command(name = "soak")]
struct Options {
    /// How long the robots emit. Flatness means little under 10
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    minutes: u64,
    /// Chooses the faults
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The transports, each of which gets a fleet
    #[arg(long, value_delimiter = ',', default_value = "quic,zenoh,mqtt", value_parser = ["quic", "zenoh", "mqtt"])]
    over: Vec<String>,
    /// Leak, lose and repeat on purpose, to see the verdicts fail
    #[arg(long)]
    sabotage: bool,
    /// Be this machine of a fleet
    #[arg(long, hide = true, requires = "start")]
    machine: Option<String>,
    /// When that fleet began, in Unix milliseconds
    #[arg(long, hide = true)]
    start: Option<u64>,
}

/// How long the machines have to finish once the last reading is due.
const WIND_DOWN: Duration = secs(90);

fn main() -> ExitCode {
    let options = Options::parse();
    let start = options.start.map_or_else(load::unix_time, Duration::from_millis);
    let load = Load { start, length: minutes(options.minutes), is_sabotaged: options.sabotage };
    if let Some(machine) = options.machine {
        return flow::run(machine, load);
    }

    let Options { minutes, seed, .. } = options;
    eprintln!("soaking for {minutes} min with seed {seed}");
    let mut seeds = fastrand::Rng::with_seed(seed);
    let passed = std::thread::scope(|scope| {
        let fleets = Vec::from_iter(options.over.iter().map(|transport| {
            let rng = seeds.fork();
            scope.spawn(move || soak(transport, load, rng))
        }));
        let reports = fleets.into_iter().map(|fleet| fleet.join().expect("no fleet panics"));
        reports.zip(&options.over).fold(true, |passed, (report, transport)| {
            let report = report.unwrap_or_else(|cause| verdict::Report::of_failure(&cause));
            println!("## {transport}\n\n{report}");
            passed && report.has_passed()
        })
    });
    println!("{} after {minutes} min with seed {seed}", if passed { "Passed" } else { "FAILED" });
    ExitCode::from(u8::from(!passed))
}

fn soak(transport: &str, load: Load, rng: fastrand::Rng) -> std::io::Result<verdict::Report> {
    let mut fleet = Fleet::start(transport, load)?;
    let mut report = verdict::Report::default();
    let ran = faults::inflict(&mut fleet, load, rng, &mut report)
        .and_then(|()| fleet.finish(load.length + WIND_DOWN));
    report.judge("Exits", ran.map(|()| "each with 0, and none unasked".into()));
    accounts::judge(&fleet, load, &mut report);
    usage::judge(&fleet, load, &mut report);
    if !report.has_passed() {
        report.note("Logs, outputs and stores", fleet.keep().display().to_string());
    }
    Ok(report)
}
