//! `durable` delivery beside `reliable`, and what the cost of a commit follows.

use std::path::Path;
use std::sync::mpsc;
use std::time::Instant;

use rhea::config::Config;
use rhea::prelude::*;
use rhea::{Args, Terminal};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::measure::Spread;
use crate::table::Table;
use crate::transport::free_port;

const ROUNDS: usize = 3;
const READINGS: u64 = 5_000_000;
const COMMITS: usize = 41;

type Reading = (Timestamp, u32, f64);

/// Beside the binary, since the system's temporary directory may be in memory.
fn on_disk() -> TempDir {
    let binary = std::env::current_exe().expect("the binary has a path");
    TempDir::new_in(binary.with_file_name("")).expect("its directory is writable")
}

fn config(text: &str, delivery: Delivery, directory: &Path) -> Config {
    let mut config = rhea::config::parse(text).expect("the configuration is valid");
    config.links.delivery = delivery;
    for (name, machine) in &mut config.machines {
        machine.state_dir = Some(directory.join(name));
    }
    config
}

fn stored(readings: &Stream<Reading>, output: &Path) -> Terminal {
    readings.sink(files::jsonl(output))
}

fn summed(readings: &Stream<Reading>, output: &Path) -> Terminal {
    let by_sensor = readings.event_time(|it| it.0, secs(0)).on("receiver").key_by(|it| it.1);
    let sums =
        by_sensor.window(Window::tumbling(millis(100))).aggregate(agg::sum(|it: &Reading| it.2));
    sums.name("sums").on("receiver").sink(files::jsonl(output))
}

type Work = fn(&Stream<Reading>, &Path) -> Terminal;

/// Readings a second, from the start of both machines to their end, and the output's length.
fn throughput(work: Work, delivery: Delivery) -> (f64, u64) {
    let (directory, runtime) = (on_disk(), Runtime::new().expect("tokio starts"));
    let output = directory.path().join("out.jsonl");
    let reading =
        |n: u64| (Timestamp::from_nanos(n as i64 * 1000), (n * 7919 % 1000) as u32, n as f64);
    let readings = Stream::from_iter((0..READINGS).map(reading)).on("sender");
    let text = format!(
        "coordinator = 'receiver'\nstrategies.distribution = 'quic'\n\
         machines.receiver.address = '127.0.0.1:{}'\n[machines.sender]",
        free_port()
    );
    let flow = Flow::new("durable", [work(&readings, &output).on("receiver")]).config(config(
        &text,
        delivery,
        directory.path(),
    ));
    let seconds = runtime.block_on(async {
        let mut machines = Vec::new();
        for name in ["receiver", "sender"] {
            let mut args = Args::default();
            args.machine = Some(name.into());
            machines.push(flow.clone().args(args).start().await.expect("the machine starts"));
        }
        let start = Instant::now();
        for machine in machines {
            machine.wait().await.expect("the flow completes");
        }
        start.elapsed().as_secs_f64()
    });
    (READINGS as f64 / seconds, output.metadata().expect("it was written").len())
}

/// With a count kept for `keys` keys: for each number in `changed`, the milliseconds from changing
/// that many, spread over all, until a sink has the committed result.
fn commit_times<const N: usize>(keys: u64, changed: [u64; N]) -> [Vec<f64>; N] {
    let (directory, runtime) = (on_disk(), Runtime::new().expect("tokio starts"));
    let ((ask, asked), (answer, answers)) = (Stream::<u64>::channel(1), mpsc::channel());
    let touched = asked.flat_map(move |count| (0..count).rev().map(move |n| n * (keys / count)));
    let counts =
        touched.name("keys").key_by(|key| *key).scan((0, 0u64), |(_, count), key| (key, count + 1));
    let last = counts.name("counts").values().filter(|(key, _)| *key == 0);
    let sink = last.for_each(move |_| answer.send(()).expect("the benchmark waits"));
    let mut config = config("[machines.alone]", Delivery::Durable, directory.path());
    config.limits.max_keys = usize::MAX;
    let running = runtime.block_on(Flow::new("commits", [sink]).config(config).start());
    let running = running.expect("the flow starts");
    let time = |count| {
        let start = Instant::now();
        ask.send_blocking(count).expect("the flow runs");
        answers.recv().expect("the flow runs");
        start.elapsed().as_secs_f64() * 1e3
    };
    time(keys);
    let times = changed.map(|count| (0..COMMITS).map(|_| time(count)).collect());
    running.stop();
    runtime.block_on(running.wait()).expect("the flow stops");
    times
}

pub fn run(table: &mut Table) {
    for (work, name) in [(stored as Work, "to a file"), (summed, "into windows")] {
        let round = |_| {
            let [durable, reliable] =
                [Delivery::Durable, Delivery::Reliable].map(|it| throughput(work, it));
            assert_eq!(durable.1, reliable.1, "the two did not do the same work");
            (durable.0 / 1e6, reliable.0 / 1e6)
        };
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
        let median = |of: fn(&(f64, f64)) -> f64| Spread::of(rounds.iter().map(of)).median();
        table.row(
            format!("Durable readings over QUIC, {name}"),
            format!("{:.2} M/s", median(|it| it.0)),
            format!("reliable: {:.2} M/s", median(|it| it.1)),
            Spread::of(rounds.iter().map(|(durable, reliable)| durable / reliable)),
            "at least 0.5",
        );
    }

    let [small] = commit_times(10_000, [100]);
    let [few, many] = commit_times(1_000_000, [100, 10_000]);
    for (work, ours, peer, theirs, target) in [
        ("100 of 1,000,000 keys", &few, "100 of 10,000", &small, "far under 100"),
        ("10,000 of 1,000,000 keys", &many, "100 of them", &few, "well over 1"),
    ] {
        let median = |times: &[f64]| Spread::of(times.iter().copied()).median();
        table.row(
            format!("A commit of {work}"),
            format!("{:.1} ms", median(ours)),
            format!("{peer}: {:.1} ms", median(theirs)),
            Spread::of(ours.iter().zip(theirs).map(|(ours, theirs)| ours / theirs)),
            target,
        );
    }
}
