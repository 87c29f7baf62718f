//! Keyed tumbling and sliding sums, beside a hand-written loop, Renoir and Flink.

use std::hint::black_box;
use std::time::Duration;

use rhea::prelude::*;
use rhea_bench_peers::windows::{self, Job, Reading, add, by_hand};
use rhea_bench_peers::with_renoir;

use crate::flink;
use crate::measure::{ROUNDS, cost, in_turns, race, tenfold};
use crate::table::{Table, Target};

pub const SLIDE: Duration = Duration::from_nanos(windows::SLIDE as u64);
pub const TUMBLING: Job = Job { events: 20_000_000, sensors: 1_000, slides: 1 };
const SLIDING: Job = Job { slides: 10, ..TUMBLING };

/// Each with its name in `Peer.java`, and as many events as Flink handles in a few seconds.
const JOBS: [(&str, Job, u64); 2] =
    [("tumbling", TUMBLING, 8_000_000), ("sliding", SLIDING, 3_000_000)];

pub fn reading(n: u64) -> Reading {
    Reading::numbered(n, TUMBLING.sensors)
}

fn with_rhea(job: Job) -> u64 {
    let sums = Stream::from_iter(black_box(job).readings())
        .event_time(|reading| Timestamp::from_nanos(reading.at), Duration::ZERO)
        .key_by(|reading| reading.sensor)
        .window(Window::sliding(SLIDE * job.slides, SLIDE))
        .aggregate(agg::sum(|reading: &Reading| reading.value));
    let checksum = sums.fold(0, |checksum, sum| add(checksum, sum.key, sum.value));
    checksum.to_vec().expect("the window cannot fail")[0]
}

pub fn run(table: &mut Table) {
    for (kind, job, _) in JOBS {
        let [own, hand, renoir] =
            race(job.events, [&|| with_rhea(job), &|| by_hand(job), &|| with_renoir::windows(job)]);
        let work = format!("A {kind} sum over 1,000 keys");
        table.costs(&work, &own, ("hand loop", &hand), Target::AtMost(1.5));
        table.costs(&work, &own, ("Renoir", &renoir), Target::Faster(3.0));

        // Ten times the keys give ten times the results, so the loop tells what the job needs.
        let crowded = Job { sensors: 10 * job.sensors, ..job };
        let [own, hand] = race(job.events, [&|| with_rhea(crowded), &|| by_hand(crowded)]);
        let work = format!("A {kind} sum over 10,000 keys");
        table.costs(&work, &own, ("hand loop", &hand), Target::AtMost(1.5));

        let [long, short] = tenfold(job.events, |events| with_rhea(Job { events, ..job }));
        let work = format!("A {kind} sum over 200 million events");
        table.costs(&work, &long, ("20 million", &short), Target::Flat);
    }
    let sliding = |slides| cost(SLIDING.events, || with_rhea(Job { slides, ..SLIDING })).0;
    let [long, short] = in_turns(ROUNDS, [&|| sliding(100), &|| sliding(SLIDING.slides)]);
    table.costs("A sliding sum of 100 slides", &long, ("10 slides", &short), Target::Flat);
}

pub fn beside_flink(table: &mut Table) {
    flink::with(|flink| {
        for (kind, job, events) in JOBS {
            let [own, other] = flink.race(kind, events, || with_rhea(Job { events, ..job }));
            let work = format!("A {kind} sum over 1,000 keys");
            table.costs(&work, &own, ("Flink", &other), Target::Faster(40.0));
        }
    });
}
