//! What the adapters of topic-based protocols share.

mod inbox;
mod outgoing;

#[cfg(feature = "mqtt")]
pub(crate) use inbox::Received;
pub(crate) use inbox::{Decode, Inbox, MAX_PAYLOAD};
pub(crate) use outgoing::Envelope;
