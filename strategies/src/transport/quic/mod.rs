//! Frames over QUIC: a connection between two machines, and in it a stream for each lane.

mod endpoint;
mod greeting;
mod record;
mod switch;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use quinn::{ConnectionError, Endpoint, Incoming};
use rhea_core::strategy::{
    Capacity, Connection, Frame, Identity, Inbox, Lane, Transport, TransportError,
};
use rhea_io::net::{Address, Backoff};
use tokio::net::lookup_host;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::problems::Problems;
use super::security::credentials::Credentials;
use super::topology::{Topology, unreachable};
use super::{LINGER, MAX_PEERS, lock, names, patience};
use greeting::{Failure, GOODBYE, Greeted, Greeter};
use switch::Switch;

const CAPACITY: Capacity = Capacity::new(256 << 10, 4096, 4 << 20);
const TIMED_OUT: Failure = Failure::Connection(ConnectionError::TimedOut);
/// How long a closed endpoint is given to tell its peers so.
const FAREWELL: Duration = Duration::from_millis(250);

/// The `quic` transport: machines with an address listen, and relay for those without.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quic;

#[async_trait]
impl Transport for Quic {
    async fn open(
        &self,
        identity: Identity<'_>,
        inbox: Arc<dyn Inbox>,
    ) -> Result<Box<dyn Connection>, TransportError> {
        names::check_all(identity)?;
        let topology = Topology::new(identity)?;
        let credentials = Credentials::load(identity, topology.listen())?;
        let patience = patience(identity.config);
        let listener = match topology.listen() {
            Some(address) => Some(
                listen(address, credentials.as_ref(), patience)
                    .await
                    .map_err(|error| topology.cannot_listen(address, &error))?,
            ),
            None => None,
        };
        let machine = Arc::new(Machine {
            greeter: Greeter {
                flow: identity.flow.into(),
                me: identity.machine.into(),
                certified: credentials.is_some(),
            },
            client: endpoint::client(credentials.as_ref(), patience),
            patience,
            problems: Problems::new(inbox.clone()),
            switch: Arc::new(Switch::new(topology, inbox)),
            closing: Notify::new(),
        });
        let mut tasks = JoinSet::new();
        if let Some(listener) = listener.clone() {
            tasks.spawn(machine.clone().accept_all(listener));
        }
        for (name, address) in machine.switch.topology.dials() {
            tasks.spawn(machine.clone().keep_dialling(name.clone(), address.clone()));
        }
        Ok(Box::new(QuicConnection { machine, listener, tasks: Mutex::new(tasks) }))
    }
}

async fn listen(
    address: &Address,
    credentials: Option<&Credentials>,
    patience: Duration,
) -> io::Result<Endpoint> {
    let config = endpoint::server(credentials, patience)?;
    let at = resolve(address, 0).await?;
    // quinn frees a port a moment after its endpoint is dropped, which a restart must outwait.
    let deadline = Instant::now() + LINGER;
    loop {
        match endpoint::bind(at, Some(config.clone())) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && Instant::now() < deadline => {
                sleep(Backoff::SHORTEST).await;
            }
            outcome => return outcome,
        }
    }
}

/// One of the host's addresses, another for each `attempt`. IPv4 comes first on both ends.
async fn resolve(address: &Address, attempt: usize) -> io::Result<SocketAddr> {
    let mut all: Vec<_> = lookup_host((address.host(), address.port())).await?.collect();
    all.sort_by_key(SocketAddr::is_ipv6);
    all.iter()
        .cycle()
        .nth(attempt % all.len().max(1))
        .copied()
        .ok_or(io::ErrorKind::NotFound.into())
}

/// What the tasks of one machine share.
struct Machine {
    greeter: Greeter,
    client: quinn::ClientConfig,
    patience: Duration,
    problems: Problems,
    switch: Arc<Switch>,
    closing: Notify,
}

