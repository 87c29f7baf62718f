//! What a flow reports about itself.

mod counters;
mod showcase;
mod stall;
mod wait;

use std::collections::BTreeMap;

pub use counters::Counters;
use serde::{Deserialize, Serialize};
pub use showcase::Exhibit;
pub use stall::{Stall, diagnose};
pub(crate) use wait::PATIENCE;
pub use wait::{Reason, Wait};

use crate::graph::{Edge, FlowGraph};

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
    /// Every edge.
    pub edges: Vec<EdgeStatus>,
    /// Why nothing comes out: the root causes on all machines, worst first.
    pub stalls: Vec<Stall>,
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
    /// Items in the queues in front of it.
    pub queued: u64,
    /// Items that it has taken, and whose result it has not emitted.
    pub held: u64,
    /// Whether it has ended.
    pub done: bool,
    /// What it waits for, once it has been quiet for two seconds.
    pub wait: Option<Wait>,
    /// Whether the time of its inputs has stood still for two seconds.
    #[doc(hidden)]
    pub awaits_time: bool,
    /// The input whose time has stood still for two seconds, behind that of another.
    pub behind: Option<String>,
    /// Where it runs on a pool, each worker's share of it. `machine` is then the pool's head.
    pub workers: Vec<WorkerStatus>,
}

/// What one worker of a pool has done of a node's work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct WorkerStatus {
    /// The machine that it is on.
    pub machine: String,
    /// Items that it took in.
    pub items_in: u64,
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

/// An edge of the graph that runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct EdgeStatus {
    /// Its name, which is also that of the link that carries it, if one does.
    pub name: String,
    /// The producer.
    pub from: String,
    /// Which of its outputs. The main one is 0.
    pub output: usize,
    /// The consumer.
    pub to: String,
    /// Which of its inputs.
    pub input: usize,
}

impl EdgeStatus {
    /// Every edge of `graph`.
    #[doc(hidden)]
    pub fn all_of(graph: &FlowGraph) -> Vec<Self> {
        let describe = |edge: Edge| Self {
            name: graph.edge_name(edge),
            from: graph[edge.from].name.clone(),
            output: edge.output,
            to: graph[edge.to].name.clone(),
            input: edge.input,
        };
        graph.edges().into_iter().map(describe).collect()
    }
}

/// Something to look at. See [`Run::look`](crate::strategy::Run::look).
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Subject {
    /// The node's name.
    pub node: String,
    /// The output whose items are wanted, or `None` for a sink's view.
    pub output: Option<usize>,
}
