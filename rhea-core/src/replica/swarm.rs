//! Many machines that only gossip, in virtual time, for tests and benchmarks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::variable::Declaration;
use super::{Gossip, Replicas, View};
use crate::config::{Config, Machine};
use crate::strategy::{Failure, Frame};
use crate::{Clock, Moment, Timestamp, VirtualClock, millis};

/// The time moves in steps of this, which is also the least delay of a frame.
const STEP: Duration = millis(10);

/// Machines `m0`, `m1` and so on, with the real gossip and no flow. It panics on any failure.
pub struct Swarm {
    /// The share of frames that is lost.
    pub loss: f64,
    /// The share of frames that arrives twice.
    pub duplication: f64,
    /// A frame takes a random time up to this longer than a step.
    pub jitter: Duration,
    /// The largest frame of machines that start from now on.
    pub frame_bytes: usize,
    /// Frames pass only between machines on the same side.
    pub sides: Vec<u8>,
    /// The bytes of every frame so far.
    pub bytes_sent: u64,
    pub(super) config: Config,
    pub(super) clock: Arc<VirtualClock>,
    pub(super) machines: Vec<Option<Gossip>>,
    pub(super) failures: Option<Vec<(usize, Failure)>>,
    /// By arrival, each with its sender and receiver.
    pub(super) flights: BTreeMap<Moment, Vec<(usize, usize, Frame)>>,
    variables: Vec<Arc<Declaration>>,
    rng: fastrand::Rng,
}

impl Swarm {
    /// A fleet of `size` machines that know each other's names. None runs yet.
    pub fn new(size: usize, seed: u64) -> Self {
        let machines = (0..size).map(|at| (format!("m{at}"), Machine::default())).collect();
        Self {
            loss: 0.0,
            duplication: 0.0,
            jitter: Duration::ZERO,
            frame_bytes: 48_000,
            sides: vec![0; size],
            bytes_sent: 0,
            config: Config { machines, ..Config::default() },
            clock: Arc::new(VirtualClock::starting_at(Timestamp::from_secs(1_800_000_000))),
            machines: (0..size).map(|_| None).collect(),
            failures: None,
            flights: BTreeMap::new(),
            variables: Vec::new(),
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    /// Has the machines that start from now on declare the variables of `view`.
    pub fn declare<V>(&mut self, view: &View<V>) {
        self.variables.extend(view.uses.iter().cloned());
    }

    /// Starts a machine with an empty disk. Any former run crashes.
    pub fn start(&mut self, machine: usize) {
        let replicas = Replicas::new(&format!("m{machine}"), self.rng.u64(..), self.clock.clone());
        self.variables.iter().for_each(|it| drop(replicas.declare(it).expect("it is valid")));
        self.machines[machine] = Some(Gossip::new(replicas, &self.config, self.frame_bytes));
    }

    /// Starts every machine, spread over one round so that their rounds do not coincide.
    pub fn start_all(&mut self) {
        let (size, steps) = (self.machines.len(), self.round().div_duration_f64(STEP) as usize);
        for step in 0..steps {
            (step..size).step_by(steps).for_each(|machine| self.start(machine));
            self.run_for(STEP);
        }
    }

    /// Ends a machine without notice.
    pub fn crash(&mut self, machine: usize) {
        self.machines[machine] = None;
    }

    /// The variables of a machine that runs.
    pub fn replicas(&self, machine: usize) -> &Replicas {
        self.machines[machine].as_ref().expect("the machine runs").replicas()
    }

    /// The length of a round.
    pub fn round(&self) -> Duration {
        self.config.replication.round
    }

    /// Whether all the machines that run hold the same state of the variable `id`.
    pub fn agrees_on(&self, id: &str) -> bool {
        let cells = self.machines.iter().flatten().filter_map(|it| it.replicas().cell(id));
        let mut digests = cells.map(|cell| cell.index().digest);
        digests.next().is_some_and(|first| digests.all(|digest| digest == first))
    }

    /// How many parts the variable `id` has on a machine that runs.
    pub fn parts(&self, machine: usize, id: &str) -> usize {
        self.replicas(machine).cell(id).map_or(0, |cell| cell.index().len())
    }

    /// Lets `span` pass.
    pub fn run_for(&mut self, span: Duration) {
        let end = self.clock.now() + span;
        while self.clock.now() < end {
            let now = self.clock.now() + STEP;
            self.clock.advance_to(now);
            while let Some(due) = self.flights.first_entry().filter(|it| *it.key() <= now) {
                for (from, to, frame) in due.remove() {
                    let is_open = self.sides[from] == self.sides[to];
                    if let Some(gossip) = self.machines[to].as_mut().filter(|_| is_open) {
                        gossip.handle_frame(&format!("m{from}"), &frame).expect("it is valid");
                    }
                }
            }
            (0..self.machines.len()).for_each(|machine| self.advance(now, machine));
        }
    }

    fn advance(&mut self, now: Moment, from: usize) {
        let Some(gossip) = &mut self.machines[from] else { return };
        gossip.advance(&mut |to, _, frame| {
            let to = to[1..].parse().expect("a machine's name holds its number");
            self.bytes_sent += frame.len() as u64;
            for _ in 0..1 + u8::from(self.rng.f64() < self.duplication) {
                if self.rng.f64() >= self.loss {
                    let arrival = now + self.jitter.mul_f64(self.rng.f64());
                    self.flights.entry(arrival).or_default().push((from, to, frame.clone()));
                }
            }
        });
        if let Some(failure) = gossip.take_failure() {
            let Some(failures) = &mut self.failures else { panic!("m{from} failed: {failure}") };
            failures.push((from, failure));
            self.crash(from);
        }
    }
}
