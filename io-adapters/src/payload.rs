//! How an item is spelt in a message.

use std::any::Any;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use rhea_core::Data;
use rhea_core::codec::Codec;
use serde::de::value::{BytesDeserializer, Error as ValueError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An item with the topic that it came on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message<T> {
    /// Its MQTT topic or Zenoh key.
    pub topic: String,
    /// What it says.
    pub payload: T,
    /// Whether the broker kept it from before the subscription.
    pub retained: bool,
}

impl<T> Message<T> {
    /// A fresh message on `topic`.
    pub fn new(topic: impl Into<String>, payload: T) -> Self {
        Self { topic: topic.into(), payload, retained: false }
    }

    /// The part of the topic between slashes, from 0: `pump` is level 1 of `plant/pump/rpm`.
    pub fn level(&self, index: usize) -> Option<&str> {
        self.topic.split('/').nth(index)
    }
}

/// The format of a message's payload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Payload {
    /// JSON.
    #[default]
    Json,
    /// MessagePack, with named fields.
    MessagePack,
    /// UTF-8 with no quotes, such as `ON` or `21.5`, for a string, number, bool or plain enum.
    Text,
    /// The bytes as they are, for [`Bytes`] or `Vec<u8>`. A JSON value holds them as Base64.
    Raw,
}

impl FromStr for Payload {
    type Err = rhea_core::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "json" => Ok(Self::Json),
            "msgpack" => Ok(Self::MessagePack),
            "text" => Ok(Self::Text),
            "raw" => Ok(Self::Raw),
            _ => Err("a payload is json, msgpack, text or raw".into()),
        }
    }
}

impl Payload {
    /// Reads an item, or says why the payload is none.
    #[doc(hidden)]
    pub fn decode<T: Data>(self, payload: Bytes) -> Result<T, String> {
        match self {
            _ if payload.is_empty() && matches!(self, Self::Json | Self::MessagePack) => {
                Err("the payload is empty".into())
            }
            Self::Json => serde_json::from_slice(&payload).map_err(|error| {
                let kind = if error.is_data() { "not what was expected" } else { "not JSON" };
                format!("the payload is {kind}: {}", brief(error))
            }),
            Self::MessagePack => Codec::MessagePack.decode(&payload).map_err(|error| {
                format!("the payload is not the expected MessagePack: {}", brief(error))
            }),
            Self::Text => {
                let text = str::from_utf8(&payload).map_err(|_| "the payload is not UTF-8")?;
                T::deserialize(Value::from(text)).or_else(|error| {
                    serde_json::from_str(text)
                        .map_err(|_| format!("the text is not what was expected: {}", brief(error)))
                })
            }
            Self::Raw => {
                let mut item = None;
                let slot: &mut dyn Any = &mut item;
                if let Some(slot) = slot.downcast_mut() {
                    *slot = Some(payload.clone());
                } else if let Some(slot) = slot.downcast_mut() {
                    *slot = Some(payload.to_vec());
                } else if let Some(slot) = slot.downcast_mut() {
                    *slot = Some(Value::from(BASE64_STANDARD.encode(&payload)));
                }
                let parse = || T::deserialize(BytesDeserializer::<ValueError>::new(&payload));
                item.map_or_else(parse, Ok).map_err(brief)
            }
        }
    }

    /// Spells an item, or says why this format cannot.
    #[doc(hidden)]
    pub fn encode<T: Serialize + 'static>(self, item: &T) -> Result<Bytes, String> {
        match self {
            Self::Json => serde_json::to_vec(item).map(Bytes::from).map_err(brief),
            Self::MessagePack => {
                let mut payload = Vec::new();
                Codec::MessagePack.encode(item, &mut payload).map_err(brief)?;
                Ok(payload.into())
            }
            Self::Text => match serde_json::to_value(item).map_err(brief)? {
                Value::String(text) => Ok(text.into()),
                // Written from the item, since a JSON value widens an `f32`.
                Value::Number(_) | Value::Bool(_) => Self::Json.encode(item),
                _ => Err("a text payload needs a string, a finite number or a bool".into()),
            },
            Self::Raw => {
                let item: &dyn Any = item;
                if let Some(bytes) = item.downcast_ref::<Bytes>() {
                    Ok(bytes.clone())
                } else if let Some(bytes) = item.downcast_ref::<Vec<u8>>() {
                    Ok(Bytes::copy_from_slice(bytes))
                } else if let Some(text) = item.downcast_ref::<String>() {
                    Ok(text.clone().into())
                } else if let Some(Value::String(text)) = item.downcast_ref() {
                    let bytes = BASE64_STANDARD.decode(text);
                    bytes.map(Bytes::from).map_err(|error| format!("it is not Base64: {error}"))
                } else {
                    Err("a raw payload needs `Bytes`, `Vec<u8>` or a JSON string of Base64".into())
                }
            }
        }
    }
}

/// Text from outside as a log may show it: short, and with no control character.
pub(crate) fn brief(text: impl ToString) -> String {
    const SHOWN: usize = 240;
    let text = text.to_string();
    let mut shown = String::new();
    for c in text.chars().take(SHOWN) {
        if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown + if text.chars().nth(SHOWN).is_some() { "…" } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check<T: Data + PartialEq + std::fmt::Debug>(format: Payload, item: T, wire: &'static [u8]) {
        assert_eq!(format.encode(&item).unwrap(), wire);
        assert_eq!(format.decode::<T>(wire.into()).unwrap(), item);
    }

    #[test]
    fn each_format_has_its_spelling() {
        check(Payload::Json, "ON".to_owned(), b"\"ON\"");
        check(Payload::MessagePack, (1, true), b"\x92\x01\xc3");
        check(Payload::Text, "ON".to_owned(), b"ON");
        check(Payload::Text, "12".to_owned(), b"12");
        check(Payload::Text, 21.1f32, b"21.1");
        check(Payload::Raw, vec![0u8, 255], b"\0\xff");
        check(Payload::Raw, Value::from("AP8="), b"\0\xff");
    }

    #[test]
    fn raw_bytes_are_not_copied() {
        let frame = Bytes::from(vec![7; 1000]);
        let read: Bytes = Payload::Raw.decode(Payload::Raw.encode(&frame).unwrap()).unwrap();
        assert_eq!(read.as_ptr(), frame.as_ptr());
    }

    #[test]
    fn a_bad_payload_gives_a_short_cause() {
        let long = format!("\"\\u001b{}\"", "x".repeat(10_000));
        for format in [Payload::Json, Payload::MessagePack, Payload::Text, Payload::Raw] {
            for payload in [long.clone().into(), Bytes::new(), vec![0x91; 100_000].into()] {
                let cause = format.decode::<(f64, f64)>(payload).unwrap_err();
                assert!(cause.len() < 400 && !cause.contains('\u{1b}'), "{cause}");
            }
        }
    }
}
