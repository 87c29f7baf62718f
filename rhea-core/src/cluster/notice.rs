//! Every message of the control protocol. Notices cross a reliable link of their own, in postcard.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::looking::Look;
use crate::Error;
use crate::graph::Fingerprint;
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

/// All that machines must agree on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Outline {
    pub graph: Fingerprint,
    pub serializer: String,
    pub delivery: String,
    /// Each edge of a `gather` or `broadcast`, with its machine. Members plan for themselves, and
    /// this is all that their plans must share with the coordinator's.
    pub junctions: String,
}

impl Outline {
    pub fn digest(&self) -> u64 {
        let bytes = postcard::to_stdvec(self).expect("strings and lists always encode");
        xxhash_rust::xxh3::xxh3_64(&bytes)
    }

    /// The first difference, in words, between this on machine `here` and `other` on `there`.
    pub fn difference(&self, here: &str, other: &Self, there: &str) -> String {
        let contrast = |what: &str, ours: &str, theirs: &str| {
            (ours != theirs)
                .then(|| format!("{what} is `{ours}` on `{here}` but `{theirs}` on `{there}`"))
        };
        (self.graph.difference(here, &other.graph, there))
            .or_else(|| contrast("the serializer", &self.serializer, &other.serializer))
            .or_else(|| contrast("`delivery` under [links]", &self.delivery, &other.delivery))
            .or_else(|| contrast("the fleet's wiring", &self.junctions, &other.junctions))
            .unwrap_or_else(|| "the two were built with different versions of Rhea".into())
    }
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
