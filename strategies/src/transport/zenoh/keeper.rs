//! The thread that owns a Zenoh session, away from the user's tokio runtime.

use std::collections::HashMap;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rhea_core::strategy::{Inbox, TransportError};
use rhea_io::net::Backoff;
use rhea_io::zenoh::connection::{Router, contiguous};
use rustls::ClientConfig;
use tokio::sync::oneshot;
use zenoh::pubsub::Subscriber;
use zenoh::sample::{Sample, SampleKind};
use zenoh::{Session, Wait};

use super::access::Access;
use super::agenda::{Agenda, ROUTES_READY, Step};
use super::outbox::Outbox;
use super::presence::{Announcement, Callers};
use super::{Keys, probe};
use crate::transport::names::{escape, unescape};
use crate::transport::problems::Problems;
use crate::transport::topology::Topology;
use crate::transport::{LINGER, MAX_PEERS, lock};

/// How often a machine that listens looks for the certificates of machines that may join.
const CERTIFICATES_EVERY: Duration = Duration::from_secs(2);
/// Time for machines that close together to hear each other withdraw their declarations.
const WITHDRAWALS_CROSS: Duration = Duration::from_millis(30);

/// What the connection, its keeper and Zenoh's callbacks share.
pub(super) struct Shared {
    keys: Keys,
    inbox: Arc<dyn Inbox>,
    problems: Problems,
    /// `None` unless the session is open.
    open: Mutex<Option<Open>>,
    agenda: Mutex<Agenda>,
    closing: AtomicBool,
}

struct Open {
    session: Session,
    outboxes: HashMap<String, Arc<Outbox>>,
}

impl Shared {
    pub fn new(keys: Keys, inbox: Arc<dyn Inbox>) -> Self {
        Self {
            keys,
            problems: Problems::new(inbox.clone()),
            inbox,
            open: Mutex::default(),
            agenda: Mutex::default(),
            closing: AtomicBool::new(false),
        }
    }

    pub fn outbox(&self, to: &str) -> Option<Arc<Outbox>> {
        let mut open = lock(&self.open);
        let Open { session, outboxes } = open.as_mut()?;
        if !outboxes.contains_key(to) && outboxes.len() < MAX_PEERS {
            let key = self.keys.frames(&escape(to), &self.keys.me);
            outboxes.insert(to.into(), Outbox::new(session, key).ok()?);
        }
        outboxes.get(to).cloned()
    }

    /// Notes a frame for `to`, and returns whether the keeper is to be unparked.
    pub fn calls(&self, to: &str) -> bool {
        lock(&self.agenda).calls(to, Instant::now())
    }

    /// Asks the keeper to close the session, once it is unparked.
    pub fn request_close(&self) {
        self.closing.store(true, Ordering::Release);
    }

    fn is_closing(&self) -> bool {
        self.closing.load(Ordering::Acquire)
    }
}

/// An open session, with what it has declared.
struct Live {
    session: Session,
    subscribers: [Subscriber<()>; 2],
    announcement: Announcement,
}

pub(super) struct Keeper {
    pub shared: Arc<Shared>,
    pub router: Router,
    pub access: Option<Access>,
    pub callers: Arc<Callers>,
    pub topology: Topology,
    pub tls: Option<Arc<ClientConfig>>,
}

impl Keeper {
    /// Opens the session, tells `opened`, and drops `closed` when the session is closed again.
    pub fn run(
        self,
        opened: oneshot::Sender<Result<(), TransportError>>,
        closed: oneshot::Sender<()>,
    ) {
        let mut live = match self.open() {
            Ok(live) => live,
            Err(error) => return drop(opened.send(Err(error))),
        };
        // If nobody waits for this, the connection has been dropped and has asked for a close.
        let _ = opened.send(Ok(()));
        loop {
            self.follow_agenda(&mut live);
            let session = self.close(live);
            let Some(next) = self.reopen() else {
                drop(closed);
                return release(session);
            };
            release(session);
            live = next;
        }
    }

    /// A new session, unless the transport is closed first.
    fn reopen(&self) -> Option<Live> {
        while !self.shared.is_closing() {
            match self.open() {
                Ok(live) => return Some(live),
                Err(problem) => self.shared.problems.tell(problem),
            }
            thread::park_timeout(Backoff::LONGEST);
        }
        None
    }

    fn close(&self, Live { session, subscribers, announcement }: Live) -> Session {
        let outboxes = lock(&self.shared.open).take().map(|open| open.outboxes).unwrap_or_default();
        outboxes.values().for_each(|outbox| outbox.close());
        let deadline = Instant::now() + LINGER;
        while !outboxes.values().all(|outbox| outbox.is_idle()) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        // Zenoh 1.10 panics over any declaration that still stands if a link ends while it closes.
        drop((subscribers, announcement));
        thread::sleep(WITHDRAWALS_CROSS);
        if let Err(error) = session.close().wait() {
            tracing::debug!("Zenoh did not close cleanly: {error}");
        }
        session
    }

