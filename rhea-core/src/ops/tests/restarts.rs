//! Random graphs give the same items at the same times, wherever they are committed and crash.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::task::{self, Poll, Waker};
use std::time::Duration;

use fastrand::Rng;

use crate::codec::Codec;
use crate::config::Config;
use crate::durable::{Commit, MemoryStore, Store, Write};
use crate::executor::{Blueprint, Environment, Executor, Ledger, Step};
use crate::graph::FlowGraph;
use crate::operator::Context;
use crate::ops::{Sink, SinkWriter};
use crate::state::{CommitTasks, State};
use crate::sync::lock;
use crate::testing::Script;
use crate::{
    Clock, Error, Keyed, Moment, Result, Stream, Terminal, Timestamp, VirtualClock, Window,
    Windowed, Within, agg, millis, secs,
};

pub(super) type Numbers = Stream<u64>;

/// A sink that notes when each item came, and can take items back if it `rewinds`.
#[derive(Clone, Default)]
pub(super) struct Tape {
    pub items: Arc<Mutex<Vec<(Timestamp, u64)>>>,
    pub clock: Option<Arc<dyn Clock>>,
    pub rewinds: bool,
}

impl Sink<u64> for Tape {
    type Writer = Self;

    fn open(&self) -> Result<Self> {
        Ok(self.clone())
    }
}

impl SinkWriter<u64> for Tape {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        self.clock = Some(cx.environment().clock.clone());
        Ok(())
    }

    fn poll_write(&mut self, items: &mut Vec<u64>, _: &mut task::Context<'_>) -> Poll<Result<()>> {
        let now = self.clock.as_ref().unwrap().wall();
        lock(&self.items).extend(items.drain(..).map(|item| (now, item)));
        Poll::Ready(Ok(()))
    }

    fn rewinds(&self) -> bool {
        self.rewinds
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        let mut len = lock(&self.items).len();
        state.value("len", &mut len)?;
        self.rewinds.then(|| lock(&self.items).truncate(len));
        Ok(())
    }
}

/// One run of a flow in a single fragment.
pub(super) struct Run {
    executor: Executor,
    ledger: Ledger,
    clock: Arc<VirtualClock>,
}

impl Run {
    pub fn resume(sink: &Terminal, config: &Config, store: &MemoryStore, wall: Timestamp) -> Self {
        let graph = FlowGraph::new([sink.port()]).unwrap();
        let clock = Arc::new(VirtualClock::starting_at(wall));
        let environment = Environment::new(clock.clone(), config);
        let nodes: BTreeSet<_> = graph.ids().collect();
        let mut executor = Blueprint::new(&graph, &environment).unfused_executor(&nodes);
        executor.make_durable();
        let mut ledger = Ledger::new(&executor, &graph, Codec::MessagePack);
        ledger.resume(&mut executor, store).unwrap();
        Self { executor, ledger, clock }
    }

    /// Returns what it wrote.
    pub fn commit(&mut self, store: &MemoryStore) -> Vec<Write> {
        let (mut writes, mut tasks) = (Vec::new(), CommitTasks::default());
        self.ledger.checkpoint(&mut self.executor, &mut writes, &mut tasks).unwrap();
        tasks.prepare().unwrap();
        store.commit(Commit::new(writes.clone(), move |_| tasks.stored()));
        while store.step() {}
        writes
    }

    pub fn run_until(&mut self, elapsed: Duration) {
        loop {
            match self.executor.run(Waker::noop()) {
                Step::Again => {}
                Step::Wait(Some(at)) if at <= Moment::START + elapsed => self.clock.advance_to(at),
                Step::Wait(_) | Step::Done => {
                    return self.clock.advance_to(Moment::START + elapsed);
                }
            }
        }
    }
}

/// Runs `stream` to its end. With `faults`, it is committed and crashes between random rounds.
fn play(
    stream: &Numbers,
    rewinds: bool,
    config: &Config,
    mut faults: Option<Rng>,
) -> Vec<(Timestamp, u64)> {
    let tape = Tape { rewinds, ..Tape::default() };
    let (sink, store) = (stream.sink(tape.clone()), MemoryStore::default());
    let mut run = Run::resume(&sink, config, &store, Timestamp::EPOCH);
    let mut committed = None;
    loop {
        let step = run.executor.run(Waker::noop());
        let mut happens = |odds| faults.as_mut().is_some_and(|random| random.u32(..odds) == 0);
        let is_awaited = run.executor.wants_commit();
        if step == Step::Done {
            assert_eq!(run.executor.error(), None);
            return std::mem::take(&mut lock(&tape.items));
        } else if is_awaited || happens(3) {
            run.commit(&store);
            committed = Some(run.clock.wall());
        }
        match (step, committed.filter(|_| happens(7))) {
            (_, Some(wall)) => run = Run::resume(&sink, config, &store, wall),
            (Step::Wait(_), _) if is_awaited => {}
            (Step::Wait(at), _) => run.clock.advance_to(at.expect("the flow hangs")),
            _ => {}
        }
    }
}

