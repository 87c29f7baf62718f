//! A keyed three-step pattern: beside Flink CEP, among idle keys, and over a longer stream.

use std::hint::black_box;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rhea::prelude::*;
use serde::{Deserialize, Serialize};

use crate::flink::Flink;
use crate::measure::{Spread, cpu_time};
use crate::table::Table;

const KEYS: u64 = 1_000;
const EVENTS_A_MILLISECOND: u64 = 10;
const EVENTS: u64 = 2_000_000;
/// Flink's jobs are short, so what a job costs whatever its length is measured and taken off.
const FLINK_EVENTS: u64 = 500_000;
const IDLE_KEYS: u64 = 500_000;
const ROUNDS: usize = 3;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Event {
    id: u64,
    key: u32,
    kind: u8,
}

/// As `PatternPeer.java` makes it: one of four kinds, at random.
fn numbered(id: u64) -> Event {
    let noise = id.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let noise = (noise ^ (noise >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    Event { id, key: (((noise >> 32) * KEYS) >> 32) as u32, kind: (noise >> 20) as u8 & 3 }
}

/// The count and checksum of the matches.
fn matches(events: &Stream<Event>, within: Duration) -> (u64, u64) {
    let kind = |kind| move |event: &Event| (event.kind == kind).then_some(event.id);
    let pattern = Pattern::first(kind(0)).then(kind(1)).next().then(kind(2)).next().within(within);
    let mix = |hash: u64, id: u64| (hash ^ id).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(31);
    let time = |event: &Event| Timestamp::from_millis((event.id / EVENTS_A_MILLISECOND) as i64);
    let found = events.event_time(time, Duration::ZERO).key_by(|event| event.key).pattern(pattern);
    let hashes = found.emit(move |(a, b, c)| [*a, *b, *c].into_iter().fold(0, mix)).values();
    let total = hashes.fold((0, 0_u64), |(count, sum), hash| (count + 1, sum.wrapping_add(hash)));
    total.to_vec().expect("the pattern stays under its caps")[0]
}

fn nanos_each(cpu: Duration, events: u64) -> f64 {
    cpu.as_nanos() as f64 / events as f64
}

/// The CPU nanoseconds an event, and the matches.
fn plain(events: u64) -> (f64, (u64, u64)) {
    let before = cpu_time();
    let found = matches(&Stream::from_iter((0..black_box(events)).map(numbered)), secs(1));
    (nanos_each(cpu_time() - before, events), found)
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

fn row(table: &mut Table, work: &str, beside: &str, rounds: &[(f64, f64)], ratio: Ratio) {
    let [own, other] = [|round: &(f64, f64)| round.0, |round: &(f64, f64)| round.1]
        .map(|side| Spread::of(rounds.iter().map(side)).median());
    let ratios = Spread::of(rounds.iter().map(|&(own, other)| (ratio.of)(own, other)));
    table.row(
        work,
        format!("{own:.0} ns"),
        format!("{beside}: {other:.0} ns"),
        ratios,
        ratio.target,
    );
}

struct Ratio {
    of: fn(f64, f64) -> f64,
    target: &'static str,
}

const FLAT: Ratio = Ratio { of: |own, other| own / other, target: "about 1" };
const FASTER: Ratio = Ratio { of: |own, other| other / own, target: "at least 50 times as fast" };

pub fn flat(table: &mut Table) {
    let rounds = [(); 2 * ROUNDS + 1].map(|()| (among(IDLE_KEYS), among(0)));
    row(table, "Pattern among 500,000 idle keys, CPU an event", "none idle", &rounds, FLAT);
    let rounds = [(); ROUNDS].map(|()| (plain(10 * EVENTS).0, plain(EVENTS).0));
    row(table, "Pattern over 20 million events, CPU an event", "2 million", &rounds, FLAT);
}

pub fn beside_flink(table: &mut Table) {
    let mut flink = match Flink::start() {
        Ok(flink) => flink,
        Err(cause) => return eprintln!("skipped: it needs pip and a JDK of version 17: {cause}"),
    };
    // Lets the JVM compile what is hot.
    flink.job(2 * FLINK_EVENTS);
    let rounds = [(); ROUNDS].map(|()| {
        let ((overhead, _), (cpu, expected)) = (flink.job(1), flink.job(FLINK_EVENTS));
        let (own, found) = plain(FLINK_EVENTS);
        assert_eq!(found, expected, "the two did not find the same matches");
        (own, nanos_each(cpu.saturating_sub(overhead), FLINK_EVENTS))
    });
    row(table, "Three-step pattern over 1,000 keys, CPU an event", "Flink CEP", &rounds, FASTER);
}
