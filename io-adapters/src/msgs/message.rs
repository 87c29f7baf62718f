//! Ties Rust types to ROS types.

use std::sync::Arc;

use rhea_core::{Data, Error, Result};
use serde::de::{self, Deserializer, Visitor};

use super::definitions::short;
use super::fault::Fault;
use super::layout::{Dialect, Layout};
use super::{Channel, Definitions, Encoding, decode, encode};

/// A Rust type for a ROS message type.
///
/// ```
/// # use rhea_io as rhea;
/// use rhea::msgs::{Encoding, Message, std_msgs::Header};
///
/// #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
/// struct Wheel {
///     header: Header,
///     rpm: Vec<f32>,
/// }
///
/// impl Message for Wheel {
///     const NAME: &str = "my_msgs/Wheel";
///     // Or `Some(include_str!("Wheel.msg"))`.
///     const DEFINITION: Option<&str> = Some("std_msgs/Header header\nfloat32[] rpm");
/// }
///
/// let wheel = Wheel { rpm: vec![60.0], ..Wheel::default() };
/// let bytes = Wheel::message_type().encode(Encoding::Ros1, &wheel)?;
/// assert_eq!(Wheel::message_type().decode::<Wheel>(Encoding::Ros1, &bytes)?, wheel);
/// # Ok::<(), rhea_core::Error>(())
/// ```
pub trait Message: Data {
    /// Its name, as `package/Name`.
    const NAME: &str;
    /// The text of its `.msg` file, in the spelling of either ROS. `None` for a built-in type.
    const DEFINITION: Option<&str>;

    /// The definitions of the types that it uses and that are not built in.
    fn uses() -> Definitions {
        Definitions::new()
    }

    /// Its name with its definitions.
    fn message_type() -> MessageType {
        let definitions = match Self::DEFINITION {
            Some(text) => Self::uses().text(Self::NAME, text),
            None => Self::uses(),
        };
        MessageType::new(Self::NAME, definitions)
    }
}

/// A ROS service type.
pub trait Service: 'static {
    /// Its name, as `package/Name`.
    const NAME: &str;
    /// The text of its `.srv` file.
    const DEFINITION: &str;
    /// The fields above the `---`.
    type Request: Data;
    /// The fields below it.
    type Response: Data;

    /// The definitions of the types that it uses and that are not built in.
    fn uses() -> Definitions {
        Definitions::new()
    }
}

/// The name of a message type, and where its definition is found.
#[derive(Clone, Debug)]
pub struct MessageType {
    pub(crate) name: String,
    pub(crate) definitions: Definitions,
}

impl MessageType {
    /// The type `package/Name`, which may also be written `package/msg/Name`.
    pub fn new(name: &str, definitions: Definitions) -> Self {
        Self { name: short(name), definitions }
    }

    /// Writes one message. This looks the type up each time, which a sink does only once.
    ///
    /// # Errors
    /// If a definition is missing, or `message` does not fit it.
    pub fn encode<T: Data>(&self, encoding: Encoding, message: &T) -> Result<Vec<u8>> {
        match encoding.dialect() {
            Some(dialect) => encode::encode(&self.layout(dialect)?, message).map_err(Error::new),
            None => serde_json::to_vec(message).map_err(Error::new),
        }
    }

    /// Reads one message. This looks the type up each time, which a source does only once.
    ///
    /// # Errors
    /// If a definition is missing, or the bytes or `T` do not fit it.
    pub fn decode<T: Data>(&self, encoding: Encoding, bytes: &[u8]) -> Result<T> {
        match encoding.dialect() {
            Some(dialect) => decode::decode(&self.layout(dialect)?, bytes).map_err(Error::new),
            None => serde_json::from_slice(bytes).map_err(Error::new),
        }
    }

    pub(crate) fn layout(&self, dialect: Dialect) -> Result<Arc<Layout>> {
        self.definitions.layout(&self.name, dialect)
    }
}

/// What is known of a topic's type before it is opened.
#[derive(Clone, Debug, Default)]
pub(crate) struct Typing {
    pub name: Option<String>,
    pub definitions: Definitions,
}

impl Typing {
    /// Without a name of its own, takes that of `T` if it is one of the built-in types.
    pub(crate) fn of<T: Data>(&self) -> Self {
        let name = self.name.clone().or_else(|| {
            let mut name = "";
            let _ = T::deserialize(NameOf(&mut name));
            name.contains('/').then(|| short(name))
        });
        Self { name, definitions: self.definitions.clone() }
    }

    pub(crate) fn check(&self, channel: &Channel) -> Result<()> {
        self.name.as_ref().map_or(Ok(()), |name| channel.check_is(name))
    }
}

impl From<MessageType> for Typing {
    fn from(known: MessageType) -> Self {
        Self { name: Some(known.name), definitions: known.definitions }
    }
}

/// Learns the name that serde has for a struct.
struct NameOf<'a>(&'a mut &'static str);

impl<'de> Deserializer<'de> for NameOf<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Fault> {
        Err(de::Error::custom("only the name is wanted"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        *self.0 = name;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
