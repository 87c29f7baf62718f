//! The Hamming numbers, which have no prime factor above 5, as a cycle.

use rhea::prelude::*;

/// How many Hamming numbers fit in a `u128`.
pub const MOST: u32 = 100_526;

/// Each number comes back round as its double, triple and quintuple, merged in order. Only the
/// multiples that wait for their turn take memory.
pub fn hamming() -> Stream<u128> {
    Stream::just(1).feedback(|numbers| {
        let times = |factor: u128| {
            numbers.take_while(move |n| *n <= u128::MAX / factor).map(move |n| n * factor)
        };
        times(2).merge_sorted(times(3)).merge_sorted(times(5)).distinct_until_changed()
    })
}
