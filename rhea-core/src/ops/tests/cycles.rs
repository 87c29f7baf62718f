//! Cycles.

use super::{outcome, with_limits};
use crate::executor::End;
use crate::testing::{Harness, Script, assert_marbles, collect, failure, items, live, timed};
use crate::{Stream, Timestamp, Window, agg, millis, secs};

#[test]
fn a_cycle_is_the_naturals_and_needs_no_recursion() {
    let naturals = Stream::just(0u64).feedback(|s| s.map(|n| n + 1));
    assert_eq!(items(&naturals.nth(20_000)), [20_000]);
    assert_eq!(collect([7], |s| s.feedback(|s| s).take(3)), [7, 7, 7]);
}

#[test]
fn time_neither_sticks_in_a_cycle_nor_overtakes_it() {
    for lap in [secs(0), secs(2)] {
        let input =
            Script::new([(secs(0), (1, 3)), (millis(1), (12, 1))]).complete(secs(60)).live();
        let counts = input
            .event_time(|(at, _)| Timestamp::from_secs(*at), secs(0))
            .feedback_merged(|s| s.filter(|(_, n)| *n > 1).map(|(at, n)| (at, n - 1)).delay(lap))
            .window(Window::tumbling(secs(10)))
            .aggregate(agg::count());
        let fired = timed(&counts.map(|window| window.value).merge(counts.late().map(|_| 0)));
        assert_eq!(fired, [((2 * lap).max(millis(1)), 3), (secs(60), 1)]);
    }
}

#[test]
fn a_cycle_lives_while_something_in_it_is_waiting() {
    let below_three = |s: Stream<u64>| s.map(|n| n + 1).filter(|n| *n < 3);
    let start = Stream::just(0);
    let paced = start.feedback(|s| below_three(s).zip(Stream::interval(millis(2))).map(|(n, _)| n));
    assert_marbles(&paced, "0-1-(2|)");
    let inner = start.feedback(|s| below_three(s).merge_map(|n| Stream::just(n).delay(millis(2))));
    assert_marbles(&inner, "0-1-(2|)");
    let joined = start.feedback(|s| below_three(s).merge(live("----7|")));
    assert_marbles(&joined.skip(3), "----7|");
}

#[test]
fn a_side_input_keeps_no_cycle_alive() {
    let step = Stream::never().start_with(2);
    let evens = Stream::just(0)
        .feedback(|s| s.with_latest_from(step).map(|(n, by)| n + by).filter(|n| *n < 5));
    assert_eq!(items(&evens), [0, 2, 4]);
}

#[test]
fn cycles_nest_and_follow_each_other() {
    let halves = |s: Stream<u32>| s.feedback_merged(|s| s.filter(|n| n % 2 == 0).map(|n| n / 2));
    let nested = Stream::just(4).feedback(|s| halves(s.filter(|n| *n == 4).map(|_| 6)));
    assert_eq!(items(&nested), [4, 6, 3]);
    assert_eq!(items(&halves(nested).sorted()), [1, 2, 3, 3, 4, 6]);
}

#[test]
fn a_cycle_inside_another_loses_nothing_that_it_feeds_back() {
    let halves = |s: Stream<u32>| s.feedback(|s| s.filter(|n| n % 2 == 0).map(|n| n / 2));
    let tripled = |s: Stream<u32>| s.filter(|n| *n == 1 || *n == 3).map(|n| n * 6 + 2 * (n / 3));
    let nested = Stream::just(1).feedback(|s| halves(tripled(s)));
    let counted = Stream::just(8).feedback(|s| halves(s.take(1)).fold(0, |sum, n| sum + n));
    for size in [1, 1024] {
        for (stream, expected) in [(&nested, vec![1, 6, 3, 20, 10, 5]), (&counted, vec![8, 15])] {
            let all = outcome(with_limits(stream, |limits| limits.batch_items = size).run_to_end());
            assert_eq!(all, (expected, Some(End::Complete)), "batches of {size}");
        }
    }
    let failing = |s: Stream<u32>| s.feedback(|s| s.try_map(|_| Err("inside")));
    assert_eq!(failure(&Stream::just(1).feedback(|s| failing(tripled(s)))).cause(), "inside");
}

#[test]
fn a_wide_cycle_is_first_in_first_out_at_any_batch_size() {
    let tree =
        Stream::just(1u32).feedback(|s| s.filter(|n| *n < 4096).flat_map(|n| [2 * n, 2 * n + 1]));
    for size in [1, 3, 1024] {
        let all = outcome(with_limits(&tree, |limits| limits.batch_items = size).run_to_end());
        assert!(all == ((1..8192).collect(), Some(End::Complete)), "batches of {size}");
    }
}

#[test]
fn an_error_in_the_body_follows_the_items_before_it() {
    let down = Stream::just(2u8).feedback(|s| s.try_map(|n| n.checked_sub(1).ok_or("below zero")));
    assert_eq!(outcome(Harness::new(&down).run_to_end()).0, [2, 1, 0]);
    assert_eq!(failure(&down).cause(), "below zero");
}

#[test]
fn the_argument_of_the_body_is_refused_without_its_cycle() {
    let mut escaped = None;
    drop(Stream::just(0).feedback(|s| escaped.insert(s).clone()));
    assert!(
        failure(&escaped.unwrap()).to_string().contains("use the stream that `feedback` returns")
    );
}
