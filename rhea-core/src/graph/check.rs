//! The rules that a graph must keep, as built and after every rewrite.

use super::{FlowGraph, NodeId};
use crate::{Error, Result};

impl FlowGraph {
    /// Fails, naming a node, if the graph cannot run.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        for id in self.ids() {
            self.check_node(id).map_err(|error| error.at(&self[id].name, self[id].site))?;
        }
        if self.order().len() < self.len() {
            return Err(Error::new("the graph has a cycle that no `feedback` closes"));
        }
        self.check_copies()
    }

    fn check_node(&self, id: NodeId) -> Result<()> {
        let node = &self[id];
        if let Some(fault) = &node.fault {
            return Err(fault.clone());
        }
        for (input, edge) in self.inputs(id).into_iter().enumerate() {
            if edge.input != input || edge.output >= self[edge.from].outputs.len() {
                return Err(Error::new(format!("its input {input} is not connected to an output")));
            }
        }
        if node.traits.restarts_input {
            self.check_restartable(id)?;
        }
        Ok(())
    }

    fn check_restartable(&self, id: NodeId) -> Result<()> {
        let (op, upstream) = (self[id].op, self.upstream(id));
        if upstream.contains(&id) {
            return Err(Error::new("it would restart the cycle that it is part of")
                .help(format!("move `{op}` after the cycle, or into an inner stream")));
        }
        let mut edges = upstream.iter().flat_map(|&node| self.outputs(node));
        match edges.find(|edge| edge.to != id && !upstream.contains(&edge.to)) {
            None => Ok(()),
            Some(edge) => Err(Error::new(format!(
                "it would restart `{}` ({}), which is shared with `{}`",
                self[edge.from].name, self[edge.from].site, self[edge.to].name
            ))
            .help(format!("split the stream after `{op}`, or give each branch its own upstream"))),
        }
    }
}
