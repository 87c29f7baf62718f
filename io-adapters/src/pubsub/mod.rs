//! What the adapters of topic-based protocols share.

mod inbox;
mod outgoing;

pub(crate) use inbox::{Decode, Inbox, MAX_PAYLOAD, Received};
pub(crate) use outgoing::Envelope;
