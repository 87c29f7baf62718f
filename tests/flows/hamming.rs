//! The `hamming` example.

#[path = "../../examples/hamming/numbers.rs"]
mod numbers;

use numbers::{MOST, hamming};
use rhea::config::Config;
use rhea::prelude::*;
use rhea::testing::{Harness, items};

/// Every product of powers of 2, 3 and 5 that fits, in order.
fn by_brute_force() -> Vec<u128> {
    let powers =
        |base| move |from| std::iter::successors(Some(from), move |n: &u128| n.checked_mul(base));
    let mut all: Vec<_> = powers(2)(1).flat_map(powers(3)).flat_map(powers(5)).collect();
    all.sort_unstable();
    all
}

#[test]
fn the_first_ten_thousand_are_right() {
    let numbers = hamming().take(10_000).to_vec().unwrap();
    assert_eq!(numbers.last(), Some(&288_325_195_312_500_000));
    assert_eq!(numbers, by_brute_force()[..10_000]);
}

#[test]
fn it_ends_with_the_last_that_fits() {
    let numbers = items(&hamming());
    assert_eq!(numbers.len(), MOST as usize);
    assert!(numbers == by_brute_force());
}

#[test]
fn it_holds_only_the_multiples_that_are_pending() {
    let mut config = Config::default();
    config.limits.batch_items = 1;
    // The consumer takes no more, which leaves the cycle as it stands.
    let stuck = hamming().skip(10_000).map_async(1, |_| std::future::pending::<u8>());
    let held = Harness::with_config(&stuck, &config).unwrap().run_to_end().held();
    let all = by_brute_force();
    let pending = |factor| all[..10_000].iter().filter(|n| *n * factor > all[9_999]).count();
    let pending: usize = [2, 3, 5].map(pending).iter().sum();
    assert!((pending / 2..pending + 100).contains(&held), "{held} held for {pending} pending");
}
