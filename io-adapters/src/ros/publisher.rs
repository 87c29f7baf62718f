//! A topic as the sink of a stream.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{self, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use rhea_core::executor::End;
use rhea_core::operator::{Context, Tally};
use rhea_core::ops::{Sink, SinkWriter};
use rhea_core::{Data, Error, Result};
use tokio::time::{Instant, sleep, timeout_at};

use super::{Task, resolve};
use crate::msgs::{Channel, Encoder, Encoding, Message, Packet, Typing, std_msgs};

/// Subscribers that start together are found a little apart, and each must find us too.
const SETTLE: Duration = Duration::from_millis(250);
/// How long subscribers get to take the last messages. After a stop it is less than the flow's own
/// deadline.
const PATIENCE_AT_END: Duration = Duration::from_secs(60);
const PATIENCE_AT_STOP: Duration = Duration::from_secs(5);

/// One version of ROS's way to publish a topic.
pub(crate) trait Outlet: Send {
    /// The type that other nodes use on the topic, if there are any.
    fn type_in_use(&mut self) -> BoxFuture<'_, Result<Option<String>>>;

    /// Returns once others can find it.
    fn advertise<'a>(&'a mut self, channel: &'a Channel) -> BoxFuture<'a, Result<()>>;

    /// Returns once it has had a subscriber.
    fn subscribed(&mut self) -> BoxFuture<'_, ()>;

    /// How long a subscriber that we have found may still need to find us.
    fn discovery_lag(&self) -> Duration {
        Duration::ZERO
    }

    fn send(&mut self, data: Bytes) -> BoxFuture<'_, Result<()>>;

    /// Waits until subscribers have all that was sent, and counts or logs what they lack.
    fn flush(&mut self, patience: Duration) -> BoxFuture<'_, ()>;
}

/// Makes the outlet of a topic.
pub(crate) type Outlets = Arc<dyn Fn(&Context<'_>, &str) -> Result<Box<dyn Outlet>> + Send + Sync>;

/// A sink that publishes each item on a ROS topic. An item that does not fit its type is rejected.
///
/// It closes only once its subscribers have its last message, so the value of
/// [`on_stop`](Sink::on_stop) is delivered before the program exits.
#[must_use]
pub struct Publisher<T> {
    pub(crate) skill: &'static str,
    pub(crate) encoding: Encoding,
    pub(crate) topic: String,
    pub(crate) typing: Typing,
    pub(crate) wait: Duration,
    pub(crate) like: Option<Arc<Channel>>,
    pub(crate) is_json_text: bool,
    pub(crate) outlets: Outlets,
    pub(crate) item: PhantomData<fn(T)>,
}

rhea_core::brief_debug!([T] Publisher<T> { topic, encoding });

impl<T> Publisher<T> {
    /// How long the first item waits for a subscriber, from when the topic is advertised. The
    /// default is 1 s. ROS discards what is published to nobody.
    pub fn wait_for_subscriber(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Publishes each item as JSON in a `std_msgs/String`, for items that have no ROS type.
    pub fn json_text(self) -> Self {
        Self { is_json_text: true, typing: std_msgs::String::message_type().into(), ..self }
    }
}

impl Publisher<Packet> {
    /// Advertises the topic from the start, for packets of this channel, and not at the first.
    #[doc(hidden)]
    pub fn like(self, channel: Channel) -> Self {
        Self { like: channel.is_ros().then(|| Arc::new(channel)), ..self }
    }
}

impl<T: Data> Sink<T> for Publisher<T> {
    type Writer = Publishing;

    fn op(&self) -> &'static str {
        "write"
    }

    fn skill(&self) -> Option<&'static str> {
        Some(self.skill)
    }

    fn open(&self) -> Result<Publishing> {
        Ok(Publishing {
            topic: resolve(&self.topic)?,
            encoding: self.encoding,
            typing: self.typing.of::<T>(),
            wait: self.wait,
            like: self.like.clone(),
            is_json_text: self.is_json_text,
            outlets: self.outlets.clone(),
            idle: None,
            busy: None,
            held: Arc::default(),
            is_used: false,
        })
    }
}

/// An open [`Publisher`].
pub struct Publishing {
    topic: String,
    encoding: Encoding,
    typing: Typing,
    wait: Duration,
    like: Option<Arc<Channel>>,
    is_json_text: bool,
    outlets: Outlets,
    idle: Option<Driver>,
    busy: Option<BoxFuture<'static, Result<Option<Driver>>>>,
    held: Arc<AtomicUsize>,
    is_used: bool,
}

