//! How a graph is rewritten, and its nodes given to machines and threads.

use std::collections::BTreeMap;

use super::Distances;
use crate::Result;
use crate::config::Config;
use crate::graph::{FlowGraph, NodeId};
use crate::plan::Assignment;

/// A pass. It may rewrite the graph, choose machines, choose fragments, or do several of these.
///
/// The planner applies the rules of all passes first, then has each pass place, then has each
/// divide, always in the configured order. No pass may change a flow's results.
pub trait Optimizer: Send + Sync {
    /// Its rewrites, in the order to try them at each node.
    fn rules(&self) -> Vec<Box<dyn Rule>> {
        Vec::new()
    }

    /// Changes the machines in `assignments`. At first, a free node is on the coordinator. The
    /// planner refuses a result that breaks a constraint.
    fn place(&self, _survey: Survey<'_>, _assignments: &mut Assignments) -> Result<()> {
        Ok(())
    }

    /// Changes the fragments in `assignments`, once the machines are settled.
    fn divide(&self, _survey: Survey<'_>, _assignments: &mut Assignments) -> Result<()> {
        Ok(())
    }
}

/// The place of each node.
pub type Assignments = BTreeMap<NodeId, Assignment>;

/// One rewrite of the graph.
///
/// Every machine replays it on its own copy of the graph, so what it finds and does must follow
/// from the graph alone, and not from hints, which may differ between machines.
pub trait Rule: Send + Sync {
    /// Its name, which is unique in its pass.
    fn name(&self) -> &'static str;

    /// When the planner applies it.
    fn when(&self) -> When {
        When::Always
    }

    /// The nodes to rewrite, `at` first, if the rule is sound there. It must not find its own
    /// result again for ever.
    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>>;

    /// Rewrites the nodes that [`find`](Self::find) has just returned.
    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]);
}

/// When a rule that is sound is also worth applying.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum When {
    /// Wherever it is found.
    Always,
    /// Where it lowers the cost of the links that placement then needs.
    AcrossLink,
    /// After placement, where its nodes share a fragment. It must add and remove no node.
    WithinFragment,
}

/// All that a pass knows when it places or divides.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Survey<'a> {
    /// The graph, after the rewrites so far.
    pub graph: &'a FlowGraph,
    /// The machines and their skills.
    pub config: &'a Config,
    /// The round-trip times.
    pub distances: &'a Distances,
    /// The expected traffic and load of every node.
    pub estimates: &'a BTreeMap<NodeId, Estimate>,
}

impl<'a> Survey<'a> {
    /// A survey with the given fields.
    #[doc(hidden)]
    pub fn new(
        graph: &'a FlowGraph,
        config: &'a Config,
        distances: &'a Distances,
        estimates: &'a BTreeMap<NodeId, Estimate>,
    ) -> Self {
        Self { graph, config, distances, estimates }
    }
}

/// What one node is expected to emit and to cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// Items a second on its main output.
    pub rate: f64,
    /// The encoded size of one of those.
    pub item_bytes: f64,
    /// The CPU that it takes, in cores.
    pub cores: f64,
}
