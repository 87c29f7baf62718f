//! Runs a flow with a pool in virtual time, with its parts taking turns at random.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use fastrand::Rng;

use crate::codec::Codec;
use crate::config::Config;
use crate::executor::{Environment, Step};
use crate::graph::FlowGraph;
use crate::plan::Plan;
use crate::pool::{Head, Parcel, Pooling, Worker};
use crate::share::{Bidding, Fragment, Line, Share, ShareHandle};
use crate::status::NodeStatus;
use crate::sync::lock;
use crate::{Clock, Data, Key, Moment, Stream, VirtualClock};

pub struct Bench<T> {
    clock: Arc<VirtualClock>,
    rng: Rng,
    fragments: Vec<Fragment>,
    pool: Option<Running>,
    pub handle: ShareHandle,
    items: Arc<Mutex<Vec<T>>>,
    /// A worker that gets no turn.
    pub frozen: Option<usize>,
}

struct Running {
    fragment: Fragment,
    line: Line,
    bidding: Bidding,
    head: Head,
    /// Each with the parcels on their way to it, and from it.
    workers: Vec<(Worker, VecDeque<Parcel>, VecDeque<Parcel>)>,
}

pub fn config(evaluation: &str, batch_items: usize) -> Config {
    let mut config = Config::default();
    (config.strategies.evaluation, config.limits.batch_items) = (evaluation.into(), batch_items);
    config
}

impl<T: Data> Bench<T> {
    /// With no `workers`, it runs as under `native`.
    pub fn new(stream: &Stream<T>, workers: usize, batch_items: usize, seed: u64) -> Self {
        let items = Arc::new(Mutex::new(Vec::new()));
        let seen = items.clone();
        let sink = stream.for_each(move |item| lock(&seen).push(item));
        let graph = FlowGraph::new([sink.port()]).unwrap();
        let config = config(if workers == 0 { "native" } else { "timely" }, batch_items);
        let clock = Arc::new(VirtualClock::default());
        let mut environment = Environment::new(clock.clone(), &config);
        let (codec, (flow, version)) = (Codec::MessagePack, Default::default());
        let pooling = Pooling { config, codec, flow, version, is_whole_fleet: true };
        environment.pooling = Some(Arc::new(pooling));
        let machine = Config::ONLY_MACHINE;
        let share = Share::new(&graph, &Plan::whole(&graph, machine), machine, &environment);
        let Share { mut fragments, handle, .. } = share.unwrap();
        let pool = fragments.pop_if(|_| workers > 0).map(|fragment| {
            let (seat, line) = fragment.seat().expect("the stretch comes last");
            let head = seat.head(&vec![machine.to_owned(); workers]);
            let worker = |number| (seat.worker(number, machine), VecDeque::new(), VecDeque::new());
            let workers = (0..workers).map(worker).collect();
            Running { fragment, line, bidding: Bidding::Run, head, workers }
        });
        Self { clock, rng: Rng::with_seed(seed), fragments, pool, handle, items, frozen: None }
    }

    /// Runs until nothing more happens by `until`.
    pub fn run_until(&mut self, until: Duration) -> &mut Self {
        loop {
            // A turn in which some part was passed over proves nothing, so rest takes full ones.
            while self.turn(2) == Step::Again {}
            let steps = [self.turn(1), self.turn(1), self.turn(1)];
            match steps[2] {
                _ if steps.contains(&Step::Again) => {}
                Step::Wait(Some(at)) if at <= Moment::START + until => self.clock.advance_to(at),
                _ => return self,
            }
        }
    }

    pub fn items(&self) -> Vec<T> {
        lock(&self.items).clone()
    }

    pub fn node(&self, name: &str) -> NodeStatus {
        self.handle.nodes().into_iter().find(|node| node.name == name).unwrap()
    }

    /// Whether both the head and a worker refuse `parcel`.
    pub fn refuses(&mut self, parcel: Parcel) -> bool {
        let Running { head, workers, .. } = self.pool.as_mut().unwrap();
        head.handle(parcel.clone()).is_err() && workers[0].0.handle(parcel).is_err()
    }

    /// Gives each part a turn with a chance of one in `odds`.
    fn turn(&mut self, odds: u8) -> Step {
        let (waker, rng) = (Waker::noop(), &mut self.rng);
        let mut steps = Vec::new();
        for fragment in self.fragments.iter_mut().filter(|_| rng.u8(..odds) == 0) {
            steps.push(fragment.run(waker));
        }
        if let Some(Running { line, bidding, head, workers, .. }) = &mut self.pool {
            if std::mem::replace(bidding, line.bidding(waker)) != *bidding {
                workers[0].0.announce_stop(*bidding == Bidding::Abort);
            }
            for (number, (worker, inbox, outbox)) in workers.iter_mut().enumerate() {
                if rng.u8(..odds) == 0 && self.frozen != Some(number) {
                    inbox.drain(..).for_each(|parcel| worker.handle(parcel).unwrap());
                    steps.push(worker.run(waker));
                    outbox.extend(worker.take_parcel().map(carry));
                }
                if rng.u8(..odds) == 0 && !outbox.is_empty() {
                    outbox.drain(..).for_each(|parcel| head.handle(parcel).unwrap());
                    steps.push(Step::Again);
                }
            }
            let taken = workers.iter().map(|(worker, ..)| Vec::from_iter(worker.taken()));
            let least = taken.reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| a.min(b)).collect());
            for parcel in head.run(least.unwrap(), waker) {
                workers[parcel.worker()].1.push_back(carry(parcel));
                steps.push(Step::Again);
            }
            steps.push(Step::Wait(head.deadline()));
        }
        if let Some(mut pool) = self.pool.take_if(|pool| pool.head.is_done()) {
            for (mut worker, inbox, outbox) in pool.workers {
                inbox.into_iter().for_each(|parcel| worker.handle(parcel).unwrap());
                let last = outbox.into_iter().chain(worker.close());
                last.for_each(|parcel| pool.head.handle(parcel).unwrap());
            }
            pool.fragment.adjourn();
        }
        let deadline = |step: &Step| if let Step::Wait(at) = step { *at } else { None };
        match steps.iter().filter_map(deadline).min() {
            at if steps.contains(&Step::Again) || at.is_some_and(|at| at <= self.clock.now()) => {
                Step::Again
            }
            at => Step::Wait(at),
        }
    }
}

impl<K: Key, V: Data> Bench<(K, V)> {
    pub fn by_key(&self) -> BTreeMap<K, Vec<V>> {
        let mut results = BTreeMap::<K, Vec<V>>::new();
        self.items()
            .into_iter()
            .for_each(|(key, value)| results.entry(key).or_default().push(value));
        results
    }
}

/// Every other worker is as if in another process.
fn carry(parcel: Parcel) -> Parcel {
    match parcel.worker() % 2 {
        0 => parcel,
        _ => Parcel::decode(&parcel.encode(&Codec::MessagePack).unwrap()).unwrap(),
    }
}
