//! A chain of five maps and filters, beside a loop that calls the same functions.

use std::hint::black_box;

use rhea::prelude::*;

use crate::measure::compare_equal;
use crate::table::Table;

pub const EVENTS: u64 = 50_000_000;

/// Turns a counter into something as irregular as a sensor's noise.
fn scramble(n: u64) -> u64 {
    let n = n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (n ^ (n >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

fn is_valid(raw: &u64) -> bool {
    raw >> 61 != 0
}

fn calibrate(raw: u64) -> f64 {
    f64::from((raw >> 20) as u16) * 0.01 - 273.15
}

fn is_warm(celsius: &f64) -> bool {
    *celsius > 20.0
}

fn to_fahrenheit(celsius: f64) -> f64 {
    celsius * 1.8 + 32.0
}

fn add(checksum: u64, value: f64) -> u64 {
    checksum.wrapping_add(value.to_bits())
}

pub fn checksum() -> Stream<u64> {
    let chain = Stream::from_iter(0..black_box(EVENTS))
        .map(scramble)
        .filter(is_valid)
        .map(calibrate)
        .filter(is_warm)
        .map(to_fahrenheit);
    chain.fold(0, add)
}

fn with_rhea() -> u64 {
    checksum().to_vec().expect("the chain cannot fail")[0]
}

fn by_hand() -> u64 {
    let mut checksum = 0;
    for n in 0..black_box(EVENTS) {
        let raw = scramble(n);
        if is_valid(&raw) {
            let celsius = calibrate(raw);
            if is_warm(&celsius) {
                checksum = add(checksum, to_fahrenheit(celsius));
            }
        }
    }
    checksum
}

pub fn run(table: &mut Table) {
    let cost = compare_equal(EVENTS, with_rhea, by_hand);
    table.row(
        "Five maps and filters, CPU an event",
        format!("{:.1} ns", cost.first),
        format!("hand loop: {:.1} ns", cost.second),
        cost.ratio,
        "at most 1.5",
    );
}