impl Machine {
    /// Runs `work` unless the transport is closed first.
    async fn unless_closed<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let closing = self.closing.notified();
        if self.switch.is_closed() {
            return None;
        }
        tokio::select! {
            outcome = work => Some(outcome),
            () = closing => None,
        }
    }

    async fn accept_all(self: Arc<Self>, listener: Endpoint) {
        let mut callers = JoinSet::new();
        while let Some(Some(incoming)) = self.unless_closed(listener.accept()).await {
            while callers.try_join_next().is_some() {}
            if callers.len() < MAX_PEERS {
                callers.spawn(self.clone().accept(incoming));
            } else {
                incoming.refuse();
            }
        }
        listener.set_server_config(None);
        while callers.join_next().await.is_some() {}
        listener.close(GOODBYE, b"");
        farewell(&listener).await;
    }

    async fn accept(self: Arc<Self>, incoming: Incoming) {
        // Without the port, which changes on each attempt and would make each a new problem.
        let caller = format!("a machine at {}", incoming.remote_address().ip());
        let greet = async {
            let connection = incoming.await.map_err(Failure::Connection)?;
            self.greeter.answer(&connection).await.map(|greeted| (connection, greeted))
        };
        let end = match self.unless_closed(timeout(self.patience * 2, greet)).await {
            Some(Ok(Ok((connection, greeted)))) => self.switch.serve(connection, greeted).await,
            Some(Ok(Err(failure))) => failure,
            Some(Err(_)) | None => return,
        };
        if let Some(problem) = end.explain(&caller) {
            self.problems.tell(problem);
        }
    }

    async fn keep_dialling(self: Arc<Self>, name: String, address: Address) {
        let mut backoff = Backoff::default();
        let (mut attempt, mut kept) = (0, None);
        while let Some(outcome) =
            self.unless_closed(self.dial(&name, &address, attempt, &mut kept)).await
        {
            let mut uptime = Duration::ZERO;
            let problem = match outcome {
                Ok((endpoint, connection, greeted)) => {
                    let since = Instant::now();
                    let end = self.switch.serve(connection.clone(), greeted).await;
                    uptime = since.elapsed();
                    connection.close(GOODBYE, b"");
                    farewell(&endpoint).await;
                    end.explain(&format!("machine `{name}` at {address}"))
                }
                Err(problem) => {
                    attempt += 1;
                    Some(problem)
                }
            };
            if let Some(problem) = problem {
                self.problems.tell(problem);
            }
            self.unless_closed(sleep(backoff.after(uptime))).await;
        }
    }

    /// Dials from a new socket each time, since this computer's own address may have changed.
    async fn dial(
        &self,
        name: &str,
        address: &Address,
        attempt: usize,
        kept: &mut Option<Endpoint>,
    ) -> Result<(Endpoint, quinn::Connection, Greeted), TransportError> {
        let failed = |why: &dyn std::fmt::Display| unreachable(name, address, "UDP", why);
        let to = resolve(address, attempt).await.map_err(|error| failed(&error))?;
        let from: IpAddr = match to.ip() {
            ip if ip.is_loopback() => ip,
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let endpoint = endpoint::renew(kept.take(), (from, 0).into());
        let endpoint = endpoint.map_err(|error| failed(&error))?;
        let connecting = endpoint.connect_with(self.client.clone(), to, address.host());
        let connecting = connecting.map_err(|error| failed(&error))?;
        *kept = Some(endpoint.clone());
        let greet = async {
            let connection = connecting.await.map_err(Failure::Connection)?;
            self.greeter.call(&connection, name).await.map(|greeted| (connection, greeted))
        };
        match timeout(self.patience * 2, greet).await.unwrap_or(Err(TIMED_OUT)) {
            Ok((connection, greeted)) => Ok((endpoint, connection, greeted)),
            Err(failure) => Err(failure
                .explain(&format!("machine `{name}` at {address}"))
                .unwrap_or_else(|| failed(&"it does not answer"))),
        }
    }
}

/// Gives what has been closed a moment to say so.
async fn farewell(endpoint: &Endpoint) {
    let _ = timeout(FAREWELL, endpoint.wait_idle()).await;
}

struct QuicConnection {
    machine: Arc<Machine>,
    listener: Option<Endpoint>,
    tasks: Mutex<JoinSet<()>>,
}

#[async_trait]
impl Connection for QuicConnection {
    fn send(&self, to: &str, lane: Lane, frame: Frame) -> bool {
        self.machine.switch.send(to, lane, frame)
    }

    fn capacity(&self) -> Capacity {
        CAPACITY
    }

    async fn close(&self) {
        self.machine.switch.close();
        self.machine.closing.notify_waiters();
        let mut tasks = std::mem::take(&mut *lock(&self.tasks));
        let all_ended = async { while tasks.join_next().await.is_some() {} };
        let _ = timeout(LINGER + FAREWELL, all_ended).await;
        tasks.shutdown().await;
        self.listener.iter().for_each(endpoint::release_port);
    }
}

impl Drop for QuicConnection {
    fn drop(&mut self) {
        self.machine.switch.abandon();
    }
}
