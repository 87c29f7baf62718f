//! A chain of five maps and filters, beside a loop and other engines that call the same functions.

use std::hint::black_box;

use rhea::prelude::*;
use rhea_bench_peers::chain::{Filters, add, by_hand, calibrate, to_fahrenheit};
use rhea_bench_peers::{scramble, with_renoir, with_rxrust, with_timely};

use crate::measure::{race, tenfold};
use crate::table::{Table, Target};

pub const EVENTS: u64 = 30_000_000;

pub fn checksum(events: u64, filters: Filters) -> Stream<u64> {
    Stream::from_iter(0..events)
        .map(scramble)
        .filter(move |raw| filters.is_valid(*raw))
        .map(calibrate)
        .filter(move |celsius| filters.is_warm(*celsius))
        .map(to_fahrenheit)
        .fold(0, add)
}

fn with_rhea(events: u64, filters: Filters) -> u64 {
    checksum(events, filters).to_vec().expect("the chain cannot fail")[0]
}

pub fn run(table: &mut Table) {
    for (kind, filters) in [("random", Filters::RANDOM), ("predictable", Filters::PREDICTABLE)] {
        let engines =
            [with_rhea, by_hand, with_rxrust::chain, with_renoir::chain, with_timely::chain];
        let jobs = engines.map(|engine| move || engine(black_box(EVENTS), black_box(filters)));
        let [own, hand, rxrust, renoir, timely] = race(EVENTS, jobs.each_ref().map(|job| job as _));
        let work = format!("Five maps and {kind} filters");
        table.costs(&work, &own, ("hand loop", &hand), Target::AtMost(1.25));
        table.costs(&work, &own, ("rxRust", &rxrust), Target::None);
        table.costs(&work, &own, ("Renoir", &renoir), Target::None);
        table.costs(&work, &own, ("timely", &timely), Target::Faster(3.0));
    }
    let [long, short] = tenfold(EVENTS, |events| with_rhea(events, Filters::RANDOM));
    table.costs("The chain over 300 million events", &long, ("30 million", &short), Target::Flat);
}
