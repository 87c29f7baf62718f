//! Messages that are not decoded.

use std::sync::Arc;

use bytes::Bytes;
use rhea_core::{Error, Result, Timestamp};
use serde::{Deserialize, Serialize};

use super::definitions::modern;
use super::layout::{Dialect, Layout};

/// How a message is written as bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// That of ROS 2.
    Cdr,
    /// That of ROS 1.
    Ros1,
    /// JSON.
    Json,
}

impl Encoding {
    /// Its name in a recording.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cdr => "cdr",
            Self::Ros1 => "ros1",
            Self::Json => "json",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        [Self::Cdr, Self::Ros1, Self::Json].into_iter().find(|known| known.name() == name)
    }

    pub(super) fn dialect(self) -> Option<Dialect> {
        match self {
            Self::Cdr => Some(Dialect::Ros2),
            Self::Ros1 => Some(Dialect::Ros1),
            Self::Json => None,
        }
    }
}

/// A topic, with what it takes to decode its messages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Channel {
    /// The topic's name.
    pub topic: String,
    /// How its messages are written, such as `cdr`, `ros1` or `json`.
    pub encoding: String,
    /// The name of their type, or nothing.
    pub type_name: String,
    /// How the definition is written, such as `ros2msg`, or nothing where it is not known.
    pub definition_encoding: String,
    /// The definition of their type.
    pub definition: Bytes,
    /// Whether the last message is kept for subscribers that come later.
    pub latched: bool,
}

impl Channel {
    /// A channel with no type, such as one of `json`.
    pub fn new(topic: impl Into<String>, encoding: impl Into<String>) -> Self {
        Self { topic: topic.into(), encoding: encoding.into(), ..Self::default() }
    }

    pub(crate) fn of(topic: &str, layout: &Layout) -> Self {
        let (encoding, definition_encoding, type_name) = match layout.dialect {
            Dialect::Ros1 => ("ros1", "ros1msg", layout.name.clone()),
            Dialect::Ros2 => ("cdr", "ros2msg", layout.name.replacen('/', "/msg/", 1)),
        };
        Self {
            type_name,
            definition_encoding: definition_encoding.into(),
            definition: layout.full_text().into(),
            ..Self::new(topic, encoding)
        }
    }

    pub(crate) fn is_ros(&self) -> bool {
        Encoding::named(&self.encoding).and_then(Encoding::dialect).is_some()
    }

    pub(crate) fn check_is(&self, wanted: &str) -> Result<()> {
        let Self { topic, type_name, .. } = self;
        if type_name == wanted || modern(type_name) == modern(wanted) {
            return Ok(());
        }
        Err(Error::new(format!("`{topic}` carries `{type_name}`, not `{wanted}`"))
            .help("use that type, or another topic"))
    }

    /// The definition, if it is the text of `.msg` files.
    pub(crate) fn text(&self) -> Option<std::borrow::Cow<'_, str>> {
        let is_text = matches!(self.definition_encoding.as_str(), "ros1msg" | "ros2msg");
        is_text.then(|| String::from_utf8_lossy(&self.definition))
    }
}

/// A message as it was sent. The sources and sinks of ROS and of recordings pass items of this type
/// through untouched, so that a type need not be known to be recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Packet {
    /// Where it was sent.
    pub channel: Arc<Channel>,
    /// When it was received.
    pub time: Timestamp,
    /// Its bytes.
    pub data: Bytes,
}

impl Packet {
    /// A message that was received at `time`.
    pub fn new(channel: Arc<Channel>, time: Timestamp, data: impl Into<Bytes>) -> Self {
        Self { channel, time, data: data.into() }
    }
}
