//! How far `durable` delivery reaches in a graph.

use std::collections::BTreeSet;

use crate::config::{Delivery, Links};
use crate::fleet::Junction;
use crate::graph::{Edge, FlowGraph, NodeId, reach};

/// The edges whose items survive a crash, and the nodes whose state is committed with them.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// The durable edges.
    pub edges: BTreeSet<Edge>,
    /// The durable nodes. An Overload operator at which durability begins is not among them.
    pub nodes: BTreeSet<NodeId>,
}

impl Reach {
    /// From each edge that asks for it, `durable` extends upstream to the sources or the nearest
    /// Overload operator or `latest` edge, and downstream until another delivery is asked for.
    pub fn of(graph: &FlowGraph, links: &Links) -> Self {
        // Members come and go, so no backlog is kept for them: a `broadcast` ends it as `latest` does.
        let asked = |id: NodeId| match graph[id].facet() {
            Some(Junction::Broadcast) => Some(Delivery::Latest),
            _ => graph[id].constraints.delivery,
        };
        let is_default = links.delivery == Delivery::Durable;
        let askers = graph.ids().filter(|&id| asked(id) == Some(Delivery::Durable));
        let mut seeds: BTreeSet<_> = askers.flat_map(|id| graph.outputs(id)).collect();
        if seeds.is_empty() && !is_default {
            return Self::default();
        }
        seeds.extend(reach(seeds.clone(), |edge| {
            let goes_on = asked(edge.to).is_none() && !graph[edge.to].traits.sheds;
            if goes_on { graph.outputs(edge.to) } else { Vec::new() }
        }));
        if is_default {
            let reliable = graph.ids().filter(|&id| asked(id) == Some(Delivery::Reliable));
            let exempt: BTreeSet<_> = reliable.flat_map(|id| graph.downstream(id)).collect();
            let sinks =
                graph.ids().filter(|id| graph.outputs(*id).is_empty() && !exempt.contains(id));
            let last = sinks.flat_map(|id| graph.inputs(id));
            seeds.extend(last.filter(|edge| asked(edge.from).is_none()));
        }

        // The default asks for it on both sides of a `buffer`, which loses nothing.
        let begins_at =
            |id: NodeId| graph[id].traits.sheds || (graph[id].traits.absorbs && !is_default);
        let sets = graph.inseparable();
        let mut set_of = vec![&[][..]; graph.id_bound()];
        sets.iter().for_each(|set| set.iter().for_each(|id| set_of[id.index()] = set));
        let mut found = Self::default();
        let mut pending = Vec::from_iter(seeds);
        while let Some(edge) = pending.pop() {
            if !found.edges.insert(edge) {
                continue;
            }
            let ends = [Some(edge.to), Some(edge.from).filter(|&id| !begins_at(id))];
            for &id in ends.into_iter().flatten().flat_map(|end| set_of[end.index()]) {
                if found.nodes.insert(id) && !begins_at(id) {
                    let inputs = graph.inputs(id).into_iter();
                    pending.extend(inputs.filter(|e| asked(e.from) != Some(Delivery::Latest)));
                }
            }
        }
        found
    }

    /// Whether nothing is durable.
    pub fn is_empty(&self) -> bool {
        self.edges.is_empty()
    }
}
