//! Whether a receiver can read what a sender with another program has stored.

use super::channel::Channel;
use super::letter::Format;
use crate::batch::ItemType;
use crate::codec::{Codec, from_msgpack};
use crate::strategy::Job;

pub(super) fn of(item_type: ItemType, job: &Job) -> Format {
    let schema = rmp_serde::to_vec_named(&item_type.schema()).expect("a schema is plain data");
    Format { serializer: job.config.strategies.serializer.clone(), schema: schema.into() }
}

/// Says why not, unless the receiving end `channel` reads items in the `offered` format.
pub(super) fn check(channel: &Channel, offered: &Format) -> Result<(), String> {
    let (ours, theirs) = (&channel.format.serializer, &offered.serializer);
    if channel.format == *offered {
        return Ok(());
    } else if ours != theirs {
        return Err(format!("its serializer is `{theirs}`, and this machine's is `{ours}`"));
    }
    let schema = from_msgpack(&offered.schema).map_err(|_| "the type of its items is unknown")?;
    channel.item_type.schema().reads(&schema, !matches!(channel.codec, Codec::Postcard))
}
