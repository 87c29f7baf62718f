//! The messages of a topic filter, as a stream.

use std::sync::Arc;

use rhea_core::operator::{Context, Output};
use rhea_core::ops::{Read, Source, SourceInfo, SourceReader, SourceStream};
use rhea_core::{Data, Result, Stream};

use super::filter::Filter;
use super::incoming::Listener;
use super::link::Link;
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
    #[track_caller]
    pub fn items<T: Data>(self) -> SourceStream<T> {
        Stream::from_source(Subscriber {
            subscription: self,
            decode: Decode::items(),
            inbox: None,
            link: None,
        })
    }

    /// The same as [`items`](Self::items), each with its topic.
    #[track_caller]
    pub fn messages<T: Data>(self) -> SourceStream<Message<T>> {
        Stream::from_source(Subscriber {
            subscription: self,
            decode: Decode::messages(),
            inbox: None,
            link: None,
        })
    }
}

/// The source, and once started its reader.
struct Subscriber<T> {
    subscription: Subscription,
    decode: Decode<T>,
    inbox: Option<Arc<Inbox>>,
    link: Option<Arc<Link>>,
}

impl<T: Data> Source for Subscriber<T> {
    type Item = T;
    type Reader = Self;

    fn info(&self) -> SourceInfo {
        SourceInfo::live("read")
    }

    fn open(&self) -> Result<Self> {
        let (subscription, decode) = (self.subscription.clone(), self.decode.clone());
        Ok(Self { subscription, decode, inbox: None, link: None })
    }
}

impl<T: Data> SourceReader<T> for Subscriber<T> {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        let Subscription { filter, broker, qos, skips_retained, max_payload, .. } =
            &self.subscription;
        let inbox = self.inbox.insert(Arc::new(Inbox::new(cx.tally(), *max_payload)));
        let listener = Listener::new(Filter::parse(filter)?, *qos, *skips_retained, inbox.clone());
        self.link = Some(Link::join(cx.environment(), broker, Some(listener))?);
        Ok(())
    }

    fn read(&mut self, out: &mut Output<'_, T>) -> Result<Read> {
        let (Some(inbox), Some(link)) = (&self.inbox, &self.link) else { return Ok(Read::End) };
        let was_filling = inbox.is_filling();
        let read = inbox.read(self.subscription.format, &self.decode, out);
        if was_filling {
            link.notify();
        }
        read
    }

    fn held(&self) -> usize {
        self.inbox.as_ref().map_or(0, |inbox| inbox.len())
    }

    fn drains_on_stop(&mut self) -> bool {
        self.leave();
        true
    }
}

impl<T> Subscriber<T> {
    fn leave(&self) {
        if let (Some(inbox), Some(link)) = (&self.inbox, &self.link) {
            link.session().receiving.remove(inbox);
            link.notify();
        }
    }
}

impl<T> Drop for Subscriber<T> {
    fn drop(&mut self) {
        self.leave();
    }
}
