//! Machines in this process that reach each other over a real transport.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use rhea::config::Config;
use rhea::strategy::{
    Capacity, Connection, Frame, Identity, Inbox, Lane, Transport, TransportError,
};
use rhea::{Args, Flow, FlowHandle, Registry, RunError, Status, millis, minutes};
use rhea_system_tests::carrier::Carrier;
use tokio::runtime::Runtime;

use super::fleet::{Fleet, Meddler};

pub struct Real {
    machines: BTreeMap<String, Process>,
    meddler: Arc<Mutex<Option<Meddler>>>,
    started: Instant,
    runtime: Runtime,
    pub carrier: Arc<Carrier>,
}

struct Process {
    handle: FlowHandle,
    outcome: Arc<OnceLock<Result<Status, RunError>>>,
    tap: Tap,
}

/// The transport of one machine, with a hand on what arrives and on the plug.
#[derive(Clone)]
struct Tap {
    transport: Arc<dyn Transport>,
    meddler: Arc<Mutex<Option<Meddler>>>,
    connection: Arc<Mutex<Option<Arc<dyn Connection>>>>,
}

struct TappedInbox {
    machine: String,
    inbox: Arc<dyn Inbox>,
    meddler: Arc<Mutex<Option<Meddler>>>,
}

#[async_trait]
impl Transport for Tap {
    async fn open(
        &self,
        identity: Identity<'_>,
        inbox: Arc<dyn Inbox>,
    ) -> Result<Box<dyn Connection>, TransportError> {
        let (machine, meddler) = (identity.machine.to_owned(), self.meddler.clone());
        let inbox = Arc::new(TappedInbox { machine, inbox, meddler });
        let connection = self.transport.open(identity, inbox).await?;
        *self.connection.lock().unwrap() = Some(connection.into());
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Connection for Tap {
    fn send(&self, to: &str, lane: Lane, frame: Frame) -> bool {
        let connection = self.connection.lock().unwrap().clone();
        connection.is_some_and(|connection| connection.send(to, lane, frame))
    }

    fn capacity(&self) -> Capacity {
        self.connection.lock().unwrap().as_ref().unwrap().capacity()
    }

    async fn close(&self) {
        let connection = self.connection.lock().unwrap().take();
        if let Some(connection) = connection {
            connection.close().await;
        }
    }
}

impl Inbox for TappedInbox {
    fn frame(&self, from: &str, frame: Frame) {
        let frames = match &mut *self.meddler.lock().unwrap() {
            Some(meddler) => meddler(from, &self.machine, frame),
            None => vec![frame],
        };
        frames.into_iter().for_each(|frame| self.inbox.frame(from, frame));
    }

    fn connected(&self) {
        self.inbox.connected();
    }
}

impl Real {
    pub fn new(carrier: impl Into<Arc<Carrier>>) -> Self {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        Self {
            machines: BTreeMap::new(),
            meddler: Arc::default(),
            started: Instant::now(),
            runtime: builder.worker_threads(2).enable_all().build().unwrap(),
            carrier: carrier.into(),
        }
    }

    /// `NAME#2` starts a second process as the machine NAME.
    fn launch(&mut self, machine: &str, like: Option<&str>, flow: &Flow) {
        let (transport, meddler) = (self.carrier.transport.clone(), self.meddler.clone());
        let tap = Tap { transport, meddler, connection: Arc::default() };
        let registry = Registry::default().transport(self.carrier.distribution, tap.clone());
        let mut args = Args::default();
        args.machine = machine.split('#').next().map(Into::into);
        args.like = like.map(Into::into);
        let running = self.runtime.block_on(flow.clone().args(args).registry(registry).start());
        let (running, outcome) = (running.unwrap(), Arc::new(OnceLock::new()));
        let process = Process { handle: running.handle(), outcome: outcome.clone(), tap };
        self.runtime.spawn(async move { drop(outcome.set(running.wait().await)) });
        self.machines.insert(machine.into(), process);
    }
}

impl Fleet for Real {
    fn config(&self, machines: &[&str]) -> Config {
        self.carrier.config(&machines[..1], &machines[1..])
    }

    fn start(&mut self, machine: &str, flow: &Flow) {
        self.launch(machine, None, flow);
    }

    fn join(&mut self, machine: &str, like: &str, flow: &Flow) {
        self.launch(machine, Some(like), flow);
    }

    fn stop(&mut self, machine: &str) {
        self.machines[machine].handle.stop();
    }

    /// Threads cannot be killed, so the machine is unplugged first, and stops unheard.
    fn crash(&mut self, machine: &str) {
        let process = self.machines.remove(machine).unwrap();
        self.runtime.block_on(process.tap.close());
        process.handle.stop();
    }

    fn meddle(&mut self, meddler: Meddler) {
        *self.meddler.lock().unwrap() = Some(meddler);
    }

    fn pass(&mut self, span: Duration) {
        std::thread::sleep(span);
    }

    fn holds(&mut self, condition: &mut dyn FnMut(&dyn Fleet) -> bool) -> bool {
        let deadline = Instant::now() + minutes(2);
        while !condition(self) {
            if Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(millis(5));
        }
        true
    }

    fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    fn status(&self, machine: &str) -> Status {
        self.machines[machine].handle.status()
    }

    fn outcome(&self, machine: &str) -> Option<Result<Status, RunError>> {
        self.machines[machine].outcome.get().cloned()
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        while let Some(machine) = self.machines.keys().next().cloned() {
            self.crash(&machine);
        }
    }
}
