//! Turns values and messages into bytes and back.

use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::batch::{Batch, ItemType};
use crate::executor::{End, Message};
use crate::strategy::Serializer;
use crate::{Error, Progress, Result, Timestamp, spare};

/// A serializer ready for use. The binary ones are compiled for each item type, for speed.
#[derive(Clone)]
#[non_exhaustive]
pub enum Codec {
    /// MessagePack, with named fields.
    MessagePack,
    /// Postcard: the smallest, but not self-describing.
    Postcard,
    /// Any other format.
    Erased(Arc<dyn Serializer>),
}

/// What comes first in an encoded message, always as postcard. Items follow in the codec's format.
#[derive(Serialize, Deserialize)]
enum Header {
    /// Each time is given as its distance from the one before, which takes few bytes.
    Items {
        len: usize,
        time_steps: Vec<i64>,
    },
    Time(Progress),
    Stalled(bool),
    End(End),
}

impl Codec {
    /// Appends `value` to `out`.
    pub fn encode<T: Serialize>(&self, value: &T, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::MessagePack => rmp_serde::encode::write_named(out, value).map_err(Error::new),
            Self::Postcard => postcard::to_io(value, out).map(drop).map_err(Error::new),
            Self::Erased(serializer) => serializer.encode(value, out),
        }
    }

    /// Reads a value from `bytes`.
    pub fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        match self {
            Self::MessagePack => from_msgpack(bytes),
            Self::Postcard => postcard::from_bytes(bytes).map_err(Error::new),
            Self::Erased(serializer) => {
                let mut value = None;
                serializer.decode(bytes, &mut |deserializer| {
                    value = Some(erased_serde::deserialize(deserializer).map_err(Error::new)?);
                    Ok(())
                })?;
                value.ok_or_else(|| Error::new("the serializer read no value"))
            }
        }
    }

    /// The bytes of a message for a link.
    pub fn encode_message(&self, message: &Message) -> Result<Bytes> {
        let header = match message {
            Message::Items(batch) => {
                let steps = batch.times().iter().scan(0, |previous, time| {
                    Some(time.as_nanos().wrapping_sub(std::mem::replace(previous, time.as_nanos())))
                });
                Header::Items { len: batch.len(), time_steps: steps.collect() }
            }
            Message::Time(progress) => Header::Time(*progress),
            Message::Stalled(stalled) => Header::Stalled(*stalled),
            Message::End(end) => Header::End(end.clone()),
        };
        let header = postcard::to_stdvec(&header).map_err(Error::new)?;
        let Message::Items(batch) = message else { return Ok(header.into()) };
        let mut out = spare::buffer(header.len() + batch.bytes() + 64);
        let capacity = out.capacity();
        out.extend(header);
        batch.encode_items(self, &mut out).map_err(|error| {
            Error::new(format!("cannot encode {:?} for a link: {error}", batch.item_type()))
        })?;
        // One that has outgrown the estimate would suit no later request.
        Ok(if out.capacity() == capacity { spare::share(out) } else { out.into() })
    }

    /// The message that [`encode_message`](Self::encode_message) made these bytes from.
    pub fn decode_message(&self, item_type: ItemType, bytes: &[u8]) -> Result<Message> {
        let refuse = |cause: &dyn std::fmt::Display| {
            Error::new(format!("cannot decode {item_type:?} from a link: {cause}")).help(
                "run the same build with the same serializer on every machine; \
                 postcard cannot read untagged, flattened or skipped fields, but msgpack can",
            )
        };
        let (header, items) = postcard::take_from_bytes(bytes).map_err(|cause| refuse(&cause))?;
        Ok(match header {
            Header::Items { len, time_steps } => {
                let mut batch = Batch::new(item_type);
                batch.decode_items(self, items).map_err(|cause| refuse(&cause))?;
                if batch.len() != len || !(time_steps.is_empty() || time_steps.len() == len) {
                    return Err(refuse(&"the number of items is not the one announced"));
                }
                batch.times_mut().extend(time_steps.into_iter().scan(0i64, |nanos, step| {
                    *nanos = nanos.wrapping_add(step);
                    Some(Timestamp::from_nanos(*nanos))
                }));
                Message::Items(batch)
            }
            Header::Time(progress) => Message::Time(progress),
            Header::Stalled(stalled) => Message::Stalled(stalled),
            Header::End(end) => Message::End(end),
        })
    }
}

pub(crate) fn from_msgpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    /// Deeper values would risk the stack of a worker thread.
    const MAX_NESTING: usize = 128;
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
    deserializer.set_max_depth(MAX_NESTING);
    T::deserialize(&mut deserializer).map_err(Error::new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_and_times_survive_and_a_cut_message_is_refused() {
        let times = [Timestamp::MAX, Timestamp::MIN, Timestamp::from_secs(-3)];
        let mut batch = Batch::of(vec![(1u8, "a".to_owned()), (2, "b".into()), (3, "".into())]);
        batch.times_mut().extend(times);
        for codec in [Codec::MessagePack, Codec::Postcard] {
            let bytes = codec.encode_message(&Message::Items(batch.clone())).unwrap();
            let Ok(Message::Items(read)) = codec.decode_message(batch.item_type(), &bytes) else {
                panic!("not items");
            };
            assert_eq!(read.items::<(u8, String)>(), batch.items::<(u8, String)>());
            assert_eq!(read.times(), times);
            for cut in 0..bytes.len() {
                assert!(codec.decode_message(batch.item_type(), &bytes[..cut]).is_err());
            }
        }
    }
}
