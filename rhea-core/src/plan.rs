//! Who runs what, as data that can be sent to every machine.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::graph::{FlowGraph, NodeId};
use crate::{Error, Result};

/// The rewrites that turn the program's graph into the one that runs, and where each node of that
/// one goes. Closures cannot travel, so each machine replays the rewrites on its own graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// The rewrites, in the order to replay them.
    #[doc(hidden)]
    pub rewrites: Vec<Rewrite>,
    /// The place of every node of the rewritten graph.
    pub assignments: BTreeMap<NodeId, Assignment>,
}

/// One application of a rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rewrite {
    /// The pass that it belongs to.
    pub pass: String,
    /// The rule's name.
    pub rule: String,
    /// The nodes that it was applied to.
    pub nodes: Vec<NodeId>,
}

/// Where one node runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assignment {
    /// The machine.
    pub machine: String,
    /// Nodes of one machine with the same number share a fragment.
    pub fragment: usize,
}

impl Assignment {
    /// The fragment of this number on `machine`.
    pub fn new(machine: impl Into<String>, fragment: usize) -> Self {
        Self { machine: machine.into(), fragment }
    }
}

impl Plan {
    /// No rewrites, and each node of `graph` where `place` says.
    #[doc(hidden)]
    pub fn assigning(graph: &FlowGraph, mut place: impl FnMut(NodeId) -> Assignment) -> Self {
        Self { rewrites: Vec::new(), assignments: graph.ids().map(|id| (id, place(id))).collect() }
    }

    /// No rewrites, and all of `graph` in one fragment on `machine`.
    #[doc(hidden)]
    pub fn whole(graph: &FlowGraph, machine: &str) -> Self {
        Self::assigning(graph, |_| Assignment { machine: machine.to_owned(), fragment: 0 })
    }

    /// Fails unless it places every node of the rewritten `graph`, and parts none that must stay
    /// together.
    #[doc(hidden)]
    pub fn check(&self, graph: &FlowGraph) -> Result<()> {
        if !graph.ids().eq(self.assignments.keys().copied()) {
            return Err(Error::new("the plan is for another graph")
                .help("run the same program with the same optimizers on every machine"));
        }
        for set in graph.inseparable() {
            let place = &self.assignments[&set[0]];
            if let Some(&parted) = set.iter().find(|id| self.assignments[id] != *place) {
                let (first, parted) = (&graph[set[0]].name, &graph[parted].name);
                return Err(Error::new(format!(
                    "the plan parts `{first}` from `{parted}`, which must share a fragment"
                )));
            }
        }
        Ok(())
    }
}
