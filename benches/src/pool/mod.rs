//! The `timely` evaluation: its speed-up, its cost beside timely itself, and its memory.

mod by_hand;
pub mod fleet;
mod machines;
pub mod sizing;

use std::hint::black_box;
use std::time::{Duration, Instant};

use rhea::prelude::*;
use rhea::simulation::Recorder;
use rhea::{Terminal, config};
use rhea_bench_peers::windows::Reading;

use crate::measure::{Spread, cpu_time};
use crate::process::resident_mib;
use crate::table::Table;
use crate::windows::{SLIDE, TUMBLING};

const ROUNDS: usize = 7;
const HEAVY_EVENTS: u64 = 200_000;

fn on_workers(sink: Terminal, workers: usize) -> Flow {
    let machine = format!("[machines.a]\nskills = ['compute']\nthreads = {workers}");
    let config = config::parse(&format!("strategies.evaluation = 'timely'\n{machine}"));
    Flow::new("pool", [sink]).config(config.expect("the configuration is valid"))
}

/// The sum of `numbers`, which does not depend on how keys interleave.
fn checksum(numbers: &Stream<u64>, workers: usize) -> u64 {
    let sum = Recorder::new();
    let sink = numbers.fold(0, u64::wrapping_add).sink(sum.clone());
    on_workers(sink, workers).run().expect("the flow succeeds");
    sum.items()[0]
}

/// A few microseconds of arithmetic for each item, which depends on its key's state.
fn churn(numbers: &Stream<u64>, keys: u64) -> Stream<u64> {
    let step = |state: u64, _| (state ^ (state >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let spread = numbers.key_by(move |n| n % keys).partitioned("compute");
    spread.scan(1, move |state, n| (0..black_box(3_000)).fold(state ^ n, step)).values()
}

fn mark(end: i64, sensor: u32, sum: f64) -> u64 {
    (end as u64 + u64::from(sensor)).wrapping_mul(sum.to_bits() | 1)
}

/// A mark for each tumbling sum of `readings`.
fn window_marks(readings: &Stream<Reading>) -> Stream<u64> {
    readings
        .event_time(|reading| Timestamp::from_nanos(reading.at), Duration::ZERO)
        .key_by(|reading| reading.sensor)
        .partitioned("compute")
        .window(Window::tumbling(SLIDE))
        .aggregate(agg::sum(|reading: &Reading| reading.value))
        .map(|sum| mark(sum.end.as_nanos(), sum.key, sum.value))
}

/// Adds a row for two jobs that must give one checksum: their events a second, and their ratio.
fn race(
    table: &mut Table,
    [work, peer, target]: [&str; 3],
    events: u64,
    jobs: [&dyn Fn() -> u64; 2],
) {
    let expected = jobs[1]();
    let time = |job: &dyn Fn() -> u64| {
        let (started, cpu) = (Instant::now(), cpu_time());
        assert_eq!(job(), expected, "the two did not do the same work");
        let rate = events as f64 / started.elapsed().as_secs_f64() / 1e6;
        (rate, (cpu_time() - cpu).as_nanos() as f64 / events as f64)
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| jobs.map(time)).collect();
    let [ours, theirs] = [0, 1].map(|job| {
        let rate = Spread::of(rounds.iter().map(|round| round[job].0)).median();
        let cpu = Spread::of(rounds.iter().map(|round| round[job].1)).median();
        format!("{rate:.2} million/s, {cpu:.1} ns of CPU each")
    });
    let ratio = Spread::of(rounds.iter().map(|[ours, theirs]| ours.0 / theirs.0));
    table.row(work, ours, format!("{peer}: {theirs}"), ratio, target);
}

pub fn speed(table: &mut Table) {
    let heavy = |workers| checksum(&churn(&Stream::from_iter(0..HEAVY_EVENTS), 1_000), workers);
    let words = ["A heavy `scan` over 1,000 keys, 2 workers", "1 worker", "at least 1.7"];
    race(table, words, HEAVY_EVENTS, [&|| heavy(2), &|| heavy(1)]);

    let ours = || checksum(&window_marks(&Stream::from_iter(TUMBLING.readings())), 2);
    let words = ["Tumbling sum over 1,000 keys, 2 workers", "timely by hand", "at least 0.8"];
    race(table, words, TUMBLING.events, [&ours, &|| by_hand::window_marks(2)]);
}

/// The most resident memory that is seen during `span`.
fn peak_mib(span: Duration) -> f64 {
    let samples = (0..50).map(|_| {
        std::thread::sleep(span / 50);
        resident_mib()
    });
    samples.fold(0.0, f64::max)
}

pub fn footprint(table: &mut Table) {
    let runtime = tokio::runtime::Runtime::new().expect("tokio starts");
    let watch = |numbers: Stream<u64>, keys, look: &mut dyn FnMut()| {
        let flow = on_workers(churn(&numbers, keys).for_each(drop), 2);
        let running = runtime.block_on(flow.start()).expect("the flow starts");
        look();
        running.stop();
        runtime.block_on(running.wait()).expect("the flow stops cleanly");
    };
    for (keys, work) in [(1_000, "1,000 keys"), (1, "one key")] {
        watch(Stream::naturals(), keys, &mut || {
            let (early, late) = (peak_mib(secs(1)), peak_mib(secs(7)));
            table.row(
                format!(
                    "An endless source before the heavy `scan` over {work}, peak memory in 8 s"
                ),
                format!("{late:.1} MiB"),
                format!("the first second: {early:.1} MiB"),
                format!("{:.2}", late / early),
                "at most 1.1",
            );
        });
    }
    watch(Stream::never(), 1, &mut || {
        std::thread::sleep(secs(1));
        let before = cpu_time();
        std::thread::sleep(secs(4));
        let share = (cpu_time() - before).as_secs_f64() / 4.0 * 100.0;
        table.row("Two idle workers", format!("{share:.3}% of a core"), "", "", "about 0");
    });
}