pub(super) fn mix(a: u64, b: u64) -> u64 {
    a.wrapping_mul(31).wrapping_add(b) % 1009
}

pub(super) fn digest(items: Vec<u64>) -> u64 {
    items.into_iter().fold(1, mix)
}

/// No two such spans end at one instant, where the order of timers would be open.
fn span(random: &mut Rng) -> Duration {
    millis(random.u64(5..60)) + Duration::from_nanos(random.u64(1..1_000_000))
}

fn source(random: &mut Rng) -> Numbers {
    let count = random.u64(0..40);
    match random.u8(..5) {
        0 => Stream::range(0..count).map(|n| n * 7 % 11),
        1 => Stream::interval(span(random)).take(count as usize),
        2 => Stream::from_iter(vec![5, 3, 8]).repeat(random.usize(..6)),
        _ => {
            let mut at = Duration::ZERO;
            let mut item = |_| {
                at += span(random);
                (at, random.u64(..12))
            };
            let script = Script::new((0..count).map(&mut item).collect::<Vec<_>>());
            script.complete(at + span(random)).cold()
        }
    }
}

/// Three keys, with times that are a little out of order.
pub(super) fn stamped(s: &Numbers, time_per_key: bool) -> Keyed<u64, u64> {
    let time = |(index, n): &(u64, u64)| Timestamp::from_secs((index + n % 4) as i64);
    match time_per_key {
        true => s.enumerate().key_by(|(_, n)| n % 3).event_time(time, secs(2)).map(|(_, n)| n),
        false => s.enumerate().event_time(time, secs(2)).key_by(|(_, n)| n % 3).map(|(_, n)| n),
    }
}

fn windowed(s: &Numbers, random: &mut Rng) -> Numbers {
    let (size, slide) = (random.u64(1..12), random.u64(1..5));
    let window = match random.u8(..5) {
        0 => Window::tumbling(secs(size)),
        1 | 2 => Window::sliding(secs(size), secs(slide)),
        3 => Window::session(secs(slide)),
        _ => Window::sliding_count(size as usize + 4, slide as usize),
    };
    let sums = stamped(s, random.bool()).window(window).aggregate(agg::sum(|n: &u64| *n));
    sums.map(|it: Windowed<u64, u64>| mix(mix(it.key, it.value), it.end.as_millis() as u64))
}

fn unary(s: &Numbers, random: &mut Rng) -> Numbers {
    let (count, span) = (random.usize(1..9), span(random));
    let by_key = || s.key_by(|n| n % 3);
    match random.u8(..34) {
        0 => s.skip(count),
        1 => s.take(count * 4),
        2 => s.skip_while(|n| *n < 8),
        3 => s.skip_last(count),
        4 => s.take_last(count * 2),
        5 => s.distinct(),
        6 => s.distinct_until_changed(),
        7 => s.scan(0, mix),
        8 => s.pairwise().map(|(a, b)| mix(a, b)),
        9 => s.start_with(7),
        10 => s.chunks(count).map(digest),
        11 => s.chunks_every(span).map(digest),
        12 => s.sorted(),
        13 => s.repeat(2),
        14 => s.cache(),
        15 => s.delay(span),
        16 => s.debounce(span),
        17 => s.sample(span),
        18 => s.throttle(span),
        19 => s.take_for(span * 9),
        20 => s.flat_map(|n| n..n + n % 7),
        21 => s.buffer(count),
        22 => s.map_async(count, |n| std::future::ready(n + 1)),
        23 => s.take(2).feedback_n(count * 2, |s| s.map(|n| mix(n, 3))),
        24 => s.fold(0, mix).concat(s.any(|n| *n == 9).map(u64::from)),
        25 => by_key().scan(0, mix).values(),
        26 => by_key().delay(span).values(),
        27 => by_key().debounce(span).values(),
        28 => by_key().throttle(span).values(),
        _ => windowed(s, random),
    }
}

fn has_cache(s: &Numbers) -> bool {
    let graph = FlowGraph::new([s.port()]).unwrap();
    graph.ids().any(|id| graph[id].op == "cache")
}

/// Only operators whose result does not depend on which input is served first.
fn graph(depth: u32, random: &mut Rng) -> Numbers {
    if depth == 0 {
        return source(random);
    }
    let s = graph(depth - 1, random);
    let failing = |s: &Numbers| s.concat(Stream::error(Error::new("on purpose")));
    let other = graph(depth / 2, &mut random.fork());
    match random.u8(..16) {
        0 => s.zip(other).map(|(a, b)| mix(a, b)),
        1 => s.zip(unary(&s, random)).map(|(a, b)| mix(a, b)),
        2 => s.concat(other),
        3 => s.sorted().merge_sorted(other.sorted()),
        4 => failing(&s).on_error_resume(other),
        // What a failed `cache` remembers for the next try is not saved.
        5 if !has_cache(&s) => {
            failing(&s).retry_with_backoff(2, span(random), secs(1)).on_error_return(0)
        }
        6 => {
            let pairs = stamped(&s, false)
                .left_join(stamped(&other, false), Within::around(secs(2), secs(3)));
            pairs.map(|(a, b)| mix(a, b.unwrap_or(99))).values().collect().map(digest)
        }
        _ => unary(&s, random),
    }
}

