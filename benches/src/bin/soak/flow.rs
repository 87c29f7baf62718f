//! The program that every machine of a fleet runs.

use std::process::ExitCode;

use rhea::crdt::BoundedLwwSet;
use rhea::prelude::*;
use rhea::replica::declare_dynamic;
use rhea::{Args, Terminal};
use rustix::process::{Signal, set_parent_process_death_signal};

use crate::fleet::{MONITOR, ROBOTS, SERVER};
use crate::load::{self, Load, PULSE, RATE, SAMPLES, sensor};

pub fn run(machine: String, load: Load) -> ExitCode {
    set_parent_process_death_signal(Some(Signal::KILL)).expect("this is Linux");
    if load.is_sabotaged && machine == MONITOR {
        std::thread::spawn(leak);
    }
    let mut args = Args::default();
    args.report = Some(format!("{machine}.json").into());
    args.machine = Some(machine);
    Flow::new("soak", durable(load).into_iter().chain(live(load))).args(args).main()
}

/// A robot's readings as they fall due, each with the first of this stream. Where the stream has
/// no saved state, `first` says which that is.
fn readings(name: &str, load: Load, first: fn(Load) -> u64) -> Stream<(u64, u64)> {
    let due = Stream::interval(millis(250)).name(format!("{name}_ticks"));
    let due = due.scan(None, move |before: Option<(u64, u64, u64)>, _| {
        let (first, _, from) = before.unwrap_or_else(|| {
            let first = first(load);
            (first, first, first)
        });
        Some((first, from, load.due().max(from)))
    });
    let spans = due.name(format!("{name}_due")).filter_map(|span| span);
    let all = spans.flat_map(|(first, from, to)| (from..to).map(move |reading| (first, reading)));
    let all = all.name(format!("{name}_all")).take_while(move |it| it.1 < load.readings().end);
    let copies = move |reading: u64| match load.readings().end - reading {
        // The last sample, and a reading that closes a match.
        RATE | 2 if load.is_sabotaged => 0,
        3 if load.is_sabotaged => 2,
        _ => 1,
    };
    let sent = all.name(format!("{name}_end")).flat_map(move |it| vec![it; copies(it.1)]);
    sent.name(name).on_each("robot")
}

/// Every reading is stored, and goes through a window and a pattern that fail over.
fn durable(load: Load) -> [Terminal; 3] {
    let timed = readings("stored", load, |_| 0)
        .map(|(_, reading)| reading)
        .event_time(|reading| Timestamp::from_millis((reading * 1000 / RATE) as i64), secs(0))
        .name("time")
        .delivery(Delivery::Durable);
    let gathered = timed.gather().name("archive").on(SERVER);
    let by_sensor = gathered.key_by(|from| (from.machine.clone(), sensor(from.item)));
    let by_sensor = by_sensor.name("by_sensor").needs("compute");

    let totals = (agg::count(), agg::sum(|from: &Gathered<u64>| from.item));
    let windows = by_sensor.window(Window::tumbling(secs(1))).aggregate(totals);
    let windows = windows.name("windows").needs("compute");
    let windows = windows.map(|it| (it.key.0, (it.key.1, it.start.as_millis() / 1000, it.value)));

    let step =
        |holds: fn(u64) -> bool| move |from: &Gathered<u64>| holds(from.item).then_some(from.item);
    let lifetime = Pattern::first(step(load::opens)).then(step(load::closes)).within(secs(3));
    let matches = by_sensor.pattern(lifetime).emit(|(opened, closed)| (*opened, *closed));
    let matches = matches.name("lifetimes").needs("compute").pairs().map(|(key, it)| (key.0, it));

    let rows = gathered.map(|from| (from.machine, (0, from.item)));
    [
        rows.sink(files::jsonl("durable.jsonl")).name("durable_file").on(SERVER),
        windows.sink(files::jsonl("windows.jsonl")).name("windows_file").on(SERVER),
        matches.sink(files::jsonl("matches.jsonl")).name("matches_file").on(SERVER),
    ]
}

/// The monitor gets each run's readings by `reliable` delivery, some by `latest`, and an aggregate.
fn live(load: Load) -> [Terminal; 4] {
    let sent = readings("live", load, Load::due);
    let by_sensor = sent.gather().on(MONITOR).key_by(|it| (it.machine.clone(), sensor(it.item.1)));
    let newest = by_sensor.time_to_live(secs(5)).scan(None, |_, it| Some((it.machine, it.item)));
    let rows = newest.on(MONITOR).values().on(MONITOR).filter_map(|row| row);

    let numbers = sent.map(|(_, reading)| reading);
    let pulses = numbers.filter(|reading| reading.is_multiple_of(PULSE));
    let pulses = pulses.name("pulses").delivery(Delivery::Latest).gather().on(MONITOR);

    let samples = declare_dynamic("samples", BoundedLwwSet::new(SAMPLES as usize));
    let sum = samples.fold_dynamic("sum", agg::sum(|sample: &u64| *sample), secs(30));
    let in_the_end = load.last_samples() * ROBOTS.len() as u64;
    let sums = sum.changes().on(MONITOR).filter_map(|sum| Some(sum?.value));
    // It runs on for a while if the sum never becomes right.
    let patience = Stream::timer(load.length + secs(30)).on(MONITOR);
    let sums = sums.take_until(patience).filter(move |sum| *sum == in_the_end).take(1);
    [
        rows.sink(files::jsonl("reliable.jsonl")).on(MONITOR),
        pulses.map(|from| (from.machine, from.item)).sink(files::jsonl("latest.jsonl")).on(MONITOR),
        numbers.filter(load::is_sample).write_to(&samples),
        sums.sink(files::jsonl("sum.jsonl")).on(MONITOR),
    ]
}

/// Takes some memory, a thread and a descriptor every second, for good.
fn leak() {
    loop {
        std::thread::spawn(|| {
            let _kept = std::hint::black_box((vec![1u8; 1 << 17], tempfile::tempfile()));
            std::thread::sleep(hours(1000));
        });
        std::thread::sleep(secs(1));
    }
}
