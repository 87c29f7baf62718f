//! The thread that owns a session, since Zenoh blocks wherever it opens, sends or closes.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::channel::oneshot;
use rhea_core::executor::Environment;
use rhea_core::{Error, Result};
use zenoh::Wait;
use zenoh::bytes::Encoding;
use zenoh::key_expr::KeyExpr;
use zenoh::pubsub::Subscriber;
use zenoh::qos::CongestionControl;
use zenoh::sample::{Sample, SampleKind};

use super::Session;
use super::connection::{Router, contiguous};
use crate::net::{Backoff, Outage, gave_up};
use crate::pubsub::Inbox;
use crate::{Message, lock};

/// How often the connection is looked at. Zenoh does not tell of its loss.
const WATCH: Duration = Duration::from_millis(250);
/// How long the last user waits for what was sent to leave.
const LINGER: Duration = Duration::from_secs(5);
/// Zenoh's tasks still use a session for a moment after it has closed.
const AFTERMATH: Duration = Duration::from_millis(400);

pub(super) enum Command {
    Subscribe(KeyExpr<'static>, Arc<Inbox>),
    Unsubscribe(Arc<Inbox>),
    Put(Batch),
}

/// Each sink has one at a time, which bounds the queue of commands.
pub(super) struct Batch {
    pub messages: Vec<(KeyExpr<'static>, Bytes)>,
    pub encoding: Encoding,
    pub done: oneshot::Sender<Result<()>>,
}

pub(super) struct Hub {
    settings: Session,
    commands: Option<mpsc::Sender<Command>>,
    closed: Mutex<mpsc::Receiver<()>>,
}

#[derive(Default)]
struct Pool(Mutex<Vec<Weak<Hub>>>);

impl Hub {
    pub fn join(environment: &Environment, settings: &Session) -> Result<Arc<Self>> {
        let pool = environment.resources.get::<Pool>();
        let mut pool = lock(&pool.0);
        pool.retain(|hub| hub.strong_count() > 0);
        if let Some(hub) = pool.iter().filter_map(Weak::upgrade).find(|it| it.settings == *settings)
        {
            return Ok(hub);
        }
        let ((commands, orders), (open, closed)) = (mpsc::channel(), mpsc::channel());
        let keeper = Keeper {
            router: settings.router()?,
            settings: settings.clone(),
            session: None,
            interests: HashMap::new(),
            batches: VecDeque::new(),
        };
        std::thread::Builder::new()
            .name("rhea-zenoh".into())
            .spawn(move || keeper.run(&orders, open))?;
        let hub = Arc::new(Self {
            settings: settings.clone(),
            commands: Some(commands),
            closed: closed.into(),
        });
        pool.push(Arc::downgrade(&hub));
        Ok(hub)
    }

