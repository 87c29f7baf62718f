//! What a flow reports about itself.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

/// The state of a whole flow, as `--report` writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Status {
    /// The flow's name.
    pub flow: String,
    /// The number of the plan that runs, from 1. It is 0 before there is one.
    pub epoch: u64,
    /// How long it has run.
    pub seconds: f64,
    /// Why it failed, if it did.
    pub error: Option<String>,
    /// Whether it ended because the reader of its output had gone, as after `| head`.
    pub output_closed: bool,
    /// Every machine.
    pub machines: Vec<MachineStatus>,
    /// Every node, upstream first.
    pub nodes: Vec<NodeStatus>,
    /// Every link.
    pub links: Vec<LinkStatus>,
}

impl Status {
    /// The node of this name.
    pub fn node(&self, name: &str) -> Option<&NodeStatus> {
        self.nodes.iter().find(|node| node.name == name)
    }
}

/// The state of one machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct MachineStatus {
    /// Its name.
    pub name: String,
    /// `up`, `down`, or another word for why it takes no part.
    pub state: String,
    /// The version of the program that it runs.
    pub version: String,
    /// The round-trip time to each peer, in milliseconds.
    pub rtt_ms: BTreeMap<String, f64>,
}

/// The counters of one node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct NodeStatus {
    /// Its name.
    pub name: String,
    /// Its operator.
    pub op: String,
    /// Where it runs.
    pub machine: String,
    /// Items that it took in.
    pub items_in: u64,
    /// Items that it emitted on its main output.
    pub items_out: u64,
    /// Roughly the size of those in memory.
    pub bytes_out: u64,
    /// Items that it dropped: under overload, or because a stop found it holding them.
    pub dropped: u64,
    /// Items that came after their time had passed.
    pub late: u64,
    /// Rows, messages or items that it could not accept.
    pub rejected: u64,
}

/// The counters of one link.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LinkStatus {
    /// The sending machine.
    pub from: String,
    /// The receiving machine.
    pub to: String,
    /// The nodes that it joins.
    pub name: String,
    /// `up`, `down` or `closed`.
    pub state: String,
    /// Items that it carried.
    pub items: u64,
    /// Their encoded size.
    pub bytes: u64,
    /// Items that wait to be acknowledged.
    pub backlog: u64,
    /// Items that it dropped.
    pub dropped: u64,
}

/// A count that one thread raises and any may read.
#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    /// Adds `n`, and returns the count before.
    pub fn add(&self, n: usize) -> u64 {
        self.0.fetch_add(n as u64, Relaxed)
    }

    pub fn take_back(&self, n: usize) {
        self.0.fetch_sub(n as u64, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The live counters of one node. They change once a batch, not once an item.
#[derive(Debug, Default)]
pub struct Counters {
    pub(crate) items_in: Counter,
    pub(crate) items_out: Counter,
    pub(crate) bytes_out: Counter,
    pub(crate) dropped: Counter,
    pub(crate) late: Counter,
    pub(crate) rejected: Counter,
}

impl Counters {
    pub(crate) fn move_losses_to(&self, other: &Self) {
        let ours = [&self.dropped, &self.late, &self.rejected];
        for (from, to) in ours.into_iter().zip([&other.dropped, &other.late, &other.rejected]) {
            if from.get() > 0 {
                to.0.fetch_add(from.0.swap(0, Relaxed), Relaxed);
            }
        }
    }

    /// Their values now, as the status of the node `name` on `machine`.
    pub fn read(&self, name: &str, op: &str, machine: &str) -> NodeStatus {
        NodeStatus {
            name: name.to_owned(),
            op: op.to_owned(),
            machine: machine.to_owned(),
            items_in: self.items_in.get(),
            items_out: self.items_out.get(),
            bytes_out: self.bytes_out.get(),
            dropped: self.dropped.get(),
            late: self.late.get(),
            rejected: self.rejected.get(),
        }
    }
}
