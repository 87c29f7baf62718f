//! The linked nodes behind `Stream` handles, and how they become a graph.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use super::{Edge, FlowGraph, Node, NodeId};
use crate::sync::lock;
use crate::{Error, Result};

/// A handle on one output of a node that is not in a graph yet. It keeps its upstream alive.
#[derive(Clone)]
pub struct Port {
    draft: Arc<Draft>,
    output: usize,
}

impl fmt::Debug for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "output {} of {:?}", self.output, *self.node())
    }
}

struct Draft {
    node: Mutex<Node>,
    inputs: Vec<Port>,
    /// The placeholder that the body of a cycle was built on. Linking the body to this node
    /// directly would make a cycle of `Arc`s, which is never freed.
    stands_for: Option<Port>,
}

impl Port {
    /// The main output of `node`, whose inputs are `inputs`.
    pub fn new(node: Node, inputs: Vec<Port>) -> Self {
        Self::build(node, inputs, None)
    }

    /// The same for the head of a cycle, which takes over the consumers of `placeholder`.
    pub fn closing(node: Node, inputs: Vec<Port>, placeholder: Port) -> Self {
        Self::build(node, inputs, Some(placeholder))
    }

    fn build(node: Node, inputs: Vec<Port>, stands_for: Option<Port>) -> Self {
        Self { draft: Arc::new(Draft { node: Mutex::new(node), inputs, stands_for }), output: 0 }
    }

    /// Another output of the same node.
    #[must_use]
    pub fn sibling(&self, output: usize) -> Self {
        Self { draft: self.draft.clone(), output }
    }

    /// Which output of its node it is.
    pub fn output(&self) -> usize {
        self.output
    }

    /// The node, to read or change it. All handles on it see the change.
    pub fn node(&self) -> MutexGuard<'_, Node> {
        lock(&self.draft.node)
    }

    /// The node's inputs.
    pub fn inputs(&self) -> &[Port] {
        &self.draft.inputs
    }

    /// A number that is the same for two live handles only if they are on the same node.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.draft).addr()
    }

    /// One handle on each node of `ends` and upstream of them, producers first.
    pub fn walk<'a>(ends: impl IntoIterator<Item = &'a Port>) -> Vec<&'a Port> {
        let (mut order, mut seen) = (Vec::new(), BTreeSet::new());
        for end in ends {
            let mut path = vec![(end, 0)];
            while let Some((port, next)) = path.pop() {
                if next == 0 && !seen.insert(port.identity()) {
                    continue;
                }
                match port.inputs().get(next) {
                    Some(input) => path.extend([(port, next + 1), (input, 0)]),
                    None => order.push(port),
                }
            }
        }
        order
    }
}

/// Frees a long chain without recursion.
impl Drop for Draft {
    fn drop(&mut self) {
        let mut pending = std::mem::take(&mut self.inputs);
        while let Some(port) = pending.pop() {
            if let Some(mut draft) = Arc::into_inner(port.draft) {
                pending.append(&mut draft.inputs);
            }
        }
    }
}

impl FlowGraph {
    /// The graph of the nodes `ends` and all that feeds them, or why it cannot run.
    #[doc(hidden)]
    pub fn new<'a>(ends: impl IntoIterator<Item = &'a Port>) -> Result<Self> {
        let ports = Port::walk(ends);
        let placeholders: HashMap<usize, usize> = ports
            .iter()
            .filter_map(|head| Some((head.draft.stands_for.as_ref()?.identity(), head.identity())))
            .collect();
        let ports: Vec<_> =
            ports.into_iter().filter(|port| !placeholders.contains_key(&port.identity())).collect();

        let mut graph = Self::default();
        let mut ids = HashMap::<usize, NodeId>::new();
        let mut groups = HashMap::new();
        let nodes = ports.iter().map(|port| port.node().clone()).collect();
        for (port, mut node) in ports.iter().zip(with_unique_names(nodes)?) {
            // A draft's group is an address, which differs between machines.
            let next = groups.len();
            node.constraints.group =
                node.constraints.group.map(|group| *groups.entry(group).or_insert(next));
            ids.insert(port.identity(), graph.add(node));
        }
        for port in ports {
            for (input, producer) in port.inputs().iter().enumerate() {
                let identity = producer.identity();
                let from = ids[placeholders.get(&identity).unwrap_or(&identity)];
                let (output, to) = (producer.output, ids[&port.identity()]);
                graph.connect(Edge { from, output, to, input });
            }
        }
        crate::replica::prepare(&mut graph)?;
        graph.spread_copies();
        graph.check()?;
        Ok(graph)
    }
}

/// Numbers the nodes that the user did not name, around the names that the user gave.
fn with_unique_names(mut nodes: Vec<Node>) -> Result<Vec<Node>> {
    let mut given = HashMap::new();
    for node in nodes.iter().filter(|node| node.named) {
        if let Some(other) = given.insert(node.name.clone(), node.site) {
            return Err(Error::new(format!("the node at {other} has the same name"))
                .help("give each node a `.name(..)` of its own")
                .at(&node.name, node.site));
        }
    }
    let mut counts = HashMap::<&str, usize>::new();
    for node in nodes.iter_mut().filter(|node| !node.named) {
        let count = counts.entry(node.op).or_default();
        loop {
            *count += 1;
            node.name = if *count == 1 { node.op.into() } else { format!("{}#{count}", node.op) };
            if !given.contains_key(&node.name) {
                break;
            }
        }
    }
    Ok(nodes)
}
