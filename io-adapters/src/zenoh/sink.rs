//! Publishes a stream's items.

use std::sync::Arc;
use std::task::{self, Poll, ready};

use futures::FutureExt;
use futures::channel::oneshot;
use rhea_core::operator::{Context, Tally};
use rhea_core::ops::{Sink, SinkWriter};
use rhea_core::{Data, Error, Result};
use serde::Serialize;
use zenoh::bytes::Encoding;

use super::hub::{Batch, Command, Hub};
use super::session::parse_key;
use super::{Payload, Session};
use crate::payload::brief;
use crate::pubsub::Envelope;
use crate::template::Template;

/// What a value must not bring into a key.
const SYNTAX: &str = "/*$?#@";
/// The longest key that Zenoh's wire format holds.
const MAX_KEY: usize = u16::MAX as usize;

/// Publishes each item as JSON on `key`, through the router at `127.0.0.1:7447`.
pub fn publish<T: Data>(key: impl Into<String>) -> Publisher<T> {
    publish_each(key, |_| [])
}

/// Publishes each item on a key of its own: `template`, with its `{}` gaps filled by `values`.
///
/// A value stays inside its level: `/`, `*`, `$`, `?`, `#`, `@`, `%`, a leading dot and control
/// characters are percent-encoded, and an empty value is `%`.
pub fn publish_each<T: Data, const N: usize>(
    template: impl Into<String>,
    values: impl Fn(&T) -> [String; N] + Send + Sync + 'static,
) -> Publisher<T> {
    let envelope = Envelope::new(Template::new(template.into(), SYNTAX, values));
    Publisher { envelope, session: Session::default() }
}

/// Publishes each item under the whole key that `key` gives, as a relay does. Nothing is escaped,
/// so text from outside belongs in [`publish_each`]. An item with a wildcard there is rejected.
pub fn publish_to<T: Data>(key: impl Fn(&T) -> String + Send + Sync + 'static) -> Publisher<T> {
    Publisher { envelope: Envelope::new(Template::whole(key)), ..publish("") }
}

/// A sink that publishes to a Zenoh network, which acknowledges nothing.
///
/// - **Completion:** it ends once every message has been handed to the connection.
/// - **Errors:** fails on a wrong key, or if it cannot listen. An item that cannot be encoded is
///   counted as rejected.
/// - **Backpressure:** it slows its producer while the router is slow or known to be away.
#[derive(Clone)]
#[must_use]
pub struct Publisher<T> {
    envelope: Envelope<T>,
    session: Session,
}

rhea_core::brief_debug!([T] Publisher<T> { session });

impl<T: Data> Publisher<T> {
    /// The session, or the address to connect to.
    pub fn session(self, session: impl Into<Session>) -> Self {
        Self { session: session.into(), ..self }
    }

    /// The format of the payloads. The default is JSON.
    pub fn payload(mut self, format: Payload) -> Self {
        self.envelope.format = format;
        self
    }

    /// Sends what `body` makes of each item, in place of the whole item.
    pub fn body<U: Serialize + 'static>(
        mut self,
        body: impl Fn(&T) -> U + Send + Sync + 'static,
    ) -> Self {
        self.envelope.set_body(body);
        self
    }
}

impl<T: Data> Sink<T> for Publisher<T> {
    type Writer = PublisherWriter<T>;

    fn op(&self) -> &'static str {
        "write"
    }

    fn open(&self) -> Result<Self::Writer> {
        let key = parse_key(&self.envelope.topic.example()?)?;
        if key.contains('*') {
            return Err(
                Error::new(format!("`{key}` holds a wildcard")).help("publish on a key without *")
            );
        }
        Ok(PublisherWriter { publisher: self.clone(), joined: None, sending: None })
    }
}

/// An open [`Publisher`].
pub struct PublisherWriter<T> {
    publisher: Publisher<T>,
    joined: Option<(Arc<Hub>, Tally)>,
    /// How many messages are with the session's thread, and its answer.
    sending: Option<(usize, oneshot::Receiver<Result<()>>)>,
}

impl<T: Data> SinkWriter<T> for PublisherWriter<T> {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        self.joined = Some((Hub::join(cx.environment(), &self.publisher.session)?, cx.tally()));
        Ok(())
    }

    fn held(&self) -> usize {
        self.sending.as_ref().map_or(0, |(count, _)| *count)
    }

    fn poll_write(&mut self, items: &mut Vec<T>, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        let (hub, tally) = self.joined.as_ref().expect("a writer is started first");
        let envelope = &self.publisher.envelope;
        let (_, answer) = self.sending.get_or_insert_with(|| {
            let messages = Vec::from_iter(items.drain(..).filter_map(|item| {
                let name = envelope.topic.fill(&item);
                let key =
                    parse_key(&name).ok().filter(|key| key.len() <= MAX_KEY && !key.contains('*'));
                let message = key.ok_or_else(|| "Zenoh takes no such key".to_owned());
                let message = message.and_then(|key| Ok((key, envelope.payload(&item)?)));
                message
                    .map_err(|why| {
                        tally.count_rejected(format_args!("an item for `{}`: {why}", brief(name)))
                    })
                    .ok()
            }));
            let encoding = match envelope.format {
                Payload::Json => Encoding::APPLICATION_JSON,
                Payload::Text => Encoding::TEXT_PLAIN,
                Payload::MessagePack | Payload::Raw => Encoding::ZENOH_BYTES,
            };
            let (count, (done, answer)) = (messages.len(), oneshot::channel());
            hub.send(Command::Put(Batch { messages, encoding, done }));
            (count, answer)
        });
        ready!(answer.poll_unpin(cx)).map_err(|_| Error::new("Zenoh's thread has ended"))??;
        self.sending = None;
        Poll::Ready(Ok(()))
    }
}
