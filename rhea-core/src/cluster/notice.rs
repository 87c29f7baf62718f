//! Every message of the control protocol. Notices cross a reliable link of their own, in postcard.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::looking::Look;
use super::outline::Outline;
use crate::Error;
use crate::link::wire::FrameError;
use crate::plan::Plan;
use crate::status::NodeStatus;
use crate::strategy::Failure;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Notice {
    /// The first notice of a session. `program` is the digest of the sender's [`Outline`].
    /// A machine that the file does not list says which table it is `like`.
    Hello { program: u64, version: String, like: Option<String>, running: Option<Running> },
    /// The answer to the hello of another program, from which to name the difference.
    Outline(Outline),
    /// The sender now runs this plan, and has its ends of the links.
    Running(Running),
    /// The sender's round-trip times to other machines.
    Rtts(BTreeMap<String, Duration>),
    /// The sender's counters. They are sent only when they have changed.
    Report(Report),
    /// The sender has stopped its sources, and delivers what they emitted.
    Stopping,
    /// The flow failed, so every machine is to stop.
    Failed(Failure),
    /// The sender has nothing more to send or to take. Its last report came before.
    Finished { stopped: bool },
    /// The receiver may not join.
    Refused(Error),
    /// The sender's run has failed, and the others go on.
    FailedAlone(Error),
    /// About this many machines send to the sender.
    Crowd(usize),
    /// A question about what a node shows, or its answer.
    Look(Look),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Running {
    pub epoch: u64,
    pub plan: Plan,
    /// How long the sender has run it.
    pub age: Duration,
}

/// The counters of one machine's share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Report {
    /// The machines that it calls in vain, so that a third can tell which links are down.
    pub unheard: Vec<String>,
    pub nodes: Vec<NodeStatus>,
    /// Its end of each link, by the link's id.
    pub links: BTreeMap<u32, Tally>,
    /// The same for the links of its hubs, by id and member.
    pub spokes: BTreeMap<(u32, String), Tally>,
}

/// The counters of one end of a link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tally {
    pub items: u64,
    pub bytes: u64,
    pub backlog: u64,
    pub dropped: u64,
    pub closed: bool,
}

impl Notice {
    pub fn encode(&self) -> Bytes {
        postcard::to_stdvec(self).expect("a notice has no part that postcard refuses").into()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FrameError> {
        match postcard::take_from_bytes(bytes) {
            Ok((notice, [])) => Ok(notice),
            _ => Err(FrameError::Invalid("control notice")),
        }
    }
}
