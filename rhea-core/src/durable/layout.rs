//! How a plan's durable nodes form units, and which edges between them are channels.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;

use super::Reach;
use crate::config::Links;
use crate::graph::{Edge, FlowGraph, NodeId};
use crate::plan::Plan;

/// The same on every machine that runs the plan.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    pub units: Vec<UnitPlan>,
    /// The durable edges whose two ends are not committed together.
    pub channels: BTreeSet<Edge>,
    unit_of: BTreeMap<NodeId, usize>,
    fixed: BTreeSet<String>,
}

#[derive(Clone)]
pub(crate) struct UnitPlan {
    /// That of its first node.
    pub name: String,
    /// Where the plan puts it.
    pub machine: String,
    pub nodes: BTreeSet<NodeId>,
    pub is_movable: bool,
    /// For a unit with no node: the edge out of an Overload operator whose backlog it keeps.
    pub relays: Option<Edge>,
}

impl Layout {
    /// Durable nodes that are joined on one machine are one unit, whatever their fragments: a
    /// commit of its own for each would cost more than a thread gains.
    pub fn of(graph: &FlowGraph, plan: &Plan, links: &Links) -> Self {
        let reach = Reach::of(graph, links);
        if reach.is_empty() {
            return Self::default();
        }
        let machine_of = |id: NodeId| &plan.assignments[&id].machine;
        let sets = graph.inseparable();
        let is_free = |&id: &NodeId| {
            let (node, edges) = (&graph[id], [graph.inputs(id), graph.outputs(id)]);
            let is_tied = node.traits.effect || node.traits.sheds || node.traits.nests;
            let is_pinned = node.constraints.machine.is_some() || node.constraints.each.is_some();
            let is_inner = |side: &Vec<Edge>| {
                !side.is_empty() && side.iter().all(|edge| reach.edges.contains(edge))
            };
            reach.nodes.contains(&id) && !is_tied && !is_pinned && edges.iter().all(is_inner)
        };
        let free = sets.iter().filter(|set| links.failover && set.iter().all(is_free));
        let movable: BTreeSet<_> = free.flatten().copied().collect();

        let mut joined = UnionFind::new(graph.id_bound());
        let is_inside = |edge: &&Edge| {
            reach.nodes.contains(&edge.from)
                && !graph[edge.from].traits.sheds
                && machine_of(edge.from) == machine_of(edge.to)
                && movable.contains(&edge.from) == movable.contains(&edge.to)
        };
        let bound = sets.iter().flat_map(|set| set.windows(2)).map(|pair| (pair[0], pair[1]));
        for (a, b) in reach.edges.iter().filter(is_inside).map(|e| (e.from, e.to)).chain(bound) {
            joined.union(a.index(), b.index());
        }

        let fixed = graph.ids().filter(|id| !movable.contains(id)).map(|id| machine_of(id).clone());
        let mut layout = Self { fixed: fixed.collect(), ..Self::default() };
        let mut roots = BTreeMap::new();
        let unit = |id: NodeId, name: String, relays| UnitPlan {
            name,
            machine: machine_of(id).clone(),
            nodes: BTreeSet::new(),
            is_movable: movable.contains(&id),
            relays,
        };
        for id in graph.order().into_iter().filter(|id| reach.nodes.contains(id)) {
            let at = *roots.entry(joined.find_mut(id.index())).or_insert_with(|| {
                layout.units.push(unit(id, graph[id].name.clone(), None));
                layout.units.len() - 1
            });
            layout.units[at].nodes.insert(id);
            layout.unit_of.insert(id, at);
        }
        for &edge in &reach.edges {
            let is_local = machine_of(edge.from) == machine_of(edge.to);
            match [edge.from, edge.to].map(|id| layout.unit_of.get(&id)) {
                [Some(from), Some(to)] if from == to => continue,
                [None, _] if is_local && !movable.contains(&edge.to) => continue,
                [None, _] => layout.units.push(unit(edge.from, graph.edge_name(edge), Some(edge))),
                [Some(_), _] => {}
            }
            layout.channels.insert(edge);
        }
        layout
    }

    /// Whether the node `id` is in a unit.
    pub fn has(&self, id: NodeId) -> bool {
        self.unit_of.contains_key(&id)
    }

    pub fn unit_of(&self, id: NodeId) -> Option<&UnitPlan> {
        self.unit_of.get(&id).map(|&at| &self.units[at])
    }

    /// The unit that has the end of the channel `edge` at the node `end`.
    pub fn unit_at(&self, edge: Edge, end: NodeId) -> &UnitPlan {
        &self.units[self.place_at(edge, end)]
    }

    /// The place of that unit.
    pub fn place_at(&self, edge: Edge, end: NodeId) -> usize {
        let relay = || self.units.iter().position(|unit| unit.relays == Some(edge));
        self.unit_of.get(&end).copied().or_else(relay).expect("a channel has a unit at each end")
    }

    /// Whether the plan gives `machine` a node that cannot move.
    pub fn has_fixed_node_on(&self, machine: &str) -> bool {
        self.fixed.contains(machine)
    }

    /// The edges that enter or leave a unit by a pipe, each with its node on the unit's machine.
    pub fn borders<'a>(&'a self, graph: &FlowGraph) -> impl Iterator<Item = (Edge, NodeId)> + 'a {
        let crosses = |edge: &Edge| {
            self.unit_of.get(&edge.from) != self.unit_of.get(&edge.to)
                && !self.channels.contains(edge)
        };
        let ends =
            graph.edges().into_iter().filter(crosses).flat_map(|it| [(it, it.from), (it, it.to)]);
        let relayed =
            self.units.iter().filter_map(|unit| unit.relays).map(|edge| (edge, edge.from));
        ends.filter(|(_, end)| self.has(*end)).chain(relayed)
    }

    /// The channels of `unit`, each with the unit at its other end.
    pub fn neighbours<'a>(
        &'a self,
        unit: &'a UnitPlan,
    ) -> impl Iterator<Item = (Edge, &'a UnitPlan)> {
        self.channels.iter().filter_map(move |&edge| {
            match [edge.from, edge.to].map(|end| self.unit_at(edge, end)) {
                [near, far] | [far, near] if near.name == unit.name => Some((edge, far)),
                _ => None,
            }
        })
    }
}
