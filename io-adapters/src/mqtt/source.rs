//! The messages of a topic filter, as a stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use rhea_core::operator::{Context, Output};
use rhea_core::ops::{Read, Source, SourceInfo, SourceReader, SourceStream};
use rhea_core::state::{CommitWatch, State};
use rhea_core::{Data, Result, Stream};

use super::filter::Filter;
use super::incoming::{Listener, Receiving};
use super::link::Link;
use super::owed::Uncommitted;
use super::{Broker, Message, Payload, Qos};
use crate::pubsub::{Decode, Inbox, MAX_PAYLOAD};

/// Emits each JSON message that matches `filter`, from the broker under `[mqtt]` in `rhea.toml`.
/// [`Subscription`] has the details and the options.
#[track_caller]
pub fn subscribe<T: Data>(filter: impl Into<String>) -> SourceStream<T> {
    Subscription::new(filter).items()
}

/// What to subscribe to, and how.
#[derive(Clone, Debug)]
#[must_use]
pub struct Subscription {
    filter: String,
    broker: Broker,
    qos: Qos,
    format: Payload,
    skips_retained: bool,
    max_payload: usize,
}

impl Subscription {
    /// The topics that match `filter`, in which `+` stands for a level and `#` for all below.
    pub fn new(filter: impl Into<String>) -> Self {
        Self {
            filter: filter.into(),
            broker: Broker::default(),
            qos: Qos::default(),
            format: Payload::default(),
            skips_retained: false,
            max_payload: MAX_PAYLOAD,
        }
    }

    /// The broker, or its URL.
    pub fn broker(self, broker: impl Into<Broker>) -> Self {
        Self { broker: broker.into(), ..self }
    }

    /// The QoS to ask for. The default is 1.
    pub fn qos(self, qos: Qos) -> Self {
        Self { qos, ..self }
    }

    /// The format of the payloads. The default is JSON.
    pub fn payload(self, format: Payload) -> Self {
        Self { format, ..self }
    }

    /// Leaves out what the broker has retained. By default each such message is emitted once.
    pub fn skip_retained(self) -> Self {
        Self { skips_retained: true, ..self }
    }

    /// Rejects larger payloads. The default is 16 MiB.
    pub fn max_payload(self, bytes: usize) -> Self {
        Self { max_payload: bytes, ..self }
    }

    /// Emits each payload as a `T`.
    ///
    /// - **Completion:** never completes. It subscribes again whenever the broker comes back.
    /// - **Errors:** fails on a wrong filter, or if the broker refuses the filter or the first
    ///   login. A payload that cannot be read goes to [`rejects`](SourceStream::rejects).
    /// - **Backpressure:** slows the broker by keeping acknowledgements back. Where that cannot
    ///   work, as at QoS 0, it drops and counts the oldest of 100,000 messages or 64 MiB.
    /// - **Durable delivery:** acknowledges a message only once it is committed. Unless its broker
    ///   has a [session](Broker::session), it keeps one of its own.
    #[track_caller]
    pub fn items<T: Data>(self) -> SourceStream<T> {
        Stream::from_source(Subscriber::new(self, Decode::items()))
    }

    /// The same as [`items`](Self::items), each with its topic.
    #[track_caller]
    pub fn messages<T: Data>(self) -> SourceStream<Message<T>> {
        Stream::from_source(Subscriber::new(self, Decode::messages()))
    }
}

/// The source, and once started its reader.
struct Subscriber<T> {
    subscription: Subscription,
    decode: Decode<T>,
    inbox: Option<Arc<Inbox>>,
    link: Option<Arc<Link>>,
    /// Where it is durable and its broker has no session: what makes up the id of its own.
    session: Option<u64>,
    /// The session is begun once that is committed, since a crash would else orphan it.
    watch: CommitWatch,
    /// How many of the inbox's messages the latest save covers, and the latest stored commit.
    saved: u64,
    committed: Arc<AtomicU64>,
    is_stopped: bool,
}

