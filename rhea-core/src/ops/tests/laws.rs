//! No result depends on the batch size, and no item comes out behind its stream's time.

use std::time::Duration;

use super::{outcome, with_limits};
use crate::executor::End;
use crate::graph::FlowGraph;
use crate::operator::{Operator, Output};
use crate::testing::{Harness, Script, collect, items, live};
use crate::{Data, Local, Result, Stream, Timestamp, Window, agg, millis, secs};

/// Pairs each item with its time in milliseconds, and fails if time had passed that.
#[derive(Clone)]
struct Stamps(Timestamp);

impl<T: Data> Operator<T> for Stamps {
    type Out = (i64, T);

    fn reads_time(&self) -> Option<Duration> {
        Some(millis(10))
    }

    fn on_item(&mut self, item: T, out: &mut Output<'_, Self::Out>) -> Result<()> {
        assert!(out.time() >= self.0, "an item of {} came after {}", out.time(), self.0);
        out.push((out.time().as_millis(), item));
        Ok(())
    }

    fn on_time(&mut self, time: Timestamp, _: &mut Output<'_, Self::Out>) -> Result<()> {
        self.0 = time;
        Ok(())
    }
}

fn stamped<T: Data>(stream: &Stream<T>) -> Stream<(i64, T)> {
    stream.apply(Stamps(Timestamp::MIN))
}

type Step = fn(Stream<i64>) -> Stream<i64>;

fn sum(numbers: Vec<i64>) -> i64 {
    numbers.iter().sum()
}

const STEPS: &[Step] = &[
    |s| s.skip(3),
    |s| s.nth(20),
    |s| s.take_last(40),
    |s| s.skip_last(5),
    |s| s.take_while(|n| *n < 150),
    |s| s.skip_while(|n| *n < 30),
    |s| s.filter_map(|n| (n % 3 != 0).then_some(n + 1)),
    |s| s.flat_map(|n| n..n + n % 4),
    |s| s.map(|n| n / 3).distinct(),
    |s| s.map(|n| n % 7).distinct_for(millis(30)),
    |s| s.map(|n| n / 5).distinct_until_changed(),
    |s| s.scan(0, |sum, n| (sum + n) % 200),
    |s| s.pairwise().map(|(a, b)| a.max(b)),
    |s| s.chunks(3).map(sum),
    |s| s.sorted(),
    |s| s.repeat(2),
    |s| s.buffer(3),
    |s| s.delay(millis(5)),
    |s| s.map_async(3, |n| async move { n + 1 }),
    |s| s.concat_map(|n| Stream::range(n..n + n % 3)),
    |s| s.concat(s.take(4)),
    |s| s.zip(s.skip(70)).map(|(a, b)| a + b),
    |s| s.sorted().merge_sorted(s.map(|n| n * 2).sorted()),
    |s| s.feedback(|s| s.filter(|n| *n % 8 == 7).map(|n| n / 2)),
    |s| s.try_map(|n| if n == 97 { Err("97") } else { Ok(n) }).on_error_resume(s.take(0)),
];

#[test]
fn items_and_their_times_do_not_depend_on_the_batch_size() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let input: Vec<_> = (0..random.i64(0..200)).map(|n| n + random.i64(0..5)).collect();
        let timed = Stream::from_iter(input).event_time(|n| Timestamp::from_millis(*n), millis(5));
        let chosen = [(); 3].map(|()| random.usize(..STEPS.len()));
        let stream = stamped(&chosen.iter().fold(Stream::from(timed), |s, &step| STEPS[step](s)));
        let [whole, one, few] = [1024, 1, random.usize(2..20)].map(|size| {
            outcome(with_limits(&stream, |limits| limits.batch_items = size).run_to_end())
        });
        assert_eq!(whole.1, Some(End::Complete), "seed {seed}, steps {chosen:?}");
        assert_eq!((&one, &few), (&whole, &whole), "seed {seed}, steps {chosen:?}");
    }
}

#[test]
fn a_held_item_keeps_its_time() {
    let input = || live::<char>("-a-b--------------------------------c|");
    assert_eq!(items(&stamped(&input().debounce(millis(20)))), [(3, 'b'), (36, 'c')]);
    assert_eq!(items(&stamped(&input().sample(millis(25)))), [(3, 'b')]);
    assert_eq!(items(&stamped(&input().chunks_every(millis(25))))[0], (3, vec!['a', 'b']));
    assert_eq!(items(&stamped(&input().count().delay(secs(1)))), [(36, 3)]);
    assert_eq!(items(&stamped(&input().all(|_| true))), [(36, true)]);
}

/// How many windows come out while a live input goes on.
fn windows_so_far(build: impl FnOnce(Stream<u64>) -> Stream<u64>) -> usize {
    let input = Script::new((0..35).map(|n| (secs(n), n))).live();
    let counts = build(input).window(Window::tumbling(secs(10))).aggregate(agg::count());
    Harness::new(&counts).run_to(secs(35)).recording().items.len()
}

#[test]
fn an_input_that_cannot_bring_an_older_item_holds_no_window_back() {
    let silent = || Stream::from(Stream::<u64>::never().event_time(|_| Timestamp::EPOCH, secs(0)));
    assert_eq!(windows_so_far(|s| s.merge(silent())), 0);
    assert_eq!(windows_so_far(|s| s.take_until(silent())), 3);
    assert_eq!(windows_so_far(|s| s.with_latest_from(silent().start_with(1)).map(|(n, _)| n)), 3);
    assert_eq!(windows_so_far(|s| s.on_error_resume(silent())), 3);
    assert_eq!(windows_so_far(|s| s.concat(Stream::just(0))), 3);
    assert_eq!(windows_so_far(|s| s.zip(Stream::naturals()).map(|(n, _)| n)), 3);
    assert_eq!(windows_so_far(|s| s.take(2).merge_map(|_| Stream::interval(secs(1)))), 3);
    assert_eq!(windows_so_far(|s| Stream::defer(move || s.clone())), 3);
    assert_eq!(windows_so_far(|s| s.cache()), 3);
}

#[test]
fn an_endless_inner_stream_holds_no_event_time_back() {
    let in_event_time = |s: Stream<u64>| s.event_time(|n| Timestamp::EPOCH + secs(*n), secs(0));
    assert_eq!(
        windows_so_far(|s| in_event_time(s).merge_map(|n| Stream::never().start_with(n))),
        3
    );
}

#[test]
fn a_filter_behind_pairwise_sees_the_true_pairs() {
    let rises = collect([10, 30, 20, 40], |s| s.pairwise().filter(|(_, newer)| *newer > 25));
    assert_eq!(rises, [(10, 30), (20, 40)]);
}

#[test]
fn a_stretch_that_is_together_cannot_be_parted() {
    let stream = Stream::just(1).together(|s| s.map(Local).filter(|n| **n > 0).map(|n| *n)).skip(0);
    let graph = FlowGraph::new([stream.port()]).unwrap();
    assert_eq!(graph.inseparable().iter().map(Vec::len).collect::<Vec<_>>(), [1, 3, 1]);
    let error = serde_json::to_string(&Local(1u8)).unwrap_err().to_string();
    assert!(error.contains("`Local<u8>`") && error.contains("together"), "{error}");
}
