//! Facts about each node and edge that follow from the whole graph.

use std::collections::BTreeSet;
use std::time::Duration;

use petgraph::unionfind::UnionFind;

use super::{Edge, FlowGraph, NodeId, reach};

/// What a fragment must know about the graph beyond its own part.
#[derive(Clone, Debug)]
pub struct Analysis {
    /// By node: whether its inputs carry times, and the step by which arrival time advances.
    time_in: Vec<Option<Duration>>,
    time_out: Vec<Option<Duration>>,
    eager: BTreeSet<NodeId>,
    behind_live: BTreeSet<NodeId>,
    behind_replayable: BTreeSet<NodeId>,
    behind_shedding: BTreeSet<NodeId>,
    behind_own_time: BTreeSet<NodeId>,
    bridges: BTreeSet<Edge>,
}

impl Analysis {
    /// Analyses `graph`.
    pub fn of(graph: &FlowGraph) -> Self {
        let with_downstream = |test: &dyn Fn(NodeId) -> bool| {
            let mut nodes: BTreeSet<_> = graph.ids().filter(|&id| test(id)).collect();
            nodes.extend(reach(nodes.clone(), |id| graph.outputs(id).into_iter().map(|e| e.to)));
            nodes
        };
        let is_source = |id, live| graph.inputs(id).is_empty() && graph[id].traits.live == live;
        let mut eager: BTreeSet<_> = graph
            .ids()
            .filter(|&id| graph[id].traits.live || graph.outputs(id).is_empty())
            .collect();
        eager.extend(reach(eager.clone(), |id| {
            graph.inputs(id).into_iter().filter(|&edge| !is_lazy(graph, edge)).map(|edge| edge.from)
        }));
        let (time_in, time_out) = time_needs(graph);
        Self {
            time_in,
            time_out,
            eager,
            behind_live: with_downstream(&|id| is_source(id, true)),
            behind_replayable: with_downstream(&|id| is_source(id, false)),
            behind_shedding: with_downstream(&|id| graph[id].traits.sheds),
            behind_own_time: with_downstream(&|id| graph[id].traits.sets_time),
            bridges: bridges(graph),
        }
    }

    /// Whether the items on `edge` carry their times.
    pub fn is_timed(&self, edge: Edge) -> bool {
        self.time_in[edge.to.index()].is_some()
    }

    /// `None` if nothing downstream of `id` reads times. Else the step by which its arrival time
    /// should advance, which is zero if it need not.
    pub fn time_step(&self, id: NodeId) -> Option<Duration> {
        self.time_out[id.index()]
    }

    /// Whether `id` starts with the flow, and not when a `concat` or the like reaches it.
    pub fn is_eager(&self, id: NodeId) -> bool {
        self.eager.contains(&id)
    }

    /// Whether `edge` is open from the start.
    pub fn is_open(&self, graph: &FlowGraph, edge: Edge) -> bool {
        self.is_eager(edge.to) && !is_lazy(graph, edge)
    }

    /// Whether a live source feeds `id`.
    pub fn has_live_source(&self, id: NodeId) -> bool {
        self.behind_live.contains(&id)
    }

    /// Whether all the sources that feed `id` are live.
    pub fn has_only_live_sources(&self, id: NodeId) -> bool {
        !self.behind_replayable.contains(&id)
    }

    /// Whether `id`, or a node that feeds it, drops items while its consumers are busy.
    pub fn is_behind_shedding(&self, id: NodeId) -> bool {
        self.behind_shedding.contains(&id)
    }

    /// Whether all the items of `id` have their arrival as their time.
    pub fn has_arrival_times(&self, id: NodeId) -> bool {
        !self.behind_own_time.contains(&id)
    }

    /// Whether `edge` lies on a cycle, ignoring direction. Only there can full queues deadlock.
    pub fn is_on_cycle(&self, edge: Edge) -> bool {
        !self.bridges.contains(&edge)
    }
}

fn is_lazy(graph: &FlowGraph, edge: Edge) -> bool {
    graph[edge.to].traits.lazy_from.is_some_and(|first| edge.input >= first)
}

type TimeNeeds = Vec<Option<Duration>>;

