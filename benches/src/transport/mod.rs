//! One hop between two processes on loopback, beside each transport's own client library and
//! beside Cyclone DDS.

mod dds;
mod end;
mod flow;
mod pair;
mod raw;
mod series;

use std::time::Duration;

pub use end::play;
use end::{Carrier, Program};
use pair::Pair;
pub use rhea_benches::{Mosquitto, free_port};
use series::{Receipt, Series};

use crate::measure::Spread;
use crate::table::Table;

const ROUNDS: usize = 9;
/// How long a measurement of throughput lasts.
const FLOOD: Duration = Duration::from_millis(250);
const MEGABYTE: usize = 1_000_000;
/// Each size, with the items of a measurement of latency, far enough apart that none queues.
const SIZES: [(&str, Series); 5] = [
    ("16 B", paced(16, 300, 1)),
    ("1 kB", paced(1000, 300, 1)),
    ("64 kB", paced(64_000, 200, 2)),
    ("1 MB", paced(MEGABYTE, 100, 8)),
    ("4 MB", paced(4 * MEGABYTE, 40, 25)),
];

const fn paced(size: usize, count: u64, millis: u64) -> Series {
    Series { size, count, gap: Duration::from_millis(millis), is_latest: false }
}

pub fn zenoh(table: &mut Table) {
    beside_library(table, ["zenoh", "zenoh"], || Carrier::Zenoh(free_port()));
}

pub fn quic(table: &mut Table) {
    beside_library(table, ["quic", "quinn"], || Carrier::Quic(free_port()));
}

pub fn mqtt(table: &mut Table) {
    match Mosquitto::start() {
        Ok(broker) => beside_library(table, ["mqtt", "rumqttc"], || Carrier::Mqtt(broker.port)),
        Err(error) => eprintln!("skipped mqtt: cannot start mosquitto: {error}"),
    }
}

/// Over Zenoh, which like DDS does not encrypt on loopback.
pub fn beside_dds(table: &mut Table) {
    let start = |ends| {
        Pair::start_isolated(ends).map_err(|error| format!("in a network namespace: {error}"))
    };
    let ours = end::both(Program::Rhea, Carrier::Zenoh(free_port()));
    match dds::build().and_then(|theirs| Ok([start(ours)?, start(theirs)?])) {
        Ok(mut pairs) => compare(table, ["zenoh", "Cyclone DDS"], &mut pairs, |size| {
            if size == MEGABYTE { "under 1" } else { "" }
        }),
        Err(cause) => eprintln!(
            "skipped dds: {cause}\nhelp: install a C compiler, cyclonedds-dev, cyclonedds-tools \
             and iproute2, and allow `unshare -rn`"
        ),
    }
}

fn beside_library(table: &mut Table, names: [&str; 2], carrier: impl Fn() -> Carrier) {
    let start = |program| Pair::start(end::both(program, carrier())).expect("both ends start");
    let mut pairs = [Program::Rhea, Program::Raw].map(start);
    compare(table, names, &mut pairs, |_| "at most 1.5");
    command_beside_bulk(table, names[0], &mut pairs[0]);
}

/// Measures Rhea's pair and the peer's in turns. `target` is that of the median, by size.
fn compare(
    table: &mut Table,
    [name, peer]: [&str; 2],
    pairs: &mut [Pair; 2],
    target: fn(usize) -> &'static str,
) {
    for (label, paced) in SIZES {
        let work = |figure| format!("{name}: {label}, {figure}");
        // The first round only warms up.
        let rounds = (0..=ROUNDS).map(|_| pairs.each_mut().map(|pair| pair.carry(paced)));
        let receipts = Vec::from_iter(rounds).split_off(1);
        for (figure, percent, target) in [("median", 50, target(paced.size)), ("p99", 99, "")] {
            let latencies = |round: &[Receipt; 2]| round.each_ref().map(|it| it.latency(percent));
            let rounds = Vec::from_iter(receipts.iter().map(latencies));
            row(table, &work(figure), (peer, "µs"), &rounds, target);
        }

        let floods = pairs.each_mut().map(|pair| pair.flood_for(paced.size, FLOOD));
        let (unit, per_item) =
            if paced.size > 1000 { ("MB/s", paced.size as f64 / 1e6) } else { ("items/s", 1.0) };
        let round = |_| [0, 1].map(|side| pairs[side].rate(floods[side]) * per_item);
        row(table, &work("throughput"), (peer, unit), &Vec::from_iter((0..ROUNDS).map(round)), "");
    }
}

fn command_beside_bulk(table: &mut Table, name: &str, pair: &mut Pair) {
    let commands = Series { is_latest: true, ..paced(16, 150, 2) };
    let bulk = pair.flood_for(MEGABYTE, FLOOD * 4);
    let round = |_| {
        pair.send(bulk);
        pair.send(commands);
        let mut receipts = [pair.receipt(), pair.receipt()];
        receipts.sort_by_key(|receipt| receipt.size);
        assert_eq!(receipts[1].checksum, bulk.checksum(), "what arrived is not what was sent");
        receipts.map(|receipt| receipt.latency(50))
    };
    let work = format!("{name}: median latency of a `latest` command beside a saturated link");
    let rounds = Vec::from_iter((0..ROUNDS).map(round));
    row(table, &work, ("that link's items", "µs"), &rounds, "well under 1");
}

/// Prints the median of each of a round's two figures, and their ratio in each round.
fn row(
    table: &mut Table,
    work: &str,
    (peer, unit): (&str, &str),
    rounds: &[[f64; 2]],
    target: &str,
) {
    let [ours, theirs] = [0, 1].map(|side| Spread::of(rounds.iter().map(|it| it[side])).median());
    let ratio = Spread::of(rounds.iter().map(|[ours, theirs]| ours / theirs));
    table.row(
        work,
        format!("{ours:.0} {unit}"),
        format!("{peer}: {theirs:.0} {unit}"),
        ratio,
        target,
    );
}
