//! `retry`, and inputs that start only when they are reached.

use super::{Calls, outcome, with_limits};
use crate::executor::End;
use crate::testing::{Harness, assert_marbles, cold, failure, items, live, timed};
use crate::{Stream, hours, millis, secs};

/// Fails its first `failures` starts, and then completes.
fn flaky(
    failures: usize,
    each: impl Fn(usize) -> Stream<usize> + Send + Sync + 'static,
) -> Stream<usize> {
    let starts = Calls::default();
    Stream::defer(move || match starts.note() {
        start if start < failures => each(start).concat(Stream::error("flaky")),
        start => each(start),
    })
}

#[test]
fn a_retry_starts_state_diamonds_and_cycles_afresh() {
    let numbers = Stream::just(1).feedback_n(2, |s| s.map(|n| n + 1));
    let sums = numbers.zip(numbers.skip(1)).scan(0, |sum, (a, b)| sum + a + b);
    let tries = sums.concat(Stream::error("again")).retry(2).on_error_return(0);
    for size in [1, 1024] {
        let all = outcome(with_limits(&tries, |limits| limits.batch_items = size).run_to_end());
        assert_eq!(all, (vec![3, 8, 3, 8, 3, 8, 0], Some(End::Complete)));
    }
}

#[test]
fn retries_nest() {
    let tries = flaky(5, Stream::just).retry(1).retry(2);
    assert_eq!(items(&tries), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_live_source_goes_on_from_the_present() {
    let checked = live::<u8>("-1-0-2-0-3|").try_map(|n| if n == 0 { Err("zero") } else { Ok(n) });
    assert_marbles(&checked.retry(2), "-1---2---3|");
}

#[test]
fn the_pause_doubles_and_starts_over_after_a_long_try() {
    let each = |start| {
        Stream::just(start)
            .merge(Stream::timer(hours((start == 3).into())).ignore_items().map(|_| 0))
    };
    let times: Vec<_> = timed(&flaky(5, each).retry_with_backoff(9, secs(1), secs(3)))
        .iter()
        .map(|(at, _)| at.as_secs())
        .collect();
    assert_eq!(times, [0, 1, 3, 6, 3607, 3609]);
}

#[test]
fn a_shared_upstream_is_refused_by_name() {
    let shared = cold::<char>("a#").name("camera");
    let error = failure(&shared.retry(1).merge(&shared));
    assert!(error.node() == Some("retry") && error.cause().contains("`camera`"), "{error}");
}

#[test]
fn a_later_input_starts_only_if_it_is_reached() {
    let calls = Calls::default();
    let later = calls.of_items(&Stream::just('x'));
    assert_marbles(&live::<char>("-a|").on_error_resume(&later), "-a|");
    Harness::new(&live::<char>("-a---|").concat(&later)).run_to(millis(4));
    assert_eq!(calls.count(), 0);
}

#[test]
fn a_shared_input_that_is_read_later_loses_nothing() {
    let numbers = Stream::range(0..5000);
    let twice = numbers.concat(Stream::error("switch")).on_error_resume(&numbers);
    assert!(items(&twice) == (0..5000).chain(0..5000).collect::<Vec<_>>());
}
