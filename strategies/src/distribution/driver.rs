//! Drives one [`Machine`] over a transport.
//!
//! Whichever thread brings news, a frame or a batch in a pipe, advances the machine itself if no
//! other is doing so. An item thus crosses no thread of ours between a fragment and the transport.
//! A tokio task keeps the timers, and takes over when such a thread has done its part.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU64;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst, fence};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, TryLockError, Weak};
use std::task::{Wake, Waker};

use rhea_core::cluster::Machine;
use rhea_core::strategy::{
    Connection, Evaluation, Failure, Frame, Identity, Inbox, Job, Transport,
};
use rhea_core::sync::lock;
use rhea_core::{Clock, Error, Moment, Result};
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};

use super::variables::{self, Saver};

/// How many times in a row a thread advances the machine before it leaves that to the task.
const TURNS: usize = 3;
/// Past either of these, frames that wait for the machine are dropped. Links send them again.
const MAX_WAITING_FRAMES: usize = 1 << 16;
const MAX_WAITING_BYTES: usize = 256 << 20;

pub(super) struct Driver {
    state: Mutex<State>,
    door: Arc<Door>,
    waker: Waker,
    connection: Box<dyn Connection>,
    saver: Mutex<Option<Saver>>,
    evaluation: Arc<dyn Evaluation>,
    clock: Arc<dyn Clock>,
    runtime: Handle,
    /// Wakes the task.
    alarm: Notify,
    outcome: watch::Sender<Option<Result<(), Failure>>>,
}

struct State {
    machine: Machine,
    /// When the task will wake by itself.
    armed: Option<Moment>,
}

/// What the transport and the pipes hold. It does not keep the driver alive.
#[derive(Default)]
struct Door {
    driver: OnceLock<Weak<Driver>>,
    arrivals: Mutex<Arrivals>,
    has_news: AtomicBool,
}

#[derive(Default)]
struct Arrivals {
    frames: Vec<(String, Frame)>,
    bytes: usize,
    connected: bool,
}

impl Driver {
    /// Opens the transport for the machine `name`, which does nothing until it is started.
    pub async fn open(job: Job, name: &str, transport: &dyn Transport) -> Result<Arc<Self>> {
        let Some(evaluation) = job.evaluations.get(name).cloned() else {
            return Err(Error::new(format!("machine `{name}` has no evaluation")));
        };
        let store = crate::store::for_machine(&job, name)?;
        let door = Arc::new(Door::default());
        let (namespace, reach) = variables::reach(&job);
        let opened = transport.open(Identity::new(namespace, name, &reach), door.clone());
        let connection = opened.await.map_err(|error| Error::new(error.cause).help(error.help))?;
        // Seeded by the operating system, so it differs even where every boot has the same time.
        let incarnation = NonZeroU64::MIN | RandomState::new().hash_one(name);
        let clock = job.clock.clone();
        let mut machine = Machine::new(job, name, incarnation, connection.capacity());
        store.into_iter().for_each(|store| machine.keep_in(store));
        let state_dir = reach.machines.get(name).and_then(|own| own.state_dir.as_deref());
        let saver = Saver::start(machine.variables(), state_dir)?;
        let runtime = Handle::current();
        machine.offload(move |task| drop(runtime.spawn_blocking(task)));
        Ok(Arc::new(Self {
            state: Mutex::new(State { machine, armed: None }),
            waker: door.clone().into(),
            door,
            connection,
            saver: Mutex::new(saver),
            evaluation,
            clock,
            runtime: Handle::current(),
            alarm: Notify::new(),
            outcome: watch::Sender::new(None),
        }))
    }

    pub fn start(self: &Arc<Self>) {
        self.door.driver.get_or_init(|| Arc::downgrade(self));
        let (driver, task) = (self.clone(), self.runtime.spawn(self.clone().run()));
        self.runtime.spawn(async move {
            let outcome = task.await.unwrap_or_else(|cause| {
                let mut machine = driver.machine();
                let error = Error::new(format!("the machine's task ended: {cause}"));
                machine.fail(error.clone());
                Err(Failure::Flow(error))
            });
            let saver = lock(&driver.saver).take();
            let saved = match saver {
                Some(saver) => saver.finish().await.map_err(Failure::Flow),
                None => Ok(()),
            };
            driver.connection.close().await;
            driver.outcome.send_replace(Some(outcome.and(saved)));
        });
    }

