//! Windowed statistics of sensor readings, read on one machine and written on another.
//!
//! Nothing here says where the windows are computed. Placement puts them beside the input, so that
//! the link carries results, not rows.

mod demo;
mod options;
mod statistics;

use std::io::Write;
use std::process::ExitCode;

use rhea::files::Reading;
use rhea::prelude::*;
use rhea::{EndpointOptions, RunError, Status};

use crate::options::Options;
use crate::statistics::{by_sensor, statistics, statistics_of};

/// Used where there is no `rhea.toml`.
const TWO_MACHINES: &str = r#"
coordinator = "server"
machines.edge.skills = ["sensors"]
machines.server.skills = ["store", "compute"]
"#;

fn main() -> ExitCode {
    let options = Options::checked();
    let outcome = match options.input.as_ref().zip(options.columns()) {
        Some((input, columns)) => run(flow(&options.reader(input).readings(columns), &options)),
        None => return demo::main(&options),
    };
    outcome.map_or_else(|error| error.report(), |status| verdict(&status))
}

fn flow(readings: &Stream<Reading>, options: &Options) -> Flow {
    let size = options.window.unwrap_or(hours(6));
    let window = Window::sliding(size, options.slide.unwrap_or(size));
    let valid = options.min.unwrap_or(f64::NEG_INFINITY)..=options.max.unwrap_or(f64::INFINITY);
    let idle_after = options.idle_after.unwrap_or(size.max(secs(5)));
    let mut writing = EndpointOptions::default();
    writing.json_text = true;
    let readings = readings.name("input").needs("sensors");
    let results = if options.partition {
        let spread = by_sensor(&readings).partitioned("compute");
        statistics_of(&spread, window, options.lateness, idle_after, valid)
    } else {
        statistics(&readings, window, options.lateness, idle_after, valid)
    };
    let stored = results.sink(options.output.write_with(&writing)).name("output").needs("store");
    Flow::new("sensors", [stored]).default_config(TWO_MACHINES).args(options.rhea.clone())
}

/// Runs `flow`, and counts the rows if it read any.
fn run(flow: Flow) -> Result<Status, RunError> {
    let outcome = flow.run();
    let status = outcome.as_ref().unwrap_or_else(RunError::status);
    let input = status.node("input").filter(|it| it.items_out + it.rejected > 0);
    if let Some(input) = input.filter(|_| !status.output_closed) {
        let (read, rejected) = (input.items_out + input.rejected, input.rejected);
        let late: u64 = status.nodes.iter().map(|node| node.late).sum();
        if let Some(filter) = status.node("filter").filter(|it| it.items_in > it.items_out) {
            note(format!("{} left out by --min and --max", filter.items_in - filter.items_out));
        }
        note(format!("{read} rows read, {late} late, {rejected} rejected"));
    }
    outcome
}

/// Counts the results that the output would not take. If it took none, the run has failed.
fn verdict(status: &Status) -> ExitCode {
    let Some(output) = status.node("output").filter(|it| it.rejected > 0) else {
        return ExitCode::SUCCESS;
    };
    note(format!("the output rejected {} of {} results", output.rejected, output.items_in));
    if output.rejected < output.items_in { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// As `eprintln!`, which would panic on a closed stderr.
fn note(text: String) {
    let _ = writeln!(std::io::stderr(), "{text}");
}
