//! One run of one simulated machine.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Wake, Waker};
use std::time::Duration;

use rhea_core::cluster::Machine;
use rhea_core::durable::{MemoryStore, Reach};
use rhea_core::executor::Step;
use rhea_core::share::Fragment;
use rhea_core::strategy::Capacity;
use rhea_core::{Clock, Moment, Timestamp, VirtualClock};

use super::network::Network;
use crate::runtime::Setup;
use crate::{Flow, RunError};

/// That of a modest broker.
const CAPACITY: Capacity = Capacity::new(64 << 10, 256, 4 << 20);
/// A commit takes three of these.
const DISK_STEP: Duration = Duration::from_millis(1);

pub(super) struct Process {
    pub machine: Machine,
    name: String,
    /// When it started, in the simulation's time. Its own clock counts from then.
    boot: Duration,
    alarm: Arc<Alarm>,
    deadline: Option<Moment>,
    disk: Arc<MemoryStore>,
    /// When the disk takes its next step.
    disk_due: Option<Moment>,
    fragments: Vec<(Fragment, Arc<Alarm>, Option<Moment>)>,
}

struct Alarm(AtomicBool);

impl Alarm {
    fn rung() -> Arc<Self> {
        Arc::new(Self(AtomicBool::new(true)))
    }

    fn take(&self, now: Moment, deadline: Option<Moment>) -> bool {
        self.0.swap(false, SeqCst) || deadline.is_some_and(|at| at <= now)
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

/// No two machines agree on the monotonic time, as in a real fleet. They do on the wall clock.
struct BootClock {
    world: Arc<VirtualClock>,
    boot: Moment,
}

impl Clock for BootClock {
    fn now(&self) -> Moment {
        Moment::START + self.world.now().since(self.boot)
    }

    fn started(&self) -> Timestamp {
        self.world.arrival(self.boot)
    }

    fn wall(&self) -> Timestamp {
        self.world.wall()
    }
}

impl Process {
    pub fn start(
        name: &str,
        flow: &Flow,
        world: &Arc<VirtualClock>,
        disk: Arc<MemoryStore>,
        seed: u64,
    ) -> Result<Self, RunError> {
        let mut flow = flow.clone();
        flow.args.machine = Some(name.to_owned());
        let clock = Arc::new(BootClock { world: world.clone(), boot: world.now() });
        let job = Setup::new(&flow)?.into_job(clock).map_err(RunError::refused)?;
        disk.crash();
        let has_disk = job.config.machines.get(name).is_some_and(|it| it.state_dir.is_some());
        let is_durable = !Reach::of(&job.graph, &job.config.links).is_empty();
        let mut machine = Machine::new(job, name, NonZeroU64::MIN | seed, CAPACITY);
        if has_disk && is_durable {
            machine.keep_in(disk.clone());
        }
        Ok(Self {
            machine,
            name: name.to_owned(),
            boot: world.now().since(Moment::START),
            alarm: Alarm::rung(),
            deadline: None,
            disk,
            disk_due: None,
            fragments: Vec::new(),
        })
    }

    /// The machine, which will be advanced at the next turn.
    pub fn disturb(&mut self) -> &mut Machine {
        self.alarm.0.store(true, SeqCst);
        &mut self.machine
    }

    /// Gives the machine and each fragment one turn if it is due, and says whether any was.
    pub fn turn(&mut self, now: Duration, network: &mut Network) -> bool {
        let own_now = Moment::START + (now - self.boot);
        // A turn of its own, so that a crash can come between any two steps.
        if self.disk_due.take_if(|due| *due <= own_now).is_some() {
            self.disk.step();
            return true;
        }
        let mut has_run = self.alarm.take(own_now, self.deadline);
        if has_run {
            let waker = Waker::from(self.alarm.clone());
            self.machine
                .advance(&waker, &mut |to, _, frame| network.send(now, &self.name, to, frame));
            self.deadline = self.machine.poll_timeout();
            debug_assert!(self.deadline.is_none_or(|at| at > own_now), "a real driver would spin");
            let fragments = self.machine.take_fragments().into_iter();
            self.fragments.extend(fragments.map(|fragment| (fragment, Alarm::rung(), None)));
        }
        self.fragments.retain_mut(|(fragment, alarm, deadline)| {
            if !alarm.take(own_now, *deadline) {
                return true;
            }
            has_run = true;
            let step = fragment.run(&Waker::from(alarm.clone()));
            *deadline = match step {
                Step::Wait(until) => until,
                Step::Again | Step::Done => Some(own_now),
            };
            step != Step::Done
        });
        if self.disk.is_busy() {
            self.disk_due.get_or_insert(own_now + DISK_STEP);
        }
        has_run
    }

    /// When it next has something to do by itself, in the simulation's time.
    pub fn deadline(&self) -> Option<Duration> {
        let fragments = self.fragments.iter().filter_map(|(.., deadline)| *deadline);
        let first = fragments.chain(self.deadline).chain(self.disk_due).min();
        first.map(|at| self.boot.saturating_add(at.since(Moment::START)))
    }
}
