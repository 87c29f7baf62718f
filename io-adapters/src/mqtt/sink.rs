//! Publishes a stream's items.

use std::sync::Arc;
use std::task::{self, Poll};

use rhea_core::executor::End;
use rhea_core::operator::Context;
use rhea_core::ops::{Sink, SinkWriter};
use rhea_core::{Data, Result};
use serde::Serialize;

use super::filter::{SYNTAX, check_topic};
use super::link::Link;
use super::outgoing::{Account, Publication};
use super::{Broker, Payload, Qos};
use crate::payload::brief;
use crate::pubsub::Envelope;
use crate::template::Template;

/// Publishes each item as JSON on `topic`, at the broker under `[mqtt]` in `rhea.toml`.
pub fn publish<T: Data>(topic: impl Into<String>) -> Publisher<T> {
    publish_each(topic, |_| [])
}

/// Publishes each item on a topic of its own: `template`, with its `{}` gaps filled by `values`.
///
/// A value stays inside its level: `/`, `+`, `#`, `$`, `%`, a leading dot and control characters
/// are percent-encoded, and an empty value is `%`.
pub fn publish_each<T: Data, const N: usize>(
    template: impl Into<String>,
    values: impl Fn(&T) -> [String; N] + Send + Sync + 'static,
) -> Publisher<T> {
    let envelope = Envelope::new(Template::new(template.into(), SYNTAX, values));
    Publisher { envelope, broker: Broker::default(), qos: Qos::default(), retain: false }
}

/// Publishes each item under the whole topic that `topic` gives, as a relay does. Nothing is escaped,
/// so text from outside belongs in [`publish_each`]. An item with a wildcard there is rejected.
pub fn publish_to<T: Data>(topic: impl Fn(&T) -> String + Send + Sync + 'static) -> Publisher<T> {
    Publisher { envelope: Envelope::new(Template::whole(topic)), ..publish("") }
}

/// A sink that publishes to an MQTT broker.
///
/// - **Completion:** it ends once the broker has acknowledged every message.
/// - **Errors:** fails on a wrong topic, or if the broker refuses the first login. An item that
///   cannot be encoded, or that the broker will never take, is counted as rejected.
/// - **Backpressure:** it takes nothing while the broker is away, and then sends again what was
///   not acknowledged.
#[derive(Clone)]
#[must_use]
pub struct Publisher<T> {
    envelope: Envelope<T>,
    broker: Broker,
    qos: Qos,
    retain: bool,
}

rhea_core::brief_debug!([T] Publisher<T> { broker, qos, retain });

impl<T: Data> Publisher<T> {
    /// The broker, or its URL.
    pub fn broker(self, broker: impl Into<Broker>) -> Self {
        Self { broker: broker.into(), ..self }
    }

    /// The QoS. The default is 1.
    pub fn qos(self, qos: Qos) -> Self {
        Self { qos, ..self }
    }

    /// Has the broker keep each topic's last message for later subscribers.
    pub fn retain(self) -> Self {
        Self { retain: true, ..self }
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
        check_topic(&self.envelope.topic.example()?)?;
        Ok(PublisherWriter { publisher: self.clone(), joined: None })
    }
}

/// An open [`Publisher`].
pub struct PublisherWriter<T> {
    publisher: Publisher<T>,
    joined: Option<(Arc<Link>, Arc<Account>)>,
}

impl<T: Data> SinkWriter<T> for PublisherWriter<T> {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        let link = Link::join(cx.environment(), &self.publisher.broker, None)?;
        let account = Arc::new(Account::new(cx.tally()));
        link.session().sinks.push(account.clone());
        self.joined = Some((link, account));
        Ok(())
    }

    fn held(&self) -> usize {
        self.joined.as_ref().map_or(0, |(_, account)| account.held())
    }

    fn poll_write(&mut self, items: &mut Vec<T>, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        let (link, account) = self.joined.as_ref().expect("a writer is started first");
        account.waker.register(cx.waker());
        if !link.is_up()? {
            return Poll::Pending;
        }
        let Publisher { envelope, qos, retain, .. } = &self.publisher;
        let (mut batch, mut taken) = (Vec::new(), 0);
        for item in items.iter().take_while(|_| account.has_room()) {
            let topic = envelope.topic.fill(item);
            let checked = check_topic(&topic).map_err(|error| error.cause().to_owned());
            match checked.and_then(|()| envelope.payload(item)) {
                Ok(payload) => batch.push(Publication::new(account, topic, payload, *qos, *retain)),
                Err(why) => account
                    .tally
                    .count_rejected(format_args!("an item for `{}`: {why}", brief(topic))),
            }
            taken += 1;
        }
        if taken == 0 && !items.is_empty() {
            return Poll::Pending;
        }
        items.drain(..taken);
        // Only a writer that waits needs waking, and it registers again first.
        account.waker.take();
        link.session().sending.extend(batch);
        link.notify();
        Poll::Ready(Ok(()))
    }

    fn poll_close(&mut self, _: &End, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        let (link, account) = self.joined.as_ref().expect("a writer is started first");
        account.waker.register(cx.waker());
        link.is_up()?;
        if account.held() == 0 { Poll::Ready(Ok(())) } else { Poll::Pending }
    }
}

impl<T> Drop for PublisherWriter<T> {
    fn drop(&mut self) {
        if let Some((link, account)) = &self.joined {
            let mut session = link.session();
            session.sinks.retain(|sink| !Arc::ptr_eq(sink, account));
            session.sending.withdraw(account);
        }
    }
}
