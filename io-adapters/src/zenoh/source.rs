//! The samples of a key expression, as a stream.

use std::sync::Arc;

use rhea_core::operator::{Context, Output};
use rhea_core::ops::{Read, Source, SourceInfo, SourceReader, SourceStream};
use rhea_core::{Data, Result, Stream};

use super::hub::{Command, Hub};
use super::session::parse_key;
use super::{Message, Payload, Session};
use crate::pubsub::{Decode, Inbox, MAX_PAYLOAD};

/// Emits each JSON sample that matches `key`, through the router at `127.0.0.1:7447`.
/// [`Subscription`] has the details and the options.
#[track_caller]
pub fn subscribe<T: Data>(key: impl Into<String>) -> SourceStream<T> {
    Subscription::new(key).items()
}

/// What to subscribe to, and how.
#[derive(Clone, Debug)]
#[must_use]
pub struct Subscription {
    key: String,
    session: Session,
    format: Payload,
    max_payload: usize,
}

impl Subscription {
    /// The keys that match `key`, in which `*` stands for a level and `**` for any number.
    pub fn new(key: impl Into<String>) -> Self {
        let (session, format) = Default::default();
        Self { key: key.into(), session, format, max_payload: MAX_PAYLOAD }
    }

    /// The session, or the address to connect to.
    pub fn session(self, session: impl Into<Session>) -> Self {
        Self { session: session.into(), ..self }
    }

    /// The format of the payloads. The default is JSON.
    pub fn payload(self, format: Payload) -> Self {
        Self { format, ..self }
    }

    /// Rejects larger payloads. The default is 16 MiB.
    pub fn max_payload(self, bytes: usize) -> Self {
        Self { max_payload: bytes, ..self }
    }

    /// Emits each payload as a `T`. Deletions are left out.
    ///
    /// - **Completion:** never completes. It subscribes again whenever the router comes back.
    /// - **Errors:** fails on a wrong key, or if it cannot listen. A payload that cannot be read
    ///   goes to [`rejects`](SourceStream::rejects).
    /// - **Backpressure:** never slows a publisher. It drops and counts the oldest of 100,000
    ///   messages or 64 MiB.
    #[track_caller]
    pub fn items<T: Data>(self) -> SourceStream<T> {
        Stream::from_source(Subscriber {
            subscription: self,
            decode: Decode::items(),
            joined: None,
        })
    }

    /// The same as [`items`](Self::items), each with its key.
    #[track_caller]
    pub fn messages<T: Data>(self) -> SourceStream<Message<T>> {
        Stream::from_source(Subscriber {
            subscription: self,
            decode: Decode::messages(),
            joined: None,
        })
    }
}

/// The source, and once started its reader.
struct Subscriber<T> {
    subscription: Subscription,
    decode: Decode<T>,
    joined: Option<(Arc<Hub>, Arc<Inbox>)>,
}

impl<T: Data> Source for Subscriber<T> {
    type Item = T;
    type Reader = Self;

    fn info(&self) -> SourceInfo {
        SourceInfo::live("read")
    }

    fn open(&self) -> Result<Self> {
        Ok(Self {
            subscription: self.subscription.clone(),
            decode: self.decode.clone(),
            joined: None,
        })
    }
}

impl<T: Data> SourceReader<T> for Subscriber<T> {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        let Subscription { key, session, max_payload, .. } = &self.subscription;
        let (key, hub) = (parse_key(key)?, Hub::join(cx.environment(), session)?);
        let inbox = Arc::new(Inbox::new(cx.tally(), *max_payload));
        hub.send(Command::Subscribe(key, inbox.clone()));
        self.joined = Some((hub, inbox));
        Ok(())
    }

    fn read(&mut self, out: &mut Output<'_, T>) -> Result<Read> {
        let Some((_, inbox)) = &self.joined else { return Ok(Read::End) };
        inbox.read(self.subscription.format, &self.decode, out)
    }

    fn held(&self) -> usize {
        self.joined.as_ref().map_or(0, |(_, inbox)| inbox.len())
    }

    fn drains_on_stop(&mut self) -> bool {
        self.leave();
        true
    }
}

impl<T> Subscriber<T> {
    fn leave(&self) {
        self.joined.iter().for_each(|(hub, inbox)| hub.send(Command::Unsubscribe(inbox.clone())));
    }
}

impl<T> Drop for Subscriber<T> {
    fn drop(&mut self) {
        self.leave();
    }
}
