//! A flow whose window may run on any machine that can `compute`.

use std::process::ExitCode;

use clap::Parser;
use rhea::prelude::*;

/// The start in seconds and the sum of each window of ten of `numbers`, for the even and the odd.
pub fn sums(numbers: &Stream<u64>) -> Stream<(u64, i64, f64)> {
    let timed = numbers.event_time(|n| Timestamp::from_secs(*n as i64), secs(0)).needs("compute");
    let windows = timed.key_by(|n| n % 2).window(Window::tumbling(secs(10)));
    let sums = windows.aggregate(agg::sum(|n: &u64| *n as f64)).name("windows").needs("compute");
    sums.map(|window| (window.key, window.start.as_millis() / 1000, window.value))
}

/// Sums the natural numbers into `sums.jsonl` until it is stopped.
pub fn main() -> ExitCode {
    #[derive(Parser)]
    struct Options {
        #[command(flatten)]
        rhea: rhea::Args,
    }
    let numbers = Stream::interval(millis(20)).name("numbers").on("hub");
    let stored = sums(&numbers).sink(files::jsonl("sums.jsonl"));
    Flow::new("moving", [stored]).args(Options::parse().rhea).main()
}
