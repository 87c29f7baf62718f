//! Moves a topic's messages from DDS to a flow.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::FutureExt;
use rhea_core::Result;
use rhea_core::operator::{Context, Tally};
use rustdds::GUID;
use rustdds::no_key::DeserializedCacheChange as Sample;

use super::Qos;
use super::node::{Listed, Node, Peer};
use super::qos::{clash, is_bulky, window};
use super::raw::Reader;
use crate::msgs::{Channel, Dialect, Packet, Typing};
use crate::ros::{Inbox, Subscription, Task, note_silence};

/// With less than this, the kernel drops parts of most camera frames.
const ENOUGH_BUFFER: u32 = 4 << 20;
/// Publishers that are there are found within this time.
const DISCOVERY: Duration = Duration::from_secs(5);

pub(super) fn start(
    cx: &Context<'_>,
    topic: &str,
    qos: Qos,
    typing: &Typing,
    inbox: Inbox,
) -> Result<Subscription> {
    let mut pump = Pump {
        node: Node::of(cx)?,
        topic: topic.into(),
        qos,
        typing: typing.clone(),
        tally: cx.tally(),
        readers: Vec::new(),
        writers: BTreeMap::new(),
    };
    if let Some(name) = &typing.name {
        let channel = Channel::of(topic, &*typing.definitions.layout(name, Dialect::Ros2)?);
        pump.reader(if qos == Qos::Auto { Qos::Reliable } else { qos }, &channel.type_name)?;
    }
    Ok(Box::new(Task::spawn(async move {
        if let Err(error) = pump.run(&inbox).await {
            pump.tally.count_dropped(inbox.push(Err(error), 0), "the flow is too slow");
        }
    })))
}

struct Pump {
    node: Arc<Node>,
    topic: String,
    qos: Qos,
    typing: Typing,
    tally: Tally,
    /// One for each QoS and type in use, since a reader gets only what it demands.
    readers: Vec<(Qos, String, Listed<Reader>)>,
    /// `None` for one that is not listened to.
    writers: BTreeMap<GUID, Option<Heard>>,
}

struct Heard {
    /// DDS shows each sample to all our readers. It is taken from this one.
    reader: usize,
    channel: Arc<Channel>,
    last_number: Option<i64>,
    is_gone: bool,
}

impl Pump {
    async fn run(&mut self, inbox: &Inbox) -> Result<()> {
        let mut graph = self.node.matched.clone();
        graph.mark_changed();
        let mut discovery = Box::pin(tokio::time::sleep(DISCOVERY).fuse());
        loop {
            let taken = tokio::select! {
                Ok(()) = graph.changed() => None,
                () = &mut discovery, if self.writers.is_empty() => {
                    note_silence("ros2", &self.topic);
                    None
                }
                taken = poll_fn(|cx| take(&self.readers, cx.waker(), &self.tally)) => Some(taken),
            };
            match taken {
                Some((reader, sample)) => self.deliver(reader, sample, inbox)?,
                None => self.survey()?,
            }
            tokio::task::consume_budget().await;
        }
    }

    fn deliver(&mut self, reader: usize, sample: Sample<Bytes>, inbox: &Inbox) -> Result<()> {
        if !self.writers.contains_key(&sample.writer_guid) {
            self.survey()?;
        }
        let Some(heard) = self.writers.get_mut(&sample.writer_guid) else {
            self.tally.count_dropped(1, "a publisher left before its type was known");
            return Ok(());
        };
        let Some(heard) = heard.as_mut().filter(|heard| heard.reader == reader) else {
            return Ok(());
        };
        let number = i64::from(sample.sequence_number);
        let step = heard.last_number.map_or(1, |last| number.saturating_sub(last));
        if step < 1 {
            // It was overtaken, and counted as lost then.
            return Ok(());
        }
        heard.last_number = Some(number);
        self.tally.count_dropped(
            step as usize - 1,
            format_args!("messages of `{}` were lost on the way", self.topic),
        );
        let size = sample.sample.len();
        let packet = Packet::new(heard.channel.clone(), SystemTime::now().into(), sample.sample);
        self.tally.count_dropped(
            inbox.push(Ok(packet), size),
            format_args!("the flow is slower than `{}`", self.topic),
        );
        Ok(())
    }

