//! A restored operator goes on where the saved one was, and a stop is not an end.

use std::collections::BTreeMap;

use super::outcome;
use crate::executor::End;
use crate::testing::{Harness, Script};
use crate::{Stream, hours, secs};

const INPUT: [u64; 9] = [3, 3, 1, 4, 4, 3, 9, 1, 6];

type Build = fn(Stream<u64>) -> Stream<u64>;

fn digits(numbers: Vec<u64>) -> u64 {
    numbers.iter().fold(0, |all, digit| all * 10 + digit)
}

const STATEFUL: &[Build] = &[
    |s| s.skip(5),
    |s| s.skip_while(|n| *n == 3),
    |s| s.skip_last(2),
    |s| s.take_last(7),
    |s| s.distinct(),
    |s| s.distinct_for(hours(1)),
    |s| s.distinct_until_changed(),
    |s| s.scan(0, |sum, n| sum + n),
    |s| s.map(|_| ()).distinct_until_changed().count(),
    |s| s.enumerate().map(|(index, n)| index * n),
    |s| s.pairwise().map(|(a, b)| a * 10 + b),
    |s| s.start_with(7),
    |s| s.chunks(4).map(digits),
    |s| s.chunks_every(hours(1)).map(digits),
    |s| s.collect().map(digits),
    |s| s.reduce(|a, b| a * 10 + b),
    |s| s.sorted(),
    |s| s.repeat(2),
    |s| s.cache(),
    |s| s.delay(hours(1)),
    |s| s.filter(|n| *n == 4).debounce(hours(1)),
    |s| s.filter(|n| *n == 4).merge(Stream::timer(hours(2)).ignore_items()).sample(hours(1)),
    |s| s.zip(s.skip(2)).map(|(a, b)| a * 10 + b),
    |s| s.with_latest_from(s.filter(|n| *n == 1)).map(|(a, b)| a + b).last(),
    |s| s.combine_latest(s.filter(|n| *n == 4)).map(|(a, b)| a + b).last(),
    |s| s.skip_until(s.filter(|n| *n == 1)).take_last(6),
    |s| s.take(2).concat(s.filter(|n| *n > 4)),
    |s| s.race(s.filter(|n| *n == 9).map(|_| 0)),
];

fn playing(items: &[u64]) -> Script<u64> {
    Script::new(items.iter().zip(1..).map(|(item, at)| (secs(at), *item)))
}

#[test]
fn a_run_that_is_saved_and_restored_anywhere_gives_the_same_items() {
    let to_the_end = |items| playing(items).complete(secs(20)).live();
    for (place, build) in STATEFUL.iter().enumerate() {
        let expected = crate::testing::items(&build(to_the_end(&INPUT)));
        for cut in 0..=INPUT.len() {
            let mut saved = BTreeMap::new();
            let mut before = Harness::new(&build(playing(&INPUT[..cut]).live()));
            for second in 0..10 {
                before.run_to(secs(second)).save(&mut saved).unwrap();
            }
            let mut after = Harness::new(&build(to_the_end(&INPUT[cut..])));
            after.restore(&saved).unwrap();
            let items = [outcome(&before).0, after.run_to_end().recording().into_completed()];
            assert_eq!(items.concat(), expected, "operator {place}, cut at {cut}");
        }
    }
}

#[test]
fn inner_streams_refuse_to_be_saved_by_name() {
    let mut harness = Harness::new(&Stream::just(1).concat_map(Stream::just));
    assert_eq!(harness.save(&mut BTreeMap::new()).unwrap_err().node(), Some("concat_map"));
}

#[test]
fn a_stop_flushes_nothing_and_counts_what_was_held() {
    let holding: [(Build, u64); 8] = [
        (|s| s.chunks(10).name("held").map(digits), 9),
        (|s| s.fold(0, |sum, n| sum + n).name("held"), 9),
        (|s| s.sorted().name("held"), 9),
        (|s| s.take_last(2).name("held"), 2),
        (|s| s.delay(hours(1)).name("held"), 9),
        (|s| s.debounce(hours(1)).name("held"), 1),
        (|s| s.zip(Stream::<u8>::never()).name("held").map(|(n, _)| n), 9),
        (|s| s.merge_map(|n| Stream::just(n).delay(hours(1))).name("held"), 9),
    ];
    for (place, (build, held)) in holding.into_iter().enumerate() {
        let mut harness = Harness::new(&build(playing(&INPUT).live()));
        harness.run_to(secs(10)).stop();
        assert_eq!(outcome(&harness), (vec![], Some(End::Stop)), "operator {place}");
        assert_eq!(harness.node("held").dropped, held, "operator {place}");
    }
}

#[test]
fn a_stop_ends_every_operator_without_completing_it() {
    let others: &[Build] = &[
        |s| s.feedback_merged(|s| s.delay(secs(1))),
        |s| s.take(1).feedback(|s| s.delay(secs(1))),
        |s| s.take(1).switch_map(|_| Stream::interval(secs(1))),
        |s| s.flat_map(|n| 0..n * 1000).concat_map(|_| Stream::never()),
        |s| Stream::defer(move || s.clone()),
        |s| Stream::never().concat(s),
        |s| s.on_error_resume(Stream::naturals()),
        |s| s.timeout(secs(1) / 2).retry_with_backoff(9, hours(1), hours(1)),
        |s| s.latest_when_busy().buffer(2).map_async(2, std::future::ready),
    ];
    for (place, build) in STATEFUL.iter().chain(others).enumerate() {
        let mut harness = Harness::new(&build(playing(&INPUT).live()));
        let end = harness.run_to(secs(10)).stop().recording().end;
        assert_eq!(end, Some((secs(10), End::Stop)), "operator {place}");
    }
}
