//! A second `never` in a `merge` (figure 28 of the Rhea thesis).

use rhea_core::graph::{Edge, FlowGraph, NodeId};
use rhea_core::strategy::Rule;

use super::is_expendable;

/// Removes a `never` from a `merge` that has another.
///
/// **Sound when** one stays: `merge(never, x)` does not complete, and `x` alone would.
pub(super) struct DropSecondNever;

impl Rule for DropSecondNever {
    fn name(&self) -> &'static str {
        "drop_second_never"
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        let inputs = (graph[at].op == "merge").then(|| graph.inputs(at))?;
        let nevers = inputs.into_iter().map(|edge| edge.from).filter(|&id| graph[id].op == "never");
        let spare =
            nevers.skip(1).find(|&id| is_expendable(&graph[id]) && graph.outputs(id).len() == 1)?;
        Some(vec![at, spare])
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        graph.remove(nodes[1]);
        for (input, edge) in graph.inputs(nodes[0]).into_iter().enumerate() {
            graph.disconnect(edge.to, edge.input);
            graph.connect(Edge { input, ..edge });
        }
    }
}

#[cfg(test)]
mod tests {
    use rhea_core::Stream;

    use super::DropSecondNever;
    use crate::testing::*;

    #[test]
    fn one_never_stays_and_the_stream_still_does_not_end() {
        let stream =
            Stream::merge_all([Stream::never(), Stream::never(), numbers(), Stream::never()]);
        assert_fires(
            DropSecondNever,
            &stream,
            "never\nfrom_iter\n[never, from_iter] -> merge -> sink",
        );
    }

    #[test]
    fn not_the_only_never() {
        assert_silent(DropSecondNever, &numbers().merge(Stream::never()));
    }

    #[test]
    fn not_one_that_is_shared_or_named() {
        let shared = Stream::<u64>::never();
        assert_silent_beside(DropSecondNever, &Stream::never().merge(&shared), &shared);
        assert_silent(DropSecondNever, &Stream::<u64>::never().merge(Stream::never().name("idle")));
    }
}
