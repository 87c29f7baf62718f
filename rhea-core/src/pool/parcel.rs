//! What a pool's head and its workers tell each other.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::batch::ItemType;
use crate::codec::Codec;
use crate::executor::{Demand, Message};
use crate::status::NodeStatus;
use crate::{Error, Result};

/// Some notes between the head and one worker. Parcels must arrive in the order sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parcel {
    pub(super) worker: usize,
    pub(super) notes: Vec<Note>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Note {
    /// To a worker: its part of an inlet's next round, which may be empty.
    Round { inlet: usize, messages: Vec<Payload> },
    /// To the head: a message for an outlet, which uses up this much of the worker's credit.
    Output { outlet: usize, weight: usize, message: Payload },
    /// To a worker: it has this much credit again.
    Credit { outlet: usize, weight: usize },
    /// What the head wants of an outlet, or a worker of an inlet.
    Demand(usize, #[serde(with = "DemandDef")] Demand),
    /// To a worker: another has failed, so it ends this outlet once it has done what it was sent.
    Fail(usize, Error),
    /// To the head: the worker's status of each node.
    Tally(Vec<NodeStatus>),
    /// To the head: the worker's nodes have all ended.
    Finished,
    /// The sender's machine stops.
    Stop,
    /// The sender's machine gives up.
    Abort,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Demand")]
enum DemandDef {
    Dormant,
    Open,
    Cancelled,
    Stopped,
}

/// A message, which is encoded only if it leaves the process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Payload {
    Encoded(Bytes),
    #[serde(skip)]
    Whole(Message),
}

impl Payload {
    pub fn open(self, item_type: ItemType, codec: &Codec) -> Result<Message> {
        match self {
            Self::Whole(message) => Ok(message),
            Self::Encoded(bytes) => codec.decode_message(item_type, &bytes),
        }
    }
}

impl Parcel {
    /// The worker that it is for, or from.
    pub fn worker(&self) -> usize {
        self.worker
    }

    /// Its bytes, for another process.
    pub fn encode(mut self, codec: &Codec) -> Result<Vec<u8>> {
        for note in &mut self.notes {
            let payloads = match note {
                Note::Round { messages, .. } => &mut messages[..],
                Note::Output { message, .. } => std::slice::from_mut(message),
                _ => continue,
            };
            for payload in payloads {
                if let Payload::Whole(message) = payload {
                    *payload = Payload::Encoded(codec.encode_message(message)?);
                }
            }
        }
        postcard::to_stdvec(&self).map_err(Error::new)
    }

    /// The parcel that [`encode`](Self::encode) made these bytes from.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        postcard::from_bytes(bytes).map_err(|_| garbled())
    }
}

pub(super) fn garbled() -> Error {
    Error::new("a machine of the pool sent something that makes no sense here")
        .help("run the same build on every machine")
}