    pub fn send(&self, command: Command) {
        if let Some(commands) = &self.commands {
            // Only a panic ends the thread early, and a sink learns of that from its batch.
            let _ = commands.send(command);
        }
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.commands = None;
        let _ = lock(&self.closed).recv_timeout(LINGER);
    }
}

struct Interest {
    key: KeyExpr<'static>,
    inbox: Arc<Inbox>,
    subscriber: Option<Subscriber<()>>,
}

struct Keeper {
    router: Router,
    settings: Session,
    session: Option<zenoh::Session>,
    /// By the address of each one's inbox.
    interests: HashMap<usize, Interest>,
    batches: VecDeque<Batch>,
}

impl Keeper {
    fn run(mut self, orders: &mpsc::Receiver<Command>, open: mpsc::Sender<()>) {
        let (mut backoff, mut outage) = (Backoff::default(), Outage::default());
        let (mut up_at, mut failure) = (Instant::now(), None::<Error>);
        loop {
            let mut wait = WATCH;
            match failure.clone().map_or_else(|| self.connect(), Err) {
                Ok(session) => {
                    self.serve(&session);
                    (up_at, outage) = (Instant::now(), Outage::default());
                }
                Err(error) if failure.is_some() => self.fail(&error),
                Err(error) if self.settings.listens => {
                    (failure, wait) = (Some(error), Duration::ZERO)
                }
                Err(error) => {
                    if let Some(limit) =
                        self.settings.give_up_after.filter(|it| up_at.elapsed() >= *it)
                    {
                        failure = Some(gave_up(limit, error));
                    } else if outage.is_news(error.cause(), up_at.elapsed()) {
                        tracing::warn!("will try again: {error}");
                    }
                    wait =
                        if self.session.is_some() { WATCH } else { backoff.after(Duration::ZERO) };
                }
            }
            match orders.recv_timeout(wait) {
                Ok(Command::Subscribe(key, inbox)) => {
                    self.interests.insert(
                        Arc::as_ptr(&inbox).addr(),
                        Interest { key, inbox, subscriber: None },
                    );
                }
                Ok(Command::Unsubscribe(inbox)) => {
                    drop(self.interests.remove(&Arc::as_ptr(&inbox).addr()))
                }
                Ok(Command::Put(batch)) => self.batches.push_back(batch),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        self.interests.clear();
        if let Some(Err(error)) = self.session.as_ref().map(|session| session.close().wait()) {
            tracing::warn!(
                "Zenoh did not close cleanly, so the last messages may be lost: {error}"
            );
        }
        drop(open);
        std::thread::sleep(AFTERMATH);
    }

    /// The session, while it is connected. Once it is open, Zenoh itself dials again.
    fn connect(&mut self) -> Result<zenoh::Session> {
        let Session { address, listens, .. } = &self.settings;
        let session = match &mut self.session {
            Some(session) => session,
            none if *listens => none.insert(self.router.open().map_err(|error| {
                Error::new(format!("Zenoh cannot listen at {address}: {}", plain(&error)))
                    .help("choose a free port on one of this computer's addresses")
            })?),
            none => none.insert(self.router.open_as_client().map_err(|error| {
                Error::new(format!("cannot reach Zenoh at {address}: {}", plain(&error))).help(
                    "start a router or peer there, or correct the address and any certificates",
                )
            })?),
        };
        let info = session.info();
        if *listens || info.routers_zid().wait().chain(info.peers_zid().wait()).next().is_some() {
            return Ok(session.clone());
        }
        Err(Error::new(format!("lost Zenoh at {address}")).help("check the router and the network"))
    }

    fn serve(&mut self, session: &zenoh::Session) {
        for Interest { key, inbox, subscriber } in
            self.interests.values_mut().filter(|it| it.subscriber.is_none())
        {
            let filled = inbox.clone();
            let on_sample = move |sample: Sample| {
                if sample.kind() == SampleKind::Put {
                    filled.push(Message::new(
                        sample.key_expr().as_str(),
                        Ok(contiguous(sample.payload())),
                    ));
                }
            };
            match session.declare_subscriber(key.clone()).callback(on_sample).wait() {
                Ok(declared) => *subscriber = Some(declared),
                Err(error) => inbox
                    .fail(Error::new(format!("cannot subscribe to `{key}`: {}", plain(&error)))),
            }
        }
        for Batch { messages, encoding, done } in
            self.batches.drain(..).filter(|it| !it.done.is_canceled())
        {
            let sent = messages.into_iter().try_for_each(|(key, payload)| {
                let put = session.put(key, payload).encoding(encoding.clone());
                put.congestion_control(CongestionControl::Block).wait()
            });
            let _ = done
                .send(sent.map_err(|error| Error::new(format!("Zenoh failed: {}", plain(&error)))));
        }
    }

    fn fail(&mut self, error: &Error) {
        self.interests.drain().for_each(|(_, interest)| interest.inbox.fail(error.clone()));
        self.batches.drain(..).for_each(|batch| drop(batch.done.send(Err(error.clone()))));
    }
}

/// Zenoh's message, less the place in its source.
fn plain(error: &zenoh::Error) -> String {
    error.to_string().split(" at /").next().unwrap_or_default().trim().into()
}
