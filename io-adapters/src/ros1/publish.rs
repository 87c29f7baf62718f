//! Serves a topic to its subscribers.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use rhea_core::operator::{Context, Tally};
use rhea_core::{Error, Result};
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use super::node::{Master, Node};
use super::{md5, tcpros};
use crate::lock;
use crate::msgs::{Channel, Definitions, Dialect};
use crate::ros::{Outlet, Queue, Task};

/// How long a subscriber with a full queue may hold the others back.
const STALL: Duration = Duration::from_secs(1);
const MAX_SUBSCRIBERS: usize = 256;

/// A topic of the node, which its sinks share.
pub(super) struct Publication {
    node: Arc<Node>,
    pub channel: Channel,
    md5sum: String,
    /// For a message with a header, whose `seq` a publisher fills in.
    is_numbered: bool,
    state: Mutex<State>,
    has_subscriber: watch::Sender<bool>,
}

/// Each with the task that feeds it.
type Subscribers = Vec<(Arc<Subscriber>, Task)>;

#[derive(Default)]
struct State {
    subscribers: Subscribers,
    last: Option<Bytes>,
    sent: u32,
    sinks: usize,
}

struct Subscriber {
    name: String,
    queue: Queue<Bytes>,
    is_stalled: AtomicBool,
}

impl Drop for Publication {
    fn drop(&mut self) {
        self.node.unregister("unregisterPublisher", &self.channel.topic);
    }
}

/// Exchanges headers with a subscriber that has connected.
pub(super) async fn greet(node: Weak<Node>, mut socket: TcpStream) {
    let greeting = async {
        socket.set_nodelay(true)?;
        let header = tcpros::read_header(&mut socket).await?;
        let found = node.upgrade().and_then(|node| node.publication(header.get("topic")));
        let Some(own) = found.filter(|own| lock(&own.state).sinks > 0) else {
            return tcpros::write_header(&mut socket, &[("error", "no such topic")]).await;
        };
        let (Channel { topic, type_name, .. }, name) = (&own.channel, header.get("callerid"));
        let refusal = if !["*", &own.md5sum].contains(&header.get("md5sum")) {
            let (wanted, sum) = (header.get("type"), header.get("md5sum"));
            Some(format!(
                "`{name:.80}` wants `{wanted:.80}` ({sum:.32}) on `{topic}`, not `{type_name}` ({})",
                own.md5sum
            ))
        } else {
            (own.subscribers().len() >= MAX_SUBSCRIBERS)
                .then(|| format!("`{topic}` has {MAX_SUBSCRIBERS} subscribers"))
        };
        if let Some(refusal) = refusal {
            tracing::warn!("a subscriber is refused: {refusal}");
            return tcpros::write_header(&mut socket, &[("error", &refusal)]).await;
        }
        let fields = [
            ("callerid", &*own.node.master.caller),
            ("topic", topic),
            ("type", type_name),
            ("md5sum", &own.md5sum),
            ("message_definition", &own.channel.text().unwrap_or_default()),
            ("latching", if own.channel.latched { "1" } else { "0" }),
        ];
        tcpros::write_header(&mut socket, &fields).await?;
        own.admit(name, socket);
        Ok(())
    };
    if let Ok(Err(error)) = timeout(tcpros::GREETING, greeting).await {
        tracing::debug!("a ROS 1 subscriber failed to greet: {error}");
    }
}

impl Publication {
    fn admit(&self, name: &str, socket: TcpStream) {
        let (queue, is_stalled) = Default::default();
        let subscriber = Arc::new(Subscriber { name: format!("{name:.80}"), queue, is_stalled });
        let mut state = lock(&self.state);
        if let Some(last) = &state.last {
            let _nothing_to_drop = subscriber.queue.push(last.clone(), last.len());
        }
        state.subscribers.push((subscriber.clone(), Task::spawn(subscriber.feed(socket))));
        self.has_subscriber.send_replace(true);
    }

    fn subscribers(&self) -> Vec<Arc<Subscriber>> {
        let mut state = lock(&self.state);
        state.subscribers.retain(|(_, feeding)| !feeding.is_finished());
        state.subscribers.iter().map(|(subscriber, _)| subscriber.clone()).collect()
    }
}

impl Subscriber {
    /// Ends when the subscriber hangs up, which after our own end shows that it has read all.
    async fn feed(self: Arc<Self>, mut socket: TcpStream) {
        let (mut from, to) = socket.split();
        let mut to = BufWriter::with_capacity(1 << 16, to);
        let writing = async {
            while let Some(data) = poll_fn(|cx| self.queue.poll_pop(cx.waker())).await {
                tcpros::write_frame(&mut to, &data).await?;
                if self.queue.len() == 0 {
                    to.flush().await?;
                    self.is_stalled.store(false, Relaxed);
                }
            }
            to.shutdown().await?;
            std::future::pending::<std::io::Result<()>>().await
        };
        let mut nowhere = tokio::io::sink();
        tokio::select! {
            _ = writing => {}
            _ = tokio::io::copy(&mut from, &mut nowhere) => {}
        }
        self.queue.close();
    }
}