    /// Meets the writers that are new.
    fn survey(&mut self) -> Result<()> {
        let mut peers = self.node.peers(&format!("rt{}", self.topic));
        peers.retain(|peer| peer.is_writer);
        // One that has left may still have samples waiting, so it is forgotten when another comes.
        if peers.iter().any(|peer| !self.writers.contains_key(&peer.guid)) {
            self.writers.retain(|_, heard| heard.as_ref().is_none_or(|heard| !heard.is_gone));
        }
        self.writers.retain(|guid, heard| {
            let is_gone = peers.iter().all(|peer| peer.guid != *guid);
            heard.as_mut().map(|heard| heard.is_gone = is_gone).is_some() || !is_gone
        });
        for peer in peers {
            if !self.writers.contains_key(&peer.guid) {
                let heard = self.meet(&peer)?;
                self.writers.insert(peer.guid, heard);
            }
        }
        Ok(())
    }

    fn meet(&mut self, peer: &Peer) -> Result<Option<Heard>> {
        let offered = Qos::offered(&peer.policies);
        let qos = if self.qos == Qos::Auto { offered } else { self.qos };
        let mut channel = match self.typing.definitions.layout(&peer.type_name, Dialect::Ros2) {
            Ok(layout) => Channel::of(&self.topic, &layout),
            Err(_) => Channel::new(&self.topic, "cdr"),
        };
        (channel.type_name, channel.latched) = (peer.type_name.clone(), offered == Qos::Latched);
        if let Err(wrong_type) = self.typing.check(&channel) {
            tracing::warn!("a publisher is ignored: {wrong_type}");
            return Ok(None);
        }
        if let Some(clash) = clash(&peer.policies, &qos.policies(1)) {
            tracing::warn!(
                "a publisher of `{}` cannot be heard, since the QoS clashes in {clash}\n\
                 help: leave the subscriber's QoS at its default, or change the publisher's",
                self.topic
            );
            return Ok(None);
        }
        if channel.definition.is_empty() {
            tracing::warn!(
                "`{}` carries `{}`, whose definition is not known",
                self.topic,
                peer.type_name
            );
        }
        let reader = self.reader(qos, &peer.type_name)?;
        Ok(Some(Heard { reader, channel: Arc::new(channel), last_number: None, is_gone: false }))
    }

    fn reader(&mut self, qos: Qos, type_name: &str) -> Result<usize> {
        if let Some(found) = self.readers.iter().position(|own| own.0 == qos && own.1 == type_name)
        {
            return Ok(found);
        }
        let is_bulky = is_bulky(&self.typing.definitions, type_name);
        if is_bulky
            && let Some(warning) =
                receive_buffer().and_then(|size| buffer_warning(&self.topic, size))
        {
            tracing::warn!("{warning}");
        }
        let reader = self.node.reader(
            &format!("rt{}", self.topic),
            type_name,
            qos.policies(window(is_bulky)),
        )?;
        self.readers.push((qos, type_name.into(), reader));
        Ok(self.readers.len() - 1)
    }
}

fn take(
    readers: &[(Qos, String, Listed<Reader>)],
    waker: &std::task::Waker,
    tally: &Tally,
) -> Poll<(usize, Sample<Bytes>)> {
    for (index, (.., Listed { entity: reader, .. })) in readers.iter().enumerate() {
        reader.set_waker(Some(waker.clone()));
        reader.drain_read_notifications();
        match reader.try_take_one() {
            Ok(Some(sample)) => return Poll::Ready((index, sample)),
            Ok(None) => {}
            Err(error) => {
                tally.count_rejected(format_args!("a message: {error}"));
                waker.wake_by_ref();
            }
        }
    }
    Poll::Pending
}

/// The most that the kernel grants a socket that asks for enough.
fn receive_buffer() -> Option<u32> {
    let socket = tokio::net::TcpSocket::new_v4().ok()?;
    socket.set_recv_buffer_size(ENOUGH_BUFFER).ok()?;
    // Linux reports twice the size, for its own bookkeeping.
    Some(socket.recv_buffer_size().ok()? / if cfg!(target_os = "linux") { 2 } else { 1 })
}

fn buffer_warning(topic: &str, size: u32) -> Option<String> {
    (size < ENOUGH_BUFFER).then(|| {
        format!(
            "a socket's receive buffer is only {} KiB here, so large messages of `{topic}` will be \
             lost or late\nhelp: run `sysctl -w net.core.rmem_max={}`",
            size >> 10,
            2 * ENOUGH_BUFFER
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stock_buffer_of_linux_is_too_small() {
        let warning = buffer_warning("/image", 212_992).unwrap();
        assert!(warning.contains("208 KiB") && warning.contains("net.core.rmem_max"), "{warning}");
        assert_eq!(buffer_warning("/image", 4 << 20), None);
    }
}
