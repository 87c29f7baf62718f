//! The connections of one flow, which its sources and sinks share.

use std::sync::{Arc, Mutex, MutexGuard, Weak, mpsc};
use std::time::Duration;

use rhea_core::executor::Environment;
use rhea_core::share::Starting;
use rhea_core::{Error, Result};
use tokio::sync::Notify;

use super::Broker;
use super::incoming::{Listener, Receiving};
use super::outgoing::{Account, Sending};
use super::task::Task;
use crate::lock;
use crate::net::BrokerUrl;

/// How long the last user of a connection waits for it to say goodbye.
const LINGER: Duration = Duration::from_secs(2);

/// What the connection's thread and its users share.
pub(super) struct Shared {
    pub session: Mutex<Session>,
    pub changed: Notify,
}

#[derive(Default)]
pub(super) struct Session {
    pub receiving: Receiving,
    pub sending: Sending,
    pub sinks: Vec<Arc<Account>>,
    pub is_up: bool,
    pub is_leaving: bool,
    /// Why it has given up for good.
    pub failure: Option<Error>,
}

impl Session {
    pub fn wake_sinks(&self) {
        self.sinks.iter().for_each(|sink| sink.waker.wake());
    }
}

/// A connection that restores itself. It has a thread of its own, so that neither a busy flow nor
/// the end of a runtime can cost it a keep-alive or its goodbye.
pub(super) struct Link {
    shared: Arc<Shared>,
    broker: Broker,
    /// 1, unless overlapping filters needed further connections.
    number: usize,
    ended: Mutex<mpsc::Receiver<()>>,
}

#[derive(Default)]
struct Pool(Mutex<Vec<(BrokerUrl, Weak<Link>)>>);

impl Link {
    /// Joins a connection to `broker` that suits `listener`, or makes one.
    pub fn join(
        environment: &Environment,
        broker: &Broker,
        listener: Option<Listener>,
    ) -> Result<Arc<Self>> {
        let (url, broker) = broker.resolve(&environment.mqtt)?;
        let pool = environment.resources.get::<Pool>();
        let mut pool = lock(&pool.0);
        pool.retain(|(_, link)| link.strong_count() > 0);
        let same_url = pool.iter().filter(|(other, _)| *other == url);
        let links = same_url.filter_map(|(_, link)| link.upgrade());
        let (equal, others): (Vec<_>, Vec<_>) = links
            .filter(|link| link.session().failure.is_none())
            .partition(|link| link.broker == broker);
        if let Some(id) = &broker.client_id
            && others.iter().any(|link| link.broker.client_id == broker.client_id)
        {
            return Err(Error::new(format!("two connections to {url} have the client id `{id}`"))
                .help("give their sources and sinks one `Broker`, or two ids"));
        }
        for link in &equal {
            let mut session = link.session();
            if listener.as_ref().is_none_or(|it| session.receiving.admits(&it.filter)) {
                listener.into_iter().for_each(|listener| session.receiving.add(listener));
                link.notify();
                return Ok(link.clone());
            }
        }
        let number = equal.iter().map(|link| link.number).max().unwrap_or(0) + 1;
        let mut receiving = Receiving::new(broker.keeps_session);
        listener.into_iter().for_each(|listener| receiving.add(listener));
        let starting = environment.resources.get();
        let link = Arc::new(Self::start(url.clone(), broker, number, receiving, starting)?);
        pool.push((url, Arc::downgrade(&link)));
        Ok(link)
    }

    fn start(
        url: BrokerUrl,
        broker: Broker,
        number: usize,
        receiving: Receiving,
        starting: Arc<Starting>,
    ) -> Result<Self> {
        let session = Mutex::new(Session { receiving, ..Session::default() });
        let shared = Arc::new(Shared { session, changed: Notify::new() });
        let task = Task::new(url, broker.clone(), number, shared.clone())?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (running, ended) = mpsc::channel();
        std::thread::Builder::new().name("rhea-mqtt".into()).spawn(move || {
            runtime.block_on(task.run(&starting));
            drop(running);
        })?;
        Ok(Self { shared, broker, number, ended: Mutex::new(ended) })
    }

    pub fn session(&self) -> MutexGuard<'_, Session> {
        lock(&self.shared.session)
    }

    /// Whether it is connected. Fails if it has given up.
    pub fn is_up(&self) -> Result<bool> {
        let session = self.session();
        session.failure.clone().map_or(Ok(session.is_up), Err)
    }

    /// The same as [`notify`](Self::notify), for a caller that must not keep the connection alive.
    pub fn notifier(&self) -> impl FnOnce() + use<> {
        let shared = self.shared.clone();
        move || shared.changed.notify_one()
    }

    /// Has the thread look at the session again.
    pub fn notify(&self) {
        self.shared.changed.notify_one();
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.session().is_leaving = true;
        self.notify();
        let _ = lock(&self.ended).recv_timeout(LINGER);
    }
}
