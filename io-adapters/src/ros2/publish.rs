//! Moves a flow's messages to DDS.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use rhea_core::operator::{Context, Tally};
use rhea_core::{Error, Result};
use rustdds::dds::WriteError;
use rustdds::{QosPolicies, RTPSEntity, SampleIdentity, WriteOptionsBuilder};
use tokio::time::{sleep, timeout};

use super::Qos;
use super::node::{DISCOVERY, Listed, Node};
use super::qos::{clash, is_bulky, window};
use super::raw::Writer;
use crate::msgs::{Channel, Definitions};
use crate::ros::{Outlet, Task};

/// A subscriber at best effort acknowledges nothing, and discards what it has not read when it
/// hears that we have left.
const LINGER: Duration = Duration::from_millis(250);
/// A latched writer drops its older messages only now and then, so it holds few.
const LATCHED_WINDOW: i32 = 16;
/// How long the second message waits for the first to be acknowledged.
const FIRST_ACK: Duration = Duration::from_secs(1);

pub(super) fn outlet(
    cx: &Context<'_>,
    topic: &str,
    qos: Qos,
    definitions: &Definitions,
) -> Result<Box<dyn Outlet>> {
    let (node, topic, definitions) = (Node::of(cx)?, topic.into(), definitions.clone());
    let tally = cx.tally();
    Ok(Box::new(Publication { node, topic, qos, definitions, tally, open: None, has_sent: false }))
}

struct Publication {
    node: Arc<Node>,
    topic: String,
    qos: Qos,
    definitions: Definitions,
    tally: Tally,
    open: Option<(Listed<Writer>, Task)>,
    has_sent: bool,
}

impl Outlet for Publication {
    fn type_in_use(&mut self) -> BoxFuture<'_, Result<Option<String>>> {
        Box::pin(async {
            let (mut graph, topic) = (self.node.matched.clone(), format!("rt{}", self.topic));
            let found = async {
                loop {
                    match self.node.peers(&topic).pop() {
                        Some(peer) => return Some(peer.type_name),
                        None => graph.changed().await.ok()?,
                    }
                }
            };
            Ok(timeout(2 * DISCOVERY, found).await.ok().flatten())
        })
    }

    fn advertise<'a>(&'a mut self, channel: &'a Channel) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let policies = match self.qos {
                Qos::Auto if channel.latched => Qos::Latched.policies(LATCHED_WINDOW),
                Qos::Latched => Qos::Latched.policies(LATCHED_WINDOW),
                qos => qos.policies(window(is_bulky(&self.definitions, &channel.type_name))),
            };
            let writer = self.node.writer(
                &format!("rt{}", self.topic),
                &channel.type_name,
                policies.clone(),
            )?;
            let watching = Task::spawn(name_misfits(self.node.clone(), channel.clone(), policies));
            self.open = Some((writer, watching));
            Ok(())
        })
    }

    /// A subscriber skips what was written before it found the writer, and does not say when that
    /// was. This leaves time for an announcement that it missed to be sent again.
    fn discovery_lag(&self) -> Duration {
        Duration::from_secs(4)
    }

    fn subscribed(&mut self) -> BoxFuture<'_, ()> {
        let (own, mut matched) =
            (self.open.as_ref().map(|open| open.0.entity.guid()), self.node.matched.clone());
        Box::pin(async move {
            let _ = matched.wait_for(|all| own.is_some_and(|own| all.contains(&own))).await;
        })
    }

    fn send(&mut self, data: Bytes) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let (writer, _) = self.open.as_ref().expect("a topic is advertised before it is used");
            if let Err(error) = write(&writer.entity, data).await {
                self.tally.count_rejected(format_args!("a message for `{}`: {error}", self.topic));
            } else if !std::mem::replace(&mut self.has_sent, true) {
                // Cyclone DDS skips all that a writer's first heartbeat names and that has not come
                // yet, and rustdds names what it has only queued. So the first message goes alone.
                let _ = timeout(FIRST_ACK, writer.entity.async_wait_for_acknowledgments()).await;
            }
            Ok(())
        })
    }

    fn flush(&mut self, patience: Duration) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let Some((writer, _)) = &self.open else { return };
            if timeout(patience, writer.entity.async_wait_for_acknowledgments()).await.is_err() {
                tracing::warn!(
                    "a subscriber of `{}` has not confirmed the last messages",
                    self.topic
                );
            }
            sleep(LINGER).await;
        })
    }
}

/// Waits for room, however long a subscriber takes. DDS forgets one that has died.
pub(super) async fn write(writer: &Writer, mut data: Bytes) -> Result<SampleIdentity> {
    loop {
        let options = WriteOptionsBuilder::new()
            .source_timestamp(rustdds::Timestamp::now())
            .best_effort_may_block(true);
        match writer.async_write_with_options(data, options.build()).await {
            Err(WriteError::WouldBlock { data: back }) => data = back,
            outcome => return outcome.map_err(Error::new),
        }
        sleep(Duration::from_millis(1)).await;
    }
}

/// Logs each subscriber that will get nothing, of which DDS tells nobody.
async fn name_misfits(node: Arc<Node>, channel: Channel, offered: QosPolicies) {
    let (mut graph, mut seen) = (node.matched.clone(), BTreeSet::new());
    let Channel { topic, type_name, .. } = &channel;
    loop {
        let mut readers = node.peers(&format!("rt{topic}"));
        readers.retain(|peer| !peer.is_writer);
        for reader in readers.iter().filter(|reader| !seen.contains(&reader.guid)) {
            if reader.type_name != *type_name {
                tracing::warn!(
                    "a subscriber of `{topic}` wants `{}`, not `{type_name}`",
                    reader.type_name
                );
            } else if let Some(clash) = clash(&offered, &reader.policies) {
                tracing::warn!(
                    "a subscriber of `{topic}` gets nothing, since the QoS clashes in {clash}\n\
                     help: offer more with the publisher's QoS, or change the subscriber's"
                );
            }
        }
        seen = readers.iter().map(|reader| reader.guid).collect();
        if graph.changed().await.is_err() {
            return;
        }
    }
}