impl Publishing {
    fn poll_busy(&mut self, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        if let Some(busy) = &mut self.busy {
            let outcome = ready!(busy.poll_unpin(cx));
            self.busy = None;
            self.idle = outcome?;
        }
        Poll::Ready(Ok(()))
    }
}

impl<T: Data> SinkWriter<T> for Publishing {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        let mut driver = Driver {
            outlet: (self.outlets)(cx, &self.topic)?,
            encoder: Encoder::new(
                self.typing.clone(),
                Some(self.topic.clone()),
                Some(self.encoding),
            ),
            is_json_text: self.is_json_text,
            tally: cx.tally(),
            held: self.held.clone(),
            wait: self.wait,
            advertised: None,
            waits_until: None,
        };
        let known = match &self.like {
            Some(channel) => Some(driver.encoder.target_of(channel)?.0),
            None => self.typing.name.is_some().then(|| driver.encoder.channel()).transpose()?,
        };
        // On a task, since a sink is not polled before its first item.
        let mut advertising = Task::spawn(async move {
            if let Some(channel) = known {
                driver.advertise(channel).await?;
            }
            Ok(Some(driver))
        });
        self.busy = Some(async move { advertising.join().await? }.boxed());
        Ok(())
    }

    fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    fn poll_write(&mut self, items: &mut Vec<T>, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        self.is_used = true;
        ready!(self.poll_busy(cx))?;
        if let Some(driver) = self.idle.take_if(|_| !items.is_empty()) {
            self.held.store(items.len(), Relaxed);
            self.busy = Some(driver.publish(std::mem::take(items)).boxed());
        }
        self.poll_busy(cx)
    }

    fn poll_close(&mut self, end: &End, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        if !self.is_used {
            return Poll::Ready(Ok(()));
        }
        let patience =
            if matches!(end, End::Complete) { PATIENCE_AT_END } else { PATIENCE_AT_STOP };
        if let Some(mut driver) = self.idle.take() {
            self.busy = Some(Box::pin(async move {
                driver.outlet.flush(patience).await;
                Ok(None)
            }));
        }
        self.poll_busy(cx)
    }
}

struct Driver {
    outlet: Box<dyn Outlet>,
    encoder: Encoder,
    is_json_text: bool,
    tally: Tally,
    held: Arc<AtomicUsize>,
    wait: Duration,
    advertised: Option<Arc<Channel>>,
    /// While the first item has not gone.
    waits_until: Option<Instant>,
}

impl Driver {
    async fn advertise(&mut self, channel: Arc<Channel>) -> Result<()> {
        self.outlet.advertise(&channel).await?;
        self.advertised = Some(channel);
        self.waits_until = Some(Instant::now() + self.wait.min(Duration::from_secs(1 << 30)));
        Ok(())
    }

    async fn publish<T: Data>(mut self, items: Vec<T>) -> Result<Option<Self>> {
        for item in items {
            if self.encoder.lacks_type_for(&item)
                && let Some(name) = self.outlet.type_in_use().await?
            {
                self.encoder.set_type(name);
            }
            let packet = self.encode(&item)?.and_then(|packet| {
                let advertised = self.advertised.as_ref().map(|own| own.type_name.as_str());
                advertised.map_or(Ok(()), |name| packet.channel.check_is(name)).map(|()| packet)
            });
            match packet {
                Ok(packet) => {
                    if self.advertised.is_none() {
                        self.advertise(packet.channel.clone()).await?;
                    }
                    self.await_subscriber(&packet.channel.topic).await;
                    self.outlet.send(packet.data).await?;
                }
                Err(cause) => self.tally.count_rejected(format_args!("an item: {cause}")),
            }
            self.held.fetch_sub(1, Relaxed);
        }
        Ok(Some(self))
    }

    /// The outer error holds for all items, and the inner one for this one.
    fn encode<T: Data>(&mut self, item: &T) -> Result<Result<Packet>> {
        match self.is_json_text.then(|| serde_json::to_string(item)) {
            None => self.encoder.encode(item),
            Some(Ok(data)) => self.encoder.encode(&std_msgs::String { data }),
            Some(Err(cause)) => Ok(Err(Error::new(cause))),
        }
    }

    async fn await_subscriber(&mut self, topic: &str) {
        let Some(deadline) = self.waits_until.take().filter(|at| *at > Instant::now()) else {
            return;
        };
        match timeout_at(deadline, self.outlet.subscribed()).await {
            Ok(()) => {
                let left = deadline.saturating_duration_since(Instant::now());
                sleep(self.outlet.discovery_lag().min(left).max(SETTLE)).await;
            }
            Err(_) => tracing::warn!(
                "`{topic}` has no subscriber yet, so its first messages reach nobody"
            ),
        }
    }
}
