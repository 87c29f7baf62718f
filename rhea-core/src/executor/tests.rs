//! The executor's own promises, shown with the plainest operators.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::batch::Batch;
use crate::config::Config;
use crate::executor::End;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::testing::{Harness, collect, items};
use crate::{Moment, Result, Stream, secs};

/// Adds the items of two inputs in pairs, reading only the input that is behind.
#[derive(Default)]
struct AddPairs([VecDeque<u64>; 2]);

impl RawOperator for AddPairs {
    fn wants(&self, input: usize) -> bool {
        self.0[input].is_empty()
    }

    fn on_items(&mut self, input: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        self.0[input].extend(batch.parts::<u64>().0.drain(..));
        let [left, right] = &mut self.0;
        let pairs = left.len().min(right.len());
        cx.typed().extend(left.drain(..pairs).zip(right.drain(..pairs)).map(|(a, b)| a + b));
        Ok(())
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        cx.complete();
        end
    }
}

/// A split whose one branch is `lag` items ahead of the other where they meet again.
fn lopsided_diamond(lag: u64) -> Stream<u64> {
    let numbers = Stream::from_iter(0..lag + 2);
    let inputs = vec![numbers.port().clone(), numbers.filter(move |n| *n >= lag).port().clone()];
    Stream::from_node(Node::new("pairs", AddPairs::default), inputs)
}

#[test]
fn a_queue_on_a_diamond_stretches_rather_than_deadlock() {
    assert_eq!(items(&lopsided_diamond(50_000)), [50_000, 50_002]);
}

#[test]
fn a_stretched_queue_fails_at_its_cap_by_name() {
    let mut config = Config::default();
    config.limits.max_queue = 10_000;
    let recording =
        Harness::with_config(&lopsided_diamond(50_000), &config).unwrap().run_to_end().recording();
    let Some((_, End::Error(error))) = recording.end else { panic!("it did not fail") };
    assert_eq!(error.node(), Some("pairs"));
    assert!(error.to_string().contains("`max_queue`"), "{error}");
}

#[test]
fn an_endless_source_is_read_only_a_little_ahead() {
    let mut harness = Harness::new(&Stream::from_iter(0u64..).map(|n| n + 1).take(3));
    assert_eq!(harness.run_to_end().recording().into_completed(), [1, 2, 3]);
    assert!(harness.node("from_iter").items_out <= 1024);
}

#[test]
fn a_split_runs_its_upstream_once_and_outlives_a_finished_branch() {
    let mut both = collect(0..5000, |s| s.take(2).merge(s.filter(|n| *n >= 4998)));
    both.sort();
    assert_eq!(both, [0, 1, 4998, 4999]);
}

#[test]
fn a_panic_follows_the_items_before_it_and_points_at_the_line() {
    let divide = Stream::from_iter([4, 2, 0, 1]).map(|n| 4 / n);
    let test = Stream::from_iter([1, 2, 0, 1]).filter(|n| 4 / n > 0);
    for (stream, op) in [(divide, "map"), (test, "filter")] {
        let recording = Harness::new(&stream).run_to_end().recording();
        let Some((_, End::Error(error))) = recording.end.clone() else { panic!("it did not fail") };
        assert_eq!((recording.into_items(), error.node()), (vec![1, 2], Some(op)));
        assert!(error.to_string().contains(file!()), "{error}");
    }
}

#[test]
fn large_items_travel_in_small_batches() {
    let frames = Stream::from_iter(0..).map(|_: u32| bytes::Bytes::from(vec![0; 1 << 20]));
    let mut harness = Harness::new(&frames.take(3));
    assert_eq!(harness.run_to_end().recording().into_completed().len(), 3);
    assert!(harness.node("map").items_out <= 4);
}

#[test]
fn a_node_that_had_completed_stays_so_after_a_restore() {
    let stream = Stream::from_iter([70, 80])
        .merge(Stream::interval(crate::secs(2)).take(1))
        .merge(Stream::never());
    let (mut before, mut saved) = (Harness::new(&stream), Default::default());
    before.run_to(crate::secs(1)).save(&mut saved).unwrap();
    before.run_to(crate::secs(3)).save(&mut saved).unwrap();
    assert_eq!(before.recording().into_items(), [70, 80, 0]);

    let mut after = Harness::new(&stream);
    after.restore(&saved).unwrap();
    assert_eq!(after.run_to(crate::secs(60)).recording().into_items(), [0u64; 0]);
}

/// Passes items on, and counts how often it is asked for its deadline, as it is in every turn.
struct Asked(Arc<AtomicUsize>);

impl RawOperator for Asked {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        cx.output(0).append(batch);
        Ok(())
    }

    fn deadline(&self) -> Option<Moment> {
        self.0.fetch_add(1, Relaxed);
        None
    }
}

#[test]
fn a_node_that_waits_for_input_gets_no_turns_until_some_comes() {
    let asked_beside = |events: u64| {
        let asked = Arc::new(AtomicUsize::new(0));
        let counted = asked.clone();
        let late = Stream::just(1_u64).delay(secs(1));
        // More nodes than one word of `Awake` holds.
        let late = (0..70).fold(late, |late, _| late.map(|n| n + 1));
        let late: Stream<u64> = late.then(Node::new("asked", move || Asked(counted.clone())));
        assert_eq!(items(&Stream::from_iter(0..events).count().merge(late)), [events, 71]);
        asked.load(Relaxed)
    };
    assert_eq!(asked_beside(100_000), asked_beside(10_000));
}
