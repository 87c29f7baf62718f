//! Runs a whole fleet on one thread, in virtual time, over a network with seeded faults.
//!
//! The plans, executors and protocols are the real ones. The same seed gives the same run, as long
//! as the flow's sources and sinks use no thread, socket or clock of their own.
//!
//! ```
//! use rhea::prelude::*;
//! use rhea::simulation::{Conditions, Recorder, Simulation};
//!
//! let stored = Recorder::new();
//! let readings = Stream::from_iter(1..=100).on("robot");
//! let flow = Flow::new("demo", [readings.sink(stored.clone()).on("server")])
//!     .config(rhea::config::parse("coordinator = 'server'\n[machines.server]\n[machines.robot]")?);
//!
//! let mut fleet = Simulation::new(7);
//! fleet.set_conditions(Conditions::default().delay(millis(20)).loss(0.1));
//! fleet.partition("robot", "server");
//! fleet.start("robot", &flow)?;
//! fleet.start("server", &flow)?;
//! fleet.run_for(minutes(1));
//! assert!(stored.items().is_empty());
//!
//! fleet.repair("robot", "server");
//! assert!(fleet.run_to_end(minutes(1)));
//! assert_eq!(stored.items(), Vec::from_iter(1..=100));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod network;
mod process;
mod recorder;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use network::Conditions;
use network::{Network, pair};
use process::Process;
pub use recorder::Recorder;
use rhea_core::durable::MemoryStore;
use rhea_core::strategy::Frame;
use rhea_core::{Clock, Moment, VirtualClock};

use crate::{Flow, RunError, Status};

/// This many turns in a row take no time. Past that each takes [`TURN`], so that a source which
/// never pauses cannot hold the clock still.
const FREE_TURNS: usize = 32;
const TURN: Duration = Duration::from_micros(200);

/// Turns a frame that arrives, from one machine at another, into those that are delivered.
type Meddler = Box<dyn FnMut(&str, &str, Frame) -> Vec<Frame>>;

/// A fleet in virtual time. Nothing happens outside the `run_*` methods.
///
/// A method that names a machine which was never started panics, except [`start`](Self::start) and
/// those that change the network.
pub struct Simulation {
    clock: Arc<VirtualClock>,
    network: Network,
    /// Each machine's flow, and its present run unless it has crashed.
    machines: BTreeMap<String, (Flow, Option<Process>)>,
    /// What each machine keeps in its `state_dir`.
    disks: BTreeMap<String, Arc<MemoryStore>>,
    meddler: Option<Meddler>,
    busy_turns: usize,
}

rhea_core::brief_debug!(Simulation { clock });

impl Simulation {
    /// A fleet with no machine yet, whose faults follow from `seed`.
    pub fn new(seed: u64) -> Self {
        Self {
            clock: Arc::default(),
            network: Network::new(seed),
            machines: BTreeMap::new(),
            disks: BTreeMap::new(),
            meddler: None,
            busy_turns: 0,
        }
    }

    /// Starts `machine` with the program `flow`, as `--machine` would. Any former run crashes.
    ///
    /// # Errors
    /// If the flow is refused, as [`Flow::run`] would refuse it.
    pub fn start(&mut self, machine: &str, flow: &Flow) -> Result<(), RunError> {
        let disk = self.disks.entry(machine.to_owned()).or_default().clone();
        let process = Process::start(machine, flow, &self.clock, disk, self.network.rng.u64(..))?;
        self.machines.insert(machine.to_owned(), (flow.clone(), Some(process)));
        Ok(())
    }

    /// The same for a machine that the configuration does not list, as `--like` would.
    ///
    /// # Errors
    /// If the flow is refused, as [`Flow::run`] would refuse it.
    pub fn join(&mut self, machine: &str, like: &str, flow: &Flow) -> Result<(), RunError> {
        let mut flow = flow.clone();
        flow.args.like = Some(like.to_owned());
        self.start(machine, &flow)
    }

    /// Stops `machine` as SIGTERM would.
    ///
    /// # Panics
    /// If `machine` was never started.
    #[track_caller]
    pub fn stop(&mut self, machine: &str) {
        self.slot(machine).1.iter_mut().for_each(|process| process.disturb().stop());
    }

    /// Ends `machine` as `kill -9` would. Frames that it has sent may still arrive.
    ///
    /// # Panics
    /// If `machine` was never started.
    #[track_caller]
    pub fn crash(&mut self, machine: &str) {
        self.slot(machine).1 = None;
    }

    /// Starts `machine` again with the same program, and what it had committed to its `state_dir`.
    ///
    /// # Errors
    /// If the flow is refused, as [`Flow::run`] would refuse it.
    ///
    /// # Panics
    /// If `machine` was never started.
    #[track_caller]
    pub fn restart(&mut self, machine: &str) -> Result<(), RunError> {
        let flow = self.slot(machine).0.clone();
        self.start(machine, &flow)
    }

    /// Empties the `state_dir` of `machine` for its next run. The simulation keeps it in memory.
    pub fn wipe(&mut self, machine: &str) {
        self.disks.remove(machine);
    }

    /// The `state_dir` of `machine`, once it has been started.
    #[doc(hidden)]
    pub fn disk(&self, machine: &str) -> Option<&MemoryStore> {
        self.disks.get(machine).map(|disk| &**disk)
    }

