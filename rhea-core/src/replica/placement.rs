//! What a graph must know of its variables: that they agree, and whose replica a node means.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::variable::Declaration;
use crate::Result;
use crate::fleet::Junction;
use crate::graph::{Edge, FlowGraph, Node, NodeId};

/// The facet of a node that uses the replica of its neighbour's machine, unless it is pinned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Whose {
    /// That of the machine that its items come from.
    Producer,
    /// That of the machine that uses its items.
    Consumer,
}

/// The facet that lists a node's variables.
struct Uses(Vec<Arc<Declaration>>);

/// Has `node` declare `variables` on every machine of its flow.
pub(super) fn using(node: Node, variables: &[Arc<Declaration>]) -> Node {
    let described = variables.iter().map(|it| match it.time_to_live {
        Some(span) => format!("{}: {} for {}", it.id, it.kind.name, crate::time::readable(span)),
        None => format!("{}: {}", it.id, it.kind.name),
    });
    node.params(Vec::from_iter(described).join(", ")).with_facet(Uses(variables.to_vec()))
}

/// The variables of `graph`, with repeats.
pub(super) fn declarations(graph: &FlowGraph) -> impl Iterator<Item = &Arc<Declaration>> {
    graph.ids().filter_map(|id| graph[id].facet::<Uses>()).flat_map(|uses| &uses.0)
}

/// Refuses variables that clash, and ties each reader and writer to its neighbour.
pub(crate) fn prepare(graph: &mut FlowGraph) -> Result<()> {
    let mut first = BTreeMap::new();
    for declaration in declarations(graph) {
        declaration.check()?;
        first.entry(&declaration.id).or_insert(declaration).check_against(declaration)?;
    }
    for id in Vec::from_iter(graph.ids()) {
        match graph[id].facet::<Whose>().copied().filter(|_| !is_pinned(&graph[id])) {
            Some(Whose::Producer) => tie(graph, id, only_producer),
            Some(Whose::Consumer) => {
                copy_for_each_consumer(graph, id)
                    .into_iter()
                    .for_each(|id| tie(graph, id, consumer));
            }
            None => {}
        }
    }
    Ok(())
}

fn is_pinned(node: &Node) -> bool {
    node.constraints.machine.is_some() || !node.constraints.skills.is_empty()
}

fn only_producer(graph: &FlowGraph, id: NodeId) -> Option<NodeId> {
    let [edge] = graph.inputs(id)[..] else { return None };
    let is_gather = matches!(graph[id].facet(), Some(Junction::Gather(_)));
    let is_broadcast = matches!(graph[edge.from].facet(), Some(Junction::Broadcast));
    // A node in a group cannot be spread over a pool.
    let is_pooled = graph.upstream(id).into_iter().any(|id| graph[id].op == "partitioned");
    (!is_gather && !is_broadcast && !is_pooled).then_some(edge.from)
}

/// Where a reader's items meet another stream, that one decides.
fn consumer(graph: &FlowGraph, id: NodeId) -> Option<NodeId> {
    let [edge] = graph.outputs(id)[..] else { return None };
    let is_broadcast = matches!(graph[id].facet(), Some(Junction::Broadcast));
    let is_gather = matches!(graph[edge.to].facet(), Some(Junction::Gather(_)));
    (graph.inputs(id).len() <= 1 && !is_broadcast && !is_gather).then_some(edge.to)
}

/// Puts `start` in one group with the nodes that `next` leads to, up to one that has a place.
fn tie(graph: &mut FlowGraph, start: NodeId, next: fn(&FlowGraph, NodeId) -> Option<NodeId>) {
    let mut chain = vec![start];
    while let Some(id) = next(graph, chain[chain.len() - 1]).filter(|id| !chain.contains(id)) {
        chain.push(id);
        if is_pinned(&graph[id]) || graph[id].traits.effect {
            break;
        }
    }
    let group_of = |graph: &FlowGraph, id: NodeId| graph[id].constraints.group;
    let joined = Vec::from_iter(chain.iter().filter_map(|&id| group_of(graph, id)));
    let group = graph.ids().filter_map(|id| group_of(graph, id)).max().map_or(0, |last| last + 1);
    for id in Vec::from_iter(graph.ids()) {
        if chain.contains(&id) || group_of(graph, id).is_some_and(|it| joined.contains(&it)) {
            graph[id].constraints.group = Some(group);
        }
    }
}

/// Consumers may be on different machines, and each means its own replica.
fn copy_for_each_consumer(graph: &mut FlowGraph, reader: NodeId) -> Vec<NodeId> {
    let mut readers = vec![reader];
    for edge in graph.outputs(reader).into_iter().skip(1) {
        let from = graph.add(graph[reader].clone());
        graph.disconnect(edge.to, edge.input);
        graph.connect(Edge { from, ..edge });
        readers.push(from);
    }
    readers
}