fn case(seed: u64) -> (Numbers, Config, Rng) {
    let (mut random, mut config) = (Rng::with_seed(seed), Config::default());
    config.limits.batch_items = [1, 2, 5, 1024][random.usize(..4)];
    (graph(random.u32(1..5), &mut random), config, random)
}

#[test]
fn a_random_graph_that_crashes_at_random_gives_the_same_items_at_the_same_times() {
    let mut items = 0;
    for seed in 0..400 {
        let (stream, config, random) = case(seed);
        let expected = play(&stream, true, &config, None);
        let graph = FlowGraph::new([stream.port()]).unwrap();
        let nodes: Vec<_> = graph.ids().map(|id| graph[id].to_string()).collect();
        assert_eq!(play(&stream, true, &config, Some(random)), expected, "seed {seed}: {nodes:?}");
        items += expected.len();
    }
    assert!(items > 3000, "the graphs emit too little to tell: {items}");
}

#[test]
fn a_sink_that_cannot_rewind_loses_nothing_and_gets_nothing_uncommitted() {
    let mut repeats = 0;
    for seed in 0..100 {
        let (stream, config, random) = case(seed);
        let stream = stream.enumerate().map(|(index, n)| index << 32 | n);
        let numbers = |faults| play(&stream, false, &config, faults).into_iter().map(|(_, n)| n);
        let (mut seen, all) = (BTreeSet::new(), Vec::from_iter(numbers(Some(random))));
        let firsts: Vec<_> = all.iter().copied().filter(|n| seen.insert(*n)).collect();
        assert_eq!(firsts, Vec::from_iter(numbers(None)), "seed {seed}");
        repeats += all.len() - firsts.len();
    }
    assert!(repeats > 0, "no crash fell between a write and its commit");
}

#[test]
fn timers_count_the_time_that_the_flow_was_down_unless_the_clock_went_back() {
    for (wall_at_restart, left) in [(30, 70), (90, 10), (500, 0), (-1_000_000, 70)] {
        let (tape, store, config) = (Tape::default(), MemoryStore::default(), Config::default());
        let tape = Tape { rewinds: true, ..tape };
        let sink = Stream::just(1).delay(secs(100)).sink(tape.clone());
        let mut run = Run::resume(&sink, &config, &store, Timestamp::EPOCH);
        run.run_until(secs(30));
        run.commit(&store);
        let wall = Timestamp::from_secs(wall_at_restart);
        Run::resume(&sink, &config, &store, wall).run_until(secs(1000));
        assert_eq!(*lock(&tape.items), [(wall + secs(left), 1)], "at {wall_at_restart}");
    }
}

#[test]
fn a_commit_holds_what_changed_however_much_is_kept() {
    type Keeps = fn(&Numbers) -> Numbers;
    fn seconds(s: &Numbers) -> Keyed<(), u64> {
        s.event_time(|n| Timestamp::from_secs(*n as i64), secs(0)).key_by(|_| ())
    }
    fn counted(window: Window, s: &Numbers) -> Numbers {
        seconds(s).window(window).aggregate(agg::count()).map(|it| it.value)
    }
    let keepers: [Keeps; 7] = [
        |s| s.distinct(),
        |s| s.sorted(),
        |s| s.key_by(|_| ()).delay(secs(9000)).values(),
        |s| counted(Window::sliding(secs(5000), secs(1)), s),
        |s| counted(Window::sliding_count(5000, 1), s),
        |s| {
            seconds(s)
                .join(seconds(&s.map(|n| n + 1).take(1)), Within::around(secs(9000), secs(9000)))
                .values()
                .map(|it| it.0)
        },
        |s| s.around(Stream::<()>::never(), secs(9000), secs(1)).map(|_| 0),
    ];
    for (place, keeps) in keepers.into_iter().enumerate() {
        let tape = Tape { rewinds: true, ..Tape::default() };
        let (sink, store) = (keeps(&Stream::interval(secs(1))).sink(tape), MemoryStore::default());
        let mut run = Run::resume(&sink, &Config::default(), &store, Timestamp::EPOCH);
        run.run_until(secs(2000));
        let all: usize = run.commit(&store).iter().map(Write::size).sum();
        assert!(run.commit(&store).is_empty(), "operator {place}");
        run.run_until(secs(2001));
        let changed: usize = run.commit(&store).iter().map(Write::size).sum();
        assert!(changed > 0 && changed * 20 < all, "operator {place}: {changed} of {all} bytes");
    }
}
