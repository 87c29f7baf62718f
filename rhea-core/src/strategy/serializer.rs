//! How items become bytes on a link.

pub use erased_serde;

use crate::Result;

/// Reads one value from the deserializer that it is given.
pub type ReadValue<'a> = dyn FnMut(&mut dyn erased_serde::Deserializer<'_>) -> Result<()> + 'a;

/// A serde format for the items on links. What it decodes must equal what it encoded.
pub trait Serializer: Send + Sync {
    /// Appends `value` to `out`.
    fn encode(&self, value: &dyn erased_serde::Serialize, out: &mut Vec<u8>) -> Result<()>;

    /// Calls `read` once, with a deserializer over `bytes`.
    fn decode(&self, bytes: &[u8], read: &mut ReadValue<'_>) -> Result<()>;
}
