//! Frames as messages through an MQTT broker, on the topics `rhea/FLOW/TO/FROM/LANE`.

mod login;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use rhea_core::strategy::{
    Capacity, Connection, Frame, Identity, Inbox, Lane, Transport, TransportError,
};
use rhea_io::mqtt::connection::{Broker, Client, Session, stay_connected};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::names::{self, MAX_NAME, escape, unescape};
use super::problems::Problems;
use super::queue::Queue;
use super::{LINGER, lock, patience};

/// What a packet holds beside its frame, at most: its header, and a topic with three names.
const PACKET_OVERHEAD: usize = 32 + 3 * MAX_NAME;
/// The values that `max_packet` may take.
const MAX_PACKET_RANGE: std::ops::RangeInclusive<usize> = 2048..=256 << 20;
/// Larger frames gain nothing, and make a broker's queues coarse.
const MAX_FRAME: usize = 1 << 20;
/// Half of the 1,000 messages that mosquitto queues for a client before it drops them.
const FRAMES_IN_FLIGHT: usize = 500;
const BYTES_IN_FLIGHT: usize = 4 << 20;
/// The bulk connection's pings wait behind its data, so the urgent one watches the path for both.
const BULK_PATIENCE: Duration = Duration::from_secs(60);

/// The `mqtt` transport: every machine is a client of one MQTT 3.1.1 broker.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mqtt;

#[async_trait]
impl Transport for Mqtt {
    async fn open(
        &self,
        identity: Identity<'_>,
        inbox: Arc<dyn Inbox>,
    ) -> Result<Box<dyn Connection>, TransportError> {
        names::check_all(identity)?;
        let frame_bytes = frame_bytes(identity.config.mqtt.max_packet)?;
        let broker = login::broker(identity)?;
        let problems = Arc::new(Problems::new(inbox.clone()));
        // A connection for each lane, since both a socket and a broker queue by connection.
        let [urgent, bulk] = [Lane::Urgent, Lane::Bulk].map(|lane| {
            Arc::new(LaneClient {
                topics: Topics::new(identity, lane),
                frame_bytes,
                queue: Queue::new(lane),
                up: watch::Sender::new(false),
                inbox: inbox.clone(),
                problems: problems.clone(),
            })
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(urgent.clone().run(broker.clone(), patience(identity.config)));
        tasks.spawn(bulk.clone().run_while(urgent.up.subscribe(), broker));
        Ok(Box::new(MqttConnection { urgent, bulk, tasks: Mutex::new(tasks) }))
    }
}

fn frame_bytes(max_packet: usize) -> Result<usize, TransportError> {
    if !MAX_PACKET_RANGE.contains(&max_packet) {
        return Err(TransportError::new(
            format!("`max_packet` under [mqtt] is {max_packet} bytes"),
            "set it to the largest packet that the broker accepts, from 2 KiB to 256 MiB",
        ));
    }
    Ok(MAX_FRAME.min(max_packet - PACKET_OVERHEAD))
}

struct MqttConnection {
    urgent: Arc<LaneClient>,
    bulk: Arc<LaneClient>,
    tasks: Mutex<JoinSet<()>>,
}

#[async_trait]
impl Connection for MqttConnection {
    fn send(&self, to: &str, lane: Lane, frame: Frame) -> bool {
        let client = match lane {
            Lane::Urgent => &self.urgent,
            _ => &self.bulk,
        };
        client.is_up()
            && frame.len() <= client.frame_bytes
            && client.queue.push(frame.len(), (client.topics.towards(to), frame))
    }

    fn capacity(&self) -> Capacity {
        Capacity::new(self.bulk.frame_bytes, FRAMES_IN_FLIGHT, BYTES_IN_FLIGHT)
    }

    async fn close(&self) {
        self.urgent.queue.close();
        self.bulk.queue.close();
        let mut tasks = std::mem::take(&mut *lock(&self.tasks));
        if self.urgent.is_up() {
            let all_sent = async { while tasks.join_next().await.is_some() {} };
            let _ = tokio::time::timeout(LINGER, all_sent).await;
        }
        tasks.shutdown().await;
    }
}

/// The topics of one lane of one machine.
struct Topics {
    /// `rhea/FLOW/`
    flow: String,
    me: String,
    lane: &'static str,
}

impl Topics {
    fn new(identity: Identity<'_>, lane: Lane) -> Self {
        Self {
            flow: format!("rhea/{}/", escape(identity.flow)),
            me: escape(identity.machine).into_owned(),
            lane: if lane == Lane::Urgent { "/u" } else { "/b" },
        }
    }

    fn filter(&self) -> String {
        [&self.flow, &self.me, "/+", self.lane].concat()
    }

    fn towards(&self, to: &str) -> String {
        [&self.flow, &*escape(to), "/", &self.me, self.lane].concat()
    }

    fn sender<'a>(&self, topic: &'a str) -> Option<std::borrow::Cow<'a, str>> {
        let rest = topic.strip_prefix(&self.flow)?.strip_prefix(&self.me)?.strip_prefix('/')?;
        unescape(rest.strip_suffix(self.lane)?)
    }
}

struct LaneClient {
    topics: Topics,
    frame_bytes: usize,
    queue: Queue<(String, Frame)>,
    up: watch::Sender<bool>,
    inbox: Arc<dyn Inbox>,
    problems: Arc<Problems>,
}

impl LaneClient {
    async fn run(self: Arc<Self>, broker: Broker, patience: Duration) {
        stay_connected(&broker, &Session { filter: self.topics.filter(), patience }, &*self).await;
    }

    /// Runs while `path` is up, and starts afresh whenever it comes back.
    async fn run_while(self: Arc<Self>, mut path: watch::Receiver<bool>, broker: Broker) {
        while path.wait_for(|up| *up).await.is_ok() {
            tokio::select! {
                () = self.clone().run(broker.clone(), BULK_PATIENCE) => return,
                _ = path.changed() => self.forget(),
            }
        }
    }

    fn is_up(&self) -> bool {
        *self.up.borrow()
    }

    /// What waited for a lost connection is stale by the time the next one is up.
    fn forget(&self) {
        self.up.send_replace(false);
        self.queue.clear();
    }
}

impl Client for LaneClient {
    async fn next(&self) -> Option<(String, Bytes)> {
        let (topic, Frame { head, body }) = self.queue.pop().await?;
        Some((topic, if head.is_empty() { body } else { [head, body].concat().into() }))
    }

    fn message(&self, topic: &str, payload: Bytes, retained: bool) {
        match self.topics.sender(topic) {
            Some(from) if !retained && payload.len() <= MAX_FRAME => {
                self.inbox.frame(&from, payload.into());
            }
            _ => self.problems.tell(TransportError::new(
                format!("skipped a message on {topic:?} that is retained, oversize or misnamed"),
                "let nothing but Rhea publish under `rhea/` on this broker",
            )),
        }
    }

    fn up(&self) {
        self.up.send_replace(true);
        self.inbox.connected();
    }

    fn down(&self, why: TransportError) {
        self.forget();
        self.problems.tell(why);
    }
}