fn time_needs(graph: &FlowGraph) -> (TimeNeeds, TimeNeeds) {
    let (mut time_in, mut time_out) = (vec![None; graph.id_bound()], vec![None; graph.id_bound()]);
    let mut pending = graph.order();
    while let Some(id) = pending.pop() {
        let traits = &graph[id].traits;
        let consumers = graph.outputs(id).into_iter().filter_map(|edge| time_in[edge.to.index()]);
        time_out[id.index()] = consumers.reduce(common_step);
        let passed_on = time_out[id.index()].filter(|_| !traits.sets_time);
        let need = traits.reads_time.into_iter().chain(passed_on).reduce(common_step);
        if std::mem::replace(&mut time_in[id.index()], need) != need {
            pending.extend(graph.inputs(id).into_iter().map(|edge| edge.from));
        }
    }
    (time_in, time_out)
}

/// The greatest step that divides both.
pub(crate) fn common_step(a: Duration, b: Duration) -> Duration {
    let (mut a, mut b) = (a.as_nanos(), b.as_nanos());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    Duration::from_nanos_u128(a)
}

/// The edges on no cycle: those of a spanning forest that no other edge's detour covers.
fn bridges(graph: &FlowGraph) -> BTreeSet<Edge> {
    let mut parent: Vec<Option<(NodeId, Edge)>> = vec![None; graph.id_bound()];
    let mut depth: Vec<Option<usize>> = vec![None; graph.id_bound()];
    for root in graph.ids() {
        let mut pending = vec![root];
        depth[root.index()].get_or_insert(0);
        while let Some(id) = pending.pop() {
            for edge in graph.inputs(id).into_iter().chain(graph.outputs(id)) {
                let other = if edge.from == id { edge.to } else { edge.from };
                if depth[other.index()].is_none() {
                    depth[other.index()] = depth[id.index()].map(|depth| depth + 1);
                    parent[other.index()] = Some((id, edge));
                    pending.push(other);
                }
            }
        }
    }
    let forest: BTreeSet<Edge> = parent.iter().flatten().map(|(_, edge)| *edge).collect();
    let mut bridges = forest.clone();
    for edge in graph.edges().into_iter().filter(|edge| !forest.contains(edge)) {
        let (mut a, mut b) = (edge.from, edge.to);
        while a != b {
            let deeper = if depth[a.index()] >= depth[b.index()] { &mut a } else { &mut b };
            let (above, edge) = parent[deeper.index()].expect("both ends are in one tree");
            bridges.remove(&edge);
            *deeper = above;
        }
    }
    bridges
}

impl FlowGraph {
    /// The nodes in sets that must each stay in one fragment: a directed cycle, a `together` or
    /// `partitioned` stretch, a `retry` with its upstream, or else a node alone.
    pub fn inseparable(&self) -> Vec<Vec<NodeId>> {
        let mut sets = UnionFind::new(self.id_bound());
        let mut groups = std::collections::BTreeMap::new();
        for id in self.ids() {
            let node = &self[id];
            let mut bound = BTreeSet::new();
            if node.traits.back_input.is_some() {
                bound.extend(self.cycle(id));
            }
            if node.traits.restarts_input {
                bound.extend(self.upstream(id));
            }
            if node.facet::<super::beside::Beside>().is_some() {
                bound.extend(self.inputs(id).iter().map(|edge| edge.from));
            }
            bound.extend(node.constraints.group.map(|group| *groups.entry(group).or_insert(id)));
            for other in bound {
                sets.union(id.index(), other.index());
            }
        }
        for stretch in crate::pool::Stretch::all(self) {
            stretch.nodes.iter().for_each(|id| _ = sets.union(stretch.start.index(), id.index()));
        }
        let mut members = vec![Vec::new(); self.id_bound()];
        self.ids().for_each(|id| members[sets.find_mut(id.index())].push(id));
        members.retain(|set| !set.is_empty());
        members.sort();
        members
    }

    /// The nodes on the directed cycle that the back edge into `head` closes, with `head` and the
    /// producer of that edge.
    #[doc(hidden)]
    pub fn cycle(&self, head: NodeId) -> BTreeSet<NodeId> {
        let feeding = reach([head], |id| {
            let edges = self.inputs(id).into_iter();
            edges.filter(move |&edge| id != head || self.is_back_edge(edge)).map(|edge| edge.from)
        });
        let fed = reach([head], |id| {
            self.outputs(id).into_iter().filter(|&edge| !self.is_back_edge(edge)).map(|e| e.to)
        });
        let tail = self.inputs(head).into_iter().filter(|&edge| self.is_back_edge(edge));
        feeding.intersection(&fed).copied().chain([head]).chain(tail.map(|e| e.from)).collect()
    }
}
