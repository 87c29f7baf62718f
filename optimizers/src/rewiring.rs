//! What several rewrites ask of a graph, and do to it.

use rhea_core::graph::{Constraints, Edge, FlowGraph, Node, NodeId, Traits};
use rhea_core::ops::Mapping;

/// The one edge into `id`, if it comes from a main output.
pub(crate) fn only_input(graph: &FlowGraph, id: NodeId) -> Option<Edge> {
    match graph.inputs(id)[..] {
        [edge] if edge.output == 0 => Some(edge),
        _ => None,
    }
}

/// The one producer of `id`, if `id` is its only consumer.
pub(crate) fn own_producer(graph: &FlowGraph, id: NodeId) -> Option<NodeId> {
    let producer = only_input(graph, id)?.from;
    (graph.outputs(producer).len() == 1).then_some(producer)
}

/// Whether the user has said nothing about where the node runs or what its edges promise.
pub(crate) fn is_free(node: &Node) -> bool {
    node.constraints == Constraints::default()
}

/// The function of a node that emits one item for each and does nothing else.
pub(crate) fn pure_map(node: &Node) -> Option<&Mapping> {
    node.facet::<Mapping>().filter(|_| node.traits == Traits::default())
}

/// Whether a node can be put on `edge` without taking the edge's promise off a link.
pub(crate) fn is_plain(graph: &FlowGraph, edge: Edge) -> bool {
    graph[edge.from].constraints.delivery.is_none()
}

/// The map in front of `id`, if the two may change places as far as their wiring goes.
pub(crate) fn passable_map(graph: &FlowGraph, id: NodeId) -> Option<NodeId> {
    let map = own_producer(graph, id).filter(|&map| pure_map(&graph[map]).is_some())?;
    let (own, other) = (&graph[id].constraints, &graph[map].constraints);
    let mut loose = own.clone();
    loose.group = None;
    let passable = loose == Constraints::default()
        && own.group == other.group
        && other.delivery.is_none()
        && is_plain(graph, *graph.inputs(map).first()?)
        && graph.outputs(id).iter().all(|edge| edge.output == 0);
    passable.then_some(map)
}

/// The `merge` or `concat` in front of `id`, if nodes may be put on each of its inputs.
pub(crate) fn passable_union(graph: &FlowGraph, id: NodeId) -> Option<NodeId> {
    let union = own_producer(graph, id)?;
    let passable = matches!(graph[union].op, "merge" | "concat")
        && is_free(&graph[id])
        && graph[union].constraints.group.is_none()
        && graph[union].constraints.delivery.is_none()
        && graph.inputs(union).into_iter().all(|edge| is_plain(graph, edge));
    passable.then_some(union)
}

/// Connects the consumers of `id` to what feeds it, which leaves it with no edges.
pub(crate) fn bypass(graph: &mut FlowGraph, id: NodeId) {
    let Edge { from, output, .. } = graph.inputs(id)[0];
    for edge in graph.outputs(id) {
        graph.connect(Edge { from, output, ..edge });
    }
    graph.disconnect(id, 0);
}

/// Puts the unconnected node `id` on `edge`. Its operator must take items of that edge's type.
pub(crate) fn splice(graph: &mut FlowGraph, id: NodeId, edge: Edge) {
    graph[id].outputs = vec![graph.item_type(edge)];
    graph[id].hints.item_bytes = None;
    graph.connect(Edge { to: id, input: 0, ..edge });
    graph.connect(Edge { from: id, output: 0, ..edge });
}

/// Moves `id` in front of `map`, which feeds it.
pub(crate) fn move_ahead(graph: &mut FlowGraph, id: NodeId, map: NodeId) {
    bypass(graph, id);
    splice(graph, id, graph.inputs(map)[0]);
}
