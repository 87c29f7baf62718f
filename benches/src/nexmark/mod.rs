//! Six of Nexmark's queries, beside Renoir.
//!
//! Generating an event costs many times what a query spends on it, and so does copying its text.
//! So the events are made before any clock starts, with only the columns that the queries read.

mod queries;

use std::hint::black_box;

use rhea::prelude::*;
use rhea_bench_peers::auctions::{self, Event, Query, WINDOW, WholeEvent};
use rhea_bench_peers::with_renoir;

use crate::measure::{LONG_ROUNDS, cost, in_turns, race, tenfold};
use crate::table::{Table, Target};

const EVENTS: u64 = 10_000_000;
/// With its text, an event takes ten times the memory.
const WHOLE_EVENTS: u64 = 500_000;

/// Each with how many times as fast as Renoir it should be.
const QUERIES: [(Query, f64); 6] = [
    (Query::Q0, 1.0),
    (Query::Q1, 1.0),
    (Query::Q2, 1.0),
    (Query::Q5, 2.0),
    (Query::Q7, 2.0),
    (Query::Q8, 2.0),
];

/// Both engines want a source that borrows nothing, so its events stay until the process ends.
fn kept<T>(events: impl Iterator<Item = T>, count: u64) -> &'static [T] {
    Vec::from_iter(events.take(count as usize)).leak()
}

fn result_of(checksum: &Stream<u64>) -> u64 {
    checksum.to_vec().expect("the query cannot fail")[0]
}

fn with_rhea(query: Query, events: &'static [Event], window: i64) -> u64 {
    result_of(&queries::checksum(query, &Stream::from_iter(events.iter().copied()), window))
}

pub fn run(table: &mut Table) {
    let (making, events) = cost(EVENTS, || kept(auctions::generate().map(Event::from), EVENTS));
    table.row(
        "Nexmark's generator, which no row below counts",
        "",
        format!("{making:.0} ns"),
        "",
        "",
    );
    for (query, target) in QUERIES {
        let work = format!("Nexmark {}", format!("{query:?}").to_lowercase());
        let own = || with_rhea(query, events, WINDOW);
        let [own, renoir] = race(
            EVENTS,
            [&own, &|| with_renoir::nexmark(query, black_box(events).iter().copied())],
        );
        table.costs(&work, &own, ("Renoir", &renoir), Target::Faster(target));

        let [long, short] =
            tenfold(EVENTS / 10, |count| with_rhea(query, &events[..count as usize], WINDOW));
        let longer = format!("{work} over 10 million events");
        table.costs(&longer, &long, ("1 million", &short), Target::Flat);

        if matches!(query, Query::Q5 | Query::Q8) {
            let over = |window| cost(EVENTS, || with_rhea(query, events, window)).0;
            let [many, few] = in_turns(LONG_ROUNDS, [&|| over(10 * WINDOW), &|| over(WINDOW)]);
            let crowded = format!("{work} with ten times the keys, in windows of 100 s");
            table.costs(&crowded, &many, ("10 s", &few), Target::Flat);
        }
    }
    whole_q1(table, kept(auctions::generate(), WHOLE_EVENTS));
}

/// Each event is cloned in the source and freed in the checksum, so this is mostly the allocator.
fn whole_q1(table: &mut Table, events: &'static [WholeEvent]) {
    let own = || {
        let bids =
            Stream::from_iter(events.iter().cloned()).filter_map(auctions::whole_bid_in_euros);
        result_of(&bids.fold(0, auctions::add_whole_bid))
    };
    let [own, renoir] =
        race(WHOLE_EVENTS, [&own, &|| with_renoir::whole_q1(events.iter().cloned())]);
    table.costs(
        "Nexmark q1 on events with their text",
        &own,
        ("Renoir", &renoir),
        Target::Faster(1.0),
    );
}
