//! Turns packets into a stream's items and back, looking each type up once.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use rhea_core::{Data, Error, Result};
use serde::Serialize;

use super::decode::decode;
use super::encode::encode;
use super::layout::{Dialect, Layout};
use super::{Channel, Encoding, Packet, Typing};

/// Past this many channels, what was worked out for them is forgotten.
const REMEMBERED: usize = 4096;

/// Something worked out for each channel. Holding a channel keeps its address its own.
struct PerChannel<V>(HashMap<usize, (Arc<Channel>, V)>);

impl<V> PerChannel<V> {
    fn get(&mut self, channel: &Arc<Channel>, make: impl FnOnce() -> V) -> &V {
        if self.0.len() > REMEMBERED {
            self.0.clear();
        }
        &self.0.entry(Arc::as_ptr(channel) as usize).or_insert_with(|| (channel.clone(), make())).1
    }
}

pub(crate) struct Decoder {
    typing: Typing,
    /// `None` for JSON.
    layouts: PerChannel<Result<Option<Arc<Layout>>>>,
}

impl Decoder {
    pub(crate) fn new(typing: Typing) -> Self {
        Self { typing, layouts: PerChannel(HashMap::new()) }
    }

    /// The outer error holds for all of the channel, and the inner one for this message.
    pub(crate) fn decode<T: Data>(&mut self, packet: &Packet) -> Result<Result<T>> {
        if let Some(packet) = (packet as &dyn Any).downcast_ref::<T>() {
            return Ok(Ok(packet.clone()));
        }
        let layout = self.layouts.get(&packet.channel, || layout(&self.typing, &packet.channel));
        Ok(match layout.as_ref().map_err(Error::clone)? {
            Some(layout) => decode(layout, &packet.data).map_err(Error::new),
            None => serde_json::from_slice(&packet.data).map_err(Error::new),
        })
    }
}

fn layout(typing: &Typing, channel: &Channel) -> Result<Option<Arc<Layout>>> {
    let Channel { topic, type_name, encoding, .. } = channel;
    // What a recorder found not to be JSON is then rejected, as it would have been live.
    let encoding = if encoding == "raw" { "json" } else { encoding };
    let encoding = Encoding::named(encoding).ok_or_else(|| {
        Error::new(format!("`{topic}` is in the encoding `{encoding}`, which cannot be decoded"))
            .help("`cdr`, `ros1` and `json` are decoded; read others as a `Packet`")
    })?;
    let Some(dialect) = encoding.dialect() else { return Ok(None) };
    typing.check(channel)?;
    let definitions = match channel.text() {
        Some(text) => typing.definitions.clone().text(type_name, &text),
        None => typing.definitions.clone(),
    };
    definitions.layout(type_name, dialect).map(Some)
}

/// A channel to write to, and the layout of its messages unless they are JSON.
type Target = (Arc<Channel>, Option<Arc<Layout>>);

pub(crate) struct Encoder {
    typing: Typing,
    /// `None` keeps each packet's own.
    topic: Option<String>,
    /// `None` keeps each packet's own, and writes other items as CDR if they have a type.
    encoding: Option<Encoding>,
    for_items: Option<Target>,
    /// No layout is needed for packets whose bytes stay as they are.
    for_packets: PerChannel<Result<Target>>,
    decoder: Decoder,
}

impl Encoder {
    pub(crate) fn new(typing: Typing, topic: Option<String>, encoding: Option<Encoding>) -> Self {
        let decoder = Decoder::new(Typing { name: None, ..typing.clone() });
        let for_packets = PerChannel(HashMap::new());
        Self { typing, topic, encoding, for_items: None, for_packets, decoder }
    }

    /// Whether neither it nor `item` names a ROS type.
    pub(crate) fn lacks_type_for<T: Data>(&self, item: &T) -> bool {
        let packet = (item as &dyn Any).downcast_ref::<Packet>();
        self.typing.name.is_none() && packet.is_none_or(|packet| !packet.channel.is_ros())
    }

    pub(crate) fn set_type(&mut self, name: String) {
        self.typing.name = Some(name);
    }

    /// The channel of items that are not packets.
    pub(crate) fn channel(&mut self) -> Result<Arc<Channel>> {
        if let Some((channel, _)) = &self.for_items {
            return Ok(channel.clone());
        }
        let topic = self.topic.as_deref().ok_or_else(|| {
            Error::new("these items need a topic").help("name one, as in `run.mcap#/readings`")
        })?;
        let usual = if self.typing.name.is_some() { Encoding::Cdr } else { Encoding::Json };
        let target = target(&self.typing, topic, self.encoding.unwrap_or(usual).dialect())?;
        Ok(self.for_items.insert(target).0.clone())
    }

    /// The outer error holds for all items of the channel, and the inner one for this item.
    pub(crate) fn encode<T: Data>(&mut self, item: &T) -> Result<Result<Packet>> {
        if let Some(packet) = (item as &dyn Any).downcast_ref::<Packet>() {
            return self.convert(packet);
        }
        let channel = self.channel()?;
        let layout = self.for_items.as_ref().and_then(|(_, layout)| layout.as_ref());
        Ok(write(layout, item).map(|data| Packet::new(channel, SystemTime::now().into(), data)))
    }

    /// The channel that the packets of `from` get, with a layout if their bytes change.
    pub(crate) fn target_of(&mut self, from: &Arc<Channel>) -> Result<Target> {
        let other = self.encoding.filter(|encoding| encoding.name() != from.encoding);
        let make = || {
            let topic = self.topic.as_ref().unwrap_or(&from.topic);
            let mut typing = self.typing.clone();
            if from.is_ros() {
                typing.check(from)?;
                typing.name = Some(from.type_name.clone());
            }
            let Some(encoding) = other else {
                return Ok((Arc::new(Channel { topic: topic.clone(), ..(**from).clone() }), None));
            };
            if let Some(text) = from.text() {
                typing.definitions = typing.definitions.or_foreign(&from.type_name, &text);
            }
            let (channel, layout) = target(&typing, topic, encoding.dialect())?;
            Ok((Arc::new(Channel { latched: from.latched, ..(*channel).clone() }), layout))
        };
        self.for_packets.get(from, make).clone()
    }

    fn convert(&mut self, packet: &Packet) -> Result<Result<Packet>> {
        let (channel, layout) = self.target_of(&packet.channel)?;
        if channel.encoding == packet.channel.encoding {
            return Ok(Ok(Packet { channel, ..packet.clone() }));
        }
        let value = self.decoder.decode::<serde_json::Value>(packet)?;
        let data = value.and_then(|value| write(layout.as_ref(), &value));
        Ok(data.map(|data| Packet::new(channel, packet.time, data)))
    }
}

fn target(typing: &Typing, topic: &str, dialect: Option<Dialect>) -> Result<Target> {
    let Some(dialect) = dialect else {
        return Ok((Arc::new(Channel::new(topic, Encoding::Json.name())), None));
    };
    let name = typing.name.as_ref().ok_or_else(|| {
        Error::new(format!("the message type of `{topic}` is not known"))
            .help("name it, as in `--type std_msgs/String`")
    })?;
    let layout = typing.definitions.layout(name, dialect)?;
    Ok((Arc::new(Channel::of(topic, &layout)), Some(layout)))
}

fn write<T: Serialize>(layout: Option<&Arc<Layout>>, item: &T) -> Result<Vec<u8>> {
    match layout {
        Some(layout) => encode(layout, item).map_err(Error::new),
        None => serde_json::to_vec(item).map_err(Error::new),
    }
}
