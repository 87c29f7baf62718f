//! A flow's DDS participant, and its place in the ROS graph.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use rhea_core::operator::Context;
use rhea_core::{Error, Result};
use rustdds::{DomainParticipant, DomainParticipantBuilder, DomainParticipantStatusEvent as Event};
use rustdds::{GUID, QosPolicies, RTPSEntity, StatusEvented, TopicKind};
use serde_json::json;
use tokio::sync::watch;

use super::Qos;
use super::raw::{Reader, Writer};
use crate::lock;
use crate::msgs::{Definitions, Encoding, MessageType};
use crate::ros::{Shared, Task, node_name, variable};

/// How long other nodes get to make themselves known.
pub(super) const DISCOVERY: Duration = Duration::from_secs(2);

pub(super) struct Node {
    name: String,
    graph: Writer,
    /// Our readers and writers, each with its description.
    own: Mutex<BTreeMap<GUID, Peer>>,
    /// Those of ours that have met a peer. It also changes whenever the graph does.
    pub matched: watch::Receiver<BTreeSet<GUID>>,
    changes: watch::Sender<BTreeSet<GUID>>,
    publisher: rustdds::Publisher,
    subscriber: rustdds::Subscriber,
    _listening: Task,
    participant: DomainParticipant,
}

/// A reader or a writer.
#[derive(Clone)]
pub(super) struct Peer {
    pub guid: GUID,
    pub is_writer: bool,
    /// As DDS names it.
    pub topic: String,
    /// As ROS names it.
    pub type_name: String,
    pub policies: QosPolicies,
}

/// A reader or a writer of ours, which is in the ROS graph while it lives.
pub(super) struct Listed<E: RTPSEntity> {
    pub entity: E,
    node: Arc<Node>,
}

impl<E: RTPSEntity> Drop for Listed<E> {
    fn drop(&mut self) {
        lock(&self.node.own).remove(&self.entity.guid());
        self.node.announce();
    }
}

impl Node {
    pub(super) fn of(cx: &Context<'_>) -> Result<Arc<Self>> {
        Shared::get(cx, || Self::join().map(Arc::new))
    }

    fn join() -> Result<Self> {
        let (name, participant) = (node_name()?, participant()?);
        let none = QosPolicies::qos_none();
        let publisher = participant.create_publisher(&none).map_err(failed)?;
        let subscriber = participant.create_subscriber(&none).map_err(failed)?;
        let policies = Qos::Latched.policies(1024);
        let info = "rmw_dds_common/msg/ParticipantEntitiesInfo";
        let topic = topic(&participant, "ros_discovery_info", info, &policies)?;
        let graph = publisher.create_datawriter_no_key(&topic, Some(policies)).map_err(failed)?;
        let (changes, matched) = watch::channel(BTreeSet::new());
        let _listening = Task::spawn(listen(participant.status_listener(), changes.clone()));
        let own = Mutex::default();
        Ok(Self {
            name,
            graph,
            own,
            matched,
            changes,
            publisher,
            subscriber,
            _listening,
            participant,
        })
    }

    pub(super) fn reader(
        self: &Arc<Self>,
        name: &str,
        type_name: &str,
        policies: QosPolicies,
    ) -> Result<Listed<Reader>> {
        let topic = topic(&self.participant, name, type_name, &policies)?;
        let reader =
            self.subscriber.create_simple_datareader_no_key(&topic, Some(policies.clone()));
        Ok(self.list(reader.map_err(failed)?, name, type_name, policies))
    }

    pub(super) fn writer(
        self: &Arc<Self>,
        name: &str,
        type_name: &str,
        policies: QosPolicies,
    ) -> Result<Listed<Writer>> {
        let topic = topic(&self.participant, name, type_name, &policies)?;
        let writer = self.publisher.create_datawriter_no_key(&topic, Some(policies.clone()));
        Ok(self.list(writer.map_err(failed)?, name, type_name, policies))
    }

    fn list<E: RTPSEntity>(
        self: &Arc<Self>,
        entity: E,
        topic: &str,
        type_name: &str,
        policies: QosPolicies,
    ) -> Listed<E> {
        let (guid, topic, type_name) = (entity.guid(), topic.into(), type_name.into());
        let is_writer = guid.entity_id.entity_kind.is_writer();
        lock(&self.own).insert(guid, Peer { guid, is_writer, topic, type_name, policies });
        self.changes.send_modify(|_| {});
        self.announce();
        Listed { entity, node: self.clone() }
    }

    /// The readers and writers of a topic, ours too.
    pub(super) fn peers(&self, topic: &str) -> Vec<Peer> {
        let own: Vec<_> = lock(&self.own).values().cloned().collect();
        let all = discovered(&self.participant).into_iter().chain(own);
        let unique: BTreeMap<_, _> =
            all.filter(|p| p.topic == topic).map(|p| (p.guid, p)).collect();
        unique.into_values().collect()
    }

