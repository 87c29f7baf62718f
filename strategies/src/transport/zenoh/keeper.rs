//! The thread that owns a Zenoh session, away from the user's tokio runtime.

use std::collections::{BTreeMap, HashMap};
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

use super::outbox::Outbox;
use super::presence::{Announcement, Roster};
use super::{Keys, probe};
use crate::transport::names::{escape, unescape};
use crate::transport::problems::Problems;
use crate::transport::topology::Topology;
use crate::transport::{LINGER, MAX_PEERS, lock};

/// Zenoh works out its routes up to 100 ms after a link changes, and drops what is put before.
const ROUTES_READY: Duration = Duration::from_millis(130);
/// When they are ready even on a computer that is very busy.
const ROUTES_SURELY_READY: Duration = Duration::from_secs(2);
/// How often a machine that stays away is probed again.
const PROBE_EVERY: Duration = Duration::from_secs(60);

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

/// What the keeper is to do, and when.
#[derive(Default)]
struct Agenda {
    roster: Roster,
    announce_soon: Option<Instant>,
    announce_again: Option<Instant>,
    tell_connected: Option<Instant>,
    /// For each machine that this one dials, while it is absent.
    probes: BTreeMap<String, Option<Instant>>,
}

impl Agenda {
    fn next(&self) -> Option<Instant> {
        let fixed = [&self.announce_soon, &self.announce_again, &self.tell_connected];
        fixed.into_iter().chain(self.probes.values()).flatten().min().copied()
    }

    fn came_or_went(&mut self, machine: &str, patience: Duration) {
        let (now, present) = (Instant::now(), self.roster.has(machine));
        self.announce_soon.get_or_insert(now + ROUTES_READY);
        self.announce_again = Some(now + ROUTES_SURELY_READY);
        if present {
            self.tell_connected.get_or_insert(now + ROUTES_READY);
        }
        if let Some(probe) = self.probes.get_mut(machine) {
            *probe = (!present).then_some(now + patience);
        }
    }
}

/// Clears `time` if it has come, and returns whether it had.
fn take_due(time: &mut Option<Instant>) -> bool {
    time.take_if(|time| *time <= Instant::now()).is_some()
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

    /// Asks the keeper to close the session, once it is unparked.
    pub fn request_close(&self) {
        self.closing.store(true, Ordering::Release);
    }

    fn is_closing(&self) -> bool {
        self.closing.load(Ordering::Acquire)
    }
}

pub(super) struct Keeper {
    pub shared: Arc<Shared>,
    pub router: Router,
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
        let due = Some(Instant::now() + self.router.patience);
        let probes = self.topology.dials().map(|(machine, _)| (machine.clone(), due));
        lock(&self.shared.agenda).probes.extend(probes);
        let mut announcement = Announcement::default();
        let (session, subscribers) = match self.open(&mut announcement) {
            Ok(open) => open,
            Err(error) => return drop(opened.send(Err(self.explain(error)))),
        };
        *lock(&self.shared.open) =
            Some(Open { session: session.clone(), outboxes: HashMap::new() });
        if opened.send(Ok(())).is_ok() {
            self.follow_agenda(&session, &mut announcement);
        }

        let outboxes = lock(&self.shared.open).take().map(|open| open.outboxes).unwrap_or_default();
        outboxes.values().for_each(|outbox| outbox.close());
        let deadline = Instant::now() + LINGER;
        while !outboxes.values().all(|outbox| outbox.is_idle()) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        // Zenoh 1.10 panics over any declaration that still stands if a link ends while it closes.
        drop((subscribers, announcement));
        if let Err(error) = session.close().wait() {
            tracing::debug!("Zenoh did not close cleanly: {error}");
        }
        drop(closed);
        // If its routing task held the last handle, that task would wait 5 s for itself, on one of
        // the 50 threads without which no session of this process can connect.
        thread::sleep(ROUTES_READY * 3);
        drop(session);
    }

    fn open(
        &self,
        announcement: &mut Announcement,
    ) -> zenoh::Result<(Session, [Subscriber<()>; 2])> {
        let session = self.router.open()?;
        let keys = &self.shared.keys;

        let shared = self.shared.clone();
        let on_frame = move |sample: Sample| {
            if let Some(from) = sample.key_expr().as_str().rsplit('/').next().and_then(unescape) {
                shared.inbox.frame(&from, contiguous(sample.payload()).into());
            }
        };
        let frames = session.declare_subscriber(keys.frames(&keys.me, "*"));
        let frames = frames.callback(on_frame).wait()?;

        let (shared, keeper) = (self.shared.clone(), thread::current());
        let (me, patience) = (self.topology.me.clone(), self.router.patience);
        let on_token = move |sample: Sample| {
            let mut levels = sample.key_expr().as_str().rsplit('/');
            let (token, machine) = (levels.next(), levels.next().and_then(unescape));
            let Some((token, machine)) = token.zip(machine) else { return };
            let (mut agenda, held) = (lock(&shared.agenda), sample.kind() == SampleKind::Put);
            if machine != me && agenda.roster.update(&machine, token, held) {
                agenda.came_or_went(&machine, patience);
                keeper.unpark();
            }
        };
        let tokens = session.liveliness().declare_subscriber(keys.presence("*", "*"));
        let tokens = tokens.history(true).callback(on_token).wait()?;

        announcement.renew(&session, keys)?;
        Ok((session, [frames, tokens]))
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

    fn follow_agenda(&self, session: &Session, announcement: &mut Announcement) {
        while !self.shared.is_closing() {
            let mut agenda = lock(&self.shared.agenda);
            let announce =
                take_due(&mut agenda.announce_soon) | take_due(&mut agenda.announce_again);
            let connected = take_due(&mut agenda.tell_connected);
            self.start_due_probes(&mut agenda);
            let next = agenda.next();
            // Zenoh runs this machine's own callbacks from inside a declaration.
            drop(agenda);

            if announce && let Err(error) = announcement.renew(session, &self.shared.keys) {
                tracing::debug!("Zenoh refused a declaration: {error}");
            }
            if connected {
                self.shared.inbox.connected();
            }
            // A declaration may have parked this thread too, and used up a wake-up call.
            if announce || connected {
                continue;
            }
            match next {
                Some(next) => thread::park_timeout(next.saturating_duration_since(Instant::now())),
                None => thread::park(),
            }
        }
    }

    fn start_due_probes(&self, agenda: &mut Agenda) {
        for (machine, address) in self.topology.dials() {
            if !agenda.probes.get_mut(machine).is_some_and(take_due) {
                continue;
            }
            agenda.probes.insert(machine.clone(), Some(Instant::now() + PROBE_EVERY));
            let (machine, address) = (machine.clone(), address.clone());
            let (shared, tls) = (self.shared.clone(), self.tls.clone());
            // On a thread of its own, since a probe can take seconds. Failing to start one only
            // costs the explanation.
            let _ = thread::Builder::new().name("rhea-zenoh-probe".into()).spawn(move || {
                let problem = probe::diagnose(&machine, &address, tls.as_ref());
                // The machine may have just started, and Zenoh be about to dial it again.
                thread::sleep(Backoff::LONGEST);
                let present = lock(&shared.agenda).roster.has(&machine);
                if !present && !shared.is_closing() {
                    shared.problems.tell(problem);
                }
            });
        }
    }
}
