//! A consumer that is slower than its producer.

use super::{Calls, outcome, slowly};
use crate::executor::End;
use crate::testing::{Harness, items, timed};
use crate::{Stream, millis, secs};

fn sensor() -> Stream<u64> {
    Stream::interval(millis(1)).take(5000)
}

#[test]
fn every_item_is_delivered_or_counted_and_no_sibling_waits() {
    for shed in [Stream::drop_when_busy, Stream::latest_when_busy] {
        let sensor = sensor();
        let logged = slowly(&shed(&sensor).name("shed").map(|n| n), millis(100));
        let mut harness = Harness::new(&logged.merge(sensor.last().map(|_| u64::MAX)));
        let out = harness.run_to_end().recording().items;
        assert!(out.contains(&(secs(5), u64::MAX)));
        assert_eq!(out.len() as u64 - 1 + harness.node("shed").dropped, 5000);
        assert!((50..60).contains(&out.len()), "{} came out", out.len());
    }
}

#[test]
fn the_latest_is_fresh_and_the_last_is_never_lost() {
    let seen = timed(&slowly(&sensor().latest_when_busy(), millis(100)));
    assert!(seen.iter().all(|(at, n)| *at - millis(*n) <= millis(500)), "{seen:?}");
    assert_eq!(seen.last().map(|(_, n)| *n), Some(4999));
}

#[test]
fn a_consumer_that_keeps_up_loses_nothing() {
    assert_eq!(items(&Stream::range(0..10_000).drop_when_busy().count()), [10_000]);
    assert_eq!(items(&sensor().latest_when_busy().count()), [5000]);
}

#[test]
fn a_buffer_takes_a_burst_and_an_error_waits_behind_it() {
    let read = Calls::default();
    let burst = read.of_items(&Stream::range(0..10_000)).concat(Stream::error("late"));
    let paced = burst.buffer(10_000).zip(Stream::interval(millis(1)));
    let mut harness = Harness::new(&paced);
    harness.run_to(millis(0));
    assert_eq!(read.count(), 10_000);
    let (all, end) = outcome(harness.run_to_end());
    assert!(all.len() == 10_000 && matches!(end, Some(End::Error(_))));
}

#[test]
fn a_buffer_behind_dropping_drops_only_past_its_capacity() {
    let mut harness = Harness::new(&slowly(&sensor().drop_when_busy().buffer(1000), secs(10)));
    let dropped = harness.run_to(secs(6)).node("drop_when_busy").dropped;
    assert!((3990..4000).contains(&dropped), "{dropped} were dropped");
}
