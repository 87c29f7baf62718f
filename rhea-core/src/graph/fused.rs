//! Maps and filters that run as part of a neighbour's step.

use super::{Edge, FlowGraph, NodeId, Traits};
use crate::ops::{Mapping, Predicate};

/// The facet of a node with no queue or turn of its own. It works on each batch on its way from
/// one step to the next, and keeps its name, its counters and its errors.
#[derive(Clone, Copy, Debug)]
pub struct Fused;

impl FlowGraph {
    /// The one edge into `id` and the one out of it, if it is a pure map or filter that can be
    /// [`Fused`].
    #[doc(hidden)]
    pub fn fusable(&self, id: NodeId) -> Option<(Edge, Edge)> {
        let node = &self[id];
        // A fused map takes whole batches.
        let pure = node.facet::<Predicate>().is_some()
            || node.facet::<Mapping>().is_some() && node.outputs.iter().all(|item| item.is_small);
        if !pure || node.traits != Traits::default() {
            return None;
        }
        match (&self.inputs(id)[..], &self.outputs(id)[..]) {
            (&[input], &[output]) => Some((input, output)),
            _ => None,
        }
    }

    /// The same, if it is [`Fused`].
    #[doc(hidden)]
    pub fn fused(&self, id: NodeId) -> Option<(Edge, Edge)> {
        self[id].facet::<Fused>().and_then(|_| self.fusable(id))
    }
}