    /// Sets the conditions of every path that has none of its own.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.network.everywhere = conditions;
    }

    /// Sets the conditions between `a` and `b`, both ways.
    pub fn set_conditions_between(&mut self, a: &str, b: &str, conditions: Conditions) {
        self.network.between.insert(pair(a, b), conditions);
    }

    /// Lets no frame pass between `a` and `b`, not even those on their way.
    pub fn partition(&mut self, a: &str, b: &str) {
        self.network.partitions.insert(pair(a, b));
    }

    /// Ends the partition between `a` and `b`. The machines have to notice by themselves.
    pub fn repair(&mut self, a: &str, b: &str) {
        self.network.partitions.remove(&pair(a, b));
    }

    /// Has `meddler` replace each frame that arrives. It is given the sender and the receiver.
    #[doc(hidden)]
    pub fn meddle(&mut self, meddler: impl FnMut(&str, &str, Frame) -> Vec<Frame> + 'static) {
        self.meddler = Some(Box::new(meddler));
    }

    /// Lets `span` pass.
    pub fn run_for(&mut self, span: Duration) {
        let _ = self.run_until(span, |_| false);
    }

    /// Runs until `condition` holds, for `limit` at most, and says whether it does.
    #[must_use = "the condition may not have been met"]
    pub fn run_until(&mut self, limit: Duration, mut condition: impl FnMut(&Self) -> bool) -> bool {
        let end = self.elapsed().saturating_add(limit);
        while !condition(self) {
            let now = self.elapsed();
            let next = if self.turn(now) {
                self.busy_turns += 1;
                if self.busy_turns <= FREE_TURNS { now } else { now + TURN }
            } else {
                self.busy_turns = 0;
                let deadlines = self.running().filter_map(Process::deadline);
                deadlines.chain(self.network.next_arrival()).min().unwrap_or(Duration::MAX)
            };
            self.clock.advance_to(Moment::START + next.min(end));
            if next > end || next == Duration::MAX {
                return condition(self);
            }
        }
        true
    }

    /// Runs until every machine has exited or crashed, for `limit` at most, and says whether so.
    #[must_use = "some machine may still be running"]
    pub fn run_to_end(&mut self, limit: Duration) -> bool {
        self.run_until(limit, |fleet| fleet.running().next().is_none())
    }

    /// The virtual time since the simulation was made.
    pub fn elapsed(&self) -> Duration {
        self.clock.now().since(Moment::START)
    }

    /// The bytes of every frame so far, the lost ones too.
    pub fn bytes_sent(&self) -> u64 {
        self.network.bytes_sent
    }

    /// The flow as `machine` sees it. One that has crashed sees nothing.
    ///
    /// # Panics
    /// If `machine` was never started.
    #[track_caller]
    pub fn status(&self, machine: &str) -> Status {
        self.process(machine).map(|process| process.machine.status()).unwrap_or_default()
    }

    /// The variables of `machine`, unless it has crashed. They are never saved.
    ///
    /// # Panics
    /// If `machine` was never started.
    #[track_caller]
    pub fn variables(&self, machine: &str) -> Option<rhea_core::replica::Replicas> {
        self.process(machine).map(|process| process.machine.variables())
    }

    /// What [`Flow::run`] returned on `machine`, once it has exited.
    ///
    /// # Panics
    /// If `machine` was never started.
    #[track_caller]
    pub fn outcome(&self, machine: &str) -> Option<Result<Status, RunError>> {
        let machine = &self.process(machine)?.machine;
        Some(match machine.outcome()? {
            Ok(()) => Ok(machine.status()),
            Err(failure) => Err(RunError::of(failure).with_status(machine.status())),
        })
    }

    /// Delivers what has arrived and gives every machine a turn. Says whether any had work.
    fn turn(&mut self, now: Duration) -> bool {
        while let Some(flight) = self.network.receive(now) {
            let Some((_, Some(process))) = self.machines.get_mut(&flight.to) else { continue };
            let frames = match &mut self.meddler {
                Some(meddler) => meddler(&flight.from, &flight.to, flight.frame),
                None => vec![flight.frame],
            };
            frames
                .into_iter()
                .for_each(|frame| process.disturb().handle_frame(&flight.from, frame));
        }
        let processes = self.machines.values_mut().filter_map(|(_, process)| process.as_mut());
        let running = processes.filter(|process| process.machine.outcome().is_none());
        running.fold(false, |has_run, process| process.turn(now, &mut self.network) | has_run)
    }

    fn running(&self) -> impl Iterator<Item = &Process> {
        let processes = self.machines.values().filter_map(|(_, process)| process.as_ref());
        processes.filter(|process| process.machine.outcome().is_none())
    }

    #[track_caller]
    fn process(&self, machine: &str) -> Option<&Process> {
        match self.machines.get(machine) {
            Some((_, process)) => process.as_ref(),
            None => panic!("machine `{machine}` was never started"),
        }
    }

    #[track_caller]
    fn slot(&mut self, machine: &str) -> &mut (Flow, Option<Process>) {
        match self.machines.get_mut(machine) {
            Some(slot) => slot,
            None => panic!("machine `{machine}` was never started"),
        }
    }
}
