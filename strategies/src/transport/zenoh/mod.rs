//! Frames as Zenoh samples, under the keys `rhea/FLOW/TO/FROM`.

mod access;
mod agenda;
mod keeper;
mod outbox;
mod presence;
mod probe;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::Thread;

use async_trait::async_trait;
use rhea_core::strategy::{
    Capacity, Connection, Frame, Identity, Inbox, Lane, Transport, TransportError,
};
use rhea_io::zenoh::connection::{Router, TlsFiles};
use tokio::sync::oneshot;

use super::names::{self, escape};
use super::security::CertDir;
use super::security::credentials::Credentials;
use super::topology::Topology;
use super::{LINGER, lock, patience};
use access::Access;
use keeper::{Keeper, Shared};
use presence::Callers;

/// A frame fits one of Zenoh's batches, which are 48 KiB at their smallest, and so arrives in one
/// piece that needs no copy.
const CAPACITY: Capacity = Capacity::new(48_000, 256, 4 << 20);

/// The `zenoh` transport: every machine embeds a Zenoh router, so there is nothing to install.
#[derive(Clone, Copy, Debug, Default)]
pub struct Zenoh;

#[async_trait]
impl Transport for Zenoh {
    async fn open(
        &self,
        identity: Identity<'_>,
        inbox: Arc<dyn Inbox>,
    ) -> Result<Box<dyn Connection>, TransportError> {
        names::check_all(identity)?;
        let topology = Topology::new(identity)?;
        let credentials = Credentials::load(identity, topology.listen())?;
        let keys = Keys::new(identity);
        let router = router(identity, &topology)?;
        let tls = credentials.map(|own| Arc::new(own.client(own.roots.clone())));
        let shared = Arc::new(Shared::new(keys, inbox));
        let listed = || identity.config.machines.keys().cloned().collect();
        let access = identity.config.security.certs.clone().map(|it| Access::new(it, listed()));
        let callers = Arc::new(Callers::new(identity, &topology));
        let keeper = Keeper { shared: shared.clone(), router, access, callers, topology, tls };

        let (tell_opened, opened) = oneshot::channel();
        let (tell_closed, closed) = oneshot::channel::<()>();
        let keep = move || keeper.run(tell_opened, tell_closed);
        let no_thread = |why: String| {
            TransportError::new(
                format!("Zenoh did not start: {why}"),
                "check this user's limits on threads and open files",
            )
        };
        let thread = std::thread::Builder::new().name("rhea-zenoh".into()).spawn(keep);
        let keeper = thread.map_err(|error| no_thread(error.to_string()))?.thread().clone();
        // Made before waiting, so that the session closes if this future is dropped.
        let connection = ZenohConnection { shared, keeper, closed: Mutex::new(Some(closed)) };
        opened.await.map_err(|_| no_thread("its thread ended".into()))??;
        Ok(Box::new(connection))
    }
}

fn router(identity: Identity<'_>, topology: &Topology) -> Result<Router, TransportError> {
    let mut router = Router {
        listen: topology.listen().cloned(),
        dial: topology.dials().map(|(_, address)| address.clone()).collect(),
        tls: None,
        access_control: None,
        patience: patience(identity.config),
        max_message: 2 * CAPACITY.frame_bytes,
    };
    if let Some(path) = &identity.config.security.certs {
        check_tls_limits(path, &router)?;
        let (directory, own) = (CertDir(path), CertDir(path).machine(identity.machine));
        router.tls = Some(TlsFiles {
            authority: directory.authority().certificate,
            certificate: own.certificate,
            key: own.key,
        });
    }
    Ok(router)
}

/// Refuses what Zenoh's TLS would fail on later, in silence.
fn check_tls_limits(certs: &Path, router: &Router) -> Result<(), TransportError> {
    if certs.to_str().is_none_or(|path| path.contains([';', '|'])) {
        return Err(TransportError::new(
            format!("Zenoh cannot read certificates from {}", certs.display()),
            "move them to a path in UTF-8 that holds neither `;` nor `|`",
        ));
    }
    match router.dial.iter().find(|address| address.ip().is_some_and(|ip| ip.is_ipv6())) {
        Some(address) => Err(TransportError::new(
            format!("Zenoh cannot check a certificate against the IPv6 address {address}"),
            "give that machine a host name, or use the `quic` distribution",
        )),
        None => Ok(()),
    }
}

/// The keys of one flow. Its methods take names that are escaped already, or `*`.
struct Keys {
    /// `rhea/FLOW/`
    flow: String,
    me: String,
}

impl Keys {
    fn new(identity: Identity<'_>) -> Self {
        let me = escape(identity.machine).into_owned();
        Self { flow: format!("rhea/{}/", escape(identity.flow)), me }
    }

    fn frames(&self, to: &str, from: &str) -> String {
        format!("{}{to}/{from}", self.flow)
    }

    fn presence(&self, machine: &str, token: &str) -> String {
        format!("{}{machine}/{token}", self.flow)
    }
}

struct ZenohConnection {
    shared: Arc<Shared>,
    keeper: Thread,
    closed: Mutex<Option<oneshot::Receiver<()>>>,
}

impl ZenohConnection {
    fn request_close(&self) {
        self.shared.request_close();
        self.keeper.unpark();
    }
}

#[async_trait]
impl Connection for ZenohConnection {
    fn send(&self, to: &str, lane: Lane, frame: Frame) -> bool {
        if self.shared.calls(to) {
            self.keeper.unpark();
        }
        frame.len() <= CAPACITY.frame_bytes
            && self.shared.outbox(to).is_some_and(|outbox| outbox.send(lane, frame))
    }

    fn capacity(&self) -> Capacity {
        CAPACITY
    }

    async fn close(&self) {
        self.request_close();
        let closed = lock(&self.closed).take();
        if let Some(closed) = closed {
            // Zenoh can take ten seconds to give up on a dead link; its thread finishes alone.
            let _ = tokio::time::timeout(LINGER * 3, closed).await;
        }
    }
}

impl Drop for ZenohConnection {
    fn drop(&mut self) {
        self.request_close();
    }
}
