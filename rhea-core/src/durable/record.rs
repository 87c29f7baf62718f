//! How values are written to a store, and read back.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::keys::{Kind, Space};
use super::{Store, Write};
use crate::batch::ItemType;
use crate::codec::{Codec, from_msgpack};
use crate::executor::Message;
use crate::{Error, Result};

/// The value under the first key of a space, which is written only when it has changed.
pub(crate) struct Head {
    name: String,
    space: Space,
    saved: Bytes,
}

impl Head {
    pub fn new(kind: Kind, name: &str) -> Self {
        Self { name: name.to_owned(), space: Space::new(kind, name), saved: Bytes::new() }
    }

    /// A further one among its keys.
    pub fn within(self, part: &str) -> Self {
        Self { space: self.space.within(part), ..self }
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    pub fn load<T: DeserializeOwned>(&mut self, store: &dyn Store) -> Result<Option<T>> {
        let Some(bytes) = self.space.read_head(store)? else { return Ok(None) };
        self.saved = bytes;
        let damaged = |_| damaged(format_args!("the record of `{}`", self.name));
        from_msgpack(&self.saved).map(Some).map_err(damaged)
    }

    pub fn save(&mut self, value: &impl Serialize, writes: &mut Vec<Write>) {
        let bytes = rmp_serde::to_vec_named(value).expect("the engine's own records encode");
        if bytes != self.saved {
            self.saved = bytes.into();
            writes.push(Write::Put(self.space.head(), self.saved.clone()));
        }
    }
}

pub(crate) fn damaged(what: impl Display) -> Error {
    Error::new(format!("{what} in the saved state cannot be read"))
        .help("restore `state_dir` from a copy, or start afresh with `--discard-state all`")
}

/// Encoding and decoding run the user's code, which may panic.
pub(crate) fn encode_message(codec: &Codec, message: &Message) -> Result<Bytes> {
    catch_unwind(AssertUnwindSafe(|| codec.encode_message(message)))
        .unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}

pub(crate) fn decode_message(codec: &Codec, item: ItemType, bytes: &[u8]) -> Result<Message> {
    catch_unwind(AssertUnwindSafe(|| codec.decode_message(item, bytes)))
        .unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}
