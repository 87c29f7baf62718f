//! Which nodes a pool's workers run.

use std::collections::{BTreeMap, BTreeSet};

use super::PerKey;
use super::partitioned::Partitioned;
use crate::graph::{Edge, FlowGraph, Node, NodeId, Traits};
use crate::ops::{Mapping, Predicate};

/// The `partitioned` nodes of one skill, and what follows them for as long as it keeps the keys
/// apart.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stretch {
    /// What the machines of its pool offer.
    pub skill: String,
    /// Its first `partitioned` node.
    pub start: NodeId,
    /// All its nodes.
    pub nodes: BTreeSet<NodeId>,
}

impl Stretch {
    /// The stretches of `graph`, by skill.
    pub fn all(graph: &FlowGraph) -> Vec<Self> {
        if graph.ids().all(|id| graph[id].facet::<Partitioned>().is_none()) {
            return Vec::new();
        }
        let mut stretches = BTreeMap::new();
        for id in graph.order() {
            let stretch = match graph[id].facet::<Partitioned>() {
                Some(Partitioned { skill, .. }) => {
                    let new = Self { skill: skill.clone(), start: id, nodes: BTreeSet::new() };
                    Some(stretches.entry((skill, &graph[id].constraints.each)).or_insert(new))
                }
                None => stretches.values_mut().find(|stretch| stretch.admits(graph, id)),
            };
            stretch.map(|stretch| stretch.nodes.insert(id));
        }
        stretches.into_values().collect()
    }

    /// The edges that enter it.
    pub fn inlets(&self, graph: &FlowGraph) -> Vec<Edge> {
        let inputs = self.nodes.iter().flat_map(|&id| graph.inputs(id));
        inputs.filter(|edge| !self.nodes.contains(&edge.from)).collect()
    }

    /// The edges that leave it.
    pub fn outlets(&self, graph: &FlowGraph) -> Vec<Edge> {
        let outputs = self.nodes.iter().flat_map(|&id| graph.outputs(id));
        outputs.filter(|edge| !self.nodes.contains(&edge.to)).collect()
    }

    fn admits(&self, graph: &FlowGraph, id: NodeId) -> bool {
        let (node, demands) = (&graph[id], &graph[id].constraints);
        let is_inside = |edge: &Edge| self.nodes.contains(&edge.from);
        let can_route =
            |edge: &Edge| node.facet::<PerKey>().is_some_and(|it| edge.input < it.0.len());
        let inputs = graph.inputs(id);
        (node.facet::<PerKey>().is_some() || is_stateless(node))
            && inputs.iter().any(is_inside)
            && inputs.iter().all(|edge| is_inside(edge) || can_route(edge))
            && demands.machine.is_none()
            && demands.group.is_none()
            && demands.skills.iter().all(|skill| *skill == self.skill)
    }
}

/// `key_by` is left out because behind it a worker no longer has all the entries of its keys.
fn is_stateless(node: &Node) -> bool {
    let is_pure = node.facet::<Mapping>().is_some()
        || node.facet::<Predicate>().is_some()
        || matches!(node.op, "filter_map" | "flat_map" | "try_map");
    is_pure && node.op != "key_by" && node.traits == Traits::default()
}
