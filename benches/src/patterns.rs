//! A keyed three-step pattern: beside Flink CEP, among idle keys, and over a longer stream.

use std::hint::black_box;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rhea::prelude::*;
use rhea_bench_peers::scramble;
use serde::{Deserialize, Serialize};

use crate::flink;
use crate::measure::{ROUNDS, cpu_time, in_turns, nanos_each, tenfold};
use crate::table::{Table, Target};

const KEYS: u64 = 1_000;
const EVENTS_A_MILLISECOND: u64 = 10;
const EVENTS: u64 = 2_000_000;
const FLINK_EVENTS: u64 = 500_000;
const IDLE_KEYS: u64 = 500_000;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Event {
    id: u64,
    key: u32,
    kind: u8,
}

/// As `PatternPeer.java` makes it: one of four kinds, at random.
fn numbered(id: u64) -> Event {
    let noise = scramble(id);
    Event { id, key: (((noise >> 32) * KEYS) >> 32) as u32, kind: (noise >> 20) as u8 & 3 }
}

/// The checksum of the matches.
fn matches(events: &Stream<Event>, within: Duration) -> u64 {
    let kind = |kind| move |event: &Event| (event.kind == kind).then_some(event.id);
    let pattern = Pattern::first(kind(0)).then(kind(1)).next().then(kind(2)).next().within(within);
    let mix = |hash: u64, id: u64| (hash ^ id).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(31);
    let time = |event: &Event| Timestamp::from_millis((event.id / EVENTS_A_MILLISECOND) as i64);
    let found = events.event_time(time, Duration::ZERO).key_by(|event| event.key).pattern(pattern);
    let hashes = found.emit(move |(a, b, c)| [*a, *b, *c].into_iter().fold(0, mix)).values();
    let total = hashes.fold(0, u64::wrapping_add);
    total.to_vec().expect("the pattern stays under its caps")[0]
}

fn plain(events: u64) -> u64 {
    matches(&Stream::from_iter((0..black_box(events)).map(numbered)), secs(1))
}

/// The CPU nanoseconds an event, once `idle` other keys each hold a partial match that stays open.
fn among(idle: u64) -> f64 {
    let marks = Arc::new([OnceLock::new(), OnceLock::new()]);
    let marking = marks.clone();
    let opening = (KEYS..KEYS + idle).map(|key| Event { id: 0, key: key as u32, kind: 0 });
    let busy = (0..=black_box(EVENTS)).map(move |id| {
        if id % EVENTS == 0 {
            marking[usize::from(id > 0)].get_or_init(cpu_time);
        }
        numbered(id)
    });
    black_box(matches(&Stream::from_iter(opening.chain(busy)), hours(1)));
    let [start, end] = [0, 1].map(|mark| *marks[mark].get().expect("every event was read"));
    nanos_each(end - start, EVENTS)
}

pub fn flat(table: &mut Table) {
    let [crowded, alone] = in_turns(ROUNDS, [&|| among(IDLE_KEYS), &|| among(0)]);
    table.costs("Pattern among 500,000 idle keys", &crowded, ("none idle", &alone), Target::Flat);
    let [long, short] = tenfold(EVENTS, plain);
    table.costs("Pattern over 20 million events", &long, ("2 million", &short), Target::Flat);
}

pub fn beside_flink(table: &mut Table) {
    flink::with(|flink| {
        let [own, other] = flink.race("pattern", FLINK_EVENTS, || plain(FLINK_EVENTS));
        let work = "Three-step pattern over 1,000 keys";
        table.costs(work, &own, ("Flink CEP", &other), Target::Faster(50.0));
    });
}
