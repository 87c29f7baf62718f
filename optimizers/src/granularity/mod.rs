//! The `granularity` pass: fewer steps, in as many fragments as a machine has threads.

mod absorb_into_never;
mod drop_after_never;
mod drop_second_never;
mod fuse_into_consumer;
mod fuse_into_producer;
mod repeat_in_source;
mod threads;

use rhea_core::Result;
use rhea_core::graph::{Edge, FlowGraph, Fused, Node, NodeId};
use rhea_core::strategy::{Assignments, Optimizer, Rule, Survey};

use crate::rewiring::{is_free, is_plain};

/// Removes and fuses nodes, and fits each machine's fragments to its threads.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Granularity;

impl Optimizer for Granularity {
    fn rules(&self) -> Vec<Box<dyn Rule>> {
        vec![
            Box::new(drop_after_never::DropAfterNever),
            Box::new(drop_second_never::DropSecondNever),
            Box::new(absorb_into_never::AbsorbIntoNever),
            Box::new(repeat_in_source::RepeatInSource),
            Box::new(fuse_into_producer::FuseIntoProducer),
            Box::new(fuse_into_consumer::FuseIntoConsumer),
        ]
    }

    fn divide(&self, survey: Survey<'_>, assignments: &mut Assignments) -> Result<()> {
        threads::fit(survey, assignments);
        Ok(())
    }
}

/// Whether the user would not miss the node: it has no name or constraint of theirs.
fn is_expendable(node: &Node) -> bool {
    !node.named && is_free(node)
}

/// The edges into and out of a node that may be fused, and is not yet.
fn unfused_edges(graph: &FlowGraph, id: NodeId) -> Option<(Edge, Edge)> {
    let edges = graph[id].facet::<Fused>().is_none().then(|| graph.fusable(id))?;
    edges.filter(|&(input, output)| is_plain(graph, input) && is_plain(graph, output))
}

/// The node whose step runs `id`: the nearest in its fragment that is not fused, upstream if any is.
pub(crate) fn step_of(graph: &FlowGraph, assignments: &Assignments, id: NodeId) -> NodeId {
    let nearest = |next: fn((Edge, Edge)) -> NodeId| {
        let mut path = std::iter::successors(Some(id), |&id| graph.fused(id).map(next));
        path.try_fold(id, |_, other| (assignments[&other] == assignments[&id]).then_some(other))
    };
    nearest(|edges| edges.0.from).or_else(|| nearest(|edges| edges.1.to)).unwrap_or(id)
}