    fn open(&self) -> Result<Live, TransportError> {
        let dials = self.topology.dials().map(|(machine, _)| machine);
        lock(&self.shared.agenda).start(dials, self.router.patience);
        let live = self.declare().map_err(|error| self.explain(error))?;
        let open = Open { session: live.session.clone(), outboxes: HashMap::new() };
        *lock(&self.shared.open) = Some(open);
        Ok(live)
    }

    fn declare(&self) -> zenoh::Result<Live> {
        let keys = &self.shared.keys;
        let access_control = self.access.as_ref().map(|access| access.rules(keys, &self.topology));
        let session = Router { access_control, ..self.router.clone() }.open()?;

        let shared = self.shared.clone();
        let on_frame = move |sample: Sample| {
            if let Some(from) = sample.key_expr().as_str().rsplit('/').next().and_then(unescape) {
                lock(&shared.agenda).hears(&from);
                shared.inbox.frame(&from, contiguous(sample.payload()).into());
            }
        };
        let frames = session.declare_subscriber(keys.frames(&keys.me, "*"));
        let frames = frames.callback(on_frame).wait()?;

        let (shared, keeper) = (self.shared.clone(), thread::current());
        let (me, callers) = (self.topology.me.clone(), self.callers.clone());
        let on_token = move |sample: Sample| {
            let mut levels = sample.key_expr().as_str().rsplit('/');
            let (token, machine) = (levels.next(), levels.next().and_then(unescape));
            let Some((token, machine)) = token.zip(machine) else { return };
            let (mut agenda, held) = (lock(&shared.agenda), sample.kind() == SampleKind::Put);
            if machine != me && agenda.sees(&machine, token, held) {
                if !callers.contains(&machine) {
                    return agenda.stranger_came_or_went(&machine);
                }
                agenda.came_or_went(&machine);
                keeper.unpark();
            }
        };
        let tokens = session.liveliness().declare_subscriber(keys.presence("*", "*"));
        let tokens = tokens.history(true).callback(on_token).wait()?;

        let mut announcement = Announcement::default();
        announcement.renew(&session, keys)?;
        Ok(Live { session, subscribers: [frames, tokens], announcement })
    }

    /// Zenoh's errors are prose with source lines in it, so the usual cause is tried afresh.
    fn explain(&self, error: zenoh::Error) -> TransportError {
        if let Some(address) = self.topology.listen()
            && let Err(error) = TcpListener::bind((address.host(), address.port()))
        {
            return self.topology.cannot_listen(address, &error);
        }
        TransportError::new(
            format!("Zenoh did not start: {error}"),
            "check this machine's `address` and the [security] table",
        )
    }

    /// Returns when the session is to be closed.
    fn follow_agenda(&self, live: &mut Live) {
        let watched = self.access.as_ref().filter(|_| self.topology.listen().is_some());
        let mut next_look = watched.map(|_| Instant::now() + CERTIFICATES_EVERY);
        while !self.shared.is_closing() {
            if let Some(at) = next_look.as_mut().filter(|at| **at <= Instant::now()) {
                *at = Instant::now() + CERTIFICATES_EVERY;
                if watched.is_some_and(Access::has_newcomer) {
                    tracing::info!("reconnecting, to let in a machine with a new certificate");
                    return;
                }
            }
            // Not locked for longer: Zenoh runs this machine's callbacks from inside a declaration.
            let step = lock(&self.shared.agenda).next();
            match step {
                Step::Announce => {
                    if let Err(error) = live.announcement.renew(&live.session, &self.shared.keys) {
                        tracing::debug!("Zenoh refused a declaration: {error}");
                    }
                }
                Step::TellConnected => self.shared.inbox.connected(),
                Step::Probe(machine) => self.start_probe(machine),
                Step::StartAfresh => return,
                Step::Wait(until) => match until.into_iter().chain(next_look).min() {
                    Some(at) => thread::park_timeout(at.saturating_duration_since(Instant::now())),
                    None => thread::park(),
                },
            }
        }
    }

    /// On a thread of its own, since a probe can take seconds. If none starts, the next may.
    fn start_probe(&self, machine: String) {
        let Some((_, address)) = self.topology.dials().find(|(name, _)| **name == machine) else {
            return;
        };
        let (address, keeper) = (address.clone(), thread::current());
        let (shared, tls) = (self.shared.clone(), self.tls.clone());
        let _ = thread::Builder::new().name("rhea-zenoh-probe".into()).spawn(move || {
            let outcome = probe::dial(&machine, &address, tls.as_ref());
            // The machine may have just started, and Zenoh be about to dial it again.
            thread::sleep(Backoff::LONGEST);
            if lock(&shared.agenda).roster.has(&machine) || shared.is_closing() {
                return;
            }
            if outcome.is_ok() {
                lock(&shared.agenda).answers_but_is_absent(&machine);
                keeper.unpark();
            }
            shared
                .problems
                .tell(outcome.err().unwrap_or_else(|| probe::stranger(&machine, &address)));
        });
    }
}

/// Drops a closed session. If its routing task held the last handle instead, that task would wait
/// 5 s for itself, on one of the 50 threads without which no session of this process can connect.
fn release(session: Session) {
    thread::sleep(ROUTES_READY * 3);
    drop(session);
}