    /// Locks the machine. The task advances it afterwards.
    pub fn machine(&self) -> Locked<'_> {
        Locked { state: lock(&self.state), driver: self }
    }

    pub async fn wait(&self) -> Result<(), Failure> {
        let mut outcome = self.outcome.subscribe();
        let outcome = outcome.wait_for(Option::is_some).await.ok().and_then(|over| over.clone());
        outcome.expect("the driver holds the sender")
    }

    async fn run(self: Arc<Self>) -> Result<(), Failure> {
        loop {
            let deadline = {
                let mut state = lock(&self.state);
                self.advance(&mut state);
                if let Some(outcome) = state.machine.outcome() {
                    return outcome;
                }
                state.armed = state.machine.poll_timeout();
                state.armed
            };
            fence(SeqCst);
            match deadline.map(|at| at.since(self.clock.now())) {
                _ if self.door.has_news.load(SeqCst) => tokio::task::yield_now().await,
                Some(wait) => drop(tokio::time::timeout(wait, self.alarm.notified()).await),
                None => self.alarm.notified().await,
            }
        }
    }

    /// Advances the machine on this thread, unless another is at it and will see the news.
    fn help(&self) {
        for _ in 0..TURNS {
            let mut state = match self.state.try_lock() {
                Ok(state) => state,
                Err(TryLockError::WouldBlock) => return,
                Err(TryLockError::Poisoned(_)) => break,
            };
            self.advance(&mut state);
            let deadline = state.machine.poll_timeout();
            let is_sooner = deadline.is_some_and(|at| state.armed.is_none_or(|armed| at < armed));
            if is_sooner || state.machine.outcome().is_some() {
                state.armed = deadline;
                self.alarm.notify_one();
            }
            drop(state);
            fence(SeqCst);
            if !self.door.has_news.load(SeqCst) {
                return;
            }
        }
        self.alarm.notify_one();
    }

    fn advance(&self, State { machine, .. }: &mut State) {
        self.door.has_news.store(false, SeqCst);
        let arrivals = std::mem::take(&mut *lock(&self.door.arrivals));
        if arrivals.connected {
            machine.handle_connected();
        }
        for (from, frame) in arrivals.frames {
            machine.handle_frame(&from, frame);
        }
        // A frame that the transport drops is as good as lost, and the link sends it again.
        machine
            .advance(&self.waker, &mut |to, lane, frame| _ = self.connection.send(to, lane, frame));
        let fragments = machine.take_fragments();
        if !fragments.is_empty() {
            let _entered = self.runtime.enter();
            if let Err(error) = self.evaluation.spawn(fragments) {
                machine.fail(error);
                self.door.has_news.store(true, SeqCst);
            }
        }
    }
}

/// The machine, for as long as a caller needs it.
pub(super) struct Locked<'a> {
    state: MutexGuard<'a, State>,
    driver: &'a Driver,
}

impl Deref for Locked<'_> {
    type Target = Machine;
    fn deref(&self) -> &Machine {
        &self.state.machine
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Machine {
        &mut self.state.machine
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.driver.alarm.notify_one();
    }
}

impl Door {
    fn knock(&self) {
        self.has_news.store(true, SeqCst);
        fence(SeqCst);
        if let Some(driver) = self.driver.get().and_then(Weak::upgrade) {
            driver.help();
        }
    }
}

impl Wake for Door {
    fn wake(self: Arc<Self>) {
        self.knock();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.knock();
    }
}

impl Inbox for Door {
    fn frame(&self, from: &str, frame: Frame) {
        let mut arrivals = lock(&self.arrivals);
        if arrivals.frames.len() < MAX_WAITING_FRAMES && arrivals.bytes < MAX_WAITING_BYTES {
            arrivals.bytes += frame.len();
            arrivals.frames.push((from.to_owned(), frame));
        }
        drop(arrivals);
        self.knock();
    }

    fn connected(&self) {
        lock(&self.arrivals).connected = true;
        self.knock();
    }
}
