//! A flow as a graph that passes can read and rewrite.

mod analysis;
mod beside;
mod check;
mod draft;
mod fingerprint;
mod fused;
mod node;

use std::collections::{BTreeSet, BinaryHeap};
use std::{cmp::Reverse, fmt};

pub use analysis::Analysis;
pub(crate) use analysis::common_step;
pub use draft::Port;
pub use fingerprint::Fingerprint;
pub use fused::Fused;
pub use node::{Constraints, Factory, Hints, Node, Traits};
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::stable_graph::{EdgeReference, NodeIndex, StableDiGraph};
use petgraph::visit::EdgeRef;
use serde::{Deserialize, Serialize};

use crate::batch::ItemType;

/// A node's number. The same program and the same rewrites give the same numbers on every machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(u32);

impl NodeId {
    /// The number, which is below [`FlowGraph::id_bound`].
    #[doc(hidden)]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    fn of(index: NodeIndex) -> Self {
        Self(index.index() as u32)
    }

    fn petgraph(self) -> NodeIndex {
        self.0.into()
    }
}

/// An edge from an output of one node to an input of another. An input has exactly one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Edge {
    /// The producer.
    pub from: NodeId,
    /// Which of its outputs.
    pub output: usize,
    /// The consumer.
    pub to: NodeId,
    /// Which of its inputs.
    pub input: usize,
}

/// The nodes of a flow and the edges between them. Whatever it lists comes in a fixed order.
#[derive(Clone, Default)]
pub struct FlowGraph {
    /// An edge's weight is its output and input.
    graph: StableDiGraph<Node, (usize, usize)>,
    names: BTreeSet<String>,
}

fn edge_of(edge: EdgeReference<'_, (usize, usize)>) -> Edge {
    let (output, input) = *edge.weight();
    Edge { from: NodeId::of(edge.source()), output, to: NodeId::of(edge.target()), input }
}

impl FlowGraph {
    /// Every node's id, rising.
    pub fn ids(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.graph.node_indices().map(NodeId::of)
    }

    /// How many nodes it has.
    pub fn len(&self) -> usize {
        self.graph.node_count()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A number above every node's [index](NodeId::index).
    #[doc(hidden)]
    pub fn id_bound(&self) -> usize {
        petgraph::visit::NodeIndexable::node_bound(&self.graph)
    }

    /// The node `id`, if there is one. Indexing gives it too, and panics if not.
    pub fn get(&self, id: NodeId) -> Option<&Node> {
        self.graph.node_weight(id.petgraph())
    }

    /// The node of this name.
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.ids().find(|&id| self[id].name == name)
    }

    /// The edges into `id`, by input.
    pub fn inputs(&self, id: NodeId) -> Vec<Edge> {
        let mut edges: Vec<_> =
            self.graph.edges_directed(id.petgraph(), Incoming).map(edge_of).collect();
        edges.sort_by_key(|edge| edge.input);
        edges
    }

    /// The edges out of `id`, by output.
    pub fn outputs(&self, id: NodeId) -> Vec<Edge> {
        let mut edges: Vec<_> =
            self.graph.edges_directed(id.petgraph(), Outgoing).map(edge_of).collect();
        edges.sort();
        edges
    }

    /// Every edge, by consumer and input.
    pub fn edges(&self) -> Vec<Edge> {
        self.ids().flat_map(|id| self.inputs(id)).collect()
    }

    /// The type of the items on `edge`.
    #[doc(hidden)]
    pub fn item_type(&self, edge: Edge) -> ItemType {
        self[edge.from].outputs[edge.output]
    }

    /// Whether `edge` closes a directed cycle.
    pub fn is_back_edge(&self, edge: Edge) -> bool {
        self[edge.to].traits.back_input == Some(edge.input)
    }

    /// A name for `edge` that stays the same while its two nodes keep theirs.
    pub fn edge_name(&self, edge: Edge) -> String {
        let port = |id: NodeId, port: usize| match port {
            0 => self[id].name.clone(),
            _ => format!("{}.{port}", self[id].name),
        };
        format!("{} -> {}", port(edge.from, edge.output), port(edge.to, edge.input))
    }

