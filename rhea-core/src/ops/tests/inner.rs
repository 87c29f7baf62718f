//! Streams that are built at run time, and `cache`.

use std::task::Poll;

use futures::StreamExt;

use super::{Calls, outcome};
use crate::executor::End;
use crate::testing::{Harness, assert_marbles, cold, collect, failure, items, live, timed};
use crate::{Stream, millis, secs};

#[test]
fn each_kind_does_what_its_diagram_shows() {
    let (input, twice) = (live::<u8>("-1--2------|"), |n| cold::<u8>("-0---(0|)").map(move |_| n));
    assert_marbles(&input.merge_map(twice), " --1--21--2-|");
    assert_marbles(&input.concat_map(twice), "--1---12---(2|)");
    assert_marbles(&input.switch_map(twice), "--1--2---2-|");
}

#[test]
fn a_limit_makes_further_items_wait() {
    let slow = Stream::range(0..5).merge_map_limited(2, |_| Stream::timer(secs(1)));
    assert_eq!(timed(&slow), [1, 1, 2, 2, 3].map(|at| (secs(at), 0)));
}

#[test]
fn an_endless_inner_stream_starves_no_other() {
    let endless = |n| Stream::naturals().map(move |_| n);
    assert_eq!(collect([1, 2], |s| s.merge_map(endless).contains(2)), [true]);
    assert_eq!(collect([1, 2], |s| s.switch_map(endless).contains(2)), [true]);
}

#[test]
fn an_event_polls_only_the_inner_stream_that_it_is_for() {
    let polls = Calls::default();
    let counted = polls.clone();
    let quiet = move || {
        let polls = counted.clone();
        futures::stream::poll_fn(move |_| (polls.note(), Poll::Pending).1).boxed()
    };
    let stream = Stream::range(0..101).merge_map(move |n| match n {
        0 => Stream::interval(secs(1)),
        _ => Stream::from_stream(quiet()),
    });
    let mut harness = Harness::new(&stream);
    harness.run_to(secs(0));
    let at_first = polls.count();
    assert_eq!(harness.run_to(secs(100)).recording().items.len(), 100);
    assert_eq!(polls.count(), at_first);
}

#[test]
fn a_waker_reaches_an_inner_stream_and_its_drops_show_outside() {
    let (sender, channel) = Stream::channel(1);
    let mut harness = Harness::new(&Stream::just(()).merge_map(move |()| channel.clone()));
    harness.run_to_end();
    assert_eq!([1, 2, 3].map(|n| sender.send_or_drop(n).unwrap()), [true, false, false]);
    assert_eq!(outcome(harness.run_to_end()), (vec![1], None));
    assert_eq!(harness.node("merge_map").dropped, 2);
}

#[test]
fn a_panic_in_an_inner_stream_points_at_its_line() {
    let error = failure(&Stream::just(0).concat_map(|n| Stream::just(n).map(|n| 1 / n)));
    assert!(error.node() == Some("map") && error.to_string().contains(file!()), "{error}");
}

#[test]
fn a_resource_is_released_however_its_stream_ends() {
    struct Resource(Calls);
    impl Drop for Resource {
        fn drop(&mut self) {
            self.0.note();
        }
    }
    for (diagram, take, stop) in
        [("-a|", 9, false), ("-a#", 9, false), ("-a", 1, false), ("-a", 9, true)]
    {
        let released = Calls::default();
        let calls = released.clone();
        let stream =
            Stream::using(move || Ok(Resource(calls.clone())), move |_| cold::<char>(diagram));
        let mut harness = Harness::new(&stream.take(take));
        harness.run_to(millis(0));
        assert_eq!(released.count(), 0);
        if stop {
            harness.run_to_end().stop()
        } else {
            harness.run_to_end()
        };
        assert_eq!((outcome(&harness).0, released.count()), (vec!['a'], 1), "{diagram}");
    }
    let unavailable = Stream::<u8>::using(|| Err::<(), _>("busy".into()), |_| Stream::never());
    assert_eq!(failure(&unavailable).cause(), "busy");
}

#[test]
fn a_cache_replays_then_follows_and_runs_its_upstream_once_a_run() {
    let calls = Calls::default();
    let cached = calls.of_items(&cold::<char>("-a-b------c-|")).cache();
    let late = cached.clone();
    let both = live::<u8>("0---0|").switch_map(move |_| late.clone());
    assert_marbles(&both, "-a-b(a,b)-c-|");
    assert_eq!(calls.count(), 3);
    assert_marbles(&cached, "-a-b------c-|");
    assert_eq!(calls.count(), 6);
}

#[test]
fn a_cache_in_the_graph_serves_the_inner_streams_behind_it() {
    let calls = Calls::default();
    let cached = calls.of_items(&Stream::range(0..5000)).cache();
    let inner = cached.clone();
    let counts =
        cached.concat_map(move |n| if n % 2500 == 0 { inner.count() } else { Stream::empty() });
    assert_eq!((items(&counts), calls.count()), (vec![5000, 5000], 5000));
}

#[test]
fn an_inner_stream_takes_over_a_cache_that_was_cancelled() {
    let cached = cold::<char>("-a-b-c|").cache();
    let rest = cached.clone();
    let all = cached.take(2).concat(Stream::defer(move || rest.clone()));
    assert_eq!(items(&all), ['a', 'b', 'a', 'b', 'c']);
}

#[test]
fn a_cache_replays_its_error_to_a_retry() {
    let calls = Calls::default();
    let mut harness = Harness::new(&calls.of_items(&cold::<char>("-a#")).cache().retry(2));
    let (items, end) = outcome(harness.run_to_end());
    assert_eq!((items, calls.count()), (vec!['a'; 3], 1));
    assert!(matches!(end, Some(End::Error(_))));
}
