//! What can grow fails at its cap, and what cannot run is refused.

use std::time::Duration;

use super::{outcome, slowly, with_limits};
use crate::executor::End;
use crate::testing::{Harness, Script, failure};
use crate::{Data, Stream, hours, secs};

#[track_caller]
fn assert_capped<T: Data>(stream: Stream<T>, node: &str, setting: &str) {
    let mut harness = with_limits(&stream, |limits| {
        (limits.max_keys, limits.max_held, limits.max_inner_streams) = (50, 50, 50);
        (limits.batch_items, limits.max_queue) = (16, 100);
    });
    let (_, Some(End::Error(error))) = outcome(harness.run_to_end()) else {
        panic!("it did not fail")
    };
    assert_eq!(error.node(), Some(node), "{error}");
    let text = error.to_string();
    assert!(text.contains(&format!("`{setting}`")) && text.contains(file!()), "{error}");
}

#[test]
fn each_thing_that_grows_fails_at_its_cap_by_name() {
    let numbers = Stream::naturals();
    assert_capped(numbers.distinct(), "distinct", "max_keys");
    assert_capped(numbers.distinct_for(hours(1)), "distinct_for", "max_keys");
    assert_capped(numbers.cache(), "cache", "max_held");
    assert_capped(numbers.repeat(2), "repeat", "max_held");
    assert_capped(numbers.sorted(), "sorted", "max_held");
    assert_capped(numbers.collect::<Vec<_>>(), "collect", "max_held");
    assert_capped(numbers.chunks_every(secs(1)), "chunks_every", "max_held");
    assert_capped(numbers.take_last(51), "take_last", "max_held");
    assert_capped(numbers.delay(secs(1)), "delay", "max_held");
    assert_capped(numbers.merge_map(|_| Stream::<u8>::never()), "merge_map", "max_inner_streams");
    assert_capped(numbers.zip(numbers.ignore_items()), "zip", "max_queue");
    assert_capped(numbers.merge_sorted(numbers.ignore_items()), "merge_sorted", "max_queue");
    assert_capped(numbers.concat(&numbers), "concat", "max_queue");
    assert_capped(numbers.feedback(|s| s.map(|n| n)), "feedback", "max_queue");
    assert_capped(Stream::just(0).feedback(|s| s.flat_map(|n| [n, n])), "feedback", "max_queue");
    let sensor = Script::new((0..500).map(|n| (secs(n), n))).live();
    assert_capped(Stream::never().concat(sensor.map(|n| n)), "concat", "max_queue");
}

#[test]
fn a_size_or_period_of_zero_is_refused_at_the_users_line() {
    let (numbers, zero) = (Stream::naturals(), Duration::ZERO);
    for error in [
        failure(&Stream::interval(zero)),
        failure(&Stream::<u8>::channel(0).1),
        failure(&numbers.chunks(0)),
        failure(&numbers.chunks_every(zero)),
        failure(&numbers.sample(zero)),
        failure(&numbers.throttle(zero)),
        failure(&numbers.debounce(zero)),
        failure(&numbers.timeout(zero)),
        failure(&numbers.distinct_for(zero)),
        failure(&numbers.buffer(0)),
        failure(&numbers.map_async(0, std::future::ready)),
        failure(&numbers.merge_map_limited(0, Stream::just)),
        failure(&numbers.retry_with_backoff(1, zero, secs(1))),
        failure(&numbers.concat_map(|_| Stream::naturals().chunks(0))),
    ] {
        let text = error.to_string();
        assert!(
            text.contains("zero") && text.contains("help:") && text.contains(file!()),
            "{text}"
        );
    }
}

#[test]
fn a_fast_source_before_a_slow_consumer_holds_flat_memory() {
    let numbers = Stream::naturals();
    for stream in [
        numbers.flat_map(|n| n..),
        numbers.buffer(100),
        numbers.take(3).repeat(usize::MAX),
        numbers.zip(Stream::naturals()).map(|(n, _)| n),
        numbers.merge_map_limited(2, |_| Stream::naturals()),
        numbers.take(1).feedback(|s| s.map(|n| n + 1)),
    ] {
        let mut harness = Harness::new(&slowly(&stream, secs(1)));
        assert_eq!(harness.run_to(secs(50)).recording().items.len(), 50);
        assert!(harness.held() < 30_000, "{} are held", harness.held());
    }
}