pub(super) fn outlet(
    cx: &Context<'_>,
    topic: &str,
    is_latched: bool,
    patience: Option<Duration>,
) -> Result<Box<dyn Outlet>> {
    let node = Node::of(cx)?;
    Ok(Box::new(Sending {
        master: node.master.with_patience(patience),
        node,
        topic: topic.into(),
        is_latched,
        tally: cx.tally(),
        open: None,
    }))
}

struct Sending {
    master: Master,
    node: Arc<Node>,
    topic: String,
    is_latched: bool,
    tally: Tally,
    open: Option<Arc<Publication>>,
}

impl Sending {
    fn join(&self, channel: &Channel) -> Result<Arc<Publication>> {
        let Channel { type_name, .. } = channel;
        let definitions = match channel.text() {
            Some(text) => Definitions::new().text(type_name, &text),
            None => Definitions::new(),
        };
        let layout = definitions.layout(type_name, Dialect::Ros1)?;
        let is_numbered = layout.starts_with_header();
        let md5sum = md5::sum(&[layout]);
        let mut all = lock(&self.node.publications);
        let own = all.get(&self.topic).and_then(Weak::upgrade).unwrap_or_else(|| {
            let channel =
                Channel { latched: channel.latched || self.is_latched, ..channel.clone() };
            let (node, md5sum, (state, has_subscriber)) =
                (self.node.clone(), md5sum.clone(), Default::default());
            Arc::new(Publication { node, channel, md5sum, is_numbered, state, has_subscriber })
        });
        if own.md5sum != md5sum {
            let (topic, other) = (&self.topic, &own.channel.type_name);
            return Err(Error::new(format!(
                "the flow publishes both `{other}` and `{type_name}` on `{topic}`"
            )));
        }
        all.insert(self.topic.clone(), Arc::downgrade(&own));
        lock(&own.state).sinks += 1;
        Ok(own)
    }

    /// The subscribers, if this was the topic's last sink.
    fn leave(&mut self) -> Option<(Arc<Publication>, Subscribers)> {
        let own = self.open.take()?;
        let mut state = lock(&own.state);
        state.sinks -= 1;
        (state.sinks == 0).then(|| (own.clone(), std::mem::take(&mut state.subscribers)))
    }
}

impl Outlet for Sending {
    fn type_in_use(&mut self) -> BoxFuture<'_, Result<Option<String>>> {
        Box::pin(async {
            let mut topics = self.master.topics().await?.into_iter();
            Ok(topics
                .find(|(topic, name)| *topic == self.topic && name != "*")
                .map(|found| found.1))
        })
    }

    fn advertise<'a>(&'a mut self, channel: &'a Channel) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            self.open = Some(self.join(channel)?);
            let params = [&*self.topic, &channel.type_name, &self.node.uri];
            self.master.insist("registerPublisher", &params).await.map(drop)
        })
    }

    fn subscribed(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Some(own) = &self.open {
                let _ = own.has_subscriber.subscribe().wait_for(|has| *has).await;
            }
        })
    }

    fn send(&mut self, mut data: Bytes) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let own = self.open.as_ref().expect("a topic is advertised before it is used");
            let subscribers = {
                let mut state = lock(&own.state);
                if own.is_numbered && data.starts_with(&[0; 4]) {
                    let mut bytes = Vec::from(data);
                    bytes[..4].copy_from_slice(&state.sent.to_le_bytes());
                    data = bytes.into();
                }
                (state.sent, state.last) =
                    (state.sent.wrapping_add(1), own.channel.latched.then(|| data.clone()));
                state.subscribers.retain(|(_, feeding)| !feeding.is_finished());
                Vec::from_iter(state.subscribers.iter().map(|(subscriber, _)| subscriber.clone()))
            };
            for Subscriber { name, queue, is_stalled } in subscribers.iter().map(Arc::as_ref) {
                if is_stalled.load(Relaxed)
                    || timeout(STALL, queue.send(data.clone(), data.len())).await.is_err()
                {
                    is_stalled.store(true, Relaxed);
                    let dropped = queue.push(data.clone(), data.len());
                    self.tally.count_dropped(
                        dropped,
                        format_args!("`{name}` does not keep up with `{}`", self.topic),
                    );
                }
            }
            Ok(())
        })
    }

    fn flush(&mut self, patience: Duration) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let Some((_registered, subscribers)) = self.leave() else { return };
            subscribers.iter().for_each(|(subscriber, _)| subscriber.queue.close());
            let deadline = Instant::now() + patience;
            for (subscriber, mut feeding) in subscribers {
                if timeout_at(deadline, feeding.join()).await.is_err() {
                    let why = format!(
                        "`{}` has not read the last messages of `{}`",
                        subscriber.name, self.topic
                    );
                    tracing::warn!("{why}");
                    self.tally.count_dropped(subscriber.queue.len(), why);
                }
            }
        })
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        self.leave();
    }
}
