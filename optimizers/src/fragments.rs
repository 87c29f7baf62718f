//! The fragments that a machine has before any pass divides it.

use std::collections::BTreeMap;

use rhea_core::config::Delivery;
use rhea_core::graph::{Edge, FlowGraph, NodeId};
use rhea_core::strategy::Assignments;

/// Whether the consumer of `edge` can be slow without slowing what feeds the producer.
pub(crate) fn is_decoupled(graph: &FlowGraph, edge: Edge) -> bool {
    let producer = &graph[edge.from];
    producer.traits.absorbs || producer.constraints.delivery == Some(Delivery::Latest)
}

/// Gives each connected part of a machine's nodes a fragment. A decoupled branch is a part of its
/// own, since on a shared thread it would delay its siblings whenever it blocked.
pub(crate) fn by_connection(graph: &FlowGraph, assignments: &mut Assignments) {
    let mut neighbours = BTreeMap::<NodeId, Vec<NodeId>>::new();
    let joined = graph.edges().into_iter().filter(|&edge| {
        assignments[&edge.from].machine == assignments[&edge.to].machine
            && !is_decoupled(graph, edge)
    });
    let sets = graph.inseparable();
    let bound = sets.iter().flat_map(|set| set.windows(2)).map(|pair| (pair[0], pair[1]));
    for (a, b) in joined.map(|edge| (edge.from, edge.to)).chain(bound) {
        neighbours.entry(a).or_default().push(b);
        neighbours.entry(b).or_default().push(a);
    }
    let mut parts = BTreeMap::new();
    for first in graph.ids() {
        let mut pending = vec![first];
        while let Some(id) = pending.pop() {
            parts.entry(id).or_insert(first.index());
            pending.extend(neighbours.remove(&id).unwrap_or_default());
        }
    }
    assignments.iter_mut().for_each(|(id, assignment)| assignment.fragment = parts[id]);
    renumber(graph, assignments);
}

/// Numbers each machine's fragments from 0, upstream first.
pub(crate) fn renumber(graph: &FlowGraph, assignments: &mut Assignments) {
    let mut numbers = BTreeMap::<String, BTreeMap<usize, usize>>::new();
    for id in graph.order() {
        let Some(assignment) = assignments.get_mut(&id) else { continue };
        let numbers = numbers.entry(assignment.machine.clone()).or_default();
        let next = numbers.len();
        assignment.fragment = *numbers.entry(assignment.fragment).or_insert(next);
    }
}
