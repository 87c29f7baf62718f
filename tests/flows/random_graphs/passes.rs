//! Passes that exist to put the engine, and the test itself, to the proof.

use rhea::Result;
use rhea::graph::{Edge, FlowGraph, Node, NodeId};
use rhea::strategy::{Assignments, Optimizer, Rule, Survey};

use super::program::MACHINES;

/// Cuts the graph at random, wherever it may be cut.
pub struct Scatter(pub u64);

impl Optimizer for Scatter {
    fn place(&self, survey: Survey<'_>, assignments: &mut Assignments) -> Result<()> {
        let (graph, mut rng) = (survey.graph, fastrand::Rng::with_seed(self.0));
        for set in graph.inseparable() {
            let machine = MACHINES[rng.usize(..MACHINES.len())];
            let is_free = |node: &Node| {
                let demands = &node.constraints;
                !node.traits.effect && demands.machine.is_none() && demands.skills.is_empty()
            };
            if set.iter().all(|&id| is_free(&graph[id])) {
                set.iter().for_each(|id| assignments.get_mut(id).unwrap().machine = machine.into());
            }
        }
        Ok(())
    }

    fn divide(&self, survey: Survey<'_>, assignments: &mut Assignments) -> Result<()> {
        let mut rng = fastrand::Rng::with_seed(!self.0);
        for set in survey.graph.inseparable() {
            let fragment = rng.usize(..3);
            set.iter().for_each(|id| assignments.get_mut(id).unwrap().fragment = fragment);
        }
        Ok(())
    }
}

/// Moves `op` ahead of a map, without asking whether that is sound. For `take` it is if the map has
/// no other consumer; for `distinct`, only if the map is also one-to-one.
#[derive(Clone)]
pub struct AheadOfMap {
    pub op: &'static str,
    /// Whether to forget that the map must have no other consumer.
    pub even_if_shared: bool,
}

impl Optimizer for AheadOfMap {
    fn rules(&self) -> Vec<Box<dyn Rule>> {
        vec![Box::new(self.clone())]
    }
}

impl Rule for AheadOfMap {
    fn name(&self) -> &'static str {
        "ahead_of_map"
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        let map = graph.inputs(at).first()?.from;
        let same_type = |edge| graph.item_type(edge).name() == graph[map].outputs[0].name();
        let found = (graph[at].op, graph[map].op) == (self.op, "map")
            && same_type(graph.inputs(map)[0])
            && (self.even_if_shared || graph.outputs(map).len() == 1);
        found.then(|| vec![at, map])
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        let (moved, map) = (nodes[0], nodes[1]);
        let (feed, consumers) = (graph.inputs(map)[0], graph.outputs(moved));
        graph.connect(Edge { to: moved, ..feed });
        graph.connect(Edge { from: moved, output: 0, to: map, input: 0 });
        consumers.into_iter().for_each(|edge| graph.connect(Edge { from: map, ..edge }));
    }
}
