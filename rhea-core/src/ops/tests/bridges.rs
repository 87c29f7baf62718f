//! Futures, async streams and channels.

use std::collections::BTreeMap;
use std::sync::mpsc;

use futures::FutureExt;
use futures::channel::oneshot;

use super::outcome;
use crate::Stream;
use crate::executor::End;
use crate::testing::{Harness, failure, items};

type Pending = mpsc::Receiver<(u32, oneshot::Sender<u32>)>;

/// A `map_async` whose calls the test answers.
fn calls(input: Stream<u32>, limit: usize) -> (Harness<u32>, Pending) {
    let (calls, pending) = mpsc::channel();
    let stream = input.map_async(limit, move |n| {
        let (answer, answered) = oneshot::channel();
        calls.send((n, answer)).unwrap();
        answered.map(Result::unwrap)
    });
    (Harness::new(&stream), pending)
}

fn answer((n, sender): (u32, oneshot::Sender<u32>)) {
    sender.send(n * 10).unwrap();
}

#[test]
fn map_async_is_bounded_and_keeps_the_order() {
    let (mut harness, pending) = calls(Stream::range(1..9), 3);
    harness.run_to_end();
    let mut first: Vec<_> = pending.try_iter().collect();
    assert_eq!(first.len(), 3);
    first.drain(1..).rev().for_each(answer);
    assert_eq!((outcome(harness.run_to_end()).0, pending.try_iter().count()), (vec![], 0));
    first.into_iter().for_each(answer);
    assert_eq!(outcome(harness.run_to_end()).0, [10, 20, 30]);
    assert_eq!(pending.try_iter().map(|(n, _)| n).collect::<Vec<_>>(), [4, 5, 6]);
}

#[test]
fn a_panic_in_a_future_waits_behind_the_results_before_it() {
    let (mut harness, pending) = calls(Stream::range(1..3), 2);
    harness.run_to_end();
    let first = pending.recv().unwrap();
    drop(pending.recv());
    assert_eq!(outcome(harness.run_to_end()), (vec![], None));
    answer(first);
    let (results, Some(End::Error(error))) = outcome(harness.run_to_end()) else {
        panic!("it did not fail")
    };
    assert_eq!((results, error.node()), (vec![10], Some("map_async")));
}

#[test]
fn calls_under_way_are_awaited_at_a_stop_and_made_again_after_a_restore() {
    let (mut stopped, pending) = calls(Stream::just(1).concat(Stream::never()), 2);
    let mut saved = BTreeMap::new();
    stopped.run_to_end().save(&mut saved).unwrap();
    stopped.stop();
    pending.try_iter().for_each(answer);
    assert_eq!(outcome(stopped.run_to_end()), (vec![10], Some(End::Stop)));

    let (mut restored, pending) = calls(Stream::empty(), 2);
    restored.restore(&saved).unwrap();
    restored.run_to_end();
    pending.try_iter().for_each(answer);
    assert_eq!(outcome(restored.run_to_end()), (vec![10], Some(End::Complete)));
}

#[test]
fn an_async_stream_is_read_once_unless_it_can_be_made_again() {
    let failing = |s: Stream<u8>| s.concat(Stream::error("again")).retry(1);
    let once = Stream::from_stream(futures::stream::iter([1]));
    assert!(failure(&failing(once)).to_string().contains("from_stream_fn"));
    let again = Stream::from_stream_fn(|| futures::stream::iter([1]));
    assert_eq!(items(&failing(again).on_error_return(0)), [1, 1, 0]);
}

#[test]
fn a_sender_that_waits_loses_nothing() {
    let (sender, stream) = Stream::channel(3);
    let thread = std::thread::spawn(move || (0..1000).try_for_each(|n| sender.send_blocking(n)));
    let mut harness = Harness::new(&stream);
    while !thread.is_finished() {
        harness.run_to_end();
        std::thread::yield_now();
    }
    assert_eq!(thread.join().unwrap(), Ok(()));
    assert!(outcome(harness.run_to_end()) == ((0..1000).collect(), Some(End::Complete)));
}

#[test]
fn a_stop_delivers_what_was_sent_and_turns_senders_away() {
    let (sender, stream) = Stream::channel(2);
    let mut harness = Harness::new(&stream);
    harness.run_to_end();
    assert_eq!([1, 2, 3].map(|n| sender.send_or_drop(n).unwrap()), [true, true, false]);
    assert_eq!(outcome(harness.stop()), (vec![1, 2], Some(End::Stop)));
    assert_eq!(harness.node("channel").dropped, 1);
    assert!(sender.send_blocking(4).is_err());
}

#[test]
fn a_failure_follows_the_items_and_a_cancelled_channel_is_closed() {
    let (sender, stream) = Stream::channel(2);
    sender.send_blocking(1).unwrap();
    sender.fail("unplugged");
    assert_eq!(items(&stream.on_error_return(0)), [1, 0]);

    let (sender, stream) = Stream::channel(2);
    sender.send_blocking(1).unwrap();
    assert_eq!(items(&stream.take(1)), [1]);
    assert!(sender.send_or_drop(2).is_err());
}