    /// Adds a node with no edges. If its name is taken, a number is put after it.
    pub fn add(&mut self, mut node: Node) -> NodeId {
        if self.names.contains(&node.name) {
            let mut numbered = (2..).map(|n| format!("{}#{n}", node.name));
            let free = numbered.find(|name| !self.names.contains(name));
            node.name = free.expect("the numbers do not run out");
        }
        self.names.insert(node.name.clone());
        NodeId::of(self.graph.add_node(node))
    }

    /// Removes a node with its edges. A node added later may get its id.
    pub fn remove(&mut self, id: NodeId) -> Option<Node> {
        let node = self.graph.remove_node(id.petgraph())?;
        self.names.remove(&node.name);
        Some(node)
    }

    /// Adds `edge`, in place of any other into the same input.
    pub fn connect(&mut self, edge: Edge) {
        self.disconnect(edge.to, edge.input);
        self.graph.add_edge(edge.from.petgraph(), edge.to.petgraph(), (edge.output, edge.input));
    }

    /// Removes the edge into `input` of `to`.
    pub fn disconnect(&mut self, to: NodeId, input: usize) {
        let mut edges = self.graph.edges_directed(to.petgraph(), Incoming);
        if let Some(edge) = edges.find(|edge| edge.weight().1 == input).map(|edge| edge.id()) {
            self.graph.remove_edge(edge);
        }
    }

    /// The nodes with producers before their consumers, back edges aside.
    pub fn order(&self) -> Vec<NodeId> {
        let forward = |edge: &Edge| !self.is_back_edge(*edge);
        let mut waiting = vec![0; self.id_bound()];
        self.edges().into_iter().filter(forward).for_each(|edge| waiting[edge.to.index()] += 1);
        let mut ready: BinaryHeap<_> =
            self.ids().filter(|id| waiting[id.index()] == 0).map(Reverse).collect();
        let mut order = Vec::with_capacity(self.len());
        while let Some(Reverse(id)) = ready.pop() {
            order.push(id);
            for edge in self.outputs(id).into_iter().filter(forward) {
                waiting[edge.to.index()] -= 1;
                if waiting[edge.to.index()] == 0 {
                    ready.push(Reverse(edge.to));
                }
            }
        }
        order
    }

    /// The nodes whose items can reach `id`.
    pub fn upstream(&self, id: NodeId) -> BTreeSet<NodeId> {
        reach([id], |id| self.inputs(id).into_iter().map(|edge| edge.from))
    }

    /// The nodes that the items of `id` can reach.
    pub fn downstream(&self, id: NodeId) -> BTreeSet<NodeId> {
        reach([id], |id| self.outputs(id).into_iter().map(|edge| edge.to))
    }
}

/// All that is one or more steps of `next` away from `starts`.
pub(crate) fn reach<T: Copy + Ord, I: IntoIterator<Item = T>>(
    starts: impl IntoIterator<Item = T>,
    mut next: impl FnMut(T) -> I,
) -> BTreeSet<T> {
    let mut pending: Vec<T> = starts.into_iter().collect();
    let mut reached = BTreeSet::new();
    while let Some(place) = pending.pop() {
        pending.extend(next(place).into_iter().filter(|&step| reached.insert(step)));
    }
    reached
}

impl std::ops::Index<NodeId> for FlowGraph {
    type Output = Node;
    fn index(&self, id: NodeId) -> &Node {
        &self.graph[id.petgraph()]
    }
}

impl std::ops::IndexMut<NodeId> for FlowGraph {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.graph[id.petgraph()]
    }
}

/// One line for each unbranched stretch, such as `naturals -> take(3) -> map`. A stretch that
/// does not begin at a source lists the names of its inputs first.
impl fmt::Display for FlowGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let follower = |id| match self.outputs(id)[..] {
            [edge] if edge.output == 0 && self.inputs(edge.to).len() == 1 => Some(edge.to),
            _ => None,
        };
        let followers: BTreeSet<_> = self.ids().filter_map(follower).collect();
        let heads = self.order().into_iter().filter(|id| !followers.contains(id));
        let lines = heads.map(|head| {
            let inputs: Vec<_> = self.inputs(head).iter().map(|e| &*self[e.from].name).collect();
            let inputs = (!inputs.is_empty()).then(|| format!("[{}]", inputs.join(", ")));
            let stretch = std::iter::successors(Some(head), |&id| follower(id));
            let steps = inputs.into_iter().chain(stretch.map(|id| self[id].to_string()));
            steps.collect::<Vec<_>>().join(" -> ")
        });
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

impl fmt::Debug for FlowGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
