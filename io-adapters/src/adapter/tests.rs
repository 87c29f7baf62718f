use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use rhea_core::config::Config;
use rhea_core::executor::{Blueprint, Environment, Step};
use rhea_core::graph::FlowGraph;
use rhea_core::ops::Sink;
use rhea_core::status::NodeStatus;
use rhea_core::testing::{Harness, failure};
use rhea_core::{Clock, Error, Moment, Stream, Terminal, Timestamp, VirtualClock, millis, secs};

use super::*;

/// Runs to the end in virtual time. Returns the sink's counters, any error, and the time taken.
fn run(terminal: Terminal) -> (NodeStatus, Option<Error>, std::time::Duration) {
    let graph = FlowGraph::new([terminal.port()]).unwrap();
    let clock = Arc::new(VirtualClock::default());
    let environment = Environment::new(clock.clone(), &Config::default());
    let mut blueprint = Blueprint::new(&graph, &environment);
    let counters = blueprint.counters(graph.ids().last().unwrap());
    let mut executor = blueprint.executor(&graph.ids().collect());
    loop {
        match executor.run(Waker::noop()) {
            Step::Again => {}
            Step::Wait(next) => clock.advance_to(next.expect("only timers are waited for")),
            Step::Done => break,
        }
    }
    (counters.read("", "", ""), executor.error().cloned(), clock.now().since(Moment::START))
}

/// Never takes a multiple of 7, and is down for some of its calls.
#[derive(Clone)]
struct Store {
    rows: Arc<Mutex<Vec<u32>>>,
    dice: fastrand::Rng,
    downtime: f64,
    is_connected: bool,
}

impl Store {
    fn new(seed: u64, downtime: f64) -> Self {
        let dice = fastrand::Rng::with_seed(seed);
        Self { rows: Arc::default(), dice, downtime, is_connected: false }
    }
}

impl AsyncSink<u32> for Store {
    const READS_TIME: bool = true;

    async fn connect(&mut self) -> Result<(), Fault> {
        self.is_connected = true;
        Ok(())
    }

    async fn write(&mut self, items: &[u32], times: &[Timestamp]) -> Result<(), Fault> {
        assert!(self.is_connected && items.len() <= 64 && times.len() == items.len());
        if self.dice.f64() < self.downtime {
            self.is_connected = false;
            return Err(Fault::retry("the store is down"));
        }
        if items.iter().any(|item| item % 7 == 0) {
            return Err(Fault::reject("a multiple of 7"));
        }
        self.rows.lock().unwrap().extend(items);
        Ok(())
    }
}

#[test]
fn outages_lose_nothing_and_rejects_hold_nothing_up() {
    for seed in 0..10 {
        let store = Store::new(seed, 0.3);
        let rows = store.rows.clone();
        let stored = sink(move || store.clone()).max_batch(64).on_stop(9999);
        let (counters, error, _) = run(Stream::from_iter(1..=2100).sink(stored));
        let expected: Vec<_> = (1..=2100).filter(|n| n % 7 != 0).chain([9999]).collect();
        assert_eq!((&*rows.lock().unwrap(), error), (&expected, None), "seed {seed}");
        assert_eq!((counters.rejected, counters.dropped), (300, 0), "seed {seed}");
    }
}

#[test]
fn giving_up_names_the_cause_and_counts_the_loss() {
    let stored = sink(|| Store::new(0, 1.0)).give_up_after(secs(60));
    let (counters, error, took) = run(Stream::from_iter(1..=3).sink(stored));
    assert_eq!(error.unwrap().cause(), "gave up after 60s: the store is down");
    assert_eq!(counters.dropped, 3);
    assert!((secs(60)..=secs(62)).contains(&took), "{took:?}");
}

type Outcome = Result<Vec<u32>, Fault>;

struct Queue {
    script: VecDeque<Outcome>,
    calls: Arc<Mutex<String>>,
}

impl AsyncSource for Queue {
    type Item = u32;

    async fn connect(&mut self) -> Result<(), Fault> {
        self.calls.lock().unwrap().push('c');
        Ok(())
    }

    async fn read(&mut self) -> Result<Option<Vec<u32>>, Fault> {
        self.calls.lock().unwrap().push('r');
        self.script.pop_front().transpose()
    }

    async fn acknowledge(&mut self) -> Result<(), Fault> {
        self.calls.lock().unwrap().push('a');
        Ok(())
    }
}

fn queue(script: Vec<Outcome>, calls: &Arc<Mutex<String>>) -> Stream<u32> {
    let calls = calls.clone();
    let queue = source(move || Queue { script: script.clone().into(), calls: calls.clone() });
    Stream::from_source(queue).name("queue")
}

#[test]
fn a_source_reconnects_after_a_wait_and_acknowledges_each_batch_once() {
    let calls = Arc::default();
    let script =
        vec![Ok(vec![1, 2]), Err(Fault::retry("down")), Err(Fault::reject("bad")), Ok(vec![3])];
    let mut harness = Harness::new(&queue(script, &calls));
    let recording = harness.run_to_end().recording();
    assert!(recording.items[2].0 >= millis(25));
    assert_eq!(recording.into_completed(), [1, 2, 3]);
    assert_eq!(harness.node("queue").rejected, 1);
    assert_eq!(*calls.lock().unwrap(), "crarcrarar");
}

#[test]
fn a_fatal_fault_fails_the_stream_with_its_help() {
    let script = vec![Err(Fault::fatal("no such table").help("create it"))];
    let error = failure(&queue(script, &Arc::default())).to_string();
    assert!(error.ends_with("no such table\nhelp: create it"), "{error}");
}
