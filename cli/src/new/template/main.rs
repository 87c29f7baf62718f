//! Reads a thermometer on one machine, and prints each second's mean on another.

use std::process::ExitCode;

use clap::Parser;
use rhea::prelude::*;

#[derive(Parser)]
struct Cli {
    /// End after this many means [default: run until stopped]
    #[arg(long)]
    count: Option<usize>,
    #[command(flatten)]
    rhea: rhea::Args,
}

/// Stands in for a sensor. A file, an MQTT topic or a ROS topic is a stream just like it.
fn thermometer() -> Stream<f64> {
    // A name or a need applies to the one node before it, so the source gets its own.
    let ticks = Stream::interval(millis(100)).name("thermometer").needs("sensors");
    ticks.map(|tick| 21.0 + (tick as f64 / 30.0).sin())
}

/// The logic, as a function from stream to stream, which a test can call.
fn means(celsius: &Stream<f64>) -> Stream<f64> {
    let plausible = celsius.filter(|celsius| (-40.0..=85.0).contains(celsius)).name("plausible");
    let windows = plausible.window(Window::tumbling(secs(1)));
    windows.aggregate(agg::mean(|celsius: &f64| *celsius)).name("mean").map(|window| window.value)
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let means = means(&thermometer());
    let means = match cli.count {
        Some(count) => means.take(count),
        None => means,
    };
    let printed = means.sink(files::jsonl("-")).name("print").needs("store");
    Flow::new("PROJECT", [printed]).args(cli.rhea).main()
}

#[cfg(test)]
mod tests {
    use rhea::testing::{Marbles, items};

    use super::*;

    #[test]
    fn each_second_gives_the_mean_of_its_plausible_readings() {
        // Each column is a quarter of a second of virtual time.
        let readings = Marbles::with_frame(millis(250)).live::<u8>("1-3-49--|");
        let celsius = readings.map(|tens| f64::from(tens) * 10.0);
        assert_eq!(items(&means(&celsius)), [20.0, 40.0]);
    }
}