    /// Tells ROS which node owns our readers and writers.
    fn announce(&self) {
        let is_old =
            variable("ROS_DISTRO").is_some_and(|d| matches!(&*d, "foxy" | "galactic" | "humble"));
        let size = if is_old { 24 } else { 16 };
        let definition = format!(
            "Gid gid\nNode[] nodes\nMSG: graph/Gid\nuint8[{size}] data\nMSG: graph/Node\n\
             string namespace\nstring name\nGid[] readers\nGid[] writers"
        );
        let gid = |guid: GUID| {
            let padded = [&guid.to_bytes()[..], &[0; 8]].concat();
            json!({"data": &padded[..size]})
        };
        let own = lock(&self.own);
        let gids = |is_writer| -> Vec<_> {
            own.values().filter(|own| own.is_writer == is_writer).map(|own| gid(own.guid)).collect()
        };
        let (namespace, name) = self.name.rsplit_once('/').unwrap_or_default();
        let namespace = if namespace.is_empty() { "/" } else { namespace };
        let node = json!({"namespace": namespace, "name": name, "readers": gids(false), "writers": gids(true)});
        let info = json!({"gid": gid(self.participant.guid()), "nodes": [node]});
        let written =
            MessageType::new("graph/Info", Definitions::new().text("graph/Info", &definition))
                .encode(Encoding::Cdr, &info)
                .and_then(|bytes| self.graph.write(bytes.into(), None).map_err(Error::new));
        if let Err(error) = written {
            tracing::warn!("`{}` cannot update its entry in the ROS graph: {error}", self.name);
        }
    }
}

async fn listen(
    listener: rustdds::DomainParticipantStatusListener,
    changes: watch::Sender<BTreeSet<GUID>>,
) {
    let mut events = listener.as_async_status_stream();
    while let Some(first) = events.next().await {
        changes.send_modify(|matched| {
            for event in
                [first].into_iter().chain(std::iter::from_fn(|| events.next().now_or_never()?))
            {
                if let Event::RemoteReaderMatched { local_writer: own, .. }
                | Event::RemoteWriterMatched { local_reader: own, .. } = event
                {
                    matched.insert(own);
                }
            }
        });
        // Each change has every topic look through the whole graph.
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

fn participant() -> Result<DomainParticipant> {
    let domain = variable("ROS_DOMAIN_ID").unwrap_or_else(|| "0".into());
    let domain = domain.trim().parse().ok().filter(|id| *id <= 232).ok_or_else(|| {
        Error::new(format!("ROS_DOMAIN_ID is `{domain}`")).help("set it to a number from 0 to 232")
    })?;
    let mut builder = DomainParticipantBuilder::new(domain);
    if variable("ROS_LOCALHOST_ONLY").is_some_and(|value| value == "1")
        || variable("ROS_AUTOMATIC_DISCOVERY_RANGE").is_some_and(|value| value == "LOCALHOST")
    {
        builder = builder.with_only_networks([Ipv4Addr::LOCALHOST]);
    }
    builder.build().map_err(|error| {
        Error::new(format!("cannot join the ROS 2 domain {domain}: {error}"))
            .help("check that a network interface is up")
    })
}

fn topic(
    participant: &DomainParticipant,
    name: &str,
    type_name: &str,
    policies: &QosPolicies,
) -> Result<rustdds::Topic> {
    let (scope, base) = type_name.rsplit_once('/').unwrap_or_default();
    let type_name = format!("{}::dds_::{base}_", scope.replace('/', "::"));
    participant.create_topic(name.into(), type_name, policies, TopicKind::NoKey).map_err(failed)
}

fn failed(error: rustdds::dds::CreateError) -> Error {
    Error::new(format!("DDS failed: {error}"))
}

fn discovered(participant: &DomainParticipant) -> Vec<Peer> {
    let peer = |guid, is_writer, topic: &str, type_name: &str, policies| {
        let type_name = type_name.strip_suffix('_').unwrap_or(type_name);
        let type_name = type_name.replace("::dds_::", "/").replace("::", "/");
        Peer { guid, is_writer, topic: topic.into(), type_name, policies }
    };
    let writers = participant.discovered_writers().into_iter().map(|found| {
        let data = found.publication_topic_data;
        peer(data.key, true, &data.topic_name, &data.type_name, data.qos())
    });
    let readers = participant.discovered_readers().into_iter().map(|found| {
        let data = found.subscription_topic_data;
        peer(data.key(), false, data.topic_name(), data.type_name(), data.qos())
    });
    writers.chain(readers).collect()
}

/// The domain's topics in order, each with its type. It blocks for 2 s, to hear from other nodes.
///
/// # Errors
/// If the domain cannot be joined.
#[doc(hidden)]
pub fn topics() -> Result<Vec<(String, String)>> {
    let participant = participant()?;
    std::thread::sleep(DISCOVERY);
    let named =
        |peer: Peer| Some((format!("/{}", peer.topic.strip_prefix("rt/")?), peer.type_name));
    Ok(Vec::from_iter(BTreeSet::from_iter(discovered(&participant).into_iter().filter_map(named))))
}