impl<T: Data> Source for Subscriber<T> {
    type Item = T;
    type Reader = Self;

    fn info(&self) -> SourceInfo {
        SourceInfo::live("read")
    }

    fn open(&self) -> Result<Self> {
        Ok(Self::new(self.subscription.clone(), self.decode.clone()))
    }
}

impl<T: Data> SourceReader<T> for Subscriber<T> {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        if cx.is_durable() && self.subscription.qos == Qos::AtMostOnce {
            tracing::warn!(
                "node `{}` is durable, but at QoS 0 the broker keeps nothing for it",
                cx.name()
            );
        }
        let needs_session = cx.is_durable() && !self.subscription.broker.keeps_session;
        self.session = self.session.filter(|_| needs_session);
        if needs_session && self.session.is_none() {
            self.session = Some(fastrand::u64(..));
            self.watch.step();
            return Filter::parse(&self.subscription.filter).map(drop);
        }
        self.subscribe(cx)
    }

    fn read(&mut self, out: &mut Output<'_, T>) -> Result<Read> {
        if self.is_stopped && self.inbox.is_none() {
            return Ok(Read::End);
        } else if self.watch.poll(out.waker()).is_pending() {
            out.request_commit();
            return Ok(Read::Pending);
        } else if self.inbox.is_none() {
            self.subscribe(out)?;
        }
        let (Some(inbox), Some(link)) = (&self.inbox, &self.link) else { return Ok(Read::End) };
        let was_filling = inbox.is_filling();
        let read = inbox.read(self.subscription.format, &self.decode, out);
        if was_filling {
            link.notify();
        }
        // The broker sends only so many messages ahead of their acknowledgements, often 20.
        if read == Ok(Read::More) {
            out.request_commit();
        }
        read
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        self.watch.follow(state);
        if let (Some(inbox), Some(link)) = (&self.inbox, &self.link)
            && std::mem::replace(&mut self.saved, inbox.taken()) != self.saved
        {
            let (taken, committed, notify) = (self.saved, self.committed.clone(), link.notifier());
            state.after_commit(move || {
                committed.fetch_max(taken, SeqCst);
                notify();
            });
        }
        state.value("session", &mut self.session)
    }

    fn held(&self) -> usize {
        self.inbox.as_ref().map_or(0, |inbox| inbox.len())
    }

    fn drains_on_stop(&mut self) -> bool {
        self.is_stopped = true;
        self.leave(Receiving::close);
        true
    }
}

impl<T> Subscriber<T> {
    fn new(subscription: Subscription, decode: Decode<T>) -> Self {
        let (inbox, link, session, watch, saved, committed) = Default::default();
        Self {
            subscription,
            decode,
            inbox,
            link,
            session,
            watch,
            saved,
            committed,
            is_stopped: false,
        }
    }

    fn subscribe(&mut self, cx: &Context<'_>) -> Result<()> {
        let Subscription { filter, broker, qos, skips_retained, max_payload, .. } =
            &self.subscription;
        let inbox = self.inbox.insert(Arc::new(Inbox::new(cx.tally(), *max_payload)));
        let mut listener =
            Listener::new(Filter::parse(filter)?, *qos, *skips_retained, inbox.clone());
        listener.uncommitted = cx.is_durable().then(|| Uncommitted::new(self.committed.clone()));
        let broker = self.session.iter().fold(broker.clone(), |broker, own| {
            let prefix = broker.client_id.clone().unwrap_or_else(|| "rhea".into());
            broker.session(format!("{prefix}{own:016x}"))
        });
        self.link = Some(Link::join(cx.environment(), &broker, Some(listener))?);
        Ok(())
    }

    fn leave(&self, how: fn(&mut Receiving, &Arc<Inbox>)) {
        if let (Some(inbox), Some(link)) = (&self.inbox, &self.link) {
            how(&mut link.session().receiving, inbox);
            link.notify();
        }
    }
}

impl<T> Drop for Subscriber<T> {
    fn drop(&mut self) {
        self.leave(Receiving::remove);
    }
}
